"""IoU with a 95% interval, from held-out masks or from points drawn by predicted class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from pilotfish.models.segmentation.iou import class_iou, mean_iou
from pilotfish.utils.wording import some_of

_DRAWS = 400
_LEAST_IMAGES = 2  # with a class; one would not show how its IoU varies
_UNSEEN_POINTS = 0.5  # of each predicted class, for mistakes that no point happened to hit


@dataclass(frozen=True)
class Score:
    """How a model does on held-out labels.

    Attributes:
        ious: For each class. None if the labels lack it.
        confusion: Shares of all pixels, ``(true, predicted)``.
        low: With `high`, the 95% interval of `miou`.
        no_score: Why `miou` is None.
    """

    ious: list[float | None]
    confusion: np.ndarray
    miou: float | None = None
    low: float | None = None
    high: float | None = None
    no_score: str = ""


@dataclass(frozen=True)
class MaskCounts:
    """Pixel counts over images.

    Attributes:
        confusion: Of them all, ``(true, predicted)``.
        margins: For each image and class the pixels that are right, true and predicted,
            ``(N, 3, C)``.
    """

    confusion: np.ndarray
    margins: np.ndarray

    @classmethod
    def of(cls, confusion: np.ndarray) -> "MaskCounts":
        """The counts of one image."""
        return cls(confusion, _margins(confusion)[None])

    @classmethod
    def none(cls, classes: int) -> "MaskCounts":
        """The counts of no image."""
        return cls(np.zeros((classes, classes), int), np.zeros((0, 3, classes), int))

    def __add__(self, other: "MaskCounts") -> "MaskCounts":
        margins = np.concatenate([self.margins, other.margins])
        return MaskCounts(self.confusion + other.confusion, margins)


def score_masks(counts: MaskCounts, names: Sequence[str], automatic: bool) -> Score:
    """The mean over the classes that occur. Its interval is a Bayesian bootstrap over images.

    Args:
        counts: From the held-out masks.
        names: The classes.
        automatic: Whether pilotfish chose the images. They are few, so all classes must occur.
    """
    score = _bare(counts.confusion)
    images = (counts.margins[:, 1] > 0).sum(0)
    if not images.any():
        return replace(score, no_score="There are no held-out labels yet.")
    if automatic and (rare := list(compress(names, images < _LEAST_IMAGES))):
        reason = f"Fewer than {_LEAST_IMAGES} held-out masks show {some_of(rare)}."
        return replace(score, no_score=reason)
    score = replace(score, miou=mean_iou(score.ious))
    if len(counts.margins) < _LEAST_IMAGES:
        return score
    # In one order, however the ranks shared the images.
    margins = counts.margins[np.lexsort(counts.margins.reshape(len(counts.margins), -1).T)]
    weights = np.random.default_rng(0).exponential(size=(_DRAWS, len(margins)))
    return _with_interval(score, np.tensordot(weights, margins[..., images > 0], 1))


def draw_points(
    areas: np.ndarray, count: int, rng: np.random.Generator
) -> list[tuple[int, int, int, float]]:
    """Draw pixels so that each predicted class gets equally many, and so any first few will do.

    Args:
        areas: The pixels of each predicted class in each image, ``(N, C)``.
        count: How many to draw.
        rng: The random numbers.

    Returns:
        For each: the image, the class, which of that class's pixels there it is, and its weight.
    """
    totals = areas.sum(0)
    strata, ends = rng.permutation(np.flatnonzero(totals)), areas.cumsum(0)
    drawn = []
    for number in np.resize(strata, count if len(strata) else 0).tolist():
        pixel = int(rng.integers(totals[number]))
        image = int(np.searchsorted(ends[:, number], pixel, "right"))
        within = pixel - int(ends[image, number] - areas[image, number])
        drawn.append((image, number, within, float(len(strata) * totals[number] / totals.sum())))
    return drawn


def score_points(
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
    names: Sequence[str],
) -> Score:
    """Estimate the score on whole masks of the same images. All classes must occur.

    The points of each predicted class say what it truly is, and its known area how much that
    counts. The interval is a Bayesian bootstrap over points, with a weak prior.

    Args:
        truth: Each point's class, ``(n,)``.
        predicted: The model's class there.
        weights: The inverse of the chance with which it was drawn, by this or an earlier model.
        areas: The pixels of each predicted class in all of the images, ``(C,)``.
        names: The classes.
    """
    classes, rng = len(names), np.random.default_rng(0)

    def table(mass: np.ndarray) -> np.ndarray:
        return np.bincount(truth * classes + predicted, mass, classes**2).reshape(classes, classes)

    def calibrated(masses: np.ndarray) -> np.ndarray:
        return masses / masses.sum(0).clip(1e-300) * areas

    score = _bare(calibrated(seen := table(weights)))
    if missing := [name for name, iou in zip(names, score.ious, strict=True) if iou is None]:
        return replace(score, no_score=f"No held-out point shows {some_of(missing)} yet.")
    points = np.bincount(predicted, minlength=classes)
    typical = np.where(points, seen.sum(0) / points.clip(1), 1)
    draws = [
        table(weights * rng.exponential(size=len(weights)))
        + typical * rng.gamma(_UNSEEN_POINTS / classes, size=(classes, classes))
        for _ in range(_DRAWS)
    ]
    margins = np.stack([_margins(calibrated(one)) for one in draws])
    return _with_interval(replace(score, miou=mean_iou(score.ious)), margins)


def _bare(confusion: np.ndarray) -> Score:
    return Score(class_iou(confusion), confusion / (confusion.sum() or 1))


def _margins(confusion: np.ndarray) -> np.ndarray:
    return np.stack([confusion.diagonal(), confusion.sum(1), confusion.sum(0)])


def _with_interval(score: Score, margins: np.ndarray) -> Score:
    right, true, predicted = margins.transpose(1, 0, 2)
    mious = (right / (true + predicted - right).clip(1e-300)).mean(1)
    low, high = np.quantile(mious, [0.025, 0.975]).tolist()
    assert score.miou is not None
    return replace(score, low=min(low, score.miou), high=max(high, score.miou))
