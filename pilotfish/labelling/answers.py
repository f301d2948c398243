"""Drawing the annotations of one image, and comparing each with what the data set has seen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from pilotfish.annotations import mask_images
from pilotfish.annotations.base import DONE, UNUSABLE, Annotation
from pilotfish.datasets.classes import IGNORE, Classes, UnknownClassError, class_key
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import MASK_SUFFIXES, encode_mask, present_ids
from pilotfish.datasets.provenance import ANSWERS, version_name
from pilotfish.errors import InputError, understood
from pilotfish.labelling import prelabels
from pilotfish.labelling.storing import HISTORY
from pilotfish.utils.files import folded, list_files

Standing = Literal["stored", "earlier", "empty", "prelabel", "retouched", "own"]
"""A mask is the one that a person has stored, one that they stored before, all background as a tool
gives for a frame that nobody opened, a pre-label, a pre-label with slight changes, or new work."""

_EDGE_SHARE = 0.01  # of the image's long side: how far two people's outlines of one thing differ


@dataclass(frozen=True)
class Answer:
    """An annotation's mask.

    Attributes:
        done: A person marked it as finished.
        version: Its `version_name`.
        class_ids: The values in it.
        conflict: The share of the image on which it contradicts the stored mask. 0 if there is
            none, or if only their edges differ.
    """

    annotation: Annotation
    standing: Standing
    done: bool
    png: bytes
    version: str
    class_ids: tuple[int, ...]
    conflict: float


@dataclass(frozen=True)
class Stored:
    """The mask that an image has."""

    png: bytes
    version: str
    by_person: bool


@dataclass(frozen=True)
class Answers:
    """All that an import says about one image, beside its stored mask if that can be read."""

    masks: tuple[Answer, ...]
    skipped: bool
    stored: Stored | None


class AnswerReader:
    """Reads annotations against a data set. `classes` has the aliases for this import."""

    def __init__(self, dataset: Dataset, classes: Classes) -> None:
        self._dataset, self._classes = dataset, classes
        self._replaced: dict[str, list[Annotation]] = defaultdict(list)
        for folder in (dataset.root / HISTORY).glob("*"):
            files = [folder / name for name in list_files(folder, MASK_SUFFIXES)]
            for one in mask_images.read(folder, files):
                self._replaced[_mask_key(Path(one.origin).relative_to(folder))].append(one)

    def read(self, sample: Sample, annotations: Sequence[Annotation]) -> Answers:
        """Draw an image's annotations. One that is all "ignore" says nothing."""
        old = self._stored(sample)
        by_person = old is not None and sample.id not in self._dataset.model_labelled
        found, skipped = [], False
        for annotation in annotations:
            mask, marks = self._draw(annotation, sample)
            skipped |= UNUSABLE in marks
            if mask is None or (ids := tuple(present_ids(mask))) == (IGNORE,):
                continue
            standing: Standing
            if old is not None and np.array_equal(mask, old):
                standing = "stored" if by_person else "prelabel"
            elif by_person and any(np.array_equal(mask, one) for one in self._earlier(sample)):
                standing = "earlier"
            elif ids == (self._classes.background,) and not annotation.deliberate:
                standing = "empty"
            else:
                standing = prelabels.compare(sample, mask, self._classes, annotation.may_be_cvat)
            conflict = 0.0 if old is None or standing == "stored" else conflict_share(mask, old)
            png, version = encode_mask(mask), version_name(mask)
            found.append(Answer(annotation, standing, DONE in marks, png, version, ids, conflict))
        stored = None if old is None else Stored(encode_mask(old), version_name(old), by_person)
        return Answers(tuple(found), skipped, stored)

    def _draw(self, annotation: Annotation, sample: Sample) -> tuple[np.ndarray | None, set[str]]:
        """The mask, if there is one, and which of `UNUSABLE` and `DONE` it is marked with."""
        if annotation.draw is None or annotation.skipped:
            return None, {UNUSABLE} if annotation.skipped else set()
        with understood(annotation.origin):
            try:
                marks = {DONE} if annotation.done else set()
                return annotation.draw(self._classes, sample.image), marks
            except UnknownClassError as error:
                unknown = set(map(class_key, error.names))
                if class_key(UNUSABLE) in unknown:
                    return None, {UNUSABLE}
                if class_key(DONE) not in unknown:
                    raise
            # In a mask image the mark hides whatever lay below it.
            classes = replace(self._classes, aliases=self._classes.aliases | {DONE: IGNORE})
            return annotation.draw(classes, sample.image), {DONE}

    def _stored(self, sample: Sample) -> np.ndarray | None:
        try:
            return self._dataset.read_mask(sample) if sample.labelled else None
        except InputError:
            return None  # a broken mask can be replaced, and is kept like any other

    def _earlier(self, sample: Sample) -> Iterator[np.ndarray]:
        dataset = self._dataset
        for path in (dataset.root / ANSWERS / sample.id).glob("[!.]*.png"):
            with suppress(InputError):
                yield dataset.read_answer(sample, path.name)
        for path in {sample.mask, sample.new_mask}:
            for one in self._replaced.get(_mask_key(path.relative_to(dataset.root)), ()):
                with suppress(InputError):
                    assert one.draw
                    yield one.draw(dataset.classes, sample.image)


def conflict_share(mask: np.ndarray, other: np.ndarray) -> float:
    """The share of pixels that two masks give different classes, or 0 if only edges differ."""
    differs = (mask != other) & (mask != IGNORE) & (other != IGNORE)
    width_px = max(round(_EDGE_SHARE * max(mask.shape)), 3)
    solid = cv2.erode(differs.view(np.uint8), np.ones((width_px, width_px), np.uint8)).any()
    same_classes = {*present_ids(mask), IGNORE} == {*present_ids(other), IGNORE}
    return 0.0 if same_classes and not solid else float(differs.mean())


def _mask_key(relative: Path) -> str:
    return folded(relative.with_suffix("").as_posix())
