"""Scoring a model on held-out masks or points, and drawing such points."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from pilotfish.active_learning.estimates import (
    MaskCounts,
    Score,
    draw_points,
    score_masks,
    score_points,
)
from pilotfish.active_learning.labels import Labels
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample, Split
from pilotfish.datasets.points import point_id
from pilotfish.media.images import image_size
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.models.segmentation.spots import group_points
from pilotfish.runs.active_learning import Query
from pilotfish.utils.progress import progress
from pilotfish.utils.ranks import on_each_rank, on_rank_zero, own_share

_REASON = "Held out, to measure the model."


def evaluate(runner: Runner, labels: Labels, split: Split) -> Score:
    """The score on a split's masks, which the ranks share, or failing that on its points."""
    dataset, own = labels.dataset, own_share(labels.labelled(split))
    score = score_counts(dataset, split, count_masks(runner, dataset, own))
    if score.miou is None and split == "test" and labels.points(split):
        return on_rank_zero(lambda: _score_points(runner, labels)) or score
    return score


def score_counts(dataset: Dataset, split: Split, own: MaskCounts) -> Score:
    """The score of all ranks' counts."""
    first, *others = on_each_rank(lambda: own)
    return score_masks(sum(others, first), dataset.classes.names, split in dataset.hold_out.asked)


def count_masks(runner: Runner, dataset: Dataset, samples: Sequence[Sample]) -> MaskCounts:
    """Pixel counts at the masks' own size, without ignored pixels.

    They are counted on the CPU. On MPS and in deterministic mode, torchmetrics would take
    pixels × classes² × 8 bytes.
    """
    classes = len(dataset.classes)
    counts = MaskCounts.none(classes)
    for position, predicted in predict(runner, dataset, samples, for_masks=True):
        truth = dataset.read_truth(samples[position])
        pairs = (truth.astype(np.uint16) * classes + predicted)[truth != IGNORE]
        counts += MaskCounts.of(np.bincount(pairs, minlength=classes**2).reshape(classes, classes))
    return counts


def predict(
    runner: Runner, dataset: Dataset, samples: Sequence[Sample], for_masks: bool = False
) -> Iterator[tuple[int, np.ndarray]]:
    """Each sample's position and its predicted mask.

    `for_masks` leaves out the classes that its mask cannot judge. Otherwise ignored regions are
    `IGNORE`.
    """
    with evaluating(runner.network), progress(None, "Evaluating", len(samples)) as bar:
        for batch in runner.encode_files([sample.image for sample in samples]):
            for position, logits in zip(batch.positions, runner.logits(batch), strict=True):
                size = image_size((sample := samples[position]).image)
                if for_masks and (unknown := dataset.unknown_classes(sample)).any():
                    logits = logits.clone()
                    logits[torch.from_numpy(unknown)] = -torch.inf
                mask = to_mask(logits, *size).cpu().numpy()
                if dataset.regions and not for_masks:
                    mask[dataset.ignored(sample, *size)] = IGNORE
                yield position, mask
                bar.update()


def draw_questions(runner: Runner, labels: Labels, count: int, seed: int) -> tuple[Query, ...]:
    """Points in the test images, equally many for each class that the model predicts."""
    dataset = labels.dataset
    areas = np.zeros((len(dataset.test), len(dataset.classes)), int)
    for position, mask in predict(runner, dataset, dataset.test):
        areas[position] = _areas(mask, dataset)
    wanted = defaultdict(list)
    points = draw_points(areas, count, np.random.default_rng(seed))
    for order, (image, number, within, weight) in enumerate(points):
        wanted[dataset.test[image]].append((order, number, within, weight))
    samples, drawn = list(wanted), {}
    for position, mask in predict(runner, dataset, samples):
        for order, number, within, weight in wanted[samples[position]]:
            if len(pixels := np.flatnonzero(mask == number)):  # other batches round differently
                y, x = divmod(int(pixels[within % len(pixels)]), mask.shape[1])
                drawn[order] = Query(point_id(samples[position].id, x, y), _REASON, None, weight)
    fresh = {query.id: query for _, query in sorted(drawn.items())}
    taken = labels.state.asked | labels.answers.keys()
    return tuple(query for point, query in fresh.items() if point not in taken)


def _score_points(runner: Runner, labels: Labels) -> Score | None:
    """From the points that the run drew, or else imported ones, taken to be evenly drawn."""
    dataset, points = labels.dataset, labels.points("test")
    weights = {q.id: q.weight for one in labels.state.selections for q in one.chosen if q.weight}
    drawn = [point for point in points if point.id in weights]
    used = drawn or [point for point in points if point.origin == "imported"]
    if not (groups := {one.sample: one for one in group_points(dataset, used)}):
        return None
    samples = list(dataset.test if drawn else groups)
    areas, rows = np.zeros(len(dataset.classes)), []
    for position, mask in predict(runner, dataset, samples):
        areas += _areas(mask, dataset)
        if group := groups.get(samples[position]):
            assert group.unknown is not None
            for (x, y), true, silent in zip(
                group.pixels, group.classes, group.unknown, strict=True
            ):
                if mask[y, x] not in np.flatnonzero(silent):  # an older answer cannot judge that
                    weight = weights.get(point_id(group.sample.id, x, y), 1)
                    rows.append((true, mask[y, x], weight))
    truth, predicted, shares = np.array([r for r in rows if r[1] != IGNORE]).reshape(-1, 3).T
    names = dataset.classes.names
    return score_points(truth.astype(int), predicted.astype(int), shares, areas, names)


def _areas(mask: np.ndarray, dataset: Dataset) -> np.ndarray:
    return np.bincount(mask.ravel(), minlength=IGNORE + 1)[: len(dataset.classes)]
