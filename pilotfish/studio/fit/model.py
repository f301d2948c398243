"""What runs in the process that holds the run's network."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from pilotfish.active_learning.questions import Question
from pilotfish.active_learning.similar import more_like_this
from pilotfish.models.segmentation.trained import TrainedSegmenter, load_segmenter
from pilotfish.runs.active_learning import ActiveLearningRun


def predict(run: Path, pixels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The class id of each pixel, and the names that the model knows those ids by."""
    segmenter = _latest(run)
    return segmenter.predict(pixels), segmenter.classes


def similar(run: Path, picture: Path, x: int, y: int) -> list[Question]:
    return more_like_this(run, picture, x, y, runner=_latest(run).runner)


def _latest(run: Path) -> TrainedSegmenter:
    return _load(run, ActiveLearningRun(run).checkpoint.stat().st_mtime_ns)


@lru_cache(1)
def _load(run: Path, _: int) -> TrainedSegmenter:
    return load_segmenter(run)
