"""Pictures and masks as the page takes them."""

import base64
from typing import Annotated

import cv2
import numpy as np
from fastapi import Depends, Response
from pydantic import Base64Bytes, BaseModel, Field, NonNegativeInt

from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame, resize, size_within
from pilotfish.media.images import encode_jpeg


class _View(BaseModel):
    """The part of a frame to show, which is all of it by default, and the longest side to send."""

    x: NonNegativeInt = 0
    y: NonNegativeInt = 0
    width: Annotated[int, Field(gt=0)] = 1_000_000
    height: Annotated[int, Field(gt=0)] = 1_000_000
    side: Annotated[int, Field(gt=0, le=4096)] = 1280


View = Annotated[_View, Depends()]


def picture(frame: Frame, view: _View) -> Response:
    """A JPEG of a part of a frame."""
    if not (box := Box(view.x, view.y, view.width, view.height).intersection(frame.box)).area:
        raise InputError("That part lies outside the picture.")
    return Response(encode_jpeg(part_of(frame, box, view.side)), media_type="image/jpeg")


def part_of(frame: Frame, box: Box, side_px: int) -> np.ndarray:
    """The pixels of a box inside a frame, shrunk to at most `side_px`."""
    size = size_within(int(box.width), int(box.height), side_px)
    return frame.rgb(size) if box == frame.box else resize(frame.crop(box), size)


def outlines(patch: Patch) -> list[list[float]]:
    """A mask's borders, holes included, each as x, y, x, y and so on in pixels of the frame."""
    if not patch.area:
        return []
    pixels = np.ascontiguousarray(patch.mask).view(np.uint8)
    contours, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [(one + np.array([patch.x, patch.y]) + 0.5).ravel().tolist() for one in contours]


class Mask(BaseModel):
    """A `Patch` in JSON. `bits` are its pixels row by row, the first in a byte's highest bit."""

    x: NonNegativeInt
    y: NonNegativeInt
    width: NonNegativeInt
    height: NonNegativeInt
    bits: Base64Bytes

    @classmethod
    def of(cls, patch: Patch) -> "Mask":
        bits, (height, width) = base64.b64encode(np.packbits(patch.mask).data), patch.mask.shape
        return cls(x=patch.x, y=patch.y, width=width, height=height, bits=bits)

    def patch(self, frame: Box) -> Patch:
        """The mask, which must lie inside the frame."""
        box = Box(self.x, self.y, self.width, self.height)
        if len(self.bits) != (box.area + 7) // 8 or not frame.contains(box):
            raise InputError("That mask does not fit the picture. Outline it again.")
        pixels = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=int(box.area))
        return Patch.from_mask(pixels.reshape(self.height, self.width), self.x, self.y)
