"""What runs in the process of `Clicks`."""

from typing import Any

import numpy as np
import torch

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import ArrayFrame
from pilotfish.tracking.prompting import Prompt, PromptOutliner, sam_models

_LOADED: list[PromptOutliner] = []


def load(settings: dict[str, Any]) -> PromptOutliner:
    if not _LOADED:
        _LOADED.append(PromptOutliner(sam_models(settings).sam))
        _LOADED[0].show(ArrayFrame(0, 0.0, np.zeros((64, 64, 3), np.uint8)))
        outline([], Box(16, 16, 32, 32), None, None)  # the first call is the slowest
    return _LOADED[0]


def show(settings: dict[str, Any], pixels: np.ndarray) -> None:
    load(settings).show(ArrayFrame(0, 0.0, pixels))


@torch.inference_mode()
def outline(
    points: list[tuple[float, float, bool]],
    box: Box | None,
    view: Box | None,
    earlier: Patch | None,
    may_be_ground: bool = False,
) -> Patch:
    return _LOADED[0].outline(Prompt(points, box, earlier, may_be_ground), view)
