"""Masks between two of the network's, carried from both ends by DIS optical flow in a window.

A mask travels as its signed distance field, so that the two ends can be blended. Flow from frame
to frame would drift and wear a tail away, so it is measured mostly against the first frame.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from pilotfish.geometry import Patch
from pilotfish.media.frames import Frame
from pilotfish.tracking.colour import discriminant
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.window import Window

FLOW_HZ = 14.5  # quicker video gets flow at between this rate and twice it
_SMALL_PX = 100  # a window up to this size is seen at the lower of the two resolutions
_SIDES = 64, 96
_ANCHOR = 0.6  # the share of the first picture, as carried so far, in what flow is measured from
_CONTRAST = 30  # the standard deviation of the grey picture that flow is measured in


class FlowChain:
    """The motion around one animal through `frames`, in the first of which it was seen.

    The window keeps its size and angle, and follows the middle of the carried mask.
    """

    def __init__(self, memory: TrackMemory, frames: Sequence[Frame]) -> None:
        self.memory, self._frames, window = memory, frames[:1], memory.window
        self._side = side = _SIDES[max(window.width, window.height) > _SMALL_PX]
        self._first = self._last = self._field(window, memory.patch)
        self._body, pixels = cv2.resize(self._first, (side, side)), window.cut(frames[0], side)
        self._axis, self._home = _to_grey(pixels, self._body > 0), _middle(self._body > 0)
        self._sampled, self._windows = [0], [window]
        self._flows, self._origins = list[np.ndarray](), [_grid(side)]
        self._grey, self._velocity = cv2.transform(pixels, self._axis), np.array(memory.velocity)
        self._template, self._end, self._mask = self._grey, window, memory.patch
        self.extend(frames)

    def leads_into(self, frames: Sequence[Frame]) -> bool:
        """Whether it has gone no further than these, and the same way."""
        return len(self._frames) <= len(frames) and self._frames[1] is frames[1]

    def extend(self, frames: Sequence[Frame]) -> "FlowChain":
        """Go on to the last of `frames`, which begin with the same ones."""
        side, done, steps, dis = self._side, self._sampled[-1], len(frames) - 1, _dis()
        if steps == done:
            return self
        every = max(int(steps / abs(frames[-1].time_s - frames[0].time_s) / FLOW_HZ), 1)
        for index in [*range(done + every, steps, every), steps]:
            elapsed_s, start = frames[index].time_s - frames[self._sampled[-1]].time_s, self._end
            window = start.moved(*(self._velocity * elapsed_s).tolist())
            grey = cv2.transform(window.cut(frames[index], side), self._axis)
            self._flows.append(flow := dis.calc(grey, self._grey, None))  # type: ignore[call-overload]
            self._origins.append(origin := _warp(self._origins[-1], _grid(side) + flow))
            self._windows.append(window)
            self._sampled.append(index)
            if (moved := _warp(self._body, origin) > 0).any():
                window = window.slid(*((_middle(moved) - self._home) / side).tolist())
            self._velocity = np.array([window.x - start.x, window.y - start.y]) / elapsed_s
            self._grey, self._end = _blend(grey, _warp(self._template, origin), _ANCHOR), window
        self._frames = frames
        self._mask = self._windows[-1].paste(self._carried(-1), frames[-1].box)
        return self

    def guide(self) -> TrackMemory:
        """The memory, with what flow says of the animal's place and shape in the last frame."""
        memory, end, time_s = self.memory, self._end, self._frames[-1].time_s
        start, elapsed_s = memory.window, time_s - memory.seen_s
        return replace(
            memory,
            velocity=((end.x - start.x) / elapsed_s, (end.y - start.y) / elapsed_s),
            carried=(time_s, self._mask) if self._mask.area else None,
        )

    def end_at(self, last: Patch) -> float:
        """Take the last frame's mask. Returns the share that flow got wrong, beyond edges' blur."""
        window = self._windows[-1]
        carried, given = self._field(window, self._mask), self._field(window, last)
        slack = max(2, 1.2 * len(given) / min(window.width, window.height))
        wrong = ((carried > 0) & (given < -slack)) | ((given > 0) & (carried < -slack))
        area, self._last = int(np.count_nonzero(given > 0)), given
        outside = max(1 - area * window.width * window.height / given.size / last.area - 0.1, 0)
        return float(np.count_nonzero(wrong) / max(area, 1) + outside)

    def between(self) -> list[Patch]:
        """After `end_at`, the masks of all frames but the first and the last."""
        steps, last = self._sampled[-1], _pull(self._last, _inverse(self._origins[-1]))
        fields = [
            _pull(_blend(self._first, last, index / steps), origin)
            for index, origin in zip(self._sampled[1:-1], self._origins[1:], strict=False)
        ]
        known = zip(self._sampled, self._windows, [self._first, *fields, self._last], strict=True)
        masks, box = [], self._frames[0].box
        for (start, window, field), (stop, next_window, next_field) in pairwise(known):
            for index in range(max(start, 1), stop):
                share = (index - start) / (stop - start)
                dx, dy = next_window.x - window.x, next_window.y - window.y
                placed = window.moved(share * dx, share * dy)
                masks.append(
                    placed.paste(_blend(field, next_field, share) if share else field, box)
                )
        return masks

    def _carried(self, at: int) -> np.ndarray:
        return _pull(self._first, self._origins[at])

    def _field(self, window: Window, patch: Patch) -> np.ndarray:
        """A mask's signed distance, at twice the flow's resolution."""
        inside = (window.draw(patch, 2 * self._side) > 0.5).view(np.uint8)
        depth, gap = (cv2.distanceTransform(one, cv2.DIST_L2, 3) for one in (inside, 1 - inside))
        return cv2.GaussianBlur(np.clip(depth - gap, -self._side, self._side), (0, 0), 0.7)


def _blend(field: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    return cv2.addWeighted(field, 1 - share, other, share, 0)


def _pull(field: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A field as it lies now, from where each pixel of a picture of half its size came from."""
    return _warp(field, cv2.resize(2 * origin + 0.5, field.shape))


def _inverse(origin: np.ndarray) -> np.ndarray:
    """Where each pixel has gone, by fixed-point iteration."""
    grid = _grid(len(origin))
    places, shift = grid, origin - grid
    for _ in range(10):
        places = (places + grid - _warp(shift, places)) / 2
    return places


def _warp(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _middle(mask: np.ndarray) -> np.ndarray:
    return np.array(cv2.mean(_grid(len(mask)), mask.view(np.uint8))[:2])


def _to_grey(pixels: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The map from RGB to the grey in which the body stands out most, and ripples least."""
    mean = np.array(cv2.mean(pixels)[:3])
    gap = np.array(cv2.mean(pixels, body.view(np.uint8))[:3]) - mean
    direction, covariance = discriminant(pixels, gap + 1e-3)
    direction *= _CONTRAST / np.sqrt(direction @ covariance @ direction)
    return np.append(direction, 128 - direction @ mean)[None]


@cache
def _grid(side: int) -> np.ndarray:
    return np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))


def _dis() -> cv2.DISOpticalFlow:
    """At full resolution, which a tail needs, and without the smoothing that would lose it."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(0)
    dis.setVariationalRefinementIterations(0)
    return dis
