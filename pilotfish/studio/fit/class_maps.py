"""Masks of class ids as the page takes and gives them, and the model's for a frame."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, PositiveInt

from pilotfish.datasets.classes import IGNORE
from pilotfish.errors import InputError
from pilotfish.media.frames import size_within
from pilotfish.studio.fit.session import Session


class ClassMap(BaseModel):
    """A mask as runs of equal pixels, row by row."""

    width: PositiveInt
    height: PositiveInt
    ids: list[Annotated[int, Field(ge=0, le=IGNORE)]]
    lengths: list[PositiveInt]

    @classmethod
    def of(cls, mask: np.ndarray) -> "ClassMap":
        flat, (height, width) = mask.ravel(), mask.shape
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        ids, lengths = flat[starts].tolist(), np.diff(starts, append=flat.size).tolist()
        return cls(width=width, height=height, ids=ids, lengths=lengths)

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """The pixels, which must be those of an image of this (width, height)."""
        is_whole = len(self.ids) == len(self.lengths) and sum(self.lengths) == size[0] * size[1]
        if (self.width, self.height) != size or not is_whole:
            raise InputError("That mask does not fit the picture. Open the image again.")
        return np.repeat(np.array(self.ids, np.uint8), self.lengths).reshape(size[::-1])


def call_model(session: Session, function: str, *arguments: object) -> Any:
    """Call a function of `model` in its process."""
    if not session.run.checkpoint.is_file():
        raise InputError("There is no model yet. It trains once it has the first labels.")
    name = f"pilotfish.studio.fit.model:{function}"
    return session.model.call(name, session.run.folder, *arguments)


def predicted(session: Session, image: str, side_px: int | None = None) -> np.ndarray:
    """The model's mask, in the ids that the classes have now."""
    frame = session.frame(image)
    pixels = frame.rgb(size_within(frame.width, frame.height, side_px) if side_px else None)
    mask, names = call_model(session, "predict", pixels)
    ids = map(session.now().dataset.classes.find, names)
    return np.array([IGNORE if number is None else number for number in ids], np.uint8)[mask]
