"""Scores with intervals, and what labels cost."""

import numpy as np
import pytest

from pilotfish.active_learning.clicks import mask_clicks
from pilotfish.active_learning.estimates import MaskCounts, draw_points, score_masks, score_points

NAMES = ("water", "pipe", "anode")


def counts(*confusions):
    return sum((MaskCounts.of(np.array(one)) for one in confusions), MaskCounts.none(3))


def test_only_a_users_own_masks_are_scored_without_a_class():
    some, every = [[8, 2, 0], [0, 5, 0], [0, 0, 0]], [[6, 0, 0], [3, 3, 0], [0, 1, 2]]
    assert score_masks(counts(some, some), NAMES, automatic=False).miou == pytest.approx(53 / 70)
    lacking = score_masks(counts(some, every), NAMES, automatic=True)
    assert (lacking.miou, lacking.low) == (None, None)
    assert lacking.no_score == "Fewer than 2 held-out masks show anode."
    score = score_masks(counts(some, every, every), NAMES, automatic=True)
    assert 0 < score.low < score.miou < score.high < 1


@pytest.mark.parametrize("drawn_by", ["this model", "an earlier model"])
def test_the_interval_from_points_covers_the_score_on_all_pixels(drawn_by):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, (5, 4000), p=[0.8, 0.18, 0.02])
    predicted, earlier = (
        np.where(rng.random(truth.shape) < wrong, rng.choice(3, truth.shape), truth)
        for wrong in (0.1, 0.3)
    )
    strata = predicted if drawn_by == "this model" else earlier
    areas = np.array([np.bincount(row) for row in strata])
    confusion = np.bincount((3 * truth + predicted).ravel()).reshape(3, 3)
    whole, scores = score_masks(counts(confusion), NAMES, False).miou, []
    for _ in range(40):
        rows = [
            (*(one[image][strata[image] == number][within] for one in (truth, predicted)), weight)
            for image, number, within, weight in draw_points(areas, 300, rng)
        ]
        columns = map(np.array, zip(*rows, strict=True))
        scores.append(score_points(*columns, confusion.sum(0), NAMES))
    assert sum(score.low <= whole <= score.high for score in scores) >= 36
    assert np.mean([score.miou for score in scores]) == pytest.approx(whole, abs=0.015)
    assert np.mean([score.high - score.low for score in scores]) < 0.25


def test_points_that_lack_a_class_give_no_score():
    score = score_points(np.array([0, 1]), np.array([0, 2]), np.ones(2), np.ones(3), NAMES)
    assert (score.miou, score.no_score) == (None, "No held-out point shows anode yet.")


def test_a_masks_clicks_are_the_corners_of_all_but_its_largest_class():
    mask = np.full((60, 80), 2, np.uint8)
    assert mask_clicks(mask) == 1
    mask[5:20, 5:30], mask[30:50, 40:70], mask[55, 3], mask[:, 75:] = 0, 1, 1, 255
    assert mask_clicks(mask) == 8
