"""Beginning an active-learning run, or taking one up again with the data set as it is now."""

import logging
from collections.abc import Collection
from dataclasses import replace

from pilotfish.active_learning import inputs
from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.options import LoopOptions, count_of
from pilotfish.datasets.dataset import Dataset
from pilotfish.errors import InputError
from pilotfish.labelling.holdout import hold_out
from pilotfish.labelling.storing import record_labels
from pilotfish.runs.active_learning import ActiveLearningRun, PoolState, Selection
from pilotfish.utils.wording import some_of

log = logging.getLogger(__name__)


def begin_or_resume(
    run: ActiveLearningRun, options: LoopOptions, seed: int, dataset: Dataset, simulate: bool | None
) -> ActiveLearningLoop:
    """Continue the run in a folder, or begin one."""
    if state := run.state:
        loop = _resume(run, options, seed, dataset, state)
    else:
        loop = _begin(options, seed, dataset, simulate)
    dataset, state = loop.dataset, loop.state
    if not state.simulation:
        record_labels(dataset)
    if (test_images := inputs.digest(dataset.test, masks=False)) != state.test_images:
        loop.update(test_images=test_images, leaks=inputs.find_leaks(dataset))
    if state.rounds and not (state.simulation or loop.selection):
        _take_in_late_masks(loop)
    if not loop.selection and not state.rounds and loop.labelled("train"):
        loop.select(Selection())  # the masks that exist are the starting set
    return loop


def _begin(
    options: LoopOptions, seed: int, dataset: Dataset, simulate: bool | None
) -> ActiveLearningLoop:
    if not dataset.train:
        raise InputError(f"{dataset.root / 'train' / 'images'} holds no usable image. Add some.")
    unlabelled = [sample for sample in dataset.train if not sample.labelled]
    if simulate and unlabelled:
        raise InputError(
            f"--data.simulate true needs a mask for every pool image, but {len(unlabelled)} have "
            f"none, such as {unlabelled[0].image}. Leave the option out to ask people for masks."
        )
    simulation = not (unlabelled or dataset.model_labelled) if simulate is None else simulate
    inputs.check_masks(dataset)
    budget = (
        options.matched.budget if options.matched else count_of(options.budget, len(dataset.train))
    )
    if budget < 1 and (simulation or unlabelled):
        raise InputError(
            f"--active_learning.budget {options.budget} of {len(dataset.train)} images is less "
            "than one mask. Give a larger fraction or a count"
            + (", or --data.simulate false to train on all." if simulation else ".")
        )
    budget = min(budget, len(dataset.train) + options.val_is_pool * len(dataset.val))
    dataset = _hold_out(options, seed, dataset, budget)
    held_out = [s.id for s in dataset.asked_held_out if not s.labelled and not simulation]
    state = PoolState(
        root=str(dataset.root.resolve()),
        strategy=options.strategy,
        simulation=simulation,
        budget=budget,
        inputs=_fixed_inputs(dataset, simulation),
        held_out=held_out,
        test_images="",
        leaks={},
        val_is_pool=options.val_is_pool,
    )
    return ActiveLearningLoop(options, seed, dataset, state)


def _hold_out(
    options: LoopOptions, seed: int, dataset: Dataset, budget: int, busy: Collection[str] = ()
) -> Dataset:
    """Choose validation and test images: at first, and whenever images have been added."""
    unlabelled = sum(not sample.labelled for sample in dataset.train)
    will_ask = unlabelled and (options.rounds > 1 or unlabelled == len(dataset.train))
    if will_ask and options.held_out_share:
        count = min(max(round(options.held_out_share * budget), 2), (budget - options.rounds) // 2)
        val_count = 0 if options.val_is_pool and dataset.val else count
        dataset = hold_out(dataset, val_count, count, seed, busy)
    asked = {*dataset.asked_held_out}
    if unscored := [s for s in dataset.test if not (s.labelled or s in asked)]:
        log.info(
            "Test images with no mask, such as %s, are not scored: %d.",
            unscored[0].id,
            len(unscored),
        )
    return dataset


def _hold_out_more(loop: ActiveLearningLoop) -> None:
    state, before = loop.state, {sample.id for sample in loop.dataset.asked_held_out}
    busy = {asked.rpartition("#")[0] for asked in state.asked} | state.asked
    loop.dataset = _hold_out(loop.options, loop.seed, loop.dataset, state.budget, busy)
    if new := [sample.id for sample in loop.dataset.asked_held_out if sample.id not in before]:
        log.info("Newly held out, and asked for with the next request: %s.", some_of(new))
        loop.update(held_out=[*state.held_out, *new])


def _resume(
    run: ActiveLearningRun, options: LoopOptions, seed: int, dataset: Dataset, state: PoolState
) -> ActiveLearningLoop:
    if _fixed_inputs(dataset, state.simulation) != state.inputs:
        what = "images, masks or classes" if state.simulation else "pool images"
        raise InputError(
            f"The {what} in {dataset.root} have changed since the run in {run.folder} began with "
            f"{state.root}. Give a new --output: no mask is lost, as all are in the data set."
        )
    loop = ActiveLearningLoop(
        options, seed, dataset, replace(state, root=str(dataset.root.resolve()))
    )
    if not state.simulation:
        inputs.check_masks(dataset)
        _hold_out_more(loop)
    if state.set_aside and not options.set_aside:
        log.info("%d images that were set aside are back in the pool.", len(state.set_aside))
        loop.update(restored=len(state.selections), finished="")
    return loop


def _take_in_late_masks(loop: ActiveLearningLoop) -> None:
    """Train again if masks were added or corrected after the last round."""
    state = loop.state
    if loop.masks_digest() != state.rounds[-1].masks:
        log.info("Masks have changed since round %d, so it is trained again.", len(state.rounds))
        loop.update(rounds=state.rounds[:-1], finished="")


def _fixed_inputs(dataset: Dataset, simulation: bool) -> str:
    if simulation:
        samples = [*dataset.train, *dataset.val, *dataset.test]
        extra = [*dataset.classes.names, *dataset.caveats(samples)]
        return inputs.digest(samples, masks=True, extra=extra)
    pool = [s for s in (*dataset.train, *dataset.unused) if s.split == "train"]
    return inputs.digest(sorted(pool, key=lambda sample: sample.id), masks=False)
