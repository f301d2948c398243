"""Measuring the animals of one tracked source, each on its own, so that an edit costs one track."""

import hashlib
import json
import math
from dataclasses import asdict, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from pilotfish import __version__
from pilotfish.biometrics import effort
from pilotfish.biometrics.animal import Animal, measure_animal
from pilotfish.biometrics.flight import source_scale
from pilotfish.biometrics.footage import load_footage, track_pictures
from pilotfish.biometrics.ground import path
from pilotfish.biometrics.lens import FULL_FRAME_MM
from pilotfish.biometrics.per_video import SourceSetup
from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.scale import Scale
from pilotfish.biometrics.settings import Settings
from pilotfish.runs.edits import stated_facts
from pilotfish.runs.measurements import FlightRecord, FootageNotes, Pictures, Step
from pilotfish.runs.replay import ReviewedTrack
from pilotfish.runs.results import SourceResult
from pilotfish.telemetry.reading import OwnLogs, own_files, own_logs
from pilotfish.utils.files import fingerprint


class SourceMeasurer:
    """Nothing slow happens until it is needed. A key identifies all the inputs of a result."""

    def __init__(self, result: SourceResult, setup: SourceSetup) -> None:
        self.result, self.source, self.edits = result, result.source, result.edits()
        settings = reduce(Settings.changed, stated_facts(self.edits), setup.settings)
        self.setup = replace(setup, settings=settings)
        self._footage: dict[int, FootageNotes] = {}

    @cached_property
    def flight_key(self) -> str:
        source, files = self.source, [self.result.masks_path, *self.setup.settings.files()]
        if source.footage:
            files += [file for file in own_files(source.footage) if file != source.footage.path]
        parts = [__version__, source.name, source.fingerprint, bool(source.footage)]
        return _key(*parts, asdict(self.setup), *map(fingerprint, files))

    @property
    def key(self) -> str:
        """Of the source's tables."""
        tracked = self.source.confidences, self.result.labels, self.source.search
        return _key(self.flight_key, *tracked, repr(self.edits))

    def track_key(self, track_id: int, track: ReviewedTrack) -> str:
        shapes = hashlib.sha256(self.state.of_track(track_id, track).tobytes()).hexdigest()
        return _key(self.flight_key, shapes, repr(track.marks))

    @cached_property
    def state(self) -> ReviewedShapes:
        return ReviewedShapes(self.result, self.edits)

    @cached_property
    def times_s(self) -> np.ndarray:
        return np.array(self.source.times_s)

    @cached_property
    def scale(self) -> Scale:
        source, logs = self.source, _own_logs(self.result)
        size = source.width, source.height
        return source_scale(logs, source.kind, size, self.times_s, self.setup, source.span)

    def footage(self, layer: int) -> FootageNotes:
        """What the pictures show of a layer's masks. The first look draws the overlay too."""
        if layer not in self._footage:
            overlay = self.setup.settings.overlay and not layer and not self.edits
            shapes = self.state.of_layer(layer)
            self._footage[layer] = load_footage(self.state.layers[layer], shapes, overlay)
        return self._footage[layer]

    def flight(self) -> FlightRecord:
        """What depends on no track."""
        scale, times_s, span = self.scale, self.times_s, self.source.span
        searched = np.arange(span.start, span.stop)
        latitudes, longitudes = (scale.at(name, searched) for name in ("latitude", "longitude"))
        return FlightRecord(
            key=self.flight_key,
            notes=scale.notes,
            facts=scale.facts,
            missing=scale.missing,
            sensor_width_mm=scale.lens.sensor_width_mm if scale.lens else FULL_FRAME_MM,
            pace=float(scale.frames["real_s"][-1] / times_s[-1]) if times_s[-1] else 1.0,
            effort=rounded(effort.source_row(scale, times_s, span, self.source.kind == "photo")),
            path=path(latitudes, longitudes, times_s[searched]),
            clock_times=effort.clock_times(scale, times_s, span),
        )

    def animal(self, track_id: int, track: ReviewedTrack) -> Animal:
        blurs, steps = [], dict[tuple[int, int], Step]()
        for layer, rows in self.state.by_layer(track).items():
            notes = self.footage(layer)
            blurs += [notes.edge_blurs[row] for row in notes.edge_blurs.keys() & rows.tolist()]
            steps = {(step.start, step.stop): step for step in notes.steps} | steps
        shapes, ordered = self.state.of_track(track_id, track), [steps[at] for at in sorted(steps)]
        return measure_animal(shapes, self.times_s, self.scale, ordered, blurs, track.marks)

    def pictures(self, tracks: list[ReviewedTrack]) -> list[tuple[Pictures, Pictures]]:
        """Each track's thumbnails and surroundings, from the layer that has most of it."""
        mains = [next(iter(self.state.by_layer(track).items())) for track in tracks]
        found = {}
        for layer in {layer for layer, _ in mains}:
            members = [rows for own, rows in mains if own == layer]
            shown = self.state.layers[layer], self.state.of_layer(layer)
            found[layer] = zip(*track_pictures(*shown, members, self.footage(layer)), strict=True)
        return [next(found[layer]) for layer, _ in mains]


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _own_logs(result: SourceResult) -> OwnLogs:
    """The source's telemetry, of which a copy stands in when the footage is out of reach."""
    if result.source.footage is None:
        return result.measured.telemetry(), []
    logs, problems = own_logs(result.source.footage)
    result.measured.write_telemetry(logs)
    return logs, problems


def decimals(column: str) -> int:
    """How many decimal places a column of the tables has."""
    if column.endswith(("latitude", "longitude")):
        return 7
    if column in ("time_s", "body_volume_m3"):
        return 6
    return 2 if column.endswith(("_px", "_deg", "_x", "_y", "searched_m2", "flown_m")) else 4


def rounded(row: dict[str, Any]) -> dict[str, Any]:
    """A row as the tables have it, without the values that are unknown."""
    return {
        name: round(value, decimals(name)) if isinstance(value, float) else value
        for name, value in row.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }
