"""Beginning an active-learning run, or taking one up again with the data set as it is now."""

import logging
import math
from collections.abc import Collection
from dataclasses import replace

from pilotfish.active_learning import inputs
from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.options import LoopOptions, count_of, is_fraction
from pilotfish.active_learning.point_loop import PointLoop
from pilotfish.datasets.dataset import Dataset
from pilotfish.datasets.points import PointStore
from pilotfish.errors import InputError
from pilotfish.labelling.holdout import hold_out
from pilotfish.labelling.storing import record_labels
from pilotfish.runs.active_learning import ActiveLearningRun, PoolState, Selection
from pilotfish.utils.wording import some_of

log = logging.getLogger(__name__)

NOTHING_SELECTED = "The last round selected nothing that met the strategy's rule."

_POINT_TEST_SHARE, _POINT_TEST_IMAGES = 0.1, 60  # of the pool, and at most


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
        loop.dataset = record_labels(dataset)
    if (test_images := inputs.digest(inputs.identify(dataset.test, False))) != state.test_images:
        loop.update(test_images=test_images, leaks=inputs.find_leaks(dataset))
    if isinstance(loop, PointLoop):
        loop.update(round_size=math.ceil(state.budget / options.rounds))
        loop.simulate_answers()
    if not state.simulation:
        _take_in_late_labels(loop)
    if not loop.selection and not state.rounds and loop.can_train:
        loop.select(Selection())  # the labels that exist are the starting set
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
    budget = _budget(options, dataset)
    if budget < 1 and (simulation or unlabelled):
        raise InputError(
            f"--active_learning.budget {options.budget} of {len(dataset.train)} images is less "
            "than one mask. Give a larger fraction or a count"
            + (", or --data.simulate false to train on all." if simulation else ".")
        )
    dataset = _hold_out(options, seed, dataset, budget)
    asks_for_masks = options.unit == "images" and not simulation
    held_out = [s.id for s in dataset.asked_held_out if not s.labelled and asks_for_masks]
    known = _identify(dataset, simulation)
    state = PoolState(
        root=str(dataset.root.resolve()),
        strategy=options.strategy,
        simulation=simulation,
        budget=budget,
        inputs=_digest(dataset, simulation, known),
        held_out=held_out,
        test_images="",
        leaks={},
        val_is_pool=options.val_is_pool,
        unit=options.unit,
    )
    return _loop(options, seed, dataset, state, known)


def _loop(
    options: LoopOptions, seed: int, dataset: Dataset, state: PoolState, known: dict[str, str]
) -> ActiveLearningLoop:
    answers = {} if state.simulation else PointStore(dataset.root).points()
    kind = PointLoop if state.unit == "points" else ActiveLearningLoop
    return kind(dataset, state, answers, options, seed, known_images=known)


def _budget(options: LoopOptions, dataset: Dataset) -> int:
    if options.matched:
        return options.matched.budget
    budget = count_of(options.budget, len(dataset.train))
    images = len(dataset.train) + options.val_is_pool * len(dataset.val)
    return budget if options.unit == "points" else min(budget, images)


def _hold_out(
    options: LoopOptions, seed: int, dataset: Dataset, budget: int, busy: Collection[str] = ()
) -> Dataset:
    """Choose validation and test images: at first, and whenever images have been added."""
    unlabelled = sum(not sample.labelled for sample in dataset.train)
    will_ask = unlabelled and (options.rounds > 1 or unlabelled == len(dataset.train))
    if options.unit == "points":
        count = min(math.ceil(_POINT_TEST_SHARE * len(dataset.train)), _POINT_TEST_IMAGES)
        wanted = unlabelled and options.held_out_share
        return hold_out(dataset, 0, count, seed, busy) if wanted else dataset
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
    new = [sample.id for sample in loop.dataset.asked_held_out if sample.id not in before]
    if new and state.unit == "images":
        log.info("Newly held out, and asked for with the next request: %s.", some_of(new))
        loop.update(held_out=[*state.held_out, *new])


