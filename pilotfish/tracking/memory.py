"""A tracker's model of one animal: a constant-velocity window, and its running shape and size."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame
from pilotfish.tracking.window import MARGIN, Window

PATIENCE_S = 2.0  # how long an unseen animal is looked for
SHAPE_SIDE = 64
_TOGETHER = 0.3  # the relative speed of companions, in lengths a second


@dataclass(frozen=True)
class TrackMemory:
    """All that is needed to find one animal in the next frame, forwards or backwards.

    Attributes:
        patch: The mask when last seen, at `seen_s`.
        window: Where the animal was then.
        area_px: The usual area of the mask.
        shape: Where in the window the body has lately been, from 0 to 1.
        whole_area_px: Its area when last fully in view; 0 if it has not been yet.
        velocity: Of the window, in pixels a second.
        carried: A later time, and the mask as optical flow has carried it there.
        bank: What the mask tracker keeps, such as SAM's memory maps and object pointers.
    """

    patch: Patch
    seen_s: float
    window: Window
    area_px: float
    shape: np.ndarray
    whole_area_px: float
    velocity: tuple[float, float] = (0.0, 0.0)
    carried: tuple[float, Patch] | None = None
    bank: tuple[Tensor, ...] = ()

    @classmethod
    def of(cls, frame: Frame, patch: Patch, *bank: Tensor) -> "TrackMemory":
        """From an animal's first mask."""
        window, whole_px = (
            Window.around(patch),
            patch.area * (not patch.box.touches_edge(frame.box)),
        )
        shape = window.draw(patch, SHAPE_SIDE)
        return cls(patch, frame.time_s, window, patch.area, shape, whole_px, bank=bank)

    def expected(self, time_s: float) -> Window:
        """Where the animal will be if it keeps its course."""
        elapsed_s = time_s - self.seen_s
        return self.window.moved(self.velocity[0] * elapsed_s, self.velocity[1] * elapsed_s)

    def body(self, frame: Frame) -> Patch:
        """The mask that is expected in a frame."""
        if self.carried and self.carried[0] == frame.time_s:
            return self.carried[1]
        moved, last = self.expected(frame.time_s), self.patch
        dx, dy = round(moved.x - self.window.x), round(moved.y - self.window.y)
        return Patch(last.mask, last.x + dx, last.y + dy)

    def room(self, frame: Frame) -> Box:
        """The box that is expected in a frame, with a window's margin around it."""
        box = self.body(frame).box
        return box.padded(MARGIN * box.long_side)

    def search(self, time_s: float) -> Window:
        """Where to look: the longer it is unseen, the wider."""
        unseen_s = abs(time_s - (self.carried[0] if self.carried else self.seen_s))
        return self.expected(time_s).moved(0, 0, 1 + min(unseen_s, 1) / 2)

    def reach(self, frame: Frame) -> Patch:
        """The pixels that its body and the sweep of its tail can cover in this frame."""
        room = cv2.dilate(self.shape, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5)))
        return self.expected(frame.time_s).paste(room - 0.2, frame.box)

    def crosses(self, other: "TrackMemory", frame: Frame) -> bool:
        """Whether two animals touch in a frame, and do not swim together."""
        length_px = max(self.patch.length_px, other.patch.length_px)
        if math.dist(self.velocity, other.velocity) < _TOGETHER * length_px:
            return False
        near = self.body(frame).box.padded(0.1 * length_px).iou(other.body(frame).box)
        return bool(near and self.reach(frame).overlap(other.reach(frame)))

    def lost(self, frame: Frame) -> bool:
        """Whether to stop looking: it has been unseen for long, or it has swum out of view."""
        unseen_s = abs(frame.time_s - self.seen_s)
        if not self.patch.box.touches_edge(frame.box):
            return unseen_s > PATIENCE_S
        return unseen_s > (0 if self.patch.area < self.whole_area_px / 2 else 0.2)

    def seen(self, frame: Frame, patch: Patch, crowded: bool = False) -> "TrackMemory":
        """Take in a new mask. In a crowd it may hold part of a neighbour, and so teaches less."""
        elapsed_s = frame.time_s - self.seen_s
        at_edge = patch.box.touches_edge(frame.box)
        wary = crowded and self.whole_area_px > 0
        caution = 6 if wary else 1

        def blend(old: Any, new: Any, lag_s: float) -> Any:
            return new + (old - new) * math.exp(-abs(elapsed_s) / lag_s)

        old, fit = self.window, Window.around(patch, self.window.angle)
        centre = self._matched(frame, patch) if wary else fit
        # A window grows at once and shrinks slowly, so that a fin missed once can come back.
        width, height = (
            new if new > was and not wary else blend(was, new, 0.7 * caution)
            for was, new in [(old.width, fit.width), (old.height, fit.height)]
        )
        window = Window(
            centre.x, centre.y, width, height, blend(old.angle, fit.angle, 0.1 * caution)
        )
        body = window.draw(patch, SHAPE_SIDE)
        # Crossing the frame's edge changes an animal's area faster than anything else does.
        crossing = at_edge and (patch.area < self.area_px or not wary)
        return replace(
            self,
            patch=patch,
            seen_s=frame.time_s,
            carried=None,
            window=window,
            area_px=blend(self.area_px, patch.area, 0.1 if crossing else caution),
            shape=blend(self.shape, body, 3)
            if wary
            else np.maximum(body, blend(self.shape, 0, 0.7)),
            whole_area_px=self.whole_area_px if at_edge else self.area_px,
            velocity=(
                blend(self.velocity[0], (centre.x - old.x) / elapsed_s, 0.3),
                blend(self.velocity[1], (centre.y - old.y) / elapsed_s, 0.3),
            ),
        )

    def _matched(self, frame: Frame, patch: Patch) -> Window:
        """The window in which the recent shape best covers a mask that may have extra parts."""
        expected, slack = self.expected(frame.time_s), SHAPE_SIDE // 8
        body = np.pad(expected.draw(patch, SHAPE_SIDE), slack)
        cover = cv2.matchTemplate(body, self.shape**2, cv2.TM_CCORR) / (np.sum(self.shape**2) + 1)
        shifts = np.stack(np.meshgrid(*[np.arange(-slack, slack + 1)] * 2), axis=-1) / SHAPE_SIDE
        best = (cover - np.linalg.norm(shifts, axis=-1) / 2).argmax()
        return expected.slid(*shifts.reshape(-1, 2)[best].tolist())
