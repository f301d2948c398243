"""A segment run's events in the form that the gallery and the timeline take."""

import threading
import time
from dataclasses import asdict, astuple
from functools import lru_cache
from typing import Any

import numpy as np

from pilotfish.annotations.base import hex_colour
from pilotfish.errors import InputError
from pilotfish.inspection.findings import Findings, ReviewedEvent, last_step, read_findings
from pilotfish.media.sources import Source
from pilotfish.runs.segmentation import COVERAGE_FILE, REVIEW_FILE, SegmentationRun
from pilotfish.utils.files import stamp

Json = dict[str, Any]
_DECISIONS = {"confirmed": "confirmed", "relabelled": "relabelled", "rejected": "dropped"}


class Results:
    """The findings are read again when `predict` has written its tables again."""

    def __init__(self, run: SegmentationRun) -> None:
        self.run, self._lock = run, threading.Lock()
        self._read: tuple[object, dict[str, Findings]] | None = None

    @property
    def version(self) -> str:
        return str([stamp(self.run.folder / name) for name in (COVERAGE_FILE, REVIEW_FILE)])

    @property
    def all(self) -> dict[str, Findings]:
        with self._lock:
            now = stamp(self.run.folder / COVERAGE_FILE)
            if self._read is None or self._read[0] != now:
                self._read = now, {one.source.name: one for one in read_findings(self.run)}
            return self._read[1]

    def __getitem__(self, name: str) -> Findings:
        if name not in self.all:
            raise InputError(f"This run has no results for {name}.")
        return self.all[name]

    def footage(self, name: str) -> Source:
        return _opened(self[name].source.footage)

    def event(self, name: str, number: int) -> ReviewedEvent:
        if number not in range(1, len(events := self[name].reviewed(self.run.review)) + 1):
            raise InputError(f"{name} has no event {number}.")
        return events[number - 1]

    def json(self, names: list[str] | None = None) -> Json:
        """The sources of these names, or all of them."""
        serial, review, classes = time.time_ns() // 1000, self.run.review, self.run.palette
        sources = [
            {
                **{"name": source.name, "serial": serial, "frames": source.frames[1]},
                **{"width": source.width, "height": source.height, "note": findings.note},
                "cards": [_card(findings, event) for event in findings.reviewed(review)],
                "doubts": [asdict(doubt) for doubt in findings.doubts],
            }
            for findings in (self.all.values() if names is None else map(self.__getitem__, names))
            for source in [findings.source]
        ]
        things = [name for at, name in enumerate(classes.names) if at != classes.background]
        return {
            **{"names": list(self.all), "sources": sources, "undo": last_step(review)},
            **{"target": things, "hasDataSet": self.run.data_set is not None},
            "colours": dict(zip(classes.names, map(hex_colour, classes.colours), strict=True)),
        }


def _card(findings: Findings, one: ReviewedEvent) -> Json:
    event, source = one.event, findings.source
    return {
        **{"key": f"{source.name}/{one.number}", "id": one.number, "label": one.class_name},
        **{"confidence": event.confidence, "decision": _DECISIONS.get(one.review or "")},
        **{"frame": event.best_frame, "spans": [[event.first_frame, event.last_frame]]},
        "box": np.multiply(astuple(event.box), (source.width, source.height) * 2).tolist(),
        **{"startS": event.start_s, "looks": event.best_frame, "row": findings.row(one)},
        "hasStill": True,
    }


@lru_cache(4)
def _opened(footage: Source) -> Source:
    """The first of equal sources, which has read its frames' times by now."""
    return footage
