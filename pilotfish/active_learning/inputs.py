"""Checks that a run makes on its data set before it trains or asks anybody for anything."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from pilotfish.active_learning.leaks import find_copies, thumbnail
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import present_ids
from pilotfish.errors import InputError
from pilotfish.utils.files import fingerprint
from pilotfish.utils.progress import progress
from pilotfish.utils.wording import listing

log = logging.getLogger(__name__)

T = TypeVar("T")
_READERS = 4
_CHUNK = 256


def identify(samples: Sequence[Sample], masks: bool) -> dict[str, str]:
    """For each id, what stands for the image's content, and with `masks` for its mask's too."""
    return {
        s.id: f"{fingerprint(s.image)} {fingerprint(s.mask) if masks and s.labelled else ''}"
        for s in progress(samples, "Identifying files")
    }


def digest(files: dict[str, str], extra: Iterable[str] = ()) -> str:
    """One short name for what `identify` gave, and for further lines."""
    lines = "\n".join(extra) + "".join(f"\n{image} {content}" for image, content in files.items())
    return hashlib.sha256(lines.encode()).hexdigest()[:24]


def check_masks(dataset: Dataset) -> None:
    """Read every mask, so that a bad one stops the run now and not in a late round."""
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.root / 'classes.txt'} lists one class, so there is nothing to tell apart. "
            "Put `background` on a line above it."
        )
    labelled = [sample for sample in dataset.by_id.values() if sample.labelled]
    found = _each(lambda sample: present_ids(dataset.read_mask(sample)), labelled, "Checking masks")
    present = {number for ids in found for number in ids}
    if present == {0, IGNORE}:
        raise InputError(
            f"The masks in {dataset.root}, such as {labelled[0].mask}, hold only 0 and 255, and "
            "255 means ignore. Store each class as its line number in classes.txt, from 0."
        )


def find_leaks(dataset: Dataset) -> dict[str, str]:
    """The pool images that copy a test image, each with that image. Decodes every image."""
    pool, test, _ = (
        np.array(list(_each(lambda sample: thumbnail(sample.image), samples, "Checking images")))
        for samples in (dataset.train, dataset.test, dataset.val)
    )
    copies = find_copies(pool, test) if len(test) else {}
    leaks = {dataset.train[copy].id: dataset.test[of].id for copy, of in copies.items()}
    if len(leaks) == len(dataset.train):
        raise InputError(
            f"Every image in {dataset.root / 'train'} is also a test image. "
            "Remove the test images from the pool, and add others."
        )
    if leaks:
        log.warning(
            "These pool images are also test images, and are kept out (see selections.csv):\n%s",
            listing([f"{copy} is a copy of {of}" for copy, of in leaks.items()], 10),
        )
    return leaks


def _each(read: Callable[[Sample], T], samples: Sequence[Sample], description: str) -> Iterator[T]:
    with ThreadPoolExecutor(_READERS) as readers, progress(None, description, len(samples)) as bar:
        for start in range(0, len(samples), _CHUNK):  # so that a failure cancels the rest at once
            for result in readers.map(read, samples[start : start + _CHUNK]):
                bar.update()
                yield result
