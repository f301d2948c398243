"""Interactive segmentation: SAM 2's mask for a person's clicks and box, at the scale that fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import dist
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from sam2.utils.amg import calculate_stability_score
from scipy import ndimage
from skimage.segmentation import watershed

from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch, spread_points
from pilotfish.media.frames import Frame
from pilotfish.models import int8
from pilotfish.models.foundation import FoundationModels
from pilotfish.models.sam2.model import (
    BOTTOM_RIGHT,
    INSIDE,
    OUTSIDE,
    PADDING,
    TOP_LEFT,
    Features,
    Sam,
)
from pilotfish.tracking.colour import stretch
from pilotfish.tracking.window import Window
from pilotfish.utils.precision import default_device

_SIDE = 384
_ROOM = 2.0  # a window's side, in lengths of what it is to show
_SCALES = 1 / 3, 1, 1 / 12  # of the person's view, in the order in which a lone click tries them

Click = tuple[float, float, bool]
"""A place in the frame, and whether it is on the animal."""


@dataclass(frozen=True)
class Prompt:
    """Clicks, with a box around the animal or with an `earlier` mask of it to mend.

    With `may_be_ground` they can also mean what goes on beyond the view, such as water or a pipe.
    """

    clicks: Sequence[Click] = ()
    box: Box | None = None
    earlier: Patch | None = None
    may_be_ground: bool = False

    @property
    def extent(self) -> Box:
        """What the animal covers at least."""
        boxes = [Box(x, y, 0, 0) for x, y, inside in self.clicks if inside]
        boxes += [box for box in (self.box, self.earlier and self.earlier.box) if box]
        if not boxes:
            raise InputError("Click on the animal first, or draw a box around it.")
        corners = np.array([box.corners for box in boxes])
        start = corners[:, :2].min(axis=0)
        return Box(*start.tolist(), *(corners[:, 2:].max(axis=0) - start).tolist())


@dataclass(frozen=True)
class _Answer:
    """`is_cut` says that it runs into its window's edge, and so is a part or the ground."""

    patch: Patch
    merit: float
    is_cut: bool


def sam_models(settings: Mapping[str, Any]) -> FoundationModels:
    """The SAM 2 that a run's settings name, on the best device."""
    weights, device = settings.get("model.sam_weights"), default_device()
    size = settings.get("model.sam_size", "tiny")
    return FoundationModels(
        size, Path(weights) if weights else None, device=device, int8=int8.is_fastest(device)
    )


