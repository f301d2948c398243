"""The masks that wait for a person: those a run has asked for, and those to look at again."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from pilotfish.annotations import mask_images
from pilotfish.datasets.class_files import read_labelmap
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import read_mask
from pilotfish.labelling.drawn import drafted
from pilotfish.labelling.request import HELD_OUT_REASONS, Request
from pilotfish.runs.active_learning import PoolState

Kind = Literal["requested", "begun", "disagreement", "older", "model"]


@dataclass(frozen=True)
class Wanted:
    """An image by its id, and why it is wanted, as a sentence."""

    image: str
    kind: Kind
    reason: str


def worklist(dataset: Dataset, state: PoolState, request: Request | None) -> list[Wanted]:
    """Each image once, the most urgent first. `request` is the run's open one."""
    reasons = {one.id: one.reason for made in state.selections[-1:] for one in made.chosen}
    pending = request.progress(dataset).pending if request else ()
    held_out = [i for i in state.held_out if i in dataset.by_id and not dataset.by_id[i].labelled]
    found = [
        Wanted(i, "requested", reasons.get(i) or HELD_OUT_REASONS.get(dataset.by_id[i].split, ""))
        for i in (*pending, *held_out)
    ]
    found += [Wanted(sample.id, "begun", "You have begun this.") for sample in drafted(dataset)]
    records = {s.id: dataset.record(s) for s in dataset.by_id.values() if s.labelled}
    for image, record in records.items():
        if record.rivals:
            makers = " and ".join(Path(one).name for one in (record.by, record.rivals[-1].by))
            found.append(Wanted(image, "disagreement", f"{makers} disagree about it."))
    for image, record in records.items():
        if names := ", ".join(dataset.classes.names[number] for number in record.unknown):
            found.append(Wanted(image, "older", f"Look for what was added since: {names}."))
    by_model = (image for image in records if image in dataset.model_labelled)
    found += [Wanted(image, "model", "No person has checked it.") for image in by_model]
    first: dict[str, Wanted] = {}
    for one in found:
        first.setdefault(one.image, one)
    return list(first.values())


def read_prelabel(dataset: Dataset, sample: Sample, request: Request | None) -> np.ndarray | None:
    """The pre-label that a request has for an image, in the ids that the classes have now."""
    if not request or sample.id not in request.files:
        return None
    path = request.folder / mask_images.PRELABELS / f"{Path(request.files[sample.id]).stem}.png"
    if not path.exists():
        return None
    colours = read_labelmap(request.folder / "labelmap.txt")
    classes = replace(dataset.classes, labelmap=colours)
    return read_mask(path, classes, sample.image, dict(enumerate(colours)))
