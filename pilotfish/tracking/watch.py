"""Change detection between searches, with no network: which blobs are new, and persist.

A verdict on a blob moves with the camera, whose shift phase correlation gives. So a rock is judged
once, and a glint, whose like comes and goes, not at all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import cv2
import numpy as np

from pilotfish.biometrics.motion import band_pass
from pilotfish.geometry import Box
from pilotfish.media.frames import Frame, resize, size_within
from pilotfish.tracking.proposers.blobs import SEARCH_SIDE_PX, Blob, find_blobs

_WATCHED, _LISTED, _MOST_KEPT = 5, 16, 48  # of the most salient blobs, and of earlier ones
_STRONGER = 1.5  # a blob that has grown this much more salient is judged again
_ABOVE_CLUTTER = 1.25
_DETAIL_PX = 320

Shift = tuple[float, float]


@dataclass
class Watch:
    """Takes a shot's keyframes in order. Boxes are where they were in the last one.

    Attributes:
        judged: The blobs that need no second look.
        shown: Those of the last keyframe.
        fleeting: Those that showed in one keyframe only, as glints and waves do; newest first.
        detail: The last keyframe, as phase correlation sees it.
        wait, interval: The keyframes until the next full search, and between the last two.
    """

    judged: list[Blob] = field(default_factory=list)
    shown: list[Blob] = field(default_factory=list)
    fleeting: list[Blob] = field(default_factory=list)
    detail: np.ndarray | None = None
    wait: int = 0
    interval: int = 1

    def news(self, frame: Frame, animals: Sequence[Box], searched: bool) -> list[Box]:
        """The blobs to judge now. If the frame is `searched` anyway, all count as judged."""
        picture = frame.rgb(size_within(frame.width, frame.height, SEARCH_SIDE_PX))
        free = (b for b in find_blobs(picture, frame.width) if not any(map(b.is_of, animals)))
        blobs, detail = list(islice(free, _LISTED)), _detail(picture)
        shift = (0.0, 0.0) if self.detail is None else _shift(self.detail, detail, frame)
        verdicts = [_earlier(blob, self.judged, shift, 0.5) for blob in blobs]
        before = [_earlier(blob, self.shown, shift, 1.0) for blob in blobs]
        gone = [old for old in self.shown if old not in before]
        gone = [old for old in gone if frame.box.contains(old.box.shifted(*shift))]
        self.fleeting = [*gone, *self.fleeting][:_MOST_KEPT]
        fresh = [
            blob
            for blob, verdict, persists in zip(blobs[:_WATCHED], verdicts, before, strict=False)
            if verdict is None or blob.salience > _STRONGER * verdict.salience
            if persists or not self._is_clutter(blob)
        ]
        done = blobs if searched else fresh
        pairs = zip(blobs, verdicts, strict=True)
        carried = [replace(old, box=blob.box) for blob, old in pairs if old and blob not in done]
        unseen = [replace(o, box=o.box.shifted(*shift)) for o in self.judged if o not in verdicts]
        self.judged = [*done, *carried, *unseen[:_LISTED]]
        self.shown, self.detail = blobs, detail
        return [blob.box for blob in fresh]

    def back_off(self, quiet: bool, longest: int) -> None:
        """After a full search: wait three keyframes, or three times as long if nothing was new."""
        self.wait = self.interval = min(3 * (self.interval if quiet else 1), longest)

    def _is_clutter(self, blob: Blob) -> bool:
        """Whether its like has lately come and gone."""
        alike = [old for old in self.fleeting if _alike(old, blob, 3)]
        return sum(_ABOVE_CLUTTER * old.salience > blob.salience for old in alike) > 1


def _earlier(blob: Blob, before: Sequence[Blob], shift: Shift, lengths: float) -> Blob | None:
    """The same blob in an earlier picture: fixed to the ground, or to the frame as a caption is."""
    x, y = blob.box.centre
    reach = lengths * blob.box.long_side + 0.1 * math.hypot(*shift) + 3
    for old in (old for old in before if _alike(old, blob, 1.8)):
        if any(
            math.dist(old.box.centre, at) < reach for at in [(x - shift[0], y - shift[1]), (x, y)]
        ):
            return old
    return None


def _alike(one: Blob, other: Blob, ratio: float) -> bool:
    sizes = one.box.long_side, other.box.long_side
    return one.lighter == other.lighter and max(sizes) < ratio * min(sizes)


def _detail(picture: np.ndarray) -> np.ndarray:
    width, height = size_within(picture.shape[1], picture.shape[0], _DETAIL_PX)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return band_pass(resize(grey, (max(width, 8), max(height, 8))))


def _shift(before: np.ndarray, after: np.ndarray, frame: Frame) -> Shift:
    """How far the ground has moved, in pixels of the frame."""
    taper = cv2.createHanningWindow(after.shape[::-1], cv2.CV_32F)
    (across, down), _ = cv2.phaseCorrelate(before * taper, after * taper)
    return across * frame.width / after.shape[1], down * frame.height / after.shape[0]
