"""Boxes, and masks stored as crops so that their cost does not depend on the frame's size."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco


@dataclass(frozen=True)
class Box:
    """A rectangle in pixels of the upright frame; `x` and `y` are its top left corner."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def square(cls, centre: tuple[float, float], side: float) -> "Box":
        """The square around a centre."""
        return cls(centre[0] - side / 2, centre[1] - side / 2, side, side)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def corners(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.x, self.y, self.right, self.bottom

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def long_side(self) -> float:
        return max(self.width, self.height)

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of a box of whole pixels that lies inside its frame."""
        return slice(int(self.y), int(self.bottom)), slice(int(self.x), int(self.right))

    def intersection(self, other: "Box") -> "Box":
        """The shared rectangle, which has no area if there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def contains(self, other: "Box") -> bool:
        return self.intersection(other).area >= other.area - 1e-6

    def iou(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def shares_body(self, other: "Box") -> bool:
        """Whether most of the smaller box lies in the larger."""
        return self.intersection(other).area > min(self.area, other.area) / 2

    def touches_edge(self, frame: "Box") -> bool:
        """Whether it reaches the border of a frame, so that what it holds may be cut off."""
        grown = self.padded(1)
        return grown.intersection(frame).area < grown.area - 1e-6

    def padded(self, margin: float) -> "Box":
        return Box(
            self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin
        )

    def shifted(self, dx: float, dy: float) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)


@dataclass(frozen=True, eq=False)
class Patch:
    """A boolean `mask` cut to its bounding box, whose corner is at `x`, `y` in the frame.

    An empty mask has shape (0, 0).
    """

    mask: np.ndarray
    x: int
    y: int

    @classmethod
    def from_mask(cls, mask: np.ndarray, x: int = 0, y: int = 0) -> "Patch":
        """Trim a mask whose corner is at `x`, `y`."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        if not rows.size:
            return cls(np.zeros((0, 0), bool), 0, 0)
        trimmed = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].astype(bool)
        return cls(trimmed, x + int(columns[0]), y + int(rows[0]))

    @classmethod
    def from_rle(cls, rle: dict[str, Any]) -> "Patch":
        """Decode COCO's compressed RLE without building the full frame."""
        frame_height = rle["size"][0]
        edges = _run_lengths(rle["counts"]).cumsum()
        edges = edges[: edges.size // 2 * 2]
        if not edges.size:
            return cls.from_mask(np.zeros((0, 0), bool))
        x, y, width, height = map(int, coco.toBbox(rle).tolist())
        # A run that passes into the next column makes the box as tall as the frame, so runs
        # are contiguous in the box's own column-major order too.
        above = edges[::2] // frame_height * (frame_height - height) + (x * height + y)
        bounds = np.concatenate([[0], edges - above.repeat(2), [width * height]])
        is_set = np.zeros(edges.size + 1, bool)
        is_set[1::2] = True
        pixels = is_set.repeat(bounds[1:] - bounds[:-1])
        return cls(np.ascontiguousarray(pixels.reshape(width, height).T), x, y)

    @cached_property
    def box(self) -> Box:
        return Box(self.x, self.y, self.mask.shape[1], self.mask.shape[0])

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def length_px(self) -> float:
        """The long side of the smallest rectangle around it, at any angle."""
        return max(cv2.minAreaRect(self.hull)[1]) + 1 if self.area else 0.0

    @property
    def hull(self) -> np.ndarray:
        """The corners of its convex hull, as columns and rows of `mask`, which is not empty."""
        pixels = np.ascontiguousarray(self.mask).view(np.uint8)
        contours, _ = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)

    def to_rle(self, width: int, height: int) -> dict[str, Any]:
        """Encode as COCO's compressed RLE of a frame of this size, ready for JSON."""
        # A blank row ends each column's runs, unless they may join across columns.
        rows, columns = self.mask.shape
        stride = rows + (rows < height)
        flat = np.zeros(columns * stride + 2, bool)
        flat[1:-1].reshape(columns, stride)[:, :rows] = self.mask.T
        edges = (flat[1:] != flat[:-1]).nonzero()[0]
        edges += edges // stride * (height - stride) + (self.x * height + self.y)
        bounds = np.concatenate([[0], edges[edges < width * height], [width * height]])
        counts = (bounds[1:] - bounds[:-1]).tolist()
        rle = coco.frPyObjects({"size": [height, width], "counts": counts}, height, width)
        return {"size": [height, width], "counts": rle["counts"].decode()}

    def within(self, box: Box) -> np.ndarray:
        """The mask as seen through a box of whole pixels; `Box(0, 0, w, h)` gives a full frame."""
        view = np.zeros((int(box.height), int(box.width)), bool)
        shared = self.box.intersection(box)
        if shared.area:
            inside = self.mask[shared.shifted(-self.x, -self.y).slices]
            view[shared.shifted(-box.x, -box.y).slices] = inside
        return view

    def main_parts(self, share: float = 0.05) -> "Patch":
        """Without the specks: connected parts under `share` of the largest part's area."""
        if not self.area:
            return self
        _, labels, stats, _ = cv2.connectedComponentsWithStats(self.mask.view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        kept = np.append(False, areas >= share * areas.max())
        return self if kept[1:].all() else Patch.from_mask(kept[labels.astype(int)], self.x, self.y)

    def dilated(self, radius_px: int) -> "Patch":
        """With all pixels that lie up to this far from it. It may then reach beyond the frame."""
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)
        wider = cv2.dilate(np.pad(self.mask, radius_px + 1).view(np.uint8), disc)
        return Patch.from_mask(wider, self.x - radius_px - 1, self.y - radius_px - 1)

    def holds(self, x: float, y: float) -> bool:
        """Whether a point of the frame is in the mask."""
        row, column, (height, width) = int(y) - self.y, int(x) - self.x, self.mask.shape
        return 0 <= row < height and 0 <= column < width and bool(self.mask[row, column])

    def overlap(self, other: "Patch") -> int:
        """The number of pixels in both masks."""
        own, theirs = self.box, other.box
        if (
            own.x >= theirs.right
            or theirs.x >= own.right
            or not (shared := own.intersection(theirs)).area
        ):
            return 0
        return int(np.count_nonzero(self.within(shared) & other.within(shared)))

    def union(self, other: "Patch") -> "Patch":
        """The pixels in either mask."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        right, bottom = max(self.box.right, other.box.right), max(self.box.bottom, other.box.bottom)
        box = Box(x, y, right - x, bottom - y)
        return Patch.from_mask(self.within(box) | other.within(box), x, y)

    def iou(self, other: "Patch") -> float:
        """Intersection over union."""
        shared = self.overlap(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    def matches(self, other: "Patch", iou: float) -> bool:
        """Whether their IoU is above this. Boxes that are far apart settle it quickly."""
        return self.box.iou(other.box) > iou - 0.15 and self.iou(other) > iou

    def shares_body(self, other: "Patch") -> bool:
        """Whether most of the smaller mask lies in the larger, as two masks of one animal do."""
        return self.overlap(other) > min(self.area, other.area) / 2


def parts_touching(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The connected parts of a boolean mask that share a pixel with `seed`."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    touched = np.zeros(count, bool)
    touched[labels[seed & mask]] = True
    return touched[labels.astype(int)]


def spread_points(weights: np.ndarray, count: int = 4) -> list[tuple[int, int]]:
    """Rows and columns well inside the positive part of a map, by farthest-point sampling."""
    inside, points = weights > 0, []
    side, (rows, columns) = math.sqrt(inside.sum()), np.indices(weights.shape)
    core = cv2.GaussianBlur(weights.astype(np.float32), (0, 0), max(side / 8, 0.7)) ** 2 * inside
    distance = np.full(weights.shape, 0.8 * side)
    for _ in range(count):
        points.append(point := divmod(int((core * distance).argmax()), weights.shape[1]))
        distance = np.minimum(distance, np.hypot(rows - point[0], columns - point[1]))
    return points


def _run_lengths(counts: str) -> np.ndarray:
    """Unpack COCO's string of run lengths, which pycocotools only decodes to a full frame.

    A number is a little-endian, signed series of 5-bit digits; a sixth bit says that another
    digit follows. From the fourth on, each is the difference from the run two before.
    """
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    ends = (codes & 32 == 0).nonzero()[0] + 1
    first = np.concatenate([[0], ends[:-1]])
    digits = ends - first
    place = np.arange(codes.size) - first.repeat(digits)
    runs = np.add.reduceat((codes & 31) << (5 * place), first)
    runs -= ((codes[ends - 1] >> 4) & 1) << (5 * digits)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
