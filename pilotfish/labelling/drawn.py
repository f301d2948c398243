"""Masks that a person draws within pilotfish: a draft while they work, and then a finished mask."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import encode_mask, present_ids, read_mask, write_mask
from pilotfish.datasets.provenance import DRAFTS, MaskRecord, version_name
from pilotfish.datasets.transaction import discard
from pilotfish.errors import InputError
from pilotfish.labelling.storing import editing
from pilotfish.media.images import image_size
from pilotfish.utils.files import fingerprint

SOURCE = "the studio"


@dataclass(frozen=True)
class Seen:
    """What a person began from: the fingerprint of the image's mask, if any, and the classes."""

    file: str
    classes: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, sample: Sample) -> "Seen":
        return cls(fingerprint(sample.mask) if sample.labelled else "", dataset.classes.names)


def read_draft(dataset: Dataset, sample: Sample) -> np.ndarray | None:
    """Unfinished work on the image, if it began from the mask that the image has now."""
    path = _draft(dataset, sample)
    return read_mask(path, dataset.classes, sample.image) if path.exists() else None


def save_draft(dataset: Dataset, sample: Sample, mask: np.ndarray | None, seen: Seen) -> None:
    """Keep unfinished work, which nothing trains on. None drops it."""
    if mask is None:
        _draft(dataset, sample).unlink(missing_ok=True)
    else:
        _check(dataset, sample, mask, seen)
        write_mask(_draft(dataset, sample), mask)


def drafted(dataset: Dataset) -> list[Sample]:
    """The images with unfinished work."""
    folder = dataset.root / DRAFTS
    ids = {path.parent.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.png")}
    samples = (dataset.by_id[image] for image in sorted(ids & dataset.by_id.keys()))
    return [sample for sample in samples if _draft(dataset, sample).exists()]


def finish_mask(root: Path, image: str, mask: np.ndarray, seen: Seen) -> None:
    """Store a mask as done. It knows every class on offer, and settles any disagreement."""
    with editing(root, f"finishing the mask of {image}") as writer:
        dataset = writer.dataset
        _check(dataset, sample := dataset.sample(image), mask, seen)
        if present_ids(mask) == [IGNORE]:
            raise InputError("Nothing is painted. Paint a class, or mark the image as unusable.")
        png, unknown = encode_mask(mask), tuple(range(len(seen.classes), len(dataset.classes)))
        writer.keep_answer(sample, version_name(mask), png)
        writer.write_mask(sample, png, MaskRecord("", unknown, (SOURCE,), made_s=time.time()))
        writer.vouch(sample)
        discard(writer.staging, _draft(dataset, sample).relative_to(root))


def skip_image(root: Path, image: str) -> None:
    """Mark an image as unusable."""
    with editing(root, f"skipping {image}") as writer:
        writer.skipped.add(writer.dataset.sample(image).id)


def _check(dataset: Dataset, sample: Sample, mask: np.ndarray, seen: Seen) -> None:
    ids = list(range(len(seen.classes)))
    if seen.file != Seen.of(dataset, sample).file:
        raise InputError(
            f"The mask of {sample.id} has changed since it was opened here. Open it again."
        )
    if list(map(dataset.classes.find, seen.classes)) != ids:
        raise InputError(f"The classes have changed since {sample.id} was opened. Open it again.")
    if mask.shape[::-1] != image_size(sample.image) or set(present_ids(mask)) - {IGNORE, *ids}:
        raise InputError(f"That mask does not fit {sample.id} and its classes. Open it again.")


def _draft(dataset: Dataset, sample: Sample) -> Path:
    return dataset.root / DRAFTS / sample.id / f"{Seen.of(dataset, sample).file or 'new'}.png"
