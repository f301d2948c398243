"""The stored truth of a tracking run: each source's `masks.jsonl` and `source.json`."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from pilotfish.errors import InputError
from pilotfish.geometry import Patch
from pilotfish.media.sources import Source, SourceKind
from pilotfish.utils.files import atomic_path
from pilotfish.utils.stored import Format

T = TypeVar("T")


@dataclass(frozen=True)
class TrackMask:
    """One animal in one frame. An `interpolated` mask was filled in between the network's."""

    frame: int
    track_id: int
    patch: Patch
    interpolated: bool = False

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "TrackMask":
        """From a parsed line of `masks.jsonl`."""
        patch = Patch.from_rle(row["segmentation"])
        return cls(row["frame"], row["track_id"], patch, row.get("interpolated", False))

    def to_line(self, width: int, height: int) -> str:
        """Its line in `masks.jsonl`."""
        row = {"frame": self.frame, "track_id": self.track_id}
        row |= {"interpolated": True} if self.interpolated else {}
        return json.dumps(row | {"segmentation": self.patch.to_rle(width, height)}) + "\n"


@dataclass(frozen=True)
class TrackedSource:
    """A source whose tracking has finished.

    Attributes:
        name: The `source` column of the tables.
        path: Where the input was when it was tracked. It may have moved since.
        times_s: Every frame's time.
        confidences: For each track id, from 0 to 1; None for a track from a person's box.
        fingerprint: Of the inputs that the masks came from.
        content: Of the footage alone, where it was recorded.
        labels: For each track id, what it was found as. None where the run's target says that.
        search: What found the animals: the proposer and scorer, a taught detector, or boxes.
        limits: The first frame that was searched and the one after the last, unless all were.
    """

    name: str
    path: str
    kind: SourceKind
    width: int
    height: int
    times_s: list[float]
    confidences: dict[int, float | None]
    fps: float | None = None
    fingerprint: str = ""
    content: str = ""
    labels: dict[int, str] | None = None
    search: str = ""
    limits: tuple[int, int] | None = None

    @classmethod
    def of(
        cls, source: Source, confidences: dict[int, float | None], fingerprint: str = ""
    ) -> "TrackedSource":
        """Describe a source that has just been tracked."""
        reader, path = source.reader, str(source.path.resolve())
        times_s = reader.times_s.round(6).tolist()
        size = reader.width, reader.height
        stamps = fingerprint, source.fingerprint
        whole = cls(
            source.name, path, source.kind, *size, times_s, confidences, source.fps, *stamps
        )
        return (
            replace(whole, limits=(source.span.start, source.span.stop))
            if source.has_range
            else whole
        )

    @property
    def span(self) -> range:
        """The frames that were searched."""
        return range(*self.limits) if self.limits else range(len(self.times_s))

    @property
    def source(self) -> Source:
        """The input, wherever it was."""
        return Source(self.name, "", Path(self.path), self.kind, self.fps)

    @cached_property
    def footage(self) -> Source | None:
        """The input, if it is still there. Cameras reuse names, so a card may hold another file."""
        source = self.source
        try:
            return source if self.content in ("", source.fingerprint) else None
        except (InputError, OSError):
            return None


SOURCE = Format(
    TrackedSource,
    [lambda old: old | {"search": "pilotfish 0.1.0"}, lambda old: old | {"limits": None}],
    indent=None,
)


def write_masks(path: Path, masks: Iterable[TrackMask], width: int, height: int) -> None:
    """Store masks, given in frame order, atomically."""
    with atomic_path(path, durable=True) as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(mask.to_line(width, height) for mask in masks)


def read_masks(path: Path, first_frame: int = 0) -> Iterator[TrackMask]:
    """Stream a `masks.jsonl` in frame order. `first_frame` is found by binary search."""
    with path.open("rb") as file:

        def frame_after(offset: int) -> int:
            """Move to the first line that starts at `offset` or later, and return its frame."""
            file.seek(max(offset - 1, 0))
            start = offset - 1 + len(file.readline()) if offset else 0
            line = next((line for line in file if line.strip()), None)
            frame = _parsed(line, path, start, itemgetter("frame")) if line else first_frame
            file.seek(start)
            return frame

        if first_frame:
            frame_after(bisect_left(range(path.stat().st_size), first_frame, key=frame_after))
        for line in file:
            if line.strip():
                yield _parsed(line, path, file.tell() - len(line), TrackMask.from_row)


def _parsed(line: bytes, path: Path, offset: int, build: Callable[[Any], T]) -> T:
    try:
        return build(json.loads(line))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        with path.open("rb") as file:
            number = file.read(offset).count(b"\n") + 1
        raise InputError(
            f"{path}, line {number}, is not a frame, track_id and compressed RLE "
            f"segmentation ({error!r}). Restore the file from a copy."
        ) from error
