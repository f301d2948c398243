"""What a round shows beyond its scores: each class's labels, what they cost, and disputes."""

import numpy as np

from pilotfish.active_learning.clicks import mask_clicks
from pilotfish.active_learning.disputes import find_disputes
from pilotfish.active_learning.estimates import Score
from pilotfish.active_learning.labels import Labels
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.masks import present_ids
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import group_points
from pilotfish.runs.active_learning import ClassFindings, Findings


def gather_findings(
    runner: Runner, labels: Labels, val: Score, test: Score
) -> tuple[Findings, int]:
    """The findings of the round that has just been trained, and the clicks behind its labels."""
    dataset, masked, points = labels.dataset, labels.labelled("train"), labels.points("train")
    masks, clicks = np.zeros(IGNORE + 1, int), len(points)
    for mask in map(dataset.read_truth, masked):
        masks[present_ids(mask)] += 1
        clicks += mask_clicks(mask)
    answers = [point.class_id(dataset.classes) for point in points]
    split, score = max(
        (("val", val), ("test", test)),
        key=lambda one: (one[1].miou is not None, bool(one[1].confusion.any())),
    )
    classes = tuple(
        ClassFindings(name, score.ious[number], int(masks[number]), answers.count(number))
        for number, name in enumerate(dataset.classes.names)
    )
    confusion = score.confusion.round(6).tolist() if score.confusion.any() else []
    disputes = (
        ()
        if labels.state.simulation
        else find_disputes(runner, dataset, masked, group_points(dataset, points))
    )
    number = len(labels.state.rounds) + 1
    return Findings(number, split, classes, confusion, score.no_score, disputes), clicks
