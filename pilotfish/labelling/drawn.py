"""Masks that a person finishes within pilotfish, with whatever mask there was before their eyes."""

import time
from pathlib import Path

import numpy as np

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import check_size, encode_mask, present_ids
from pilotfish.datasets.provenance import MaskRecord, version_name
from pilotfish.errors import InputError
from pilotfish.labelling.storing import editing
from pilotfish.utils.files import fingerprint

SOURCE = "the studio"


def mask_version(dataset: Dataset, sample: Sample) -> str:
    """Changes with the image's mask and with the meaning of its ids."""
    file = fingerprint(sample.mask) if sample.labelled else ""
    return "\n".join((file, *dataset.classes.names))


def finish_mask(root: Path, image: str, mask: np.ndarray, seen: str) -> None:
    """Store a mask as done. It knows every class, and settles any disagreement.

    Args:
        root: The data set.
        image: The image's id.
        mask: Class ids, at the upright image's size.
        seen: The `mask_version` that the person began from.
    """
    with editing(root, f"finishing the mask of {image}") as writer:
        dataset = writer.dataset
        sample = dataset.sample(image)
        if mask_version(dataset, sample) != seen:
            raise InputError(
                f"The mask of {image}, or the list of classes, has changed since it was opened "
                "here. Open it again."
            )
        ids = set(present_ids(mask)) - {IGNORE}
        if check_size(mask.shape[::-1], sample.image, "The mask") or ids - {
            *range(len(dataset.classes))
        }:
            raise InputError(f"The mask does not fit {image} and its classes. Open it again.")
        if not ids:
            raise InputError("Nothing is painted. Paint a class, or mark the image as unusable.")
        png = encode_mask(mask)
        writer.keep_answer(sample, version_name(mask), png)
        writer.write_mask(sample, png, MaskRecord("", sources=(SOURCE,), made_s=time.time()))
        writer.vouch(sample)


def skip_image(root: Path, image: str) -> None:
    """Mark an image as unusable."""
    with editing(root, f"skipping {image}") as writer:
        writer.skipped.add(writer.dataset.sample(image).id)
