"""The part of a frame that a model looks at, and the way back from its answer to the frame."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame, resize

SMALLEST_SIDE_PX = 32
MARGIN = 0.2  # room on each side of an animal, in its own lengths
ELONGATED = 1.8  # length over width, from which the window turns with the body


@dataclass(frozen=True)
class Window:
    """A rectangle around `x`, `y`, turned by `angle` radians, that is stretched to a square.

    Turning with a slim animal and stretching it sideways spends the model's pixels on the body
    and the tail, where an upright square spends most on water.
    """

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @classmethod
    def of(cls, box: Box) -> "Window":
        """Exactly a box."""
        return cls(*box.centre, box.width, box.height)

    @classmethod
    def square(cls, box: Box, scale: float) -> "Window":
        """The upright square that is `scale` times a box's long side."""
        side = max(box.long_side * scale, SMALLEST_SIDE_PX)
        return cls(*box.centre, side, side)

    @classmethod
    def around(cls, patch: Patch, angle: float = 0.0) -> "Window":
        """Fit a mask with a margin, turning from `angle` by 45 degrees at most."""
        moments = cv2.moments(patch.mask.view(np.uint8), binaryImage=True)
        spread = moments["mu20"] + moments["mu02"]
        skew = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
        if spread + abs(skew) > ELONGATED**2 * (spread - abs(skew)):
            angle += math.remainder(float(np.angle(skew)) / 2 - angle, math.pi / 2)
        points = patch.hull
        along = (points + np.array([patch.x + 0.5, patch.y + 0.5])) @ _rotation(angle)
        low, high = along.min(axis=0), along.max(axis=0)
        size = high - low + 1 + 2 * MARGIN * (high - low).max()
        size = np.maximum(size, max(size.max() / 2, SMALLEST_SIDE_PX))
        x, y = (_rotation(angle) @ (low + high) / 2).tolist()
        return cls(x, y, float(size[0]), float(size[1]), angle)

    @classmethod
    def level(cls, patch: Patch) -> "Window":
        """A square in which a slim animal lies level, the way that CLIP has mostly seen it."""
        fit = cls.around(patch)
        side, upright = max(fit.width, fit.height), fit.height > 1.3 * fit.width
        return cls(fit.x, fit.y, side, side, fit.angle + upright * math.pi / 2)

    def moved(self, dx: float, dy: float, growth: float = 1.0) -> "Window":
        """The same window somewhere else, and `growth` times as large."""
        width, height = self.width * growth, self.height * growth
        return replace(self, x=self.x + dx, y=self.y + dy, width=width, height=height)

    def slid(self, across: float, down: float) -> "Window":
        """Moved along its own axes, by shares of its width and height."""
        step = _rotation(self.angle) @ np.array([across * self.width, down * self.height])
        return self.moved(*step.tolist())

    def cut(self, frame: Frame, side: int) -> np.ndarray:
        """Its pixels as (side, side, 3). What lies outside the frame gets the mean colour."""
        bounds = self._bounds(frame.box)
        if not bounds.area:
            return np.zeros((side, side, 3), np.uint8)
        pixels = frame.crop(bounds)
        if (shrink := side / math.sqrt(self.width * self.height)) < 0.6:  # or it would alias
            size = math.ceil(bounds.width * shrink), math.ceil(bounds.height * shrink)
            pixels = resize(pixels, size)
        matrix = self._sampling(side, bounds, pixels.shape[1], pixels.shape[0])
        flags, outside = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.mean(pixels)
        return cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderValue=outside)

    def paste(self, logits: np.ndarray, frame: Box) -> Patch:
        """Place a square of mask logits in the frame, at the frame's own resolution."""
        held = Box(*cv2.boundingRect((logits > 0).view(np.uint8)))
        bounds = self._part(held.padded(1), len(logits))._bounds(frame)
        if not (held.area and bounds.area):
            return Patch.from_mask(np.zeros((0, 0), bool))
        size = int(bounds.width), int(bounds.height)
        matrix = self._sampling(len(logits), bounds, *size)
        placed = cv2.warpAffine(logits, matrix, size, borderValue=(-1.0,))
        return Patch.from_mask(placed > 0, int(bounds.x), int(bounds.y))

    def draw(self, patch: Patch, side: int) -> np.ndarray:
        """A mask as the window sees it: (side, side) from 0 to 1."""
        if not patch.area:
            return np.zeros((side, side), np.float32)
        matrix = self._sampling(side, patch.box, patch.mask.shape[1], patch.mask.shape[0])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(patch.mask.astype(np.float32), matrix, (side, side), flags=flags)

    def locate(self, box: Box) -> Box:
        """Where a box of the frame is in an upright window, from 0 to 1."""
        x, y = (box.x - self.x) / self.width + 0.5, (box.y - self.y) / self.height + 0.5
        return Box(x, y, box.width / self.width, box.height / self.height)

    def _part(self, box: Box, side: int) -> "Window":
        """What a box in the square's pixels covers."""
        part = self.slid(box.centre[0] / side - 0.5, box.centre[1] / side - 0.5)
        width, height = self.width * box.width / side, self.height * box.height / side
        return replace(part, width=width, height=height)

    def _bounds(self, frame: Box) -> Box:
        """The whole pixels of the frame that the window can touch."""
        reach = np.abs(_rotation(self.angle)) @ np.array([self.width, self.height]) / 2 + 2
        left, top = np.floor(np.array([self.x, self.y]) - reach).astype(int).tolist()
        width, height = np.ceil(2 * reach + 1).astype(int).tolist()
        return Box(left, top, width, height).intersection(frame)

    def _sampling(self, side: int, region: Box, width: int, height: int) -> np.ndarray:
        """The affine map from the square's pixels to those of an array that covers `region`."""
        linear = _rotation(self.angle) * np.array([self.width, self.height]) / side
        centre = np.array([self.x - region.x, self.y - region.y])
        matrix = np.column_stack([linear, centre - linear.sum(axis=1) * (side - 1) / 2])
        matrix *= np.array([[width / region.width], [height / region.height]])
        matrix[:, 2] -= 0.5  # OpenCV puts whole coordinates at pixel centres
        return matrix


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
