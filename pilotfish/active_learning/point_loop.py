"""The book-keeping of a run that asks about points, and the answers of a simulation."""

import math
import zlib
from collections import defaultdict
from dataclasses import replace

import numpy as np

from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.questions import queue
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Sample, Split
from pilotfish.datasets.points import Point, split_point_id
from pilotfish.runs.active_learning import Selection

_RESERVE_ROUNDS = 3  # of questions, so that nobody waits for training
_HELD_OUT_ROUNDS = 2  # the first models draw them, so that the curve begins early


class PointLoop(ActiveLearningLoop):
    """The budget counts answers. Where people answer, a round is any `fit` that finds new ones."""

    def candidates(self, split: Split) -> list[Sample]:
        """The images in which points can be asked about."""
        masked = {sample.id for sample in self.labelled("train")}
        return [s for s in self.pool("train") if s.id not in masked] if split == "train" else []

    @property
    def budget_left(self) -> int:
        return self.state.budget - len(self.state.asked & self.answers.keys())

    def counts(self) -> tuple[int, int]:
        if self.options.matched:
            return super().counts()
        if self.state.simulation:
            return min(self.share(), self.budget_left), 0
        return min(_RESERVE_ROUNDS * self.state.round_size, self.budget_left), 0

    def held_out_count(self) -> int:
        """How many points to draw in the test images now. Masks of the user's own need none."""
        state, dataset = self.state, self.dataset
        has_own = self.labelled("test") and "test" not in dataset.hold_out.asked
        if state.simulation or has_own or not (state.rounds and dataset.test):
            return 0
        wanted = round(self.options.held_out_share * state.budget)
        # Answers from before a class was added cannot score it, so more are drawn.
        older = {p.id for p in self.points("test") if dataset.unknown_classes(p).any()}
        drawn = sum(point.startswith("test/") for point in state.asked - older)
        return max(min(wanted - drawn, math.ceil(wanted / _HELD_OUT_ROUNDS)), 0)

    @property
    def is_ready(self) -> bool:
        """Whether there is something new to train on."""
        return self.can_train and (self.retrain or self.are_new)

    def needs_selection(self) -> bool:
        if not self.selection:
            return True
        asked = (Point(*split_point_id(one.id), None) for one in queue(self.state, self.answers))
        waiting = any(one.image in self.dataset.by_id and not self._ignored(one) for one in asked)
        return not (self.state.simulation or waiting or self.is_ready)

    def describe(self) -> str:
        state, pool = self.state, self.pool("train")
        if state.simulation:
            return (
                f"This is a simulation: all {len(pool)} pool images have masks, which stay hidden. "
                f"They answer for one pixel at a time, {state.budget} at most."
            )
        return (
            f"The {len(pool)} pool images have {len(self.points('train'))} points and "
            f"{len(self.labelled('train'))} masks."
        )

    def reason_to_end(self) -> str:
        if self.budget_left <= 0:
            return f"The budget of {self.state.budget} answers is spent."
        if self.state.simulation or not self.candidates("train"):
            return super().reason_to_end()
        return ""

    def select(self, selection: Selection) -> None:
        """Also forget the reserve of earlier rounds. That of the last may still be on a screen."""
        made = self.state.selections[: self.number - 1]
        kept = [
            replace(one, chosen=tuple(q for q in one.chosen if q.weight or q.id in self.answers))
            for one in made[:-1]
        ]
        self.update(selections=(*kept, *made[-1:], selection))
        self.simulate_answers()

    def simulate_answers(self) -> None:
        """In a simulation, look up the hidden masks at the pixels that are not answered yet."""
        if not self.state.simulation:
            return
        wanted = defaultdict(list)
        for image, x, y in map(split_point_id, sorted(self.state.asked - self.answers.keys())):
            wanted[image].append(Point(image, x, y, None, "asked"))
        for image, points in wanted.items():
            mask = self.dataset.read_truth(self.dataset.by_id[image])
            for point in points:
                label = self._said(point.id, int(mask[point.y, point.x]))
                self.answers[point.id] = replace(point, label=label)

    def _said(self, point: str, true: int) -> str | None:
        names = self.dataset.classes.names
        rng = np.random.default_rng([self.seed, zlib.crc32(point.encode())])
        slip = rng.integers(1, len(names)) if rng.random() < self.options.wrong_share else 0
        return None if true == IGNORE else names[(true + slip) % len(names)]
