"""The runs of the tracking and detector jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from filelock import BaseFileLock, FileLock

from pilotfish.annotations.boxes import BOXES_FILE
from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.media.names import find_name
from pilotfish.media.sources import Source
from pilotfish.runs.footage import FootageRun
from pilotfish.runs.history import HISTORY, History
from pilotfish.runs.results import SourceResult
from pilotfish.runs.teaching import TEACHING, Teaching
from pilotfish.utils.stored import Format
from pilotfish.utils.tables import read_results_table
from pilotfish.utils.wording import some_of

if TYPE_CHECKING:
    import pandas as pd

TRACKS_FILE = "tracks.csv"
SOURCES_FILE = "sources.csv"
MAP_FILE = "tracks.geojson"
REPORT_FILE = "report.html"
COUNTS_FILE = "counts.csv"
HISTORY_FILE, MEASURE_FILE, TEACHING_FILE = "review.json", "biometrics.json", "teaching.json"
BEST_CHECKPOINT, LAST_CHECKPOINT = "checkpoints/best.ckpt", "checkpoints/last.ckpt"


@dataclass(frozen=True)
class MeasureSettings:
    """`biometrics.json`: the last measurement's options, and `predict`'s options and sources.

    Attributes:
        durations_s: Of each source by its header; None for a photo.
        failures: Why `predict` gave up on some.
        skipped: Those that end before the range that was asked for.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    predicted_with: dict[str, Any] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    durations_s: dict[str, float | None] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()


_MEASURE_SETTINGS = Format(
    MeasureSettings,
    [lambda old: old | {"durations_s": {}, "failures": {}}, lambda old: old | {"skipped": ()}],
)


class SurveyRun(FootageRun[SourceResult]):
    """A run with a folder for each source. `summaries` are its files that cover all sources."""

    summaries: ClassVar[tuple[str, ...]]

    def results(self) -> list[SourceResult]:
        """Those of the finished sources."""
        return SourceResult.below(self.folder)

    @property
    def sources(self) -> list[str]:
        """The names of the finished sources, as in the `source` column of the tables."""
        return [result.source.name for result in self.results()]

    def result(self, source: str | Path | None = None) -> SourceResult:
        """One source's results, by its name with or without folder and extension."""
        if isinstance(source, str) and (exact := self.find_result(source)):
            return exact
        results = {result.source.name: result for result in self.results()}
        return results[find_name(None if source is None else str(source), results)]

    def find_result(self, name: str) -> SourceResult | None:
        """The results of the source with exactly this name, without listing thousands."""
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.name:
            return None
        likely = (SourceResult(self.folder / stem) for stem in (path.with_suffix(""), path))
        return next((one for one in likely if one.finished and one.source.name == name), None)

    def footage(self, results: Sequence[SourceResult] | None = None) -> list[Source]:
        """The inputs of the finished sources, or of some. They must be where they were."""
        sources = [one.source for one in (self.results() if results is None else results)]
        if gone := [one.path for one in sources if one.footage is None]:
            raise InputError(
                f"The footage of {self.folder} has moved or changed: {some_of(gone)}. Repeat its "
                "`predict` command with --data.source where the footage is now."
            )
        return [one.footage for one in sources if one.footage]

    def _place(self, source: Source) -> SourceResult:
        return SourceResult(self.folder / source.stem)

    def _name(self, place: SourceResult) -> str:
        return place.source.name

    def _stamps(self, folder: Path) -> dict[SourceResult, str]:
        return {result: result.source.fingerprint for result in SourceResult.below(folder)}

    def _set_aside(self, place: SourceResult, stamp: str, shelter: Path) -> None:
        for name in self.summaries:
            (self.folder / name).unlink(missing_ok=True)
        place.move_to(SourceResult(shelter))

    def _restore(self, sheltered: SourceResult, place: SourceResult) -> None:
        sheltered.move_to(place)

    def _claim(self, place: SourceResult, source: Source) -> bool:
        if place.finished:
            path, content = str(source.path.resolve()), source.fingerprint
            current = replace(place.source, name=source.name, path=path, content=content)
            if current != place.source:
                place.write(current)
        return place.finished


