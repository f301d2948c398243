"""A second process that stays ready, for short work that would hold up the page's requests."""

import multiprocessing
import os
import pkgutil
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from pilotfish.errors import InputError, command_line


class Worker:
    """It starts with its first call, and again if it has died."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    def call(self, function: str, *arguments: Any) -> Any:
        """Call `module:function` there, so that this process need not import it."""
        with self._lock:
            context = multiprocessing.get_context("spawn")
            pool = self._pool = self._pool or ProcessPoolExecutor(1, context, _tie_to_parent)
        try:
            return pool.submit(_call, function, arguments).result()
        except BrokenProcessPool as error:
            self._pool = None
            raise InputError(
                "The studio's helper process has ended, perhaps for lack of memory. Try again."
            ) from error


def _tie_to_parent() -> None:
    def leave() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which may need us
    threading.Thread(target=leave, daemon=True).start()


def _call(function: str, arguments: tuple) -> Any:
    with command_line():
        return pkgutil.resolve_name(function)(*arguments)
