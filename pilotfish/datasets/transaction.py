"""Changes to many files of a data set that happen completely or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

RECORDS = "labelling"  # the folder, in a data set, of what pilotfish knows about its labels

_STAGING, _COMMITTED = ".staging", ".committed"
_DISCARDED = ".discarded"  # lists what a transaction removes


def dataset_lock(root: Path) -> BaseFileLock:
    """Lets one process at a time change a data set. Others wait."""
    (root / RECORDS).mkdir(parents=True, exist_ok=True)
    return FileLock((root / RECORDS / ".lock").resolve(), is_singleton=True)


@contextmanager
def transaction(root: Path) -> Iterator[Path]:
    """Yield an empty folder whose files move to the same places below `root` if the block succeeds.

    One rename decides. Killed before it, nothing has changed; killed after it, `finish_transaction`
    moves the remaining files before anybody reads the data set.
    """
    with dataset_lock(root):
        finish_transaction(root)
        staging = root / RECORDS / _STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            for path in _files(staging):
                (root / path).parent.mkdir(parents=True, exist_ok=True)  # fail now, if at all
                with (staging / path).open("rb+") as file:
                    os.fsync(file.fileno())
            staging.rename(root / RECORDS / _COMMITTED)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        finish_transaction(root)


def is_pending(root: Path) -> bool:
    """Whether a committed transaction has files left to move."""
    return (root / RECORDS / _COMMITTED).exists()


def finish_transaction(root: Path) -> None:
    """Move the files of a committed transaction into place."""
    committed = root / RECORDS / _COMMITTED
    if is_pending(root):
        with dataset_lock(root):
            for path in _files(committed):
                shutil.move(committed / path, root / path)
            for name in _discarded(committed):
                if (root / name).is_dir():
                    shutil.rmtree(root / name)
                (root / name).unlink(missing_ok=True)
            shutil.rmtree(committed, ignore_errors=True)


def stage(staging: Path, relative: Path | str) -> Path:
    """Where to write a file of the transaction."""
    (staging / relative).parent.mkdir(parents=True, exist_ok=True)
    return staging / relative


def discard(staging: Path, *relative: Path | str) -> None:
    """Have the transaction remove files or folders, once its own files are in place."""
    with (staging / _DISCARDED).open("a", encoding="utf-8") as file:
        file.writelines(f"{Path(name).as_posix()}\n" for name in relative)
        file.flush()
        os.fsync(file.fileno())


def staged(staging: Path) -> list[str]:
    """The paths that a transaction has written or discarded so far."""
    return [*(path.as_posix() for path in _files(staging)), *_discarded(staging)]


def _discarded(folder: Path) -> list[str]:
    path = folder / _DISCARDED
    return path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []


def _files(folder: Path) -> list[Path]:
    """Records come first, so an old mask is in the history before it is replaced."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != _DISCARDED)
    paths = [path.relative_to(folder) for path in found]
    return sorted(paths, key=lambda path: path.parts[0] != RECORDS)
