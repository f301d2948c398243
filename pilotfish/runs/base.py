"""A run folder: its job, the settings that its results came from, and its lock."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import BaseFileLock, FileLock, Timeout

from pilotfish import __version__
from pilotfish.errors import InputError
from pilotfish.utils.files import RUN_FILE, write_text
from pilotfish.utils.stored import Format

CONFIG_FILE = "config.yaml"
DEMO_FOLDER = ".demo"
EVENTS_FOLDER = "tensorboard"
_LOCK_FILE = ".lock"


@dataclass(frozen=True)
class RunRecord:
    """`run.json`. `settings` maps option names such as `model.target` to their values."""

    job: str
    settings: dict[str, Any]
    pilotfish: str = __version__


def _name_the_scorer(record: dict[str, Any]) -> dict[str, Any]:
    """In version 1 the paper's proposals implied its scorer and its rule for confirming tracks."""
    if proposals := record["settings"].get("model.proposals"):
        paper = proposals == "grid"
        implied = {"model.scorer": "clip" if paper else "scene", "model.require_alignment": paper}
        record["settings"] = implied | record["settings"]
    return record


def _name_the_detector(record: dict[str, Any]) -> dict[str, Any]:
    """Up to version 2 a tracking run had none, and giving it one is a change of settings."""
    if "model.proposals" in record["settings"]:
        record["settings"] = {"model.detector": None} | record["settings"]
    return record


def _name_the_range(record: dict[str, Any]) -> dict[str, Any]:
    """Up to version 3 a tracking run covered whole videos."""
    if "model.proposals" in record["settings"]:
        record["settings"] = {"data.start_s": 0.0, "data.stop_s": None} | record["settings"]
    return record


def _name_the_sampling(record: dict[str, Any]) -> dict[str, Any]:
    """Before this a segment run had a PNG of every frame of whole videos."""
    if "model.passes" in record["settings"]:
        whole = {"data.frames_per_s": None, "data.start_s": 0.0, "data.stop_s": None}
        record["settings"] = whole | {"masks.compact": False} | record["settings"]
    return record


RUN = Format(RunRecord, [_name_the_scorer, _name_the_detector, _name_the_range, _name_the_sampling])


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """Bring a run's `config.yaml` up to date. Unlike a user's config, it lists every option."""
    if not {"seed_everything", "trainer", "ckpt_path"} <= config.keys():
        return config
    record = {"settings": settings_of(config)}
    for migrate in RUN.migrations:
        record = migrate(record)
    return config_of(record["settings"])


def settings_of(config: dict[str, Any]) -> dict[str, Any]:
    """A config's options by their full names. A class with its arguments is one option."""
    settings: dict[str, Any] = {}
    for key, value in config.items():
        grouped = isinstance(value, dict)
        settings |= {f"{key}.{name}": v for name, v in value.items()} if grouped else {key: value}
    return settings


def config_of(settings: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `settings_of`."""
    config: dict[str, Any] = {}
    for name, value in settings.items():
        group, _, key = name.rpartition(".")
        (config.setdefault(group, {}) if group else config)[key] = value
    return config


class Run:
    """A run folder. Reading it never writes, and whatever changes it does so within `lock`."""

    job: ClassVar[str]

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        """The run in a folder, which must be of this kind."""
        if (job := read_record(Path(folder).expanduser()).job) != cls.job:
            raise InputError(
                f"{folder} holds a run of the {job} job, not of {cls.job}. Give another folder."
            )
        return cls(folder)

    @property
    def settings(self) -> dict[str, Any]:
        """The options that the results depend on, by names such as `model.target`."""
        return read_record(self.folder).settings

    def record(self, settings: dict[str, Any], config: str | None = None) -> None:
        """Mark the folder as a run, and keep the config that repeats it."""
        RUN.write(self.folder / RUN_FILE, RunRecord(self.job, settings))
        if config:
            write_text(self.folder / CONFIG_FILE, config)

    def check_unchanged(self, settings: dict[str, Any]) -> None:
        """Refuse to continue a run with other settings than those it was made with."""
        if not (self.folder / RUN_FILE).exists():
            if (self.folder / CONFIG_FILE).exists():
                raise InputError(
                    f"--output {self.folder} is not a run, and its {CONFIG_FILE} would be "
                    "overwritten. Give a new folder."
                )
            return
        stored = self.open(self.folder).settings
        changes = [
            f"--{key} was {_shown(stored[key])} and is now {_shown(value)}"
            for key, value in settings.items()
            if key in stored and stored[key] != value
        ]
        if changes:
            raise InputError(
                f"{self.folder} holds a run with other settings: {'; '.join(changes)}. "
                "Restore them to continue that run, or give a new --output."
            )

    @property
    def is_busy(self) -> bool:
        """Whether another command is changing the run."""
        try:
            with self.lock(wait_s=0):
                return False
        except InputError:
            return True

    def review_lock(self) -> BaseFileLock:
        """Held for the moment in which a person's edits change. It does not need `lock`."""
        return FileLock(self.folder / ".review.lock", is_singleton=True)

    @contextmanager
    def lock(self, wait_s: float = 0.3) -> Iterator[None]:
        """Keep other processes and threads from changing the run. Blocks may be nested.

        Under DDP, rank 0 holds it for all ranks. It ends with the process, however that ends.
        The wait outlasts another process's look at whether the run is busy.
        """
        is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder.resolve() / _LOCK_FILE, is_singleton=True).acquire(wait_s)
        except Timeout as error:
            raise InputError(
                f"Another command is working in {self.folder}. Wait for it, or give a new --output."
            ) from error
        try:
            with held:
                yield
        finally:
            left = {path.name for path in self.folder.iterdir()} - {_LOCK_FILE, EVENTS_FOLDER}
            if is_new and not left:  # the work was refused
                shutil.rmtree(self.folder)


def read_record(folder: Path) -> RunRecord:
    """What a folder's `run.json` says."""
    if not (folder / RUN_FILE).is_file():
        raise InputError(
            f"{folder} is not a run: it has no {RUN_FILE}. Give a run's output folder."
        )
    return RUN.read(folder / RUN_FILE)


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
