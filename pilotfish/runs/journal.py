"""The unfinished work on one source. Each chunk of frames is stored whole or not at all."""

import heapq
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path

import numpy as np

from pilotfish.errors import InputError
from pilotfish.geometry import Patch
from pilotfish.runs.tracks import TrackMask

_VERSION = 4  # unfinished work of another version is done again, so it needs no migration
JOURNAL_FILE = "unfinished.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS masks (
    frame, track, interpolated, x, y, width, height, bits, PRIMARY KEY (frame, track)
);
CREATE TABLE IF NOT EXISTS progress (format, fingerprint, next_frame, state);
"""


class Journal:
    """Masks and the tracker's state, for the inputs that have this `fingerprint`."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self.folder, self.path, self.fingerprint = folder, folder / JOURNAL_FILE, fingerprint

    def resume(self) -> tuple[int, bytes | None]:
        """Return the next frame and the state before it. Work on other inputs is discarded."""
        if self.path.exists():
            with self._transaction() as database:
                query = (
                    "SELECT next_frame, state FROM progress WHERE format = ? AND fingerprint = ?"
                )
                if row := database.execute(query, (_VERSION, self.fingerprint)).fetchone():
                    return row
            self.discard()
        return 0, None

    def add(self, masks: Iterable[TrackMask], next_frame: int, state: bytes) -> None:
        """Store a chunk. A mask replaces an earlier one of its track and frame."""
        rows = map(_row, masks)
        with self._transaction() as database:
            database.executemany(
                "INSERT OR REPLACE INTO masks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows
            )
            database.execute("DELETE FROM progress")
            progress = _VERSION, self.fingerprint, next_frame, state
            database.execute("INSERT INTO progress VALUES (?, ?, ?, ?)", progress)

    def masks(self, newest: Iterable[TrackMask]) -> Iterator[TrackMask]:
        """Stream the stored masks, and the last chunk's, by frame and then by track."""
        place = attrgetter("frame", "track_id")
        fresh = {place(mask): mask for mask in newest}
        stored = (mask for mask in self._stored() if place(mask) not in fresh)
        return heapq.merge(stored, sorted(fresh.values(), key=place), key=place)

    def discard(self) -> None:
        """Delete the journal."""
        self.path.unlink(missing_ok=True)

    def _stored(self) -> Iterator[TrackMask]:
        if self.path.exists():
            with self._transaction() as database:
                yield from map(_mask, database.execute("SELECT * FROM masks ORDER BY frame, track"))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path)) as database, database:
                database.executescript(_TABLES)
                yield database
        except sqlite3.Error as error:
            raise InputError(
                f"{self.path} cannot be used: {error}. If the disk has room, delete that file "
                "to track this source from its start."
            ) from error


def _row(mask: TrackMask) -> tuple:
    """Packed bits are several times quicker than RLE, both ways."""
    patch, bits = mask.patch, zlib.compress(np.packbits(mask.patch.mask).data, 1)
    numbers = (
        mask.frame,
        mask.track_id,
        mask.interpolated,
        patch.x,
        patch.y,
        *patch.mask.shape[::-1],
    )
    return *map(int, numbers), bits


def _mask(row: tuple) -> TrackMask:
    frame, track, interpolated, x, y, width, height, bits = row
    pixels = np.unpackbits(np.frombuffer(zlib.decompress(bits), np.uint8), count=width * height)
    patch = Patch(pixels.view(bool).reshape(height, width), x, y)
    return TrackMask(frame, track, patch, bool(interpolated))
