"""A tracking run learns from its own review: teach a detector, search again, and take that in."""

import logging
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from pilotfish.active_learning.frames import frames_to_check
from pilotfish.errors import InputError
from pilotfish.jobs.launch import launch
from pilotfish.reports.survey import measure_edits
from pilotfish.review.following import follow_pending
from pilotfish.review.searching import adopt_search
from pilotfish.runs.teaching import Teaching
from pilotfish.runs.tracking import TrackingRun

log = logging.getLogger(__name__)

_KEPT = (
    *("model.target", "model.keyframe_s", "model.sam_size", "model.sam_weights"),
    *("model.encoder_weights", "data.fps", "data.start_s", "data.stop_s"),
)
_TO_CHECK, _CANDIDATES = 8, 60


def teach_run(run: TrackingRun, fit_options: list[str]) -> Teaching:
    """All that a person has done stays. If it is stopped, it goes on unless the review changes."""
    follow_pending(run)
    with FileLock(run.folder / ".teaching.lock"):
        footage, name = run.footage(), f"detectors/{run.history.changes}"
        detector, search = run.folder / name, run.folder / ".search" / Path(name).name
        kept = {key: value for key, value in run.settings.items() if key in _KEPT}
        encoder = kept.get("model.encoder_weights")
        common: dict[str, Any] = {"model.encoder_weights": encoder, "trainer.devices": 1}
        given: dict[str, Any] = {"data.run": run.folder, "output": detector}
        launch("fit", ["--config=teach.yaml", *fit_options], common | given)

        try:
            weights = Path(encoder) if encoder else None
            frames = frames_to_check(
                detector, run.folder, _TO_CHECK, _CANDIDATES, encoder_weights=weights
            )
        except InputError as error:  # such as when every photo has been checked
            log.info("%s", error)
            frames = []
        run.write_teaching(teaching := Teaching(name, [(f.source.name, f.frame) for f in frames]))

        log.info("Searching again.")
        given = {"model.detector": detector, "output": search, "biometrics.overlay": False}
        given["data.source"] = os.path.commonpath([source.path for source in footage])
        try:
            launch("predict", ["--config=flair.yaml"], kept | common | given)
        except InputError:  # a broken file beside the run's sources is no reason to stop
            done = {result.source.path for result in TrackingRun(search).results()}
            if not done.issuperset(str(source.path) for source in footage):
                raise
        teaching = replace(teaching, outcome=adopt_search(run, TrackingRun(search)))
        run.write_teaching(teaching)
        shutil.rmtree(search.parent)
    measure_edits(run)
    return teaching
