"""A tracking run's masks as a model-labelled data set, or as pre-labels for people to correct."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.masks import read_mask, write_mask
from pilotfish.datasets.records import MODEL_LABELLED, ids_text
from pilotfish.datasets.sampling import sample_times
from pilotfish.errors import InputError
from pilotfish.labelling.package import RequestedImage
from pilotfish.labelling.request import Request, write_request_folder
from pilotfish.media.images import write_image
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.files import write_text
from pilotfish.utils.progress import progress

_REASON = "Model-labelled, and not yet checked."


def write_dataset(run: TrackingRun, root: Path, frames_per_s: float) -> int:
    """Write the frames that show an animal, marked as model-labelled. Returns their number."""
    ids = []
    for name, pixels, mask in (
        frame for result in run.results() for frame in _frames(run, result, frames_per_s)
    ):
        write_image(root / "train" / "images" / f"{name}.jpg", pixels)
        write_mask(root / "train" / "masks" / f"{name}.png", mask)
        ids.append(f"train/{name}.jpg")
    if not ids:
        raise InputError(f"{run.folder} has no tracked animal, so there is nothing to export.")
    write_text(root / MODEL_LABELLED, ids_text(ids))
    target = re.sub("[:;#]", " ", str(run.settings.get("model.target", "animal")))
    write_text(root / "classes.txt", f"background\n{' '.join(target.split())}\n")
    ClassHistory(read_classes(root).names).write(root)
    return len(ids)


def request_corrections(root: Path) -> Request:
    """Turn the masks of a data set from `write_dataset` into the pre-labels of a request."""
    drafts = root / "train" / ".drafts"
    (root / "train" / "masks").rename(drafts)
    (root / MODEL_LABELLED).unlink()
    dataset = open_dataset(root)
    images = (
        RequestedImage(
            s, _REASON, read_mask((drafts / s.name).with_suffix(".png"), dataset.classes)
        )
        for s in progress(dataset.train, "Preparing images")
    )
    request = write_request_folder(root / "request", "Masks to check", dataset, images)
    shutil.rmtree(drafts)
    return request


def _frames(
    run: TrackingRun, result: SourceResult, frames_per_s: float
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name, pixels and mask of one source's sampled frames."""
    tracked, folder = result.source, result.folder
    reviewed = result.reviewed()  # once, as the review may go on meanwhile
    by_frame = groupby(result.reviewed_masks(reviewed), lambda record: record.frame)
    # Sampling the frames that have an animal, rather than all, keeps even the shortest track.
    guessed: Counter[int] = Counter()
    for record in result.reviewed_masks(reviewed):
        if record.patch.area:
            guessed[record.frame] += record.interpolated
    if not guessed:
        return
    # In each step of time, the frame with the fewest interpolated masks.
    shown = np.array(sorted(guessed))
    steps = np.split(shown, sample_times(np.array(tracked.times_s)[shown], frames_per_s)[1:])
    wanted = {min(step.tolist(), key=guessed.__getitem__) for step in steps}
    if tracked.footage is None:
        raise InputError(
            f"{tracked.path} is gone or has changed, and its frames are needed. If it has moved, "
            "repeat `lightning predict` with the new --data.source: nothing is tracked again."
        )
    stem = folder.relative_to(run.folder).as_posix()
    start, stop = min(wanted), max(wanted) + 1
    frames = tracked.footage.reader.frames(start, stop)
    for frame in progress(frames, tracked.name, stop - start, "frame"):
        if frame.index in wanted:
            mask = np.zeros((tracked.height, tracked.width), np.uint8)
            for record in next(records for index, records in by_frame if index == frame.index):
                mask[record.patch.box.slices] |= record.patch.mask
            name = stem if tracked.kind == "photo" else f"{stem}/{folder.name}_{frame.index:07d}"
            yield name, frame.rgb(), mask
