"""Long work in the background: the commands that a person could type, with their progress."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from pilotfish.errors import InputError, message_of

_BAR = re.compile(r"(?P<what>[^|]*?):?\s+(?P<percent>\d+)%\|.*?(?:<(?P<left>[\d:]+)|$)")
_ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


@dataclass
class Job:
    """What the page shows of a command.

    Attributes:
        detail: Its last line of output, or its error.
        share: How much of its present step is done, if it says.
        retries: Whether it starts again by itself once it is forgotten.
    """

    name: str
    title: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    detail: str = ""
    share: float | None = None
    retries: bool = False

    def hear(self, line: str) -> None:
        """Take in a line of output."""
        if self.detail.startswith("error: "):  # a message may have several lines
            self.detail += f"\n{line}"
        elif bar := _BAR.match(line):
            left = f", {bar['left']} left" if bar["left"] else ""
            self.detail, self.share = bar["what"] + left, int(bar["percent"]) / 100
        else:
            self.detail, self.share = line, None


class Jobs:
    """One job of each name at a time."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._lock = threading.Lock()

    def all(self) -> list[Job]:
        """The last job of each name."""
        return list(self._jobs.values())

    def state(self, name: str) -> str | None:
        """That of the last job of this name, if there was one."""
        return self._jobs[name].state if name in self._jobs else None

    def start(self, name: str, title: str, *arguments: object, retries: bool = False) -> bool:
        """Run `pilotfish` with these arguments. False if a job of this name is running already."""
        with self._lock:
            if self.state(name) == "running":
                return False
            cores = {"OMP_NUM_THREADS": str(max((os.cpu_count() or 1) - 1, 1))}  # one is the page's
            process = subprocess.Popen(
                [sys.executable, "-m", "pilotfish", *map(str, arguments)],
                env=cores | os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
            self._jobs[name], self._processes[name] = Job(name, title, retries=retries), process
            threading.Thread(target=_listen, args=(self._jobs[name], process), daemon=True).start()
            return True

    @contextmanager
    def doing(self, name: str, title: str) -> Iterator[None]:
        """Show the block as a job that `retries`. A failure is shown, and not raised."""
        self._jobs[name] = job = Job(name, title, retries=True)
        try:
            yield
        except Exception as error:
            is_plain = isinstance(error, InputError | OSError)
            job.detail, job.state = message_of(error) if is_plain else repr(error), "failed"
        else:
            del self._jobs[name]

    def stop(self, name: str) -> None:
        """End a job at once. Every command can be repeated to go on."""
        with self._lock:
            if self.state(name) == "running" and name in self._processes:
                self._jobs[name].state = "stopped"
                self._processes[name].kill()
                self._processes[name].wait()

    def forget(self, name: str) -> None:
        """Take a job that has ended off the page."""
        with self._lock:
            if self.state(name) != "running":
                self._jobs.pop(name, None)

    def close(self) -> None:
        for job in self.all():
            self.stop(job.name)


def _listen(job: Job, process: "subprocess.Popen[str]") -> None:
    with process:
        for raw in process.stdout or ():  # a progress bar's carriage returns end lines too
            if line := _ESCAPES.sub("", raw).strip():
                job.hear(line)
    if job.state == "running":
        if process.returncode < 0:
            job.detail = "It was ended from outside, perhaps for lack of memory."
        job.detail, job.share = job.detail.removeprefix("error: "), None
        job.state = "failed" if process.returncode else "done"
