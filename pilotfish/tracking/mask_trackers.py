"""Video object segmentation with SAM 2's memory attention, with checks on what it answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from pilotfish.geometry import Patch, parts_touching
from pilotfish.media.frames import Frame
from pilotfish.models.foundation import FoundationModels
from pilotfish.models.sam2.model import Sam
from pilotfish.tracking.colour import sharpen, stretch
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.outline import extent
from pilotfish.tracking.window import Window

PLAUSIBLE_AREA = 0.1, 2.5  # of the usual area; outside, the mask is of something else
STEADY_AREA = 0.6, 1.35  # outside, the mask is reported but not remembered
BATCH_PIXELS = 2**20


class MaskTracker(Protocol):
    """Carries masks from frame to frame, forwards or backwards.

    One that has a `longest_step_s` is called only on some frames, up to that far apart. One that
    has `for_groups()` returns from it a quicker tracker, which starts the animals of a large group.
    """

    def start(self, models: FoundationModels, frame: Frame, patch: Patch) -> TrackMemory:
        """Begin to follow a mask, with `TrackMemory.of`."""

    def step(
        self,
        models: FoundationModels,
        frame: Frame,
        memories: Sequence[TrackMemory],
        others: Sequence[TrackMemory],
    ) -> list[TrackMemory]:
        """For each animal, `memory.seen(frame, its new mask)`, or `memory` if it is not seen.

        `others` are the animals that take no step in this frame.
        """


@dataclass(frozen=True)
class _Answer:
    """The mask chosen in a window, as `logits` at the window's resolution.

    It is `crowded` if a look-alike is near, and `mixed` if it seems to hold part of one.
    """

    choice: int
    logits: np.ndarray
    crowded: bool = False
    mixed: bool = False


class _SamTracker(ABC):
    """An animal's memory bank holds the first frame and then the newest: `memory_frames` in all."""

    memory_frames: int

    @abstractmethod
    def _side_for(self, window: Window) -> int:
        """The resolution at which SAM is to see an animal that has this window."""

    @abstractmethod
    def _view(self, frame: Frame, window: Window, side: int) -> tuple[Window, np.ndarray]:
        """What SAM looks at, for an animal in this window."""

    @abstractmethod
    def _choose(
        self,
        frame: Frame,
        memory: TrackMemory,
        view: tuple[Window, np.ndarray],
        logits: np.ndarray,
        quality: np.ndarray,
        everyone: Sequence[TrackMemory],
    ) -> _Answer:
        """One mask from SAM's answers."""

    def start(self, models: FoundationModels, frame: Frame, patch: Patch) -> TrackMemory:
        sam, side = models.sam, self._side_for(window := Window.around(patch))
        window, pixels = self._view(frame, window, side)
        features, mask = sam.encode(sam.upload([pixels])), window.draw(patch, side)
        pointer = sam.prompt_boxes(features, [extent(mask > 0)]).pointers[0, 0]
        first, count = (
            sam.remember(features.coarse, sam.upload([mask * 20 - 10])),
            self.memory_frames,
        )
        return TrackMemory.of(frame, patch, first.repeat(count, 1, 1), pointer.repeat(count, 1))

    def step(
        self,
        models: FoundationModels,
        frame: Frame,
        memories: Sequence[TrackMemory],
        others: Sequence[TrackMemory],
    ) -> list[TrackMemory]:
        stepped: dict[int, TrackMemory] = {}
        for side, group in groupby(sorted(memories, key=_side), key=_side):
            alike, size = list(group), max(BATCH_PIXELS // side**2, 1)
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                moved = self._step(models.sam, frame, batch, [*memories, *others])
                stepped.update(zip(map(id, batch), moved, strict=True))
        return [stepped[id(memory)] for memory in memories]

    def _step(
        self, sam: Sam, frame: Frame, batch: list[TrackMemory], everyone: Sequence[TrackMemory]
    ) -> list[TrackMemory]:
        views = [self._view(frame, one.search(frame.time_s), _side(one)) for one in batch]
        windows, pictures = zip(*views, strict=True)
        banks = map(torch.stack, zip(*(one.bank for one in batch), strict=True))
        coarse, predicted = sam.track(sam.upload(pictures), *banks)
        logits, quality = predicted.logits.cpu().numpy(), predicted.quality.cpu().numpy()
        answers = [
            self._choose(frame, one, views[i], logits[i], quality[i], everyone)
            for i, one in enumerate(batch)
        ]
        new_maps = sam.remember(coarse, sam.upload([one.logits for one in answers]))

        memories = list(batch)
        for i, presence in enumerate(predicted.presence.tolist()):
            memory, answer = batch[i], answers[i]
            patch = windows[i].paste(answer.logits, frame.box).main_parts(0.02)
            ratio, fills_window = patch.area / memory.area_px, (answer.logits > 0).mean() > 0.7
            if presence <= 0 or fills_window or not PLAUSIBLE_AREA[0] < ratio < PLAUSIBLE_AREA[1]:
                continue
            at_edge = patch.box.touches_edge(frame.box)
            if at_edge and answer.crowded and patch.area < memory.whole_area_px / 4:
                continue  # too little is left of it to tell it from its neighbour
            steady = at_edge or STEADY_AREA[0] < ratio < STEADY_AREA[1]
            if steady and not answer.mixed:
                pointer = predicted.pointers[i, answer.choice]
                bank = map(_push, memory.bank, (new_maps[i], pointer))
                memory = replace(memory, bank=tuple(bank))
            memories[i] = memory.seen(frame, patch, answer.crowded)
        return memories


class FrameTracker(_SamTracker):
    """The paper's way: whole frames at 1024 pixels, and SAM's own best mask."""

    memory_frames = 7

    def _side_for(self, window: Window) -> int:
        return 1024

    def _view(self, frame: Frame, window: Window, side: int) -> tuple[Window, np.ndarray]:
        return Window.of(frame.box), frame.rgb((side, side))

    def _choose(
        self,
        frame: Frame,
        memory: TrackMemory,
        view: tuple[Window, np.ndarray],
        logits: np.ndarray,
        quality: np.ndarray,
        everyone: Sequence[TrackMemory],
    ) -> _Answer:
        choice = 1 + int(quality[1:].argmax())
        return _Answer(choice, logits[choice])


class WindowTracker(_SamTracker):
    """A small window around each animal, whose mask colour sharpens and keeps from neighbours."""

    memory_frames = 3
    longest_step_s = 0.5
    _least_side = 224

    def for_groups(self) -> "WindowTracker":
        """One that enlarges small animals less, which halves their cost."""
        quicker = copy(self)
        quicker._least_side = 160 if self.longest_step_s else self._least_side
        return quicker

    def _side_for(self, window: Window) -> int:
        """A slim animal's window is stretched, which resolves it. A large, round one's is not."""
        if min(window.width, window.height) > 256:
            return 320
        return self._least_side if max(window.width, window.height) <= 256 else 224

    def _view(self, frame: Frame, window: Window, side: int) -> tuple[Window, np.ndarray]:
        return window, stretch(window.cut(frame, side))

    def _choose(
        self,
        frame: Frame,
        memory: TrackMemory,
        view: tuple[Window, np.ndarray],
        logits: np.ndarray,
        quality: np.ndarray,
        everyone: Sequence[TrackMemory],
    ) -> _Answer:
        window, pixels = view
        usual_share = memory.area_px / (window.width * window.height)
        change = np.abs(np.log((logits[1:] > 0).mean(axis=(1, 2)) / usual_share + 1e-3))
        choice = 1 + int((quality[1:] - change / 2).argmax())
        sharp, alike_share = sharpen(logits[choice], pixels, window)
        body, near = memory.body(frame), memory.room(frame)
        others = [o for o in everyone if o is not memory and o.body(frame).box.iou(near)]
        if not others and not alike_share:  # on cluttered ground, SAM knows best
            return _Answer(choice, sharp)

        # SAM readily joins look-alikes, so the animal's recent shape decides what is its own.
        crowded = bool(others) or alike_share > 1.25 * usual_share
        # Between animals that swim together, flow tells more exactly.
        mask, gap = sharp > 0, _distance(window, body, len(sharp))
        own = window.draw(memory.reach(frame), len(sharp)) > 0.5
        for other in others:
            apart = window.draw(other.reach(frame), len(sharp)) < 0.5
            theirs = _distance(window, other.body(frame), len(sharp))
            mask &= (apart & (theirs > 0)) | (gap <= theirs) if memory.carried else apart | own
        own |= (gap == 0) & bool(memory.carried and others)
        connected = parts_touching(mask, own)
        if crowded or connected.sum() > mask.sum() / 2:  # or else the camera has jerked
            mask = connected
        mixed = crowded and memory.whole_area_px > 0 and mask.mean() > 1.05 * usual_share
        mask = mask & own if mixed else mask
        return _Answer(choice, np.where(mask, sharp, -np.abs(sharp)), crowded, mixed)


class EveryFrameTracker(WindowTracker):
    """The same on every frame, with no interpolated masks."""

    longest_step_s = 0


def _distance(window: Window, patch: Patch, side: int) -> np.ndarray:
    """How far each of a window's pixels is from a mask."""
    return cv2.distanceTransform((window.draw(patch, side) < 0.5).view(np.uint8), cv2.DIST_L2, 3)


def _side(memory: TrackMemory) -> int:
    """The resolution that a memory bank was made at."""
    return 16 * math.isqrt(memory.bank[0].shape[1])


def _push(bank: Tensor, newest: Tensor) -> Tensor:
    """Put a memory in second place, behind the first frame's, and drop the oldest."""
    return torch.cat([bank[:1], newest[None], bank[1:-1]])
