"""Changes to a data set's labels that can be undone, the last one first."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.class_history import CLASS_HISTORY
from pilotfish.datasets.points import PointStore
from pilotfish.datasets.transaction import RECORDS, discard, stage, staged, transaction
from pilotfish.errors import InputError
from pilotfish.utils.files import fingerprint
from pilotfish.utils.stored import Format

_UNDO = Path(RECORDS, "undo")
_CHANGE_FILE, _BEFORE = "change.json", "before"
_KEPT = 30
_NEVER_UNDONE = f"{RECORDS}/history/"


@dataclass(frozen=True)
class _Change:
    """`after` has the fingerprint of each file that it wrote, or None for one that it removed."""

    what: str
    after: dict[str, str | None]


_FORMAT = Format(_Change, indent=None)


@contextmanager
def change(root: Path, what: str) -> Iterator[Path]:
    """A `transaction` that `undo_change` can take back. `what` reads like "merging a into b"."""
    with transaction(root) as staging:
        yield staging
        after = {name: _state(staging / name) for name in staged(staging)}
        after = {name: state for name, state in after.items() if state != _state(root / name)}
        if after:
            earlier = _changes(root)
            folder = _UNDO / f"{int(earlier[-1].name) + 1 if earlier else 1:07d}"
            for name in after:
                if (root / name).exists():
                    shutil.copy2(root / name, stage(staging, folder / _BEFORE / name))
            _FORMAT.write(staging / folder / _CHANGE_FILE, _Change(what, after))
            discard(staging, *(old.relative_to(root) for old in earlier[: 1 - _KEPT]))


def last_change(root: Path) -> str | None:
    """What `undo_change` would take back."""
    return _FORMAT.read(found[-1] / _CHANGE_FILE).what if (found := _changes(root)) else None


def undo_change(root: Path | str, expected: str | None = None) -> str:
    """Take back the last change to a data set's masks, classes or regions, and say what it was.

    With `expected`, any other change is refused.
    """
    read_classes(root := Path(root))
    with transaction(root) as staging:
        if not (found := _changes(root)):
            raise InputError(f"There is no change in {root} to undo.")
        last, before = _FORMAT.read(found[-1] / _CHANGE_FILE), found[-1] / _BEFORE
        if expected not in (None, last.what):
            raise InputError(f"The last change is {last.what}, and no longer {expected}.")
        for name, state in last.after.items():
            if _state(root / name) != state:
                raise InputError(
                    f"{root / name} has changed since {last.what}, so that cannot be undone."
                )
            if (before / name).exists():
                shutil.copy2(before / name, stage(staging, name))
            elif not name.startswith(_NEVER_UNDONE):
                discard(staging, name)
        if (before / "classes.txt").exists() and CLASS_HISTORY in last.after:
            _check_points(root, before, last.what)
        discard(staging, found[-1].relative_to(root))
    return last.what


def _check_points(root: Path, before: Path, what: str) -> None:
    classes = read_classes(before)
    for point in PointStore(root).points().values():
        if point.label is not None and classes.find(point.label) is None:
            raise InputError(
                f"Points have been labelled {point.label!r} since {what}, so that cannot be "
                "undone. Rename or merge the class instead."
            )


def _changes(root: Path) -> list[Path]:
    return sorted(path.parent for path in (root / _UNDO).glob(f"*/{_CHANGE_FILE}"))


def _state(path: Path) -> str | None:
    return fingerprint(path) if path.is_file() else None
