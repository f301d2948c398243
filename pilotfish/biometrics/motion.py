"""The camera's own motion, from whatever stays fixed in the picture for a second.

Waves and glitter move, and following them would give a wrong speed. So short steps only give a
first guess, and a result counts if the two pictures a second apart then look alike.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from pilotfish.geometry import Box
from pilotfish.media.frames import Frame, size_within
from pilotfish.runs.measurements import Step

SAMPLE_S = 0.25
BASELINE_S = 0.95
_WIDTH_PX = 480
_FEWEST_POINTS = 20
_TILES, _FIXED_TILES = 6, 2 / 3
_CORNERS = [0, _TILES - 1, _TILES**2 - _TILES, _TILES**2 - 1]
_LIKENESS = 0.53  # above the half that one of two crossing wave trains can reach


@dataclass(frozen=True, eq=False)
class _Sample:
    frame: int
    time_s: float
    picture: np.ndarray
    clear: np.ndarray  # where no animal is
    corners: np.ndarray | None
    pose: np.ndarray  # from the first picture of an unbroken chain to this one


def is_sampled(times_s: np.ndarray, frame: int) -> bool:
    """Whether a frame is the first in its `SAMPLE_S` of the video."""
    before, now = (times_s[[frame - 1, frame]] + 1e-3) // SAMPLE_S
    return frame == 0 or now > before


def sample_of(frame: Frame) -> np.ndarray:
    """The small grey picture in which motion is looked for."""
    rgb = frame.rgb(size_within(frame.width, frame.height, 2 * _WIDTH_PX))
    grey, size = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _sample_size(frame.width, frame.height)
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def band_pass(grey: np.ndarray) -> np.ndarray:
    """A picture's detail, in units of its usual strength.

    Clipping keeps glints from outweighing a faint seabed.
    """
    grey = grey.astype(np.float32)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.blur(grey, (21, 21))
    spread = max(float(np.median(np.abs(detail[::4, ::4]))), 0.5)
    return (detail / spread).clip(-128 / 30, 127 / 30)


def _sample_size(width: int, height: int) -> tuple[int, int]:
    zoom = _WIDTH_PX / max(width, height)
    return max(round(width * zoom), 16), max(round(height * zoom), 16)


class MotionFinder:
    """Collects `steps` from the frames that are sampled, given in order."""

    def __init__(self, width: int, height: int) -> None:
        self.steps: list[Step] = []
        self._zoom = _WIDTH_PX / max(width, height)
        self._size = _sample_size(width, height)
        x, y = self._size[0] / width, self._size[1] / height
        self._shrink = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        self._recent: deque[_Sample] = deque()
        self._since = -2

    def skip(self) -> None:
        """Say that frames are left out before the next."""
        self._recent.clear()

    def add(self, frame: int, time_s: float, grey: np.ndarray, animals: Iterable[Box]) -> None:
        """Take in a frame's `sample_of`. `animals` are in pixels of the full frame."""
        picture, clear = self._prepare(grey, animals)
        last = self._recent[-1] if self._recent else None
        move = None if last is None else _register(last, picture, np.eye(3), levels=4)
        if last is None or move is None:
            self._recent.clear()
            self._since, pose = frame, np.eye(3)
        else:
            pose = move @ last.pose
        corners = cv2.goodFeaturesToTrack(picture, 120, 0.02, 18, mask=clear, blockSize=7)
        self._recent.append(now := _Sample(frame, time_s, picture, clear, corners, pose))
        while len(self._recent) > 2 and time_s - self._recent[1].time_s >= BASELINE_S:
            self._recent.popleft()
        if time_s - (then := self._recent[0]).time_s < BASELINE_S:
            return
        move = _register(then, picture, pose @ np.linalg.inv(then.pose), levels=2)
        if move is not None and _is_fixed(then, now, move):
            full = np.linalg.inv(self._shrink) @ move @ self._shrink
            turn_deg = float(np.degrees(np.arctan2(pose[1, 0], pose[0, 0])))
            self.steps.append(Step(then.frame, frame, full.ravel().tolist(), self._since, turn_deg))

    def _prepare(self, grey: np.ndarray, animals: Iterable[Box]) -> tuple[np.ndarray, np.ndarray]:
        detail = band_pass(cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA))
        picture = (128 + 30 * detail).astype(np.uint8)
        clear = np.full(picture.shape, 255, np.uint8)
        for box in animals:
            corners = np.array([[box.x, box.y], [box.right, box.bottom]]) * self._zoom
            (left, top), (right, bottom) = (corners + np.array([[-12], [13]])).clip(0).astype(int)
            clear[top:bottom, left:right] = 0
        return picture, clear


def _register(then: _Sample, now: np.ndarray, guess: np.ndarray, levels: int) -> np.ndarray | None:
    """The map from one picture to another, if points all over the picture agree on it."""
    if then.corners is None or len(then.corners) < _FEWEST_POINTS:
        return None
    size = now.shape[::-1]
    back = cv2.warpPerspective(
        now, guess, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=128
    )
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        then.picture, back, then.corners, then.corners.copy(), winSize=(21, 21), maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
    )  # fmt: skip
    before, after = then.corners[found == 1], moved[found == 1]
    if len(before) < _FEWEST_POINTS:
        return None
    similar, agree = cv2.estimateAffinePartial2D(before, after, ransacReprojThreshold=1.0)
    if similar is None:
        return None
    move = np.vstack([similar, [0, 0, 1]])
    if agree.mean() < 0.8:  # a tilted camera sees the near ground move faster than the far
        tilted, more = cv2.findHomography(before, after, cv2.RANSAC, 1.0, maxIters=100)
        if tilted is not None and more.sum() > 1.3 * agree.sum():
            move, agree = tilted, more
    # Captions and logos agree with each other too, but only in a corner or along an edge.
    ninths = (before[agree.ravel() == 1] * 3 / size).astype(int)
    if agree.sum() < _FEWEST_POINTS or len(np.unique(ninths, axis=0)) < 5:
        return None
    return guess @ move


def _is_fixed(then: _Sample, now: _Sample, move: np.ndarray) -> bool:
    """Whether two backgrounds look alike where they overlap: as a whole, in most parts, all round.

    A large animal that the mask misses, its wake or a boat also keep their looks, but they leave
    the picture's corners to the water.
    """
    size = now.picture.shape[::-1]
    shared = (cv2.warpPerspective(then.clear, move, size) & now.clear)[::2, ::2] == 255
    if shared.mean() < 0.2 or (now.clear == 255).mean() < 0.5:
        return False
    old, new = cv2.warpPerspective(then.picture, move, size)[::2, ::2], now.picture[::2, ::2]
    row, column = ((at - at.min()) * _TILES // (np.ptp(at) + 1) for at in np.nonzero(shared))
    old, new, tiles = old[shared].astype(float), new[shared].astype(float), row * _TILES + column
    judged = np.bincount(tiles, minlength=_TILES**2) > len(tiles) / _TILES**2 / 4
    alike = _correlations(old, new, tiles) >= _LIKENESS / 2
    return bool(
        _correlations(old, new, 0 * tiles)[0] >= _LIKENESS
        and alike[judged].mean() >= _FIXED_TILES
        and np.sum((judged & ~alike)[_CORNERS]) <= 1
    )


def _correlations(old: np.ndarray, new: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Pearson's, within each group."""
    total = partial(np.bincount, groups, minlength=_TILES**2)
    old, new = (values - (total(values) / np.maximum(total(), 1))[groups] for values in (old, new))
    return total(old * new) / (np.sqrt(total(old**2) * total(new**2)) + 1e-9)
