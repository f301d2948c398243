"""Point labels: the class of single pixels, in a journal in the data set that only grows."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import Literal

from filelock import FileLock

from pilotfish.datasets.class_history import timestamp
from pilotfish.datasets.classes import IGNORE, Classes
from pilotfish.datasets.transaction import RECORDS
from pilotfish.errors import InputError
from pilotfish.utils.stored import Format

POINTS = f"{RECORDS}/points.jsonl"

Origin = Literal["asked", "volunteered", "imported"]


@dataclass(frozen=True)
class Point:
    """An answer about one pixel.

    Attributes:
        image: The id of a sample, such as `train/dive1/000120.jpg`.
        x: The column in the upright image, from 0.
        y: The row, from 0.
        label: The name of a class, or None for "cannot tell".
        origin: Whether a run asked for it, a person offered it, or it came from a file.
        time: When it was stored, if it has been.
    """

    image: str
    x: int
    y: int
    label: str | None
    origin: Origin = "volunteered"
    time: str = field(default="", compare=False)

    @property
    def id(self) -> str:
        return point_id(self.image, self.x, self.y)

    def class_id(self, classes: Classes) -> int:
        """The label's line in `classes.txt`, or `IGNORE` for "cannot tell"."""
        if self.label is None:
            return IGNORE
        return classes.ids([self.label], f"The point {self.id} in {POINTS}")[0]


def point_id(image: str, x: int, y: int) -> str:
    """What a run calls a pixel: `train/a.jpg#12,40`."""
    return f"{image}#{x},{y}"


def split_point_id(point: str) -> tuple[str, int, int]:
    """The image, x and y of a `point_id`."""
    image, _, place = point.rpartition("#")
    x, _, y = place.partition(",")
    if not (image and x.isdecimal() and y.isdecimal()):
        raise InputError(f"{point!r} is not the id of a point, such as train/a.jpg#12,40.")
    return image, int(x), int(y)


@dataclass(frozen=True)
class _Entry:
    """A line of the journal: new answers, or a point whose answer is withdrawn."""

    time: str
    added: tuple[Point, ...] = ()
    undone: str | None = None


_ENTRY = Format(_Entry)


class PointStore:
    """A data set's points. Threads and processes may share them, and reading never writes.

    Each change is one line, which is on disk when the call returns. A line that a crash cut short
    is passed over. An object reads only what was added since its last call, so keep it.
    """

    def __init__(self, root: Path | str) -> None:
        self.path = Path(root) / POINTS
        self._threads = RLock()
        self._forget()

    def points(self) -> dict[str, Point]:
        """The answer that holds for each pixel, by its id, oldest first."""
        with self._threads:
            self._catch_up()
            return dict(self._latest)

    def history(self, point: str) -> list[Point]:
        """All answers about a pixel that have not been undone, oldest first."""
        with self._threads:
            self._catch_up()
            return list(self._answers.get(point, ()))

    def add(self, points: Iterable[Point]) -> None:
        """Store all of these or none. Each lies over any earlier answer about its pixel."""
        if added := tuple(points):
            with self._changing():
                self._append(_Entry(timestamp(), added=added))

    def undo(self, point: str | None = None) -> Point | None:
        """Withdraw the last answer about a pixel, which brings back the one before.

        Args:
            point: Its id. By default the newest point that was not imported.

        Returns:
            The answer that was withdrawn, or None if there was none.
        """
        with self._changing():
            given = (one for one in reversed(self._latest.values()) if one.origin != "imported")
            found = self._latest.get(point) if point else next(given, None)
            if found:
                self._append(_Entry(timestamp(), undone=found.id))
            return found

    def _forget(self) -> None:
        self._answers: dict[str, list[Point]] = {}
        self._latest: dict[str, Point] = {}
        self._read_bytes, self._last_line = 0, b""

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Not the data set's lock, which an import of masks can hold for minutes.
        with self._threads, FileLock(self.path.with_name(".points.lock")):
            self._catch_up()
            yield

    def _append(self, entry: _Entry) -> None:
        fields = {key: value for key, value in _ENTRY.dump(entry).items() if value}
        _ENTRY.parse(fields, self.path)  # a line that cannot be read again would block all others
        with self.path.open("ab") as file:
            file.truncate(self._read_bytes)
            file.write(json.dumps(fields).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _catch_up(self) -> None:
        if not self.path.exists():
            self._forget()
            return
        with self.path.open("rb") as file:
            file.seek(self._read_bytes - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # it was put back from a copy
                self._forget()
                file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                if line.strip():
                    self._apply(self._parse(line))
                self._read_bytes, self._last_line = self._read_bytes + len(line), line

    def _parse(self, line: bytes) -> _Entry:
        try:
            return _ENTRY.parse(json.loads(line), self.path)
        except ValueError as error:
            number = self.path.read_bytes()[: self._read_bytes].count(b"\n") + 1
            raise InputError(
                f"{self.path} is damaged in line {number}. Delete that line, or restore the file."
            ) from error

    def _apply(self, entry: _Entry) -> None:
        for point in (replace(one, time=entry.time) for one in entry.added):
            self._answers.setdefault(point.id, []).append(point)
            self._latest.pop(point.id, None)
            self._latest[point.id] = point
        if entry.undone and (answers := self._answers.get(entry.undone)):
            answers.pop()
            del self._latest[entry.undone]
            if answers:  # it is not new, so the next undo must not take it
                self._latest = {entry.undone: answers[-1]} | self._latest
