"""Which frames a segment run looks at, and handing them out from one key frame to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pilotfish.datasets.sampling import sample_times
from pilotfish.inspection.flow import camera_motion, small_grey
from pilotfish.media.sources import Source

_MOTION_FRAMES_PER_S = 4.0
_PICTURES_PER_S = 1.0


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """A frame whose `pixels` have the network's working size.

    `pose` maps the scene from the key frame before, where the camera's motion is known.
    """

    index: int
    time_s: float
    pixels: np.ndarray
    grey: np.ndarray
    pose: np.ndarray | None
    is_pictured: bool


@dataclass(frozen=True, eq=False)
class Stretch:
    """A key frame, with the frames that may be wanted between it and the one before.

    Attributes:
        is_first: Whether it begins a source, or takes one up again.
        is_stored: Whether it is there only for the next stretch to start from.
    """

    source: Source
    between: list[SourceFrame]
    key: SourceFrame
    is_first: bool
    is_last: bool
    is_stored: bool


@dataclass(frozen=True)
class Sampling:
    """With no `frames_per_s` all frames get masks, and keys are up to `longest_step_s` apart."""

    frames_per_s: float | None
    closer_frames_per_s: float | None
    longest_step_s: float

    def stretches(
        self, source: Source, first: int, size_for: Callable[[int, int], tuple[int, int]]
    ) -> Iterator[Stretch]:
        """Those that hold the frames from `first` on. They do not depend on where a run stopped."""
        keys, wanted = self._frames(source)
        start = max((key for key in keys if key < first), default=min(keys))
        moving, last = _sampled(source, _MOTION_FRAMES_PER_S), max(keys)
        pictured = _pictured(source, keys)
        between, anchor, pose = list[SourceFrame](), None, None
        for frame in source.reader.frames(start, last + 1):
            is_key = frame.index in keys
            if not (is_key or frame.index in wanted or frame.index in moving):
                continue
            grey = small_grey(pixels := frame.rgb(size_for(frame.width, frame.height)))
            if is_key or self.frames_per_s:
                step = None if anchor is None or pose is None else camera_motion(anchor, grey)
                anchor, pose = grey, None if step is None or pose is None else step @ pose
            known = pose if anchor is grey else None
            one = SourceFrame(
                frame.index, frame.time_s, pixels, grey, known, frame.index in pictured
            )
            if is_key:
                ends = frame.index == start, frame.index == last
                yield Stretch(source, between, one, *ends, is_stored=frame.index < first)
                between, pose = [], np.eye(3)
            elif frame.index in wanted:
                between.append(one)

    def _frames(self, source: Source) -> tuple[set[int], set[int]]:
        """The key frames, and those that may be wanted between them."""
        span, times_s = source.span, source.reader.times_s
        if self.frames_per_s is None:
            step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else np.inf
            return {*span[:: max(int(self.longest_step_s / step_s + 0.02), 1)], span[-1]}, set(span)
        keys = _sampled(source, self.frames_per_s)
        if (self.closer_frames_per_s or 0) <= self.frames_per_s:
            return keys, set()
        return keys | {span[-1]}, _sampled(source, self.closer_frames_per_s or 0)


def _sampled(source: Source, frames_per_s: float) -> set[int]:
    span = source.span
    times_s = source.reader.times_s[span.start : span.stop]
    return {span.start + at for at in sample_times(times_s, frames_per_s)}


def _pictured(source: Source, keys: set[int]) -> set[int]:
    ordered = np.array(sorted(keys))
    return set(ordered[sample_times(source.reader.times_s[ordered], _PICTURES_PER_S)].tolist())
