"""What a query strategy is given, what it must do, and how the loop calls it."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np

from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.scoring import ImageScores, score_images
from pilotfish.active_learning.strategies.point_pool import PointPool, Spot
from pilotfish.datasets.dataset import Sample
from pilotfish.errors import InputError
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.active_learning import Query, Selection
from pilotfish.utils.ranks import on_rank_zero


class Pool:
    """The images to choose from, and the last round's model to ask about them.

    Attributes:
        candidates: The images that can be asked for. Each has an `id` and an `image` path.
        labelled: The images that the model was trained on.
        classes: The class names, in the order of their ids.
        scores: What `score` last returned.
    """

    def __init__(self, loop: ActiveLearningLoop, runner: Runner, passes: int) -> None:
        self.loop, self.runner, self.passes = loop, runner, passes
        self.candidates, self.labelled = loop.candidates("train"), loop.labelled("train")
        self.classes = loop.dataset.classes.names
        self.scores: ImageScores | None = None

    def score(self, samples: Sequence[Sample]) -> ImageScores:
        """Score images by Monte Carlo dropout. Under DDP, all ranks must make the same call."""
        dataset = self.loop.dataset
        ignored = dataset.ignored if dataset.regions else None
        self.scores = score_images(self.runner, samples, self.passes, ignored)
        return self.scores


class QueryStrategy(Protocol):
    """Chooses the images to label next. It may also have:

    - `select_first(pool, count)`, for the batch before any training, which is otherwise random;
    - `select_points(pool, count)`, for every round of a run on points. Without it the other two
      serve, as a `PointPool` is used like a `Pool`;
    - `uses_dropout = False`, if it never calls `pool.score`;
    - `val_is_pool = True`, if it asks for validation images too, and decides itself how many.
    """

    def select(self, pool: Pool, count: int) -> Iterable[int] | Selection:
        """Rank positions in `pool.candidates`, best first. The first `count` are labelled.

        A `Selection` can also give reasons and scores, and set images aside.
        """


def query(strategy: QueryStrategy, pool: Pool | PointPool) -> Selection:
    """The next round's selection. Every rank runs the strategy, and rank 0's answer counts."""
    loop, (count, val_count) = pool.loop, pool.loop.counts()
    select: Any = strategy.select if loop.number > 1 else getattr(strategy, "select_first", None)
    if on_points := isinstance(pool, PointPool):
        select = getattr(strategy, "select_points", select)
    if not (count and pool.candidates) and on_points:
        return Selection()
    answer = select(pool, count) if select else Selection(at_random(loop, pool.candidates, count))
    if not isinstance(answer, Selection):
        at = dict(enumerate(sample.id for sample in pool.candidates))
        ids = (at.get(int(position), "") for position in islice(answer, count))
        answer = Selection(tuple(Query(i, f"Chosen by {loop.state.strategy}.") for i in ids))
    free = {sample.id for sample in (*pool.candidates, *loop.candidates("val"))}
    if len(free & {one.id for one in answer.chosen}) < len(answer.chosen):
        raise InputError(
            f"{loop.state.strategy} chose an image twice, or one that is no candidate. "
            f"It must return different positions in pool.candidates, below {len(pool.candidates)}."
        )
    if on_points:  # they are drawn anew in each round, so none is set aside
        return on_rank_zero(lambda: Selection(answer.chosen[:count]))
    val = at_random(loop, loop.candidates("val"), val_count, is_val=True)
    chosen = (*answer.chosen[: loop.budget_left], *val)
    selection = Selection(chosen, answer.set_aside if loop.options.set_aside else ())
    return on_rank_zero(lambda: selection)


def at_random(
    loop: ActiveLearningLoop, candidates: Sequence[Sample | Spot], count: int, is_val: bool = False
) -> tuple[Query, ...]:
    """Candidates that depend on the seed and the round alone."""
    rng = np.random.default_rng([loop.seed, loop.number, is_val])
    order = rng.permutation(len(candidates))
    return tuple(Query(candidates[i].id, "Chosen at random.") for i in order[:count])
