from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilotfish.active_learning import facility_location
from pilotfish.active_learning.answerable import step_off_edge
from pilotfish.active_learning.cold_start import diverse_batch
from pilotfish.active_learning.options import count_of
from pilotfish.active_learning.strategies.baselines import Entropy, TopK, every_nth
from pilotfish.active_learning.strategies.threshold import Threshold


def scenes(copies, classes=1, seed=0):
    """Near-duplicates of a few scenes: their features, and the scene of each image."""
    rng = np.random.default_rng(seed)
    scene = np.repeat(np.arange(len(copies)), copies)
    features = rng.normal(size=(len(copies), classes, 64))[scene]
    return (features + 0.05 * rng.normal(size=features.shape)).astype(np.float16), scene


@given(st.lists(st.booleans(), min_size=1, max_size=40), st.integers(0, 45), st.booleans())
def test_cover_chooses_distinct_candidates_up_to_the_count(candidate, count, certain):
    candidate = np.array(candidate)
    features, _ = scenes([1] * len(candidate), classes=3)
    area = np.random.default_rng(0).dirichlet(np.ones(3), len(candidate))
    picks = [
        i
        for i, _ in facility_location.cover(features, area * (not certain), area, candidate, count)
    ]
    assert len(set(picks)) == len(picks) == min(count, candidate.sum())
    assert candidate[picks].all()


@pytest.mark.parametrize("similarities", [1e7, 100**2])
def test_cover_takes_one_of_each_new_scene_however_long_it_was_filmed(monkeypatch, similarities):
    monkeypatch.setattr(facility_location, "_SIMILARITIES", similarities)
    features, scene = scenes([40, 30, 30, 20, 20, 1, 1, 1, 2])
    ones, candidate = np.ones((len(scene), 1)), np.arange(len(scene)) > 0
    picks = [index for index, _ in facility_location.cover(features, ones, ones, candidate, 8)]
    assert sorted(scene[picks]) == list(range(1, 9))


def test_cover_prefers_a_rare_class_to_more_uncertainty_about_a_common_one():
    features, _ = scenes([1] * 50, classes=2)
    area = np.tile([1.0, 0.0], (50, 1))
    area[[7, 30]] = 0.98, 0.02
    information = 0.1 * area
    information[:5, 0] = 0.3
    picks = facility_location.cover(features, information, area, np.ones(50, bool), 2)
    assert sorted(picks) == [(7, 1), (30, 1)]


@given(
    st.integers(1, 200), st.lists(st.integers(1, 20), min_size=1, max_size=4), st.floats(0, 0.999)
)
def test_every_nth_ends_evenly_spaced(size, counts, phase):
    candidate, total = np.ones(size, bool), sum(counts)
    for count in counts:
        chosen = every_nth(candidate, count, total, phase)
        assert len(set(chosen)) == len(chosen) == min(count, candidate.sum())
        assert candidate[chosen].all()
        candidate[chosen] = False
    gaps = np.diff(np.flatnonzero(~candidate))
    assert not len(gaps) or np.ptp(gaps) <= 1


def test_no_class_takes_over_a_batch():
    features, _ = scenes([1] * 60, classes=2)
    area = np.repeat(np.eye(2), 30, axis=0)
    picks = facility_location.cover(features, area * [0.3, 0.1], area, np.ones(60, bool), 20)
    assert 3 <= sum(number for _, number in picks) < 10


@given(st.integers(1, 30), st.integers(0, 35))
def test_a_first_batch_has_no_repeats_and_finds_a_small_rare_object(size, count):
    shares = np.tile([0.5, 0.5, 0.0], (size, 1))
    shares[-1] = 0.5, 0.48, 0.02
    picks = diverse_batch(shares, count, seed=0)
    assert len(set(picks)) == len(picks) == min(size, count)
    assert not count or picks[0] == size - 1


def test_thresholds_and_top_k():
    assert Threshold(2).thresholds(np.array([1.0, 3.0])) == (0.5, 4.0)
    values = np.array([0.1, 0.9, 0.5, 0.9])
    pool = SimpleNamespace(
        candidates=[SimpleNamespace(id=name) for name in "abcd"],
        score=lambda _: SimpleNamespace(mutual_information=values, entropy=-values),
    )
    assert [one.id for one in TopK().select(pool, 3).chosen] == ["b", "d", "c"]
    assert [one.id for one in Entropy().select(pool, 2).chosen] == ["a", "c"]


@pytest.mark.parametrize(
    ("amount", "count"), [(0.125, 12), (0.29, 29), (1.0, 100), (1, 1), (40, 40), (40.0, 40)]
)
def test_a_budget_is_a_fraction_or_a_count(amount, count):
    assert count_of(amount, 100) == count


def test_a_question_steps_off_an_edge_to_its_own_side():
    picture = np.zeros((40, 60, 3), np.uint8)
    picture[:, 30:] = 200
    moved = [step_off_edge(picture, x, 40, (120, 80))[0] for x in (0, 20, 56, 63, 119)]
    assert (moved[:2], moved[-1]) == ([0, 20], 119)
    assert moved[2] <= 53 < 66 <= moved[3]