def _resume(
    run: ActiveLearningRun, options: LoopOptions, seed: int, dataset: Dataset, state: PoolState
) -> ActiveLearningLoop:
    if state.unit != options.unit:
        raise InputError(
            f"{run.folder} asks for {state.unit}, and --active_learning.unit is now "
            f"{options.unit}. Give a new --output: it starts from all labels in the data set."
        )
    known = _identify(dataset, state.simulation)
    if grown := (digest := _digest(dataset, state.simulation, known)) != state.inputs:
        _check_only_added(run, dataset, state, known)
    now = replace(state, root=str(dataset.root.resolve()), inputs=digest)
    loop = _loop(options, seed, dataset, now, known)
    if grown:
        loop.update(test_images="")  # so that copies of test images are looked for again
    if grown or not state.simulation:
        inputs.check_masks(dataset)
    _go_on(loop, grown)
    if not state.simulation:
        _hold_out_more(loop)
    if state.set_aside and not options.set_aside:
        log.info("%d images that were set aside are back in the pool.", len(state.set_aside))
        loop.update(restored=len(state.selections), finished="")
    return loop


def _go_on(loop: ActiveLearningLoop, grown: bool) -> None:
    """Take up another budget, more rounds or a larger pool."""
    state, options = loop.state, loop.options
    budget = _budget(options, loop.dataset)
    # The pool has lost its held-out images since the budget was first worked out.
    if is_fraction(options.budget) or options.budget >= state.budget:
        budget = max(budget, state.budget)
    if budget != state.budget:
        log.info("The budget was %d, and is now %d.", state.budget, budget)
        loop.update(budget=budget)
    more = grown or budget > state.budget
    if more and loop.budget_left > 0 and len(state.rounds) >= loop.last_round:
        rounds = max(round(options.rounds * loop.budget_left / budget), 1)
        loop.update(last_round=len(state.rounds) + rounds)
    if state.finished and (more or state.finished != NOTHING_SELECTED):
        loop.update(finished=loop.reason_to_end())


def _take_in_late_labels(loop: ActiveLearningLoop) -> None:
    """Train the last round again if its labels have changed, unless the next is about to train."""
    state, selection, by_id = loop.state, loop.selection, loop.dataset.by_id
    if not state.rounds or (selection and state.unit == "points"):
        return
    chosen = (by_id[one.id] for one in (selection.chosen if selection else ()) if one.id in by_id)
    if not any(s.labelled for s in chosen if s.split == "train") and loop.are_new:
        log.info("Labels have changed since round %d, so it is trained again.", len(state.rounds))
        loop.update(rounds=state.rounds[:-1], finished="")
        loop.retrain = True


def _check_only_added(
    run: ActiveLearningRun, dataset: Dataset, state: PoolState, now: dict[str, str]
) -> None:
    """Images may join the pool. Any other change would make it another data set."""
    if (before := run.known_images) is None:  # a run of format 1 or 2
        changed = sorted(i for i in state.asked - now.keys() if i.startswith("train/"))
        same = not state.simulation
    else:
        changed = [image for image, content in before.items() if now.get(image) != content]
        kept = {image: content for image, content in now.items() if image in before}
        same = _digest(dataset, state.simulation, kept) == state.inputs
    if state.simulation:
        pool = {sample.id for sample in dataset.train if sample.labelled}
        changed += sorted(now.keys() - (before or now).keys() - pool)
    if changed or not same:
        what = "images, masks or classes" if state.simulation else "pool images"
        raise InputError(
            f"The {what} in {dataset.root} have changed since the run in {run.folder} began with "
            f"{state.root}{f': {some_of(changed)}' * bool(changed)}. Images may only be added to "
            "the pool. Put it back, or give a new --output: all labels are in the data set."
        )


def _identify(dataset: Dataset, simulation: bool) -> dict[str, str]:
    if simulation:
        return inputs.identify([*dataset.train, *dataset.val, *dataset.test], masks=True)
    pool = [s for s in (*dataset.train, *dataset.unused) if s.split == "train"]
    return inputs.identify(sorted(pool, key=lambda sample: sample.id), masks=False)


def _digest(dataset: Dataset, simulation: bool, files: dict[str, str]) -> str:
    if not simulation:
        return inputs.digest(files)
    caveats = dataset.caveats(dataset.by_id[image] for image in files)
    return inputs.digest(files, [*dataset.classes.names, *caveats])
