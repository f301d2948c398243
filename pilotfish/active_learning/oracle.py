"""The human oracle: requests for masks, with the model's pre-labels, and questions about points."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.point_loop import PointLoop
from pilotfish.active_learning.questions import queue
from pilotfish.active_learning.uncertainty import Uncertainty, sample_passes
from pilotfish.datasets.points import Point, split_point_id
from pilotfish.errors import InputError
from pilotfish.labelling.package import RequestedImage
from pilotfish.labelling.point_files import write_points
from pilotfish.labelling.request import read_request, write_request
from pilotfish.media.images import image_size, read_image
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.runs.active_learning import QUESTIONS_FILE, ActiveLearningRun
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import counted


def ask_people(
    run: ActiveLearningRun,
    loop: ActiveLearningLoop,
    model: Callable[[], Runner],
    passes: int,
    refine: bool,
) -> str:
    """Make sure that the round's request exists. Returns what to do next, if it is still open."""
    dataset, selection = loop.dataset, loop.selection
    if isinstance(loop, PointLoop):
        return _ask_about_points(run, loop)
    if loop.state.simulation or not (selection and selection.chosen):
        return ""
    chosen = [query for query in selection.chosen if query.id in dataset.by_id]
    request = read_request(run.folder, loop.number)
    if not request or any(query.id not in request.files for query in chosen):
        images: Iterable[RequestedImage] = [
            RequestedImage(dataset.by_id[query.id], query.reason) for query in chosen
        ]
        if loop.state.rounds:
            images = _with_prelabels(images, model(), passes, refine)
        request = write_request(run.folder, loop.number, dataset, images)
    return "" if request.progress(dataset).ready else request.instructions(dataset)


def still_awaited(run: ActiveLearningRun, loop: ActiveLearningLoop) -> str:
    """What to do next, if the last round had to do without some of the masks that it asked for."""
    request = read_request(run.folder, len(loop.state.selections))
    if not (request and request.progress(loop.dataset).pending):
        return ""
    return (
        f"The last round was trained without some of its masks, and its model is {run.checkpoint}\n"
        f"{request.instructions(loop.dataset)}\n"
        "To do without an image, give its name to `pilotfish import-labels --skip`."
    )


def _ask_about_points(run: ActiveLearningRun, loop: PointLoop) -> str:
    if loop.state.simulation and not loop.can_train:
        raise InputError(
            "Every point so far lies on an ignored pixel. Give a higher --active_learning.budget, "
            "and a new --output."
        )
    if loop.state.simulation or loop.is_ready:
        return ""
    asked = [Point(*split_point_id(one.id), None) for one in queue(loop.state, loop.answers)]
    write_points(path := run.folder / QUESTIONS_FILE, asked, labels=False)
    return (
        f"Waiting for answers about {counted(len(asked), 'point')}. Give them with\n"
        f"  pilotfish studio {quoted(run.folder)}\n"
        f"or fill in a copy of {path}, and run `lightning fit` again after\n"
        f"  pilotfish import-labels COPY --root {quoted(loop.state.root)}"
    )


def _with_prelabels(
    images: Iterable[RequestedImage], runner: Runner, passes: int, with_sam: bool
) -> Iterator[RequestedImage]:
    from pilotfish.labelling.edges import load_refiner  # SAM 2 is slow to import

    refine = load_refiner(runner.device) if with_sam else None
    for wanted in images:
        prelabel, entropy = draft_mask(wanted.sample.image, runner, passes)
        if refine:
            prelabel = refine(read_image(wanted.sample.image), prelabel, entropy)
        yield replace(wanted, prelabel=prelabel, uncertainty=entropy)


def draft_mask(image: Path, runner: Runner, passes: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the passes as a mask at the image's own size, and its entropy."""
    _, maps = look_at(image, runner, passes)
    mask = to_mask(maps.probabilities[0], *image_size(image))
    return mask.cpu().numpy(), maps.entropy[0].cpu().numpy()


def look_at(
    image: Path, runner: Runner, passes: int, refined: bool = True
) -> tuple[np.ndarray, Uncertainty]:
    """An image at its working size, and the network's uncertainty about it."""
    with evaluating(runner.network):
        (batch,) = runner.encode_files([image])
    assert batch.pixels is not None
    coarse = partial(runner.network.head, batch.features)
    with runner.autocast():
        one_pass = partial(runner.logits, batch) if refined else coarse
        maps = sample_passes(runner.network, one_pass, passes)
    return batch.pixels[0].numpy(), maps
