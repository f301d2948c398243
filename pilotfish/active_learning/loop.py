"""The book-keeping of a run: which masks may be used, what is left to spend, and when to stop."""

from dataclasses import dataclass, field, replace

import numpy as np

from pilotfish.active_learning.estimates import Score
from pilotfish.active_learning.labels import Labels
from pilotfish.active_learning.options import LoopOptions, count_of
from pilotfish.datasets.dataset import Sample, Split
from pilotfish.errors import InputError
from pilotfish.runs.active_learning import RoundResult, Selection
from pilotfish.utils.wording import counted


@dataclass
class ActiveLearningLoop(Labels):
    """The labelled and unlabelled pools, and the budget, from round to round. It writes nothing.

    Attributes:
        retrain: Whether the next round was trained before, on labels that have changed since.
        known_images: What `inputs.identify` gave for the images that must not change.
    """

    options: LoopOptions
    seed: int
    retrain: bool = False
    known_images: dict[str, str] = field(default_factory=dict)

    @property
    def number(self) -> int:
        """The round that is to be trained next, counting from 1."""
        return len(self.state.rounds) + 1

    @property
    def selection(self) -> Selection | None:
        """The selection for that round, once it is made."""
        made = self.state.selections
        return made[self.number - 1] if len(made) >= self.number else None

    @property
    def last_round(self) -> int:
        """The number of the round that is planned to spend the rest of the budget."""
        matched = self.options.matched
        return len(matched.rounds) if matched else max(self.options.rounds, self.state.last_round)

    def candidates(self, split: Split) -> list[Sample]:
        """The images that can be asked for."""
        if not self.is_pool(split):
            return []
        taken = {s.id for s in self.labelled(split)} | self.state.set_aside | {*self.state.held_out}
        simulation = self.state.simulation
        return [s for s in self.pool(split) if s.id not in taken and (s.labelled or not simulation)]

    @property
    def budget_left(self) -> int:
        """Chosen images that were skipped, or never came back, cost nothing."""
        by_id = self.dataset.by_id
        answered = [i for i in self.state.asked if i in by_id and by_id[i].labelled]
        return self.state.budget - len(answered) - sum(i in by_id for i in self.state.held_out)

    def share(self) -> int:
        """The next round's part of the budget."""
        if self.number == 1 and self.options.start is not None:
            return max(count_of(self.options.start, len(self.pool("train"))), 1)
        return max(self.budget_left // max(self.last_round - self.number + 1, 1), 1)

    def counts(self) -> tuple[int, int]:
        """How many training and validation images to choose, for rules that take a count."""
        options, first = self.options, self.number == 1
        if options.matched:
            splits = [
                c.id.partition("/")[0] for c in options.matched.selections[self.number - 1].chosen
            ]
            return splits.count("train"), splits.count("val")
        count = min(self.share(), self.budget_left, len(self.candidates("train")))
        if not (first and self.candidates("val")):
            return count, 0
        # The same share of the validation pool, and at least the two that a deviation needs.
        share = count / len(self.pool("train"))
        val = max(round(share * len(self.pool("val"))), 2) - len(self.labelled("val"))
        val = max(min(val, len(self.candidates("val")), self.budget_left // 2), 0)
        return min(count, self.budget_left - val), val

    def needs_selection(self) -> bool:
        """Whether the next round has none, or has one of which people skipped every image."""
        if not self.selection:
            return True
        chosen = [query.id for query in self.selection.chosen]
        usable = any(image in self.dataset.by_id for image in chosen)
        awaited = any(image in self.dataset.by_id for image in chosen if image.startswith("train/"))
        return bool(chosen and not usable) or not (awaited or self.can_train)

    def describe(self) -> str:
        """The mode and the size of the run, in a sentence or two."""
        state, pool = self.state, self.pool("train")
        if state.simulation:
            return (
                f"This is a simulation: all {len(pool)} pool images have masks, which stay hidden "
                f"until {state.strategy} asks for them, {state.budget} at most. "
                "--data.simulate false trains on them all."
            )
        by_model = sum(s.id in self.dataset.model_labelled for s in pool)
        return f"{len(self.labelled('train'))} of {len(pool)} pool images have masks." + (
            f" {by_model} of them are model-labelled." if by_model else ""
        )

    def reason_to_end(self) -> str:
        """Why no further selection should be made, or an empty string."""
        state, rounds = self.state, self.last_round
        if not self.candidates("train") and not self.candidates("val"):
            if not self.can_train:
                raise InputError(f"Every pool image of {state.root} is skipped. Add other images.")
            return "No image is left to ask for."
        if self.budget_left <= 0:
            return f"The budget of {state.budget} masks is spent."
        if len(state.rounds) < rounds:
            return ""
        if not state.asked:
            return "Its one round used the masks that existed. It takes 2 rounds to ask for more."
        return f"It has had its {counted(rounds, 'round')}."

    def round_seed(self, rank: int) -> int:
        """A seed of the next round's own."""
        return int(np.random.SeedSequence([self.seed, self.number, rank]).generate_state(1)[0])

    def finish_round(self, val: Score, test: Score, masks: str, clicks: int) -> RoundResult:
        """Record the round that was trained. `masks` is the `digest` of its labels."""
        result = RoundResult(
            number=self.number,
            labelled_train=len(self.labelled("train")),
            labelled_val=len(self.labelled("val")),
            labelled_test=sum(s.id in self.state.held_out for s in self.labelled("test")),
            val_miou=val.miou,
            test_miou=test.miou,
            test_iou=dict(zip(self.dataset.classes.names, test.ious, strict=True)),
            masks=masks,
            labelled_points=len(self.points("train")),
            test_points=len(self.points("test")),
            points_seen=len(self.answers),
            clicks=clicks,
            val_miou_low=val.low,
            val_miou_high=val.high,
            test_miou_low=test.low,
            test_miou_high=test.high,
        )
        self.update(rounds=(*self.state.rounds, result))
        self.retrain = False
        return result

    def update(self, **changes: object) -> None:
        """Replace fields of the state."""
        self.state = replace(self.state, **changes)  # type: ignore[arg-type]

    def select(self, selection: Selection) -> None:
        """Record the selection for the next round."""
        self.update(selections=(*self.state.selections[: self.number - 1], selection))
