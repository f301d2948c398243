"""Labels that may be wrong: those that a model trained without their image disagrees with.

The model is a logistic regression on the trunk's features, cross-validated over whole images.
"""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import LabelledPixels, read_features, sample_mask
from pilotfish.runs.active_learning import Dispute

_FOLDS = 5
_MASK_PIXELS = 4000  # of each class, over all masks
_CLASS_PIXELS = (8, 40)  # in one mask
_FREEDOM = 4  # C times the samples: little, so that the mistakes of other images are not learnt
_FLOOR = 1e-3  # of a probability
_AREA_POWER = 0.3
_MOST = 100  # of each kind


def find_disputes(
    runner: Runner, dataset: Dataset, masked: Sequence[Sample], points: Sequence[LabelledPixels]
) -> tuple[Dispute, ...]:
    """Masks and then points, each with the most disputed first."""
    rng = np.random.default_rng(0)
    count = int(np.clip(_MASK_PIXELS / max(len(masked), 1), *_CLASS_PIXELS))
    drawn = [sample_mask(sample, dataset.read_truth(sample), count, rng) for sample in masked]
    groups = [*(pixels for pixels, _ in drawn), *points]
    images = np.array([one.sample.id for one in groups for _ in one.classes])
    if len(set(images)) < 2:
        return ()
    truth = np.concatenate([one.classes for one in groups])
    features = read_features(runner, groups).float().numpy()
    shares = _cross_validated(features, truth, images, len(dataset.classes))
    odds = shares.max(1) / (shares[np.arange(len(truth)), truth] + _FLOOR)
    doubts = np.nan_to_num(np.log(odds) / -np.log(_FLOOR)).clip(0)
    said = np.nan_to_num(shares).argmax(1)

    masks: list[Dispute] = []
    singles: list[Dispute] = []
    start = 0
    for number, group in enumerate(groups):
        own = slice(start, start := start + len(group.classes))
        if number < len(drawn):
            worst = _worst(group, drawn[number][1], doubts[own])
            masks += _disputes("mask", group, worst, said[own], dataset)
        else:
            singles += _disputes("point", group, enumerate(doubts[own]), said[own], dataset)
    ranked = (sorted(kind, key=lambda one: -one.score)[:_MOST] for kind in (masks, singles))
    return tuple(one for kind in ranked for one in kind)


def _disputes(
    kind: Literal["mask", "point"],
    group: LabelledPixels,
    scores: Iterable[tuple[int, float]],
    said: np.ndarray,
    dataset: Dataset,
) -> Iterator[Dispute]:
    for at, score in scores:
        if score > 0:
            x, y = group.pixels[at].tolist()
            label, predicted = (dataset.classes.names[c[at]] for c in (group.classes, said))
            yield Dispute(group.sample.id, kind, x, y, label, predicted, float(score))


def _cross_validated(
    features: np.ndarray, truth: np.ndarray, images: np.ndarray, classes: int
) -> np.ndarray:
    """Probabilities ``(n, classes)``. NaN where no other fold has the label's class."""
    shares = np.full((len(truth), classes), np.nan)
    folds = GroupKFold(min(_FOLDS, len(set(images))))
    with warnings.catch_warnings(action="ignore"):  # of constant features, and of stopping early
        features = scale(features)
        for train, test in folds.split(features, groups=images):
            test = test[np.isin(truth[test], truth[train])]
            if len(test) and len(set(truth[train])) > 1:
                model = LogisticRegression(C=_FREEDOM / len(train), max_iter=40)
                model.fit(features[train], truth[train])
                shares[test] = 0
                shares[np.ix_(test, model.classes_)] = model.predict_proba(features[test])
    return shares


def _worst(mask: LabelledPixels, shares: np.ndarray, doubts: np.ndarray) -> list[tuple[int, float]]:
    """A pixel of the mask's most disputed class, and the mask's score."""
    regions = [np.flatnonzero(mask.classes == number) for number in np.unique(mask.classes)]
    scores = [doubts[own].mean() * shares[own].sum() ** _AREA_POWER for own in regions]
    if not scores:
        return []
    worst = regions[int(np.argmax(scores))]
    return [(int(worst[doubts[worst].argmax()]), min(math.hypot(*scores), 1))]
