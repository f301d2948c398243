"""The folder of a segment run: masks, the evidence that events come from, and their review."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from pilotfish.datasets.classes import Classes, Colour
from pilotfish.errors import InputError
from pilotfish.media.images import decode_image, open_image
from pilotfish.media.sources import Source
from pilotfish.runs.base import RUN_FILE
from pilotfish.runs.events import EVENT_REVIEW, EventReview
from pilotfish.runs.evidence import Evidence
from pilotfish.runs.footage import FootageRun
from pilotfish.utils.files import atomic_path, read_text, write_text
from pilotfish.utils.stored import Format
from pilotfish.utils.tables import read_results_table
from pilotfish.utils.wording import some_of

if TYPE_CHECKING:
    import pandas as pd

INPUTS_FILE = "inputs.json"
MASKS, MAPS = "masks", ("entropy", "mutual_information")
KINDS = (MASKS, *MAPS)
EVIDENCE, OVERLAYS = "evidence", "overlays"
EVENTS_FILE, COVERAGE_FILE, DOUBTS_FILE = "events.csv", "coverage.csv", "doubts.csv"
MAP_FILE, REPORT_FILE = "events.geojson", "report.html"
_NAVIGATION = "navigation"
REVIEW_FILE, INSPECTION_FILE = "review.json", "inspection.json"


@dataclass(frozen=True)
class SegmentInputs:
    """`inputs.json`: for each result's name, the model and the footage that it came from."""

    sources: dict[str, str]


@dataclass(frozen=True)
class InspectionRecord:
    """`inspection.json`: the last command's `--inspection.*` options, and the classes' colours.

    `data_set` is the folder that the model learnt from, if that is known.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    colours: dict[str, Colour] = field(default_factory=dict)
    data_set: str | None = None


INPUTS, _INSPECTION = Format(SegmentInputs), Format(InspectionRecord)


@dataclass(frozen=True)
class _Results:
    """One source's files in a run or a shelter. `name` is a photo's file or a video's folder."""

    folder: Path
    name: str

    def move_to(self, other: "_Results") -> None:
        """Masks go last. A video's folder may also hold the results of other sources."""
        stems = [one.name.removesuffix(".png").removesuffix("/") for one in (self, other)]
        for kind, suffix in ((OVERLAYS, "mp4"), (OVERLAYS, "jpg"), (EVIDENCE, "sqlite")):
            here, there = (
                one.folder / kind / f"{stem}.{suffix}"
                for one, stem in zip((self, other), stems, strict=True)
            )
            if here.is_file():
                _ = Evidence(here).source if kind == EVIDENCE else None  # undoes a killed write
                os.renames(here, there)
        for kind in reversed(KINDS):
            here, there = self.folder / kind / self.name, other.folder / kind / other.name
            frames = _numbered(here)
            for path in filter(Path.is_file, frames or [here]):
                os.renames(path, there / path.name if frames else there)


class SegmentationRun(FootageRun[_Results]):
    """A run of `segment.yaml` or `inspect.yaml`."""

    job = "segment"

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their ids."""
        return read_text(self.folder / "classes.txt").splitlines()

    @property
    def sources(self) -> list[str]:
        """The videos and photos, named as in `masks/`: by their paths without the extension."""
        return list(map(self._name, self._stamps(self.folder)))

    @property
    def palette(self) -> Classes:
        """The classes with their colours."""
        return Classes(tuple(self.classes), self._inspection.colours)

    @property
    def events(self) -> "pd.DataFrame":
        """`events.csv`: a row for each event that no person has rejected."""
        return read_results_table(self.folder / EVENTS_FILE)

    @property
    def coverage(self) -> "pd.DataFrame":
        """`coverage.csv`: each class's share of each frame that the network saw."""
        return read_results_table(self.folder / COVERAGE_FILE)

    def stem(self, source: str) -> str:
        """A source's name in `sources`. It may be given with its extension, or not."""
        stems = source, source.removesuffix(PurePosixPath(source).suffix)
        if (stem := next(filter((known := self.sources).__contains__, stems), None)) is None:
            raise InputError(f"{self.folder} has no source {source!r}. It has {some_of(known)}.")
        return stem

    def mask(self, source: str, frame: int = 0) -> np.ndarray:
        """A frame's class ids as uint8 ``(H, W)``. A compact one is enlarged to that size."""
        mask, described = (
            self.stored_mask(stem := self.stem(source), frame),
            self.evidence(stem).source,
        )
        size = (described.width, described.height) if described else mask.shape[::-1]
        return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)

    def stored_mask(self, stem: str, frame: int) -> np.ndarray:
        """A frame's class ids, at the size that they are stored in."""
        for is_photo in (False, True) if frame == 0 else (False,):
            if (path := self.folder / MASKS / _file_name(stem, is_photo, frame)).is_file():
                with open_image(path) as image:
                    return np.array(image)
        evidence = self.evidence(stem)
        if evidence.source and (stored := evidence.mask(frame)) and stored[0] == frame:
            return decode_image(stored[1], ids=True)
        raise InputError(f"{self.folder} has no mask for frame {frame} of {stem}.")

    def masked_frames(self, stem: str) -> list[int]:
        """The frames of a source that have a mask."""
        if (source := (evidence := self.evidence(stem)).source) and source.pngs == "none":
            return evidence.frames()
        if (self.folder / MASKS / _file_name(stem, True, 0)).is_file():
            return [0]
        return sorted(int(path.stem) for path in _numbered(self.folder / MASKS / stem))

    def evidence(self, stem: str) -> Evidence:
        return Evidence(self.folder / EVIDENCE / f"{stem}.sqlite")

    def stem_of(self, evidence: Evidence) -> str:
        return evidence.path.relative_to(self.folder / EVIDENCE).as_posix().removesuffix(".sqlite")

    def finished(self) -> list[Evidence]:
        """That of the sources which are done."""
        return [
            one for one in map(self.evidence, self.sources) if one.source and one.source.is_done
        ]

    def without_evidence(self) -> list[str]:
        """The sources that release 0.1.0 segmented, which kept only their masks."""
        return [s for s in self.sources if not self.evidence(s).source and self.masked_frames(s)]

    @property
    def review(self) -> EventReview:
        path = self.folder / REVIEW_FILE
        return EVENT_REVIEW.read(path) if path.exists() else EventReview()

    def write_review(self, review: EventReview) -> None:
        """The caller holds the `review_lock`."""
        EVENT_REVIEW.write(self.folder / REVIEW_FILE, review)

    @property
    def inspection_settings(self) -> dict[str, Any]:
        """The `--inspection.*` options of the last command."""
        settings = self._inspection.settings
        if given := settings.get("navigation"):
            return settings | {"navigation": str(self.folder / _NAVIGATION / Path(given).name)}
        return settings

    @property
    def data_set(self) -> Path | None:
        """The one that the model learnt from, if that is known."""
        return Path(root) if (root := self._inspection.data_set) else None

    def write_inspection_settings(self, settings: dict[str, Any]) -> None:
        """The run keeps a copy of the navigation log, so that a review does not depend on it."""
        if given := settings["navigation"]:
            with atomic_path(self.folder / _NAVIGATION / Path(given).name) as partial:
                shutil.copyfile(given, partial)
        _INSPECTION.write(
            self.folder / INSPECTION_FILE, replace(self._inspection, settings=settings)
        )

    @property
    def _inspection(self) -> InspectionRecord:
        path = self.folder / INSPECTION_FILE
        return _INSPECTION.read(path) if path.exists() else InspectionRecord()

    def result_path(self, kind: str, source: Source, frame: int) -> Path:
        """Where a frame's mask or map goes."""
        return self.folder / kind / _file_name(source.stem, source.kind == "photo", frame)

    def write_model(self, classes: Classes, data_set: Path | None) -> None:
        """Say what the masks' ids mean, and where that was learnt."""
        with self.lock():
            write_text(self.folder / "classes.txt", "".join(f"{name}\n" for name in classes.names))
            record = InspectionRecord(
                self.inspection_settings, classes.labelmap, str(data_set) if data_set else None
            )
            _INSPECTION.write(self.folder / INSPECTION_FILE, record)

    def check_is_ours(self) -> None:
        """Refuse a folder with masks that no run has made."""
        ours = any((self.folder / name).exists() for name in (RUN_FILE, INPUTS_FILE))
        if not ours and any((self.folder / name).exists() for name in (*KINDS, "classes.txt")):
            raise InputError(
                f"--output {self.folder} holds masks or classes of its own. Give a new folder."
            )

    def next_frame(self, source: Source) -> int | None:
        """The first that is left to do, or None.

        Evidence is begun before a source's first mask, so masks without any are of release 0.1.0.
        """
        evidence, span = self.evidence(source.stem), source.span

        def lacking(frames: Iterable[int]) -> int | None:
            return next(
                (n for n in frames if not self.result_path(MASKS, source, n).exists()), None
            )

        if (stored := evidence.source) is None:
            return span.start if lacking(span) is not None or evidence.path.exists() else None
        read = evidence.frames()
        after = read[-1] + 1 if read else span.start
        pngs = {"every": range(span.start, after), "read": read, "none": []}[stored.pngs]
        return frame if (frame := lacking(pngs)) is not None else None if stored.is_done else after

    def _place(self, source: Source) -> _Results:
        return _Results(self.folder, source.stem + (".png" if source.kind == "photo" else "/"))

    def _name(self, place: _Results) -> str:
        return place.name.removesuffix(".png").removesuffix("/")

    def _stamps(self, folder: Path) -> dict[_Results, str]:
        records = folder.glob(INPUTS_FILE if folder == self.folder else f"*/{INPUTS_FILE}")
        return {
            _Results(path.parent, name): stamp
            for path in records
            for name, stamp in INPUTS.read(path).sources.items()
            if not Path(name).is_absolute() and ".." not in Path(name).parts
        }

    def _set_aside(self, place: _Results, stamp: str, shelter: Path) -> None:
        INPUTS.write(shelter / INPUTS_FILE, SegmentInputs({place.name: stamp}))
        place.move_to(_Results(shelter, place.name))

    def _restore(self, sheltered: _Results, place: _Results) -> None:
        sheltered.move_to(place)
        shutil.rmtree(sheltered.folder)

    def _expect(self, wanted: Mapping[_Results, Source], stamp: Callable[[Source], str]) -> None:
        stamps = {place.name: stamp(source) for place, source in wanted.items()}
        INPUTS.write(self.folder / INPUTS_FILE, SegmentInputs(stamps))

    def _claim(self, place: _Results, source: Source) -> bool:
        evidence = self.evidence(source.stem)
        if stored := evidence.source:
            current = replace(stored, name=source.name, path=str(source.path.resolve()))
            if current != stored:
                from pilotfish.telemetry.starts import start_times  # pandas is slow to import

                evidence.add(
                    replace(current, clock=[one.isoformat() for one in start_times(source)])
                )
        is_begun = stored or self.result_path(MASKS, source, 0).exists()
        return bool(is_begun) and self.next_frame(source) is None


def _numbered(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[0-9]" * 6 + "*.png") if path.stem.isdigit())


def _file_name(stem: str, is_photo: bool, frame: int) -> str:
    """A photo's result is a file, and a video's a folder of numbered files."""
    return f"{stem}.png" if is_photo else f"{stem}/{frame:06d}.png"
