"""What a segment run keeps of each frame that its network saw: one SQLite file for a source."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.media.sources import Source, SourceKind
from pilotfish.utils.stored import Format

_TABLES = """
CREATE TABLE IF NOT EXISTS source (id INTEGER PRIMARY KEY, record);
CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, reading);
CREATE TABLE IF NOT EXISTS masks (frame INTEGER PRIMARY KEY, png);
CREATE TABLE IF NOT EXISTS pictures (frame INTEGER PRIMARY KEY, jpeg);
"""


@dataclass(frozen=True)
class Sighting:
    """A connected part of one class. Its `box` and `share` are shares of the picture."""

    class_id: int
    box: Box
    share: float
    confidence: float


@dataclass(frozen=True)
class Reading:
    """One frame.

    Attributes:
        shares: Of the picture, for each class.
        doubt: The share of the picture in which no class is likely.
        novelty: How unlike the training images it looks, where 1 is the most unusual of those.
        motion: The 2×3 affine map of the scene from the reading before, in shares of the picture.
        is_pictured: Whether a small picture of it is kept.
    """

    frame: int
    time_s: float
    shares: list[float]
    sightings: list[Sighting]
    doubt: float
    novelty: float | None = None
    motion: list[float] | None = None
    is_pictured: bool = False


@dataclass(frozen=True)
class SegmentedSource:
    """The source. Its format's version is that of the whole file.

    Attributes:
        content: The footage's fingerprint.
        frames: The first that was segmented, and the one after the last.
        times_s: The times of the first and the last of those.
        pngs: Which frames have a mask in `masks/`: every one, those with a reading, or none.
        clock: What the file says of when it began, in ISO 8601. Accounts may differ.
    """

    name: str
    path: str
    kind: SourceKind
    content: str
    width: int
    height: int
    frames: tuple[int, int]
    times_s: tuple[float, float]
    pngs: Literal["every", "read", "none"]
    clock: list[str]
    is_done: bool = False

    @property
    def footage(self) -> Source:
        """The input, which must be where it was."""
        source = Source(self.name, "", Path(self.path), self.kind)
        if not source.path.is_file() or source.fingerprint != self.content:
            raise InputError(
                f"The footage is missing or has changed: {self.path}. Plug its disk in, or if it "
                "has moved, repeat `lightning predict` with the new --data.source."
            )
        return source


_SOURCE, _READING = Format(SegmentedSource), TypeAdapter(Reading)


@dataclass(frozen=True)
class Evidence:
    """A stretch of frames is stored whole or not at all. Masks have the network's working size."""

    path: Path

    @cached_property
    def source(self) -> SegmentedSource | None:
        """None until something is stored."""
        found = self._rows("SELECT record FROM source") if self.path.exists() else []
        return _SOURCE.parse(json.loads(found[0][0]), self.path) if found else None

    def frames(self) -> list[int]:
        return [frame for (frame,) in self._rows("SELECT frame FROM frames ORDER BY frame")]

    def readings(self) -> Iterator[Reading]:
        with self._opened() as database:
            for (text,) in database.execute("SELECT reading FROM frames ORDER BY frame"):
                yield _READING.validate_json(text)

    def mask(self, frame: int) -> tuple[int, bytes] | None:
        """The frame and PNG of the last mask at or before a frame."""
        query = "SELECT * FROM masks WHERE frame <= ? ORDER BY frame DESC LIMIT 1"
        return next(iter(self._rows(query, frame)), None)

    def picture(self, frame: int) -> bytes | None:
        """A small JPEG."""
        found = self._rows("SELECT jpeg FROM pictures WHERE frame = ?", frame)
        return found[0][0] if found else None

    def add(
        self, source: SegmentedSource, rows: Iterable[tuple[Reading, bytes, bytes | None]] = ()
    ) -> None:
        """Store the source as it is now, and readings with their masks and pictures."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._opened(writing=True) as database:
            record = json.dumps(_SOURCE.dump(source))
            database.execute("REPLACE INTO source VALUES (1, ?)", (record,))
            for reading, png, jpeg in rows:
                text = json.dumps(asdict(replace(reading, is_pictured=jpeg is not None)))
                for table, value in (("frames", text), ("masks", png), ("pictures", jpeg)):
                    if value is not None:
                        database.execute(
                            f"REPLACE INTO {table} VALUES (?, ?)", (reading.frame, value)
                        )
        vars(self).pop("source", None)

    def _rows(self, query: str, *values: int) -> list[tuple]:
        with self._opened() as database:
            is_begun = database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            return database.execute(query, values).fetchall() if is_begun else []

    @contextmanager
    def _opened(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                if writing:
                    database.executescript(f"BEGIN; {_TABLES}")
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path} cannot be used: {error}. If the disk has room, delete that file and "
                "the source's masks, and repeat `lightning predict`."
            ) from error
