"""The default strategy: uncertainty that is balanced over classes and spread over the pool."""

import numpy as np

from pilotfish.active_learning import cold_start
from pilotfish.active_learning.facility_location import cover
from pilotfish.active_learning.strategies.base import Pool
from pilotfish.active_learning.strategies.point_pool import PointPool
from pilotfish.runs.active_learning import Query, Selection
from pilotfish.utils.ranks import on_rank_zero

_LEARNT_AREA = 0.01  # of one labelled image at least
_DIVERSE = "Part of a diverse first batch."
_SHORTLIST = 8  # times the points that are wanted
_FIRST_SHORTLIST = 16


class Balanced:
    """Covers k-means clusters of patches first, then BALD's uncertainty by facility location."""

    def select_first(self, pool: Pool, count: int) -> Selection:
        samples, runner, loop = pool.candidates, pool.runner, pool.loop
        words = on_rank_zero(lambda: cold_start.visual_words(runner, samples, loop.round_seed(0)))
        shares = cold_start.word_histograms(runner, samples, words)
        picks = on_rank_zero(lambda: cold_start.diverse_batch(shares, count, loop.seed))
        return Selection(tuple(Query(samples[i].id, _DIVERSE) for i in picks))

    def select(self, pool: Pool, count: int) -> Selection:
        samples = pool.candidates + pool.labelled
        scores, candidate = pool.score(samples), np.arange(len(samples)) < len(pool.candidates)
        regions = scores.class_features, scores.class_information, scores.class_area
        # The model's name for a class that it has hardly seen would only mislead.
        learnt = scores.class_area[~candidate].max(0, initial=0) >= _LEARNT_AREA
        queries = []
        for i, number in on_rank_zero(lambda: cover(*regions, candidate, count)):
            doubt = pool.classes[number] if learnt[number] else "what it sees"
            reason = f"The model is unsure about {doubt} here and in similar images."
            queries.append(Query(samples[i].id, reason, float(scores.mutual_information[i])))
        return Selection(tuple(queries))

    def select_points(self, pool: PointPool, count: int) -> Selection:
        """k-means++ seeding in feature space, among the spots whose answer is worth most.

        That is where the mean of the passes has two classes level, and more so if they are rare.
        """
        spots, rng = pool.candidates, np.random.default_rng(pool.loop.round_seed(0))
        if pool.loop.number == 1:
            few = [spots[i] for i in rng.permutation(len(spots))[: _FIRST_SHORTLIST * count]]
            diverse = _spread(pool.features(few), np.ones(len(few)), count, rng)
            chosen = pool.off_edges([few[i] for i in diverse])
            return Selection(tuple(Query(spot.id, _DIVERSE) for spot in chosen))
        scores = pool.score(spots)
        shares, information = scores.class_area, scores.mutual_information
        second, first = np.sort(shares, 1)[:, -2:].T
        rarity = shares @ shares.mean(0).clip(1e-6) ** -0.5
        worth = (1 - first + second) * rarity
        best = np.argsort(-worth, kind="stable")[: _SHORTLIST * count]
        picks = best[_spread(scores.class_features[best, 0], worth[best], count, rng)]
        # A reason that named the model's guess would sway the answer.
        reason = "The model is unsure about this spot and others like it."
        scored = zip(pool.off_edges([spots[i] for i in picks]), information[picks], strict=True)
        return Selection(tuple(Query(spot.id, reason, float(score)) for spot, score in scored))


def _spread(
    vectors: np.ndarray, worth: np.ndarray, count: int, rng: np.random.Generator
) -> list[int]:
    """Draw unit vectors in turn, by their worth and their distance from those drawn before."""
    apart, worth, chosen = np.ones(len(vectors)), worth.astype(float) + 1e-12, []
    for _ in range(min(count, len(vectors))):
        chances = worth * (apart**2 + 1e-12)
        chosen.append(at := int(rng.choice(len(chances), p=chances / chances.sum())))
        apart, worth[at] = np.minimum(apart, 1 - vectors @ vectors[at]), 0
    return chosen
