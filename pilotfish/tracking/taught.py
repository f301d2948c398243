"""The search with a trained detector: its boxes are outlined, and its confidence scores masks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from pilotfish.annotations.boxes import LabelledBox
from pilotfish.geometry import Patch
from pilotfish.models.detection.trained import FrameDetector, StoredDetector
from pilotfish.models.foundation import FoundationModels
from pilotfish.tracking.outline import outline_box
from pilotfish.tracking.search import Keyframe, Score

_SURE = 0.999
_MATCH_IOU = 0.25  # from which a box speaks for a tracked mask
_KNOWN_IOU = 0.6  # from which it needs no outline of its own


@dataclass
class DetectorSearch:
    """Both the `Proposer` and the `Scorer`.

    Attributes:
        default_threshold: The confidence that stands for the detector's own threshold.
    """

    stored: StoredDetector
    default_threshold: float
    _detector: FrameDetector | None = None

    @property
    def name(self) -> str:
        return f"{'taught' if self.stored.taught else 'trained'} detector {self.stored.digest[:12]}"

    def load(self, models: FoundationModels) -> FrameDetector:
        """The detector, which is built once."""
        self._detector = self._detector or self.stored.load(models)
        return self._detector

    def propose(self, keyframe: Keyframe) -> list[Patch]:
        """A mask for each box above the threshold, but for those of known animals."""
        search, masks = keyframe.search, []
        found = [
            b for b in keyframe.shared(self._detect) if self._score(b).logit > search.least_logit
        ]
        for one in keyframe.shared(self._detect):
            keyframe.consider(one.box, self._score(one))
        for one in found:
            if not any(one.box.iou(known.box) > _KNOWN_IOU for known in keyframe.known):
                others = [other.box for other in found if other is not one]
                sam = search.models.sam
                masks.append(outline_box(sam, keyframe.frame, one.box, others, rough=True))
                keyframe.shared(_origins)[masks[-1]] = one
        return masks

    def score(self, keyframe: Keyframe, masks: Sequence[Patch]) -> list[Score]:
        """That of the box which a mask came from, or else of the best box that lies on it."""
        boxes, origins = keyframe.shared(self._detect), keyframe.shared(_origins)
        nothing = LabelledBox(0, keyframe.frame.box, confidence=0)
        scores = []
        for mask in masks:
            near = (one for one in boxes if one.box.iou(mask.box) > _MATCH_IOU)
            best = max(near, key=lambda one: one.confidence or 0, default=nothing)
            scores.append(self._score(origins.get(mask, best)))
        return scores

    def _detect(self, keyframe: Keyframe) -> list[LabelledBox]:
        return self.load(keyframe.search.models).detect(keyframe.frame)

    def _score(self, found: LabelledBox) -> Score:
        confidence = np.clip(found.confidence or 0, 1 - _SURE, _SURE)
        return Score(float(logit(confidence) + logit(self.default_threshold)), found.label)


def _origins(keyframe: Keyframe) -> dict[Patch, LabelledBox]:
    """Where a keyframe's proposed masks are noted with their boxes."""
    return {}
