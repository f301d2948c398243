"""`run.json`: what kind of run a folder holds, and the settings that its results came from."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pilotfish import __version__
from pilotfish.errors import InputError
from pilotfish.formats.files import read_versioned, write_json

FORMAT = 1
RUN_FILE = "run.json"
CONFIG_FILE = "config.yaml"
DEMO_FOLDER = ".demo"
EVENTS_FOLDER = "tensorboard"
_LOCK_FILE = ".lock"


@dataclass(frozen=True)
class Run:
    """A run folder. `settings` maps option names such as `model.target` to their values."""

    folder: Path
    job: str
    settings: dict[str, Any]


def open_run(folder: Path, job: str | None = None) -> Run:
    """Read a run folder, which must come from `job` if that is given."""
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{folder} is not a run: it has no {RUN_FILE}. Give a run's --output.")
    stored = read_versioned(folder / RUN_FILE, FORMAT)
    if job not in (None, stored["job"]):
        raise InputError(
            f"{folder} holds a run of the {stored['job']} job, not of {job}. Give another folder."
        )
    return Run(folder, stored["job"], stored["settings"])


def record(folder: Path, job: str, settings: dict[str, Any]) -> None:
    """Mark a folder as a run."""
    content = {"format": FORMAT, "pilotfish": __version__, "job": job, "settings": settings}
    write_json(folder / RUN_FILE, content)


def check_unchanged(folder: Path, job: str, settings: dict[str, Any]) -> None:
    """Refuse to continue a run with other settings than those it was made with."""
    if not (folder / RUN_FILE).exists():
        if (folder / CONFIG_FILE).exists():
            raise InputError(
                f"--output {folder} is not a run, and its {CONFIG_FILE} would be overwritten. "
                "Give a new folder."
            )
        return
    stored = open_run(folder, job).settings
    changes = [
        f"--{key} was {_shown(stored[key])} and is now {_shown(value)}"
        for key, value in settings.items()
        if key in stored and stored[key] != value
    ]
    if changes:
        raise InputError(
            f"{folder} holds a run with other settings: {'; '.join(changes)}. "
            "Restore them to continue that run, or give a new --output."
        )


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other commands from writing to a run. The lock ends with the process."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another command is working in {folder}. Wait for it, or give a new --output."
        ) from error
    try:
        with lock:
            yield
    finally:
        left = {path.name for path in folder.iterdir()} - {_LOCK_FILE, EVENTS_FOLDER}
        if is_new and not left:  # the command was refused
            shutil.rmtree(folder)
