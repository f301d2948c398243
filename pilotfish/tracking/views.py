"""A region of a frame as the patch encoder and SAM 2 see it, each encoded once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from sam2.utils.amg import calculate_stability_score

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame, resize
from pilotfish.models.foundation import FoundationModels
from pilotfish.models.sam2.model import INSIDE, Features
from pilotfish.tracking.colour import stretch
from pilotfish.tracking.features import FeatureMap
from pilotfish.tracking.outline import Candidate

SAM_SIDE = 512
_LEAST_QUALITY, _SAME_IOU, _PROMPTS_A_BATCH = 0.3, 0.8, 16

Point = tuple[float, float]


@dataclass(eq=False)
class View:
    """`region` is in whole pixels of the frame."""

    models: FoundationModels
    frame: Frame
    region: Box

    @cached_property
    def features(self) -> FeatureMap:
        return FeatureMap.of(self.models.encoder, self.pixels, self.region)

    @property
    def cell_px(self) -> float:
        """The side of a pixel of SAM's answers, in pixels of the frame."""
        return self.region.long_side / SAM_SIDE * 4

    def segment(self, prompts: Sequence[Sequence[Point]]) -> list[Candidate]:
        """SAM's distinct answers to prompts of equally many points, in pixels of the frame."""
        if not prompts:
            return []
        sam, region = self.models.sam, self.region
        places = (np.array(prompts) - (region.x, region.y)) / (region.width, region.height)
        batches = torch.tensor(places, dtype=torch.float32, device=sam.device).split(
            _PROMPTS_A_BATCH
        )
        answers = [
            sam.prompt(self._encoded, b, torch.full_like(b[..., 0], INSIDE)) for b in batches
        ]
        logits = torch.cat([one.logits[:, 1:] for one in answers]).flatten(0, 1)
        quality = torch.cat([one.quality[:, 1:] for one in answers]).flatten().cpu().numpy()
        stability, masks = calculate_stability_score(logits, 0, 1), (logits > 0).flatten(1).float()
        shared = (masks @ masks.T).cpu().numpy()
        areas, kept = shared.diagonal(), list[int]()
        same = shared > _SAME_IOU * (areas[:, None] + areas - shared)
        for index in np.argsort(-quality, kind="stable"):
            usable = quality[index] > _LEAST_QUALITY and 0 < areas[index] < 0.7 * masks.shape[1]
            if usable and not same[index, kept].any():
                kept.append(index)
        found = (
            Candidate(self._paste(logits[i].cpu().numpy()), float(quality[i]), float(stability[i]))
            for i in kept
        )
        return [one for one in found if one.patch.area]

    def cuts(self, box: Box) -> bool:
        """Whether a box reaches an edge of the region at which the frame goes on."""
        return not self.region.contains(box.padded(self.cell_px).intersection(self.frame.box))

    def release(self) -> None:
        """Free the encodings, of which a large photo has hundreds."""
        for name in ("features", "pixels", "_encoded"):
            vars(self).pop(name, None)

    @cached_property
    def pixels(self) -> np.ndarray:
        return self.frame.crop(self.region)

    @cached_property
    def _encoded(self) -> Features:
        sam = self.models.sam
        return sam.encode(sam.upload([stretch(resize(self.pixels, (SAM_SIDE, SAM_SIDE)))]))

    def _paste(self, logits: np.ndarray) -> Patch:
        """A mask at the frame's resolution. Only its own box is enlarged."""
        side, main = len(logits), Patch.from_mask(logits > 0).main_parts(0.15)
        box = main.box.padded(1).intersection(Box(0, 0, side, side))
        own = np.where((logits[box.slices] > 0) & ~main.within(box), -1, logits[box.slices])
        across, down = self.region.width / side, self.region.height / side
        left, top = round(box.x * across), round(box.y * down)
        size = max(round(box.right * across) - left, 1), max(round(box.bottom * down) - top, 1)
        corner = int(self.region.x) + left, int(self.region.y) + top
        return Patch.from_mask(cv2.resize(own, size) > 0, *corner)
