"""A run's sources as the page sees them, kept until their files change."""

import threading
import time
from collections.abc import Iterable
from dataclasses import astuple
from functools import cached_property
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.shapes import head_first
from pilotfish.errors import InputError
from pilotfish.media.sources import Source
from pilotfish.media.video import Video
from pilotfish.review.actions import Offer, offers
from pilotfish.runs.edits import Edit, stated_facts
from pilotfish.runs.measurements import Summary
from pilotfish.runs.replay import ReviewedTrack
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun

Json = dict[str, Any]
_PLOTTED = ["track_id", "frame", "tail_offset_px", "length_px", "length_m", "good"]
_OF_A_SUMMARY: Json = {"effort": {}, "missing": [], "notes": [], "facts": {}, "flight_path": []}
_OPEN_SOURCES = 4  # whose shapes and pictures stay in memory


class SourceView:
    """One state of one source. `serial` rises with each that is made."""

    _footage: Source | None
    _of_masks: dict[tuple, Json]

    def __init__(self, result: SourceResult, earlier: "SourceView | None") -> None:
        self.result, self.stamp, self.serial = result, result.stamp(), time.time_ns() // 1000
        self.name, self.edits = result.source.name, result.edits()
        self._lines: dict[int, np.ndarray] = {}
        earlier = earlier if earlier and earlier.stamp[0] == self.stamp[0] else None
        self._footage = earlier._footage if earlier else None
        self._of_masks, self._of_earlier_masks = {}, earlier._of_masks if earlier else {}
        if earlier and self.stamp[2] in (None, earlier.stamp[2]):  # none while it is measured
            self.summary = earlier.summary
        self.json = self._json(self.summary or (earlier.summary if earlier else None))

    @cached_property
    def state(self) -> ReviewedShapes:
        return ReviewedShapes(self.result, self.edits)

    @cached_property
    def summary(self) -> Summary | None:
        return self.result.measured.summary()

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The columns of `frames.csv` that are plotted."""
        if not self.result.frames_path.exists():
            return pd.DataFrame(columns=_PLOTTED)
        table = pd.read_csv(self.result.frames_path, usecols=lambda name: name in _PLOTTED)
        return table.reindex(columns=_PLOTTED)

    def close(self) -> None:
        """Free what can be read again."""
        for name in ("state", "summary", "frames"):
            vars(self).pop(name, None)
        self._lines = {}

    @property
    def is_pending(self) -> bool:
        return any(edit.pending for edit in self.edits)

    @property
    def footage(self) -> Source:
        if self._footage is None or not self._footage.path.exists():
            source = SourceResult(self.result.folder).source  # it may have come back
            if (footage := source.footage) is None:
                raise InputError(
                    f"The footage is missing or has changed: {source.path}. Plug its disk in, or "
                    "if it has moved, repeat `lightning predict` with the new --data.source."
                )
            if isinstance(footage.reader, Video):
                footage.reader.assume_times(source.times_s)
            self._footage = footage
        return self._footage

    def track(self, track_id: int) -> ReviewedTrack:
        if not (track := self.state.reviewed.tracks.get(track_id)):
            raise InputError(f"{self.name} has no track {track_id} any more.")
        return track

    def centreline(self, track_id: int, frame: int) -> list[float]:
        """From the snout, as x, y, x, y and so on."""
        if track_id not in self._lines:
            shapes = self.state.shapes[self.track(track_id).rows]
            times_s = np.array(self.result.source.times_s)[shapes["frame"]]
            self._lines[track_id] = head_first(shapes, times_s)
        shapes = self._lines[track_id]
        line = shapes["centreline"][np.searchsorted(shapes["frame"], frame)] + (0.5 + 0.5j)
        return line.astype(complex).view(float).round(1).tolist()

    def _json(self, summary: Summary | None) -> Json:
        source, reviewed = self.result.source, self.state.reviewed
        rows = {row["track_id"]: row for row in summary.tracks} if summary else {}
        paths = dict(zip(rows, summary.track_paths, strict=False)) if summary else {}
        pending = {edit.track_id for edit in self.edits if edit.pending}
        cards = [
            self._card(number, track)
            | {
                "hasStill": number in rows,
                "row": rows.get(number, {}),
                "path": paths.get(number, []),
                "pending": number in pending,
            }
            for number, track in reviewed.tracks.items()
        ]
        return {
            **{"name": source.name, "serial": self.serial, "status": "complete"},
            **{"width": source.width, "height": source.height, "frames": len(source.times_s)},
            "cards": cards + [self._offer(offer) for offer in offers(self.state)],
            "checked": sorted(reviewed.checked),
            "stated": {k: v for values in stated_facts(self.edits) for k, v in values.items()},
            **{name: getattr(summary, name, empty) for name, empty in _OF_A_SUMMARY.items()},
        }

    def _card(self, track_id: int, track: ReviewedTrack) -> Json:
        origin, marks = track.origin, track.marks
        key = track.rows.tobytes(), track.label, tuple(self.state.reviewed.layer_names)
        self._of_masks[key] = self._of_earlier_masks.get(key) or self._from_masks(track)
        return self._of_masks[key] | {
            "key": self._key(origin) if origin and origin.box else f"{self.name}/{track_id}",
            **{"id": track_id, "decision": track.decision, "individual": track.individual},
            **{"lines": sorted(marks.lines), "beats": sorted(marks.beats)},
        }

    def _from_masks(self, track: ReviewedTrack) -> Json:
        """The part of a card that most edits leave as it is."""
        frames, boxes = self.state.reviewed.frames[track.rows], self.state.shapes["box"][track.rows]
        breaks, middle = np.flatnonzero(np.diff(frames) > 1), len(frames) // 2
        spans = np.column_stack([frames[np.r_[0, breaks + 1]], frames[np.r_[breaks, -1]]])
        return {
            **dict(zip(("label", "confidence"), self.state.identity(track), strict=True)),
            **{"frame": int(frames[middle]), "box": boxes[middle].tolist()},
            **{"spans": spans.tolist(), "startS": self.result.source.times_s[frames[0]]},
            "looks": crc32(boxes.tobytes()),
        }

    def _offer(self, offer: Offer) -> Json:
        miss, action = offer.miss, offer.answer and offer.answer.action
        return {
            "key": self._key(Edit("add", other=miss.frame, box=miss.box)),
            **{"id": None, "label": miss.label, "confidence": miss.confidence},
            "decision": {"add": "added", "dismiss": "dropped"}.get(action or "", "withdrawn"),
            "pending": bool(offer.answer and offer.answer.pending),
            **{"frame": miss.frame, "box": astuple(miss.box), "row": {}},
            "startS": self.result.source.times_s[miss.frame],
        }

    def _key(self, added: Edit) -> str:
        """A near miss keeps its place in the gallery when it becomes a track."""
        assert added.box
        return f"{self.name}/{added.other}/{[round(value) for value in added.box.corners]}"


class SourceViews:
    """The present view of each source."""

    def __init__(self, run: TrackingRun) -> None:
        self._run, self._lock = run, threading.RLock()
        self._views: dict[SourceResult, SourceView] = {}
        self._open: dict[SourceResult, SourceView] = {}

    def __getitem__(self, name: str) -> SourceView:
        if not (result := self._run.find_result(name)):
            raise InputError(f"This run has no results for {name}.")
        return self.of(result)

    def of(self, result: SourceResult) -> SourceView:
        with self._lock:
            view = self._views.get(result)
            if view is None or view.stamp != result.stamp():
                view = self._views[result] = SourceView(SourceResult(result.folder), view)
            self._open.pop(result, None)
            self._open[result] = view
            while len(self._open) > _OPEN_SOURCES:
                self._open.pop(next(iter(self._open))).close()
            return view

    def known(self) -> Iterable[SourceView]:
        """Those that have been asked for, as they were then."""
        return list(self._views.values())