class DetectionRun(SurveyRun):
    """A run that trains a detector, or that holds the boxes which one found."""

    job = "detector"
    summaries = (BOXES_FILE,)

    def refuse_training_run(self) -> None:
        """Found boxes do not go into the folder of the detector that finds them."""
        if any((self.folder / name).exists() for name in (BEST_CHECKPOINT, LAST_CHECKPOINT)):
            raise InputError(f"{self.folder} holds a training run. Give another --output.")


class TrackingRun(SurveyRun):
    """The tracks and measurements of a survey, with its review applied."""

    job = "flair"
    summaries = (TRACKS_FILE, SOURCES_FILE, MAP_FILE, REPORT_FILE)

    @property
    def tracks(self) -> "pd.DataFrame":
        """`tracks.csv`: a row for each track. What cannot be known is NaN."""
        return self._table(self.folder / TRACKS_FILE)

    @property
    def effort(self) -> "pd.DataFrame":
        """`sources.csv`: a row for each source, with its status, effort and MaxN."""
        return self._table(self.folder / SOURCES_FILE)

    def counts(self, source: str | Path | None = None) -> "pd.DataFrame":
        """A video's `counts.csv`: a row for each second and label."""
        if (result := self.result(source)).source.kind == "photo":
            raise InputError(f"{result.source.name} is a photo. Its count is max_n in sources.csv.")
        return self._table(result.folder / COUNTS_FILE)

    def frames(self, source: str | Path | None = None) -> "pd.DataFrame":
        """A source's `frames.csv`: a row for each animal and frame."""
        return self._table(self.result(source).frames_path)

    def masks(self, source: str | Path | None, frame: int) -> dict[int, np.ndarray]:
        """One frame's masks by track id, as boolean arrays of the frame's (height, width)."""
        result = self.result(source)
        name, count = result.source.name, len(result.source.times_s)
        if frame not in range(count):
            raise InputError(f"{name} has no frame {frame}. Its frames are 0 to {count - 1}.")
        if frame not in (span := result.source.span):
            raise InputError(f"{name} was searched in frames {span[0]} to {span[-1]}, not {frame}.")
        whole = Box(0, 0, result.source.width, result.source.height)
        return {mask.track_id: mask.patch.within(whole) for mask in result.reviewed_frame(frame)}

    def tables_lock(self) -> BaseFileLock:
        """Ranks and reviews take turns with it to write the files that cover all sources."""
        return FileLock(self.folder / ".tables.lock", is_singleton=True)

    @property
    def history(self) -> History:
        return HISTORY.read(path) if (path := self.folder / HISTORY_FILE).exists() else History()

    def write_history(self, history: History) -> None:
        """The caller holds the `review_lock`."""
        HISTORY.write(self.folder / HISTORY_FILE, history)

    @property
    def teaching(self) -> Teaching | None:
        """What `pilotfish teach` did last."""
        return TEACHING.read(path) if (path := self.folder / TEACHING_FILE).exists() else None

    def write_teaching(self, teaching: Teaching) -> None:
        TEACHING.write(self.folder / TEACHING_FILE, teaching)

    @property
    def measure_settings(self) -> MeasureSettings:
        path = self.folder / MEASURE_FILE
        return _MEASURE_SETTINGS.read(path) if path.exists() else MeasureSettings()

    def write_measure_settings(self, **changes: Any) -> None:
        """Replace fields of `measure_settings`."""
        with self.review_lock():
            changed = replace(self.measure_settings, **changes)
            _MEASURE_SETTINGS.write(self.folder / MEASURE_FILE, changed)

    def _table(self, path: Path) -> "pd.DataFrame":
        return read_results_table(path)
