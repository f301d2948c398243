"""What the studios of all kinds of run share: the page, its errors, and the background work."""

import mimetypes
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from pilotfish.errors import InputError, message_of
from pilotfish.media.seeking import Seeker
from pilotfish.studio.clicks import Clicks
from pilotfish.studio.jobs import Jobs

_STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Studio:
    """What a kind of run's routes work with."""

    clicks: Clicks
    jobs: Jobs = field(default_factory=Jobs)
    seeker: Seeker = field(default_factory=Seeker)


def build_app(studio: Studio, kind: str, name: str) -> FastAPI:
    """The page, which starts `static/<kind>/main.js`. The kind adds its routes below `/api`."""
    app = FastAPI(openapi_url=None)
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say otherwise
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/run")
    def run() -> dict[str, str]:
        return {"kind": kind, "name": name}

    @app.post("/api/jobs/{job}/stop")
    def stop(job: str) -> None:
        studio.jobs.stop(job)

    @app.post("/api/jobs/{job}/forget")
    def forget(job: str) -> None:
        studio.jobs.forget(job)

    @app.exception_handler(InputError)
    @app.exception_handler(OSError)
    def refused(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"message": message_of(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        return JSONResponse({"message": f"{problem['loc'][-1]}: {problem['msg']}."}, 400)

    @app.exception_handler(Exception)
    def failed(_: Request, error: Exception) -> JSONResponse:
        message = f"That failed ({error!r}). The studio's terminal has the details."
        return JSONResponse({"message": message}, 500)

    return app
