"""The folder of one source's results in a tracking or detection run."""

import heapq
import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from uuid import uuid4

import numpy as np
from filelock import BaseFileLock, FileLock

from pilotfish.errors import InputError
from pilotfish.runs.base import read_record
from pilotfish.runs.edits import REVIEW, Edit, Review, layers_of
from pilotfish.runs.measurements import MEASURED_FOLDER, SUMMARY_FILE, Measured
from pilotfish.runs.near_misses import NEAR_MISSES, NearMiss, NearMisses
from pilotfish.runs.replay import HIDDEN, Reviewed
from pilotfish.runs.tracks import SOURCE, TrackedSource, TrackMask, read_masks, write_masks
from pilotfish.utils.files import RUN_FILE, fingerprint, natural_key, stamp

SOURCE_FILE = "source.json"
_EDITS_FILE = "edits.json"


@dataclass(frozen=True)
class SourceResult:
    """Masks as the model gave them, the review that lies over them, and what was measured.

    Masks that the review brings in, from a person or a later search, are in further layers. The
    masks and measurements of one are those of `at(layer)`.
    """

    folder: Path
    layer: str = ""

    @classmethod
    def below(cls, run: Path) -> list["SourceResult"]:
        """The finished sources below a folder, in natural order. Hidden folders are skipped."""
        folders = [path.parent.relative_to(run) for path in run.rglob(SOURCE_FILE)]
        shown = [folder for folder in folders if not any(p.startswith(".") for p in folder.parts)]
        return [cls(run / folder) for folder in sorted(shown, key=lambda f: natural_key(str(f)))]

    def at(self, layer: str) -> "SourceResult":
        if layer == self.layer:
            return self
        if layer and not layer.isalnum():
            raise InputError(f"{self.folder / _EDITS_FILE} is damaged: it names {layer!r}.")
        return SourceResult(self.folder, layer)

    @property
    def finished(self) -> bool:
        return (self.folder / SOURCE_FILE).is_file()

    @cached_property
    def source(self) -> TrackedSource:
        return SOURCE.read(self.folder / SOURCE_FILE)

    @cached_property
    def labels(self) -> dict[int, str]:
        """What each track was found as, where that is known."""
        if self.source.labels is not None:
            return self.source.labels
        run = next((up for up in self.folder.parents if (up / RUN_FILE).exists()), None)
        settings = read_record(run).settings if run else {}
        label = settings.get("data.box_label" if settings.get("data.boxes") else "model.target")
        return dict.fromkeys(self.source.confidences, label) if isinstance(label, str) else {}

    @property
    def masks_path(self) -> Path:
        return self._named("masks", "jsonl")

    @property
    def frames_path(self) -> Path:
        return self.folder / "frames.csv"

    @property
    def overlay_path(self) -> Path:
        return self.folder / ("overlay.jpg" if self.source.kind == "photo" else "overlay.mp4")

    def plot_path(self, track_id: int) -> Path:
        """Tracks of one frame have no plot."""
        return self.folder / f"track_{track_id}.png"

    @cached_property
    def measured(self) -> Measured:
        return Measured(self.folder / MEASURED_FOLDER / self.layer, fingerprint(self.masks_path))

    def stamp(self) -> tuple:
        """Changes with its record, its review or its measurements, in that order."""
        summary = self.folder / MEASURED_FOLDER / SUMMARY_FILE
        return tuple(map(stamp, (self.folder / SOURCE_FILE, self.folder / _EDITS_FILE, summary)))

    def measuring_lock(self) -> BaseFileLock:
        """Held while its tables are written, which a review may ask for during `predict`."""
        return FileLock(self.folder / ".measuring.lock", is_singleton=True)

    def write_masks(self, source: TrackedSource, masks: Iterable[TrackMask]) -> None:
        """Store masks, given in frame order. They count once `write` has followed."""
        write_masks(self.masks_path, masks, source.width, source.height)
        vars(self).pop("measured", None)

    def write(self, source: TrackedSource, masks: Iterable[TrackMask] | None = None) -> None:
        """Store any masks, and then `source.json`, which marks them complete."""
        if masks is not None:
            self.write_masks(source, masks)
        SOURCE.write(self.folder / SOURCE_FILE, source)
        vars(self).pop("source", None)

    def add_layer(self, masks: Iterable[TrackMask]) -> str:
        """Store masks, given in frame order, for an edit to bring in. Returns the layer's name."""
        self.at(name := uuid4().hex[:12]).write_masks(self.source, masks)
        return name

    def masks(self) -> Iterator[TrackMask]:
        """Stream the masks as they were tracked, in frame order."""
        return read_masks(self.masks_path)

    def frame_masks(self, frame: int) -> list[TrackMask]:
        """One frame of `masks`, without reading the others."""
        return list(takewhile(lambda m: m.frame == frame, read_masks(self.masks_path, frame)))

    def reviewed(self) -> Reviewed:
        """The review replayed over all masks that are not empty, layer after layer."""
        edits = self.edits()
        return self._replayed([self.at(name).masks() for name in layers_of(edits)], edits)

    def reviewed_masks(
        self, reviewed: Reviewed | None = None, hidden: bool = False
    ) -> Iterator[TrackMask]:
        """Stream the masks in frame order, with the review applied.

        A caller may have it `reviewed` already, and may want the `hidden` tracks' masks too.
        """
        if reviewed is None and not self.edits():
            return self.masks()
        reviewed = reviewed or self.reviewed()
        ids = reviewed.ids_among(reviewed.tracks if hidden else reviewed.shown)
        layers = (
            _renumbered(self.at(name).masks(), ids[reviewed.layers == number])
            for number, name in enumerate(reviewed.layer_names)
        )
        return heapq.merge(*layers, key=lambda mask: mask.frame)

    def reviewed_frame(
        self, frame: int, edits: Sequence[Edit] | None = None, hidden: bool = False
    ) -> list[TrackMask]:
        """One frame of `reviewed_masks`, without reading the others.

        A caller may have the `edits` already, and may want the `hidden` tracks' masks too.
        """
        edits = self.edits() if edits is None else edits
        elsewhere = {
            edit.layer
            for edit in edits
            if edit.action in ("add", "mend") and not edit.frames[0] <= frame <= edit.frames[1]
        } - {""}
        layers = [
            [] if name in elsewhere else self.at(name).frame_masks(frame)
            for name in layers_of(edits)
        ]
        if not (edits and any(layers)):
            return layers[0]
        reviewed = self._replayed(layers, edits, self._last_id)
        ids = reviewed.ids_among(reviewed.tracks if hidden else reviewed.shown)
        return sorted(_renumbered(chain(*layers), ids), key=lambda mask: mask.track_id)

    def near_misses(self) -> list[NearMiss]:
        """Those of the search that made this layer."""
        path = self._named("near_misses", "json")
        return NEAR_MISSES.read(path).found if path.exists() else []

    def write_near_misses(self, found: list[NearMiss]) -> None:
        path = self._named("near_misses", "json")
        if found:
            NEAR_MISSES.write(path, NearMisses(found))
        else:
            path.unlink(missing_ok=True)

    def edits(self) -> list[Edit]:
        """The review, which must have been made for the masks that the folder holds now."""
        if not (path := self.folder / _EDITS_FILE).exists():
            return []
        review = REVIEW.read(path)
        if review.edits and review.masks != self.measured.masks:
            raise InputError(
                f"{path} was made for other masks than those beside it. Remove it and review again."
            )
        return review.edits

    def write_edits(self, edits: Sequence[Edit]) -> None:
        """Replace the review."""
        REVIEW.write(self.folder / _EDITS_FILE, Review(self.measured.masks, list(edits)))

    def move_to(self, other: "SourceResult") -> None:
        """Move this source's files. Other sources may have their folders inside either one."""
        own = [
            path for path in self.folder.iterdir() if path.is_file() or path.name == MEASURED_FOLDER
        ]
        # Without `source.json` a folder counts as unfinished, so it leaves first and arrives last.
        (self.folder / SOURCE_FILE).rename(mark := self.folder / f".{SOURCE_FILE}")
        for path in own:
            if path.name != SOURCE_FILE:
                os.renames(path, other.folder / path.name)
        os.renames(mark, other.folder / SOURCE_FILE)

    def _named(self, stem: str, suffix: str) -> Path:
        return self.folder / f"{stem}{'-' * bool(self.layer)}{self.layer}.{suffix}"

    @staticmethod
    def _replayed(
        layers: Sequence[Iterable[TrackMask]], edits: Sequence[Edit], last_id: int = 0
    ) -> Reviewed:
        rows = [
            (mask.frame, mask.track_id, number)
            for number, masks in enumerate(layers)
            for mask in masks
            if mask.patch.area
        ]
        frames, ids, numbers = np.array(rows, int).reshape(-1, 3).T
        return Reviewed(frames, ids, numbers, last_id).replay(edits)

    @cached_property
    def _last_id(self) -> int:
        """The highest id that has a mask, from which split tracks are numbered."""
        if not self.masks_path.stat().st_size:
            return 0
        ids = sorted(self.source.confidences, reverse=True)
        with (
            self.masks_path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
        ):
            present = (n for n in ids if text.rfind(b'"track_id": %d,' % n) >= 0)
            return next(present, None) or max(mask.track_id for mask in self.masks())


def _renumbered(masks: Iterable[TrackMask], ids: Iterable[int]) -> Iterator[TrackMask]:
    pairs = zip((mask for mask in masks if mask.patch.area), ids, strict=True)
    return (replace(mask, track_id=int(number)) for mask, number in pairs if number != HIDDEN)
