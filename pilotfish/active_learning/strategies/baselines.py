"""The baselines: random, systematic and plain uncertainty sampling."""

import numpy as np

from pilotfish.active_learning.strategies.base import Pool, at_random
from pilotfish.active_learning.strategies.point_pool import PointPool
from pilotfish.runs.active_learning import Query, Selection
from pilotfish.utils.spacing import evenly

_EVENLY = "Evenly spaced in name order."


class Random:
    """Uniform sampling, the control."""

    uses_dropout = False

    def select(self, pool: Pool, count: int) -> Selection:
        return Selection(at_random(pool.loop, pool.candidates, count))


class TopK:
    """BALD: the mutual information between the prediction and the dropout passes."""

    measure = "mutual_information"

    def select(self, pool: Pool, count: int) -> Selection:
        values = getattr(pool.score(pool.candidates), self.measure)
        reason = f"Among the highest in {self.measure.replace('_', ' ')}."
        best = np.argsort(-values, kind="stable")[:count]
        return Selection(
            tuple(Query(pool.candidates[i].id, reason, float(values[i])) for i in best)
        )


class Entropy(TopK):
    """The entropy of the mean prediction."""

    measure = "entropy"


class EveryNth:
    """Systematic sampling in name order. All rounds draw on one grid, so it ends evenly spaced."""

    uses_dropout = False

    def select(self, pool: Pool, count: int) -> Selection:
        samples, free = pool.loop.pool("train"), set(pool.candidates)
        candidate = np.array([sample in free for sample in samples])
        total = len(pool.labelled) + pool.loop.budget_left
        chosen = every_nth(candidate, count, total, np.random.default_rng(pool.loop.seed).random())
        return Selection(tuple(Query(samples[i].id, _EVENLY) for i in chosen))

    select_first = select

    def select_points(self, pool: PointPool, count: int) -> Selection:
        rng = np.random.default_rng([pool.loop.seed, pool.loop.number])
        # Shuffled, since people may answer only the first few.
        chosen = rng.permutation(evenly(np.arange(len(pool.candidates)), count, rng.random()))
        return Selection(tuple(Query(pool.candidates[i].id, _EVENLY) for i in chosen))


def every_nth(candidate: np.ndarray, count: int, total: int, phase: float) -> np.ndarray:
    """`count` candidates, spread over a grid of `total` images, which `phase` (0 to 1) shifts."""
    grid = evenly(np.arange(len(candidate)), total, phase)
    chosen = evenly(grid[candidate[grid]], count)
    others = np.setdiff1d(np.flatnonzero(candidate), chosen)
    return np.concatenate([chosen, evenly(others, count - len(chosen))])