class PromptOutliner:
    """Outlines in one frame. Further clicks reuse the last window, and need only the decoder."""

    def __init__(self, sam: Sam) -> None:
        self._sam = sam

    def show(self, frame: Frame) -> None:
        """Go to another frame."""

        @lru_cache(8)
        def features(window: Window) -> Features:
            return self._sam.encode(self._sam.upload([stretch(window.cut(frame, _SIDE))]))

        self._whole, self._features = frame.box, features
        self._last: tuple[Any, Window] | None = None

    def outline(self, prompt: Prompt, view: Box | None = None) -> Patch:
        """The mask. `view` is what the person sees, which hints at the animal's size."""
        extent, earlier = prompt.extent, prompt.earlier
        start = prompt.box or (earlier.box if earlier else prompt.clicks[0])
        if self._last and self._last[0] == start and _holds(self._last[1], extent):
            window = self._last[1]
        elif prompt.box or prompt.earlier:
            window = Window.square(extent, _ROOM)
        else:
            window = self._window_for(prompt, view or self._whole)
        answer = self._best(prompt, window)
        if answer.is_cut and not prompt.box and (earlier or len(prompt.clicks) > 1):
            wider = self._best(prompt, grown := window.moved(0, 0, _ROOM))  # it was only a part
            answer, window = (answer, window) if wider.is_cut else (wider, grown)
        self._last = start, window
        return answer.patch

    def _window_for(self, prompt: Prompt, view: Box) -> Window:
        """Clicks do not say how large the animal is: find a window that holds it, then close in."""
        extent, tried = prompt.extent, []
        for scale in _SCALES:
            side = max(scale * view.long_side, _ROOM * extent.long_side)
            window = Window.square(Box.square(extent.centre, side), 1)
            tried.append((answer := self._best(prompt, window), window))
            if answer.patch.area and not answer.is_cut:
                closer = Window.square(answer.patch.box, _ROOM)
                return closer if closer.width < side / 1.5 and _holds(closer, extent) else window
            if prompt.may_be_ground and scale == 1:
                return Window.square(view, 1)
        return max(tried, key=lambda one: one[0].merit)[1]

    def _best(self, prompt: Prompt, window: Window) -> _Answer:
        """Of SAM's answers, one that obeys the clicks, is whole and is sure."""
        if prompt.earlier:  # or SAM would be held to the very mask that is wrong
            prompt = replace(prompt, earlier=_without_unwanted(prompt.earlier, prompt.clicks))
        answers, target = list[tuple[np.ndarray, float]](), prompt.box
        for points in _queries(prompt):
            places = [window.locate(Box(x, y, 0, 0)).centre for x, y, _ in points]
            predicted = self._sam.prompt(
                self._features(window),
                torch.tensor([places], dtype=torch.float32, device=self._sam.device),
                torch.tensor([[kind for *_, kind in points]], device=self._sam.device),
            )
            logits, quality = predicted.logits[0].cpu(), predicted.quality[0].cpu()
            merits = quality + calculate_stability_score(logits, 0, 1).nan_to_num()
            answers += zip(logits.numpy(), merits.tolist(), strict=True)
        judged = []
        for small, merit in answers:
            patch = window.paste(cv2.resize(small, (_SIDE, _SIDE)), self._whole).main_parts(0.02)
            is_cut = bool(patch.area) and not _holds(window, patch.box)
            merit += 3 * sum(patch.holds(x, y) == inside for x, y, inside in prompt.clicks)
            merit += patch.box.iou(target) if target else 0
            merit += patch.iou(prompt.earlier) if prompt.earlier else 0
            judged.append(_Answer(patch, merit - 0.5 * is_cut - 9 * (not patch.area), is_cut))
        best = max(judged, key=lambda answer: answer.merit)
        return replace(best, patch=_without_unwanted(best.patch, prompt.clicks))


def _queries(prompt: Prompt) -> list[list[tuple[float, float, int]]]:
    """The ways to put a prompt to SAM."""
    points = [(x, y, INSIDE if inside else OUTSIDE) for x, y, inside in prompt.clicks]
    box = prompt.extent
    corners = [(box.x, box.y, TOP_LEFT), (box.right, box.bottom, BOTTOM_RIGHT)]
    if not (earlier := prompt.earlier):
        return [corners + points if prompt.box else [*points, (0, 0, PADDING)]]
    inner = [(earlier.x + x, earlier.y + y, INSIDE) for y, x in spread_points(earlier.mask, 2)]
    return [corners + points, [*inner, *points, (0, 0, PADDING)]]


def _without_unwanted(mask: Patch, clicks: Sequence[Click]) -> Patch:
    """A mask less the parts that negative clicks lie in, which end where the mask is narrow.

    This is a watershed on the distance from its edge. The rest grows from the positive clicks, or
    if there are none, from the thick place that is furthest from the negative ones.
    """
    held = [(int(y) - mask.y, int(x) - mask.x, own) for x, y, own in clicks if mask.holds(x, y)]
    if not (unwanted := [(row, column) for row, column, own in held if not own]):
        return mask
    wanted = [(row, column) for row, column, own in held if own] or [
        max(spread_points(mask.mask), key=lambda at: min(dist(at, other) for other in unwanted))
    ]
    markers = np.zeros(mask.mask.shape, np.int16)
    for label, places in enumerate((wanted, unwanted), 1):
        markers[tuple(zip(*places, strict=True))] = label
    depth = ndimage.distance_transform_edt(np.pad(mask.mask, 1))[1:-1, 1:-1]
    parts = watershed(-depth, markers, mask=mask.mask)
    rest = Patch.from_mask(mask.mask & (parts != 2), mask.x, mask.y)
    return rest if rest.area else mask


def _holds(window: Window, box: Box) -> bool:
    return Box(0.02, 0.02, 0.96, 0.96).contains(window.locate(box.padded(0.5)))
