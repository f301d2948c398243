"""Serving a run on the loopback interface."""

import pkgutil
import secrets
import socket
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

import uvicorn

from pilotfish.errors import InputError
from pilotfish.runs.base import read_record
from pilotfish.studio.app import Studio, build_app
from pilotfish.studio.clicks import Clicks
from pilotfish.studio.guard import Guard

KINDS = {"flair": "survey", "active_learning": "fit", "segment": "inspection"}
"""For each job, the package whose `routes.opened(folder, studio)` yields its router."""


def serve(folder: Path, port: int = 0, open_browser: bool = True) -> None:
    """Print the address and serve until Ctrl-C. Port 0 is any that is free."""
    record = read_record(folder := folder.resolve())
    if (kind := KINDS.get(record.job)) is None:
        raise InputError(f"The studio has no pages for {folder}, a run of the {record.job} job.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"--port {port} cannot be used: {error.strerror}. Give another."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    address, studio = f"http://127.0.0.1:{port}/?token={token}", Studio(Clicks(record.settings))
    opened = pkgutil.resolve_name(f"pilotfish.studio.{kind}.routes:opened")
    with listener, closing(studio.jobs), opened(folder, studio) as routes:
        app = build_app(studio, kind, folder.name)
        app.include_router(routes, prefix="/api")
        config = uvicorn.Config(
            Guard(app, port, token),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        print(f"The studio is at {address}\nEvery edit is saved at once. Ctrl-C stops.", flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
