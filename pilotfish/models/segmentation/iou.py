"""Intersection over union from one confusion matrix of all pixels."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np


def class_iou(confusion: np.ndarray) -> list[float | None]:
    """The IoU of each class, from counts ``(true, predicted)``. None if the truth lacks it."""
    counts = zip(
        *(c.tolist() for c in (confusion.diagonal(), confusion.sum(1), confusion.sum(0))),
        strict=True,
    )
    return [both / (true + predicted - both) if true else None for both, true, predicted in counts]


def mean_iou(ious: Iterable[float | None]) -> float | None:
    """The mean over the classes that occur, or None if none does."""
    known = [iou for iou in ious if iou is not None]
    return fmean(known) if known else None
