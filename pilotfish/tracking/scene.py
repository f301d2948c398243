"""What the search by name has measured in one keyframe, shared by its proposer and its scorer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.special import logsumexp

from pilotfish.geometry import Box, Patch
from pilotfish.tracking.cues import Cues, measure_cues, weigh
from pilotfish.tracking.outline import Candidate
from pilotfish.tracking.search import Keyframe
from pilotfish.tracking.views import View
from pilotfish.tracking.window import Window

_CLIP_RANGE = -8, 7
_HOPELESS = 1.5  # this far below the threshold after one crop, a mask gets no more
_CERTAIN = 2.0  # and this far above it, one of a group needs no more
_GROUP, _ALIKE = 3, 0.5  # the examples that make a group, and their least kinship
_TWIN_IOU, _LIKE_OUTLINE_IOU = 0.8, 0.55
_BATCH = 8


@dataclass(eq=False)
class Evidence:
    """What is known of one mask.

    Attributes:
        descriptor: Its mean patch feature.
        species: The classifier's row of logits, once CLIP has seen it.
        vouched: The best logit among other outlines of the same animal.
        rough_logit: That of the mask which it was grown from.
        grown: The close outline that was grown from it.
        is_single: Whether it has been tried in vain as a pair.
    """

    patch: Patch
    cues: Cues
    descriptor: np.ndarray
    species: np.ndarray | None = None
    vouched: float = -np.inf
    rough_logit: float = -np.inf
    grown: Candidate | None = None
    is_single: bool = False

    @property
    def logit(self) -> float:
        """Of two views of one thing, the noise in either is halved."""
        own = weigh("score", self.cues)
        return max(own, (own + self.rough_logit) / 2, self.vouched)


class SceneEvidence:
    """The views of a keyframe, and the evidence on each mask that was asked about."""

    def __init__(self, keyframe: Keyframe) -> None:
        self.frame, self.search = keyframe.frame, keyframe.search
        self.views = [View(self.search.models, self.frame, self.frame.box)]
        self.evidence: dict[Patch, Evidence] = {}
        self.examples: list[Evidence] = []  # distinct animals that pass on their own cues
        self._wide: dict[tuple[Box, bool], np.ndarray] = {}

    def of(self, patch: Patch, view: View | None = None) -> Evidence:
        """A mask's evidence, which is measured in `view`, or else in the whole frame."""
        if patch not in self.evidence:
            self.evidence[patch] = Evidence(patch, *measure_cues(view or self.views[0], patch))
        return self.evidence[patch]

    def group(self, one: Evidence) -> dict[Evidence, float]:
        """The examples that are like a mask, each with its kinship, if they are several."""
        pairs = zip(self.examples, kinship([one], self.examples)[0].tolist(), strict=True)
        alike = {example: kin for example, kin in pairs if kin > _ALIKE}
        return alike if len(alike) >= _GROUP else {}

    def twins(self, patch: Patch, iou: float = _TWIN_IOU) -> list[Evidence]:
        """The other masks that CLIP has judged and that are nearly this one, as in another view."""
        judged = (one for one in self.evidence.values() if one.species is not None)
        return [one for one in judged if one.patch is not patch and one.patch.matches(patch, iou)]

    def redrawn(self, patch: Patch, better: Patch) -> Patch:
        """Give a better outline of the same thing the evidence of the first."""
        self.evidence[better] = replace(self.of(patch), patch=better)
        return better

    def classify(self, masks: Sequence[Evidence]) -> None:
        """Add CLIP's cues: on the crop, on the mask alone, and on the scene without the mask.

        The last is the scene's own zero, which for CLIP lies elsewhere on ice, sand and sea. In a
        group, the examples stand in for the last two, and an animal's outlines share the first.
        """
        new, classifier = [one for one in masks if one.species is None], self.search.classifier
        for start in range(0, len(new), _BATCH):
            groups = {one: self.group(one) for one in new[start : start + _BATCH]}
            batch = [one for one, group in groups.items() if not self._inherit(one, bool(group))]
            crops = {
                one: Window.level(one.patch).cut(self.frame, classifier.clip.side) for one in batch
            }
            if not crops:
                continue
            for one, row in zip(batch, classifier.logits(list(crops.values())), strict=True):
                one.species = row
                if not self._is_open(one, _animal(row), groups[one]):
                    del crops[one]
            self._look_twice(crops)

    def wide_logits(self, box: Box, animal: Box, several: bool) -> np.ndarray:
        """The classifier's row for a box around an animal. Those of a group share their boxes."""
        for (earlier, shared), row in self._wide.items() if several else ():
            as_wide = 0.5 <= earlier.long_side / box.long_side <= 2
            if shared and as_wide and earlier.contains(animal):
                return row
        if (box, several) not in self._wide:
            classifier, frame = self.search.classifier, self.frame
            window = Window.square(box, min(1.3, frame.box.long_side / box.long_side))
            crop = window.cut(frame, classifier.clip.side)
            row = classifier.group_logits(crop) if several else classifier.logits([crop])[0]
            self._wide[box, several] = row
        return self._wide[box, several]

    def _inherit(self, one: Evidence, in_group: bool) -> bool:
        """Take CLIP's cues from a twin, or in a group from any like outline that is certain."""
        least = self.search.least_logit + _CERTAIN
        loose = self.twins(one.patch, _LIKE_OUTLINE_IOU) if in_group else []
        for other in (*self.twins(one.patch), *(o for o in loose if o.logit > least)):
            one.species = other.species
            one.cues |= {k: v for k, v in other.cues.items() if k.startswith("clip_")}
            return True
        return False

    def _is_open(self, one: Evidence, close: float, group: dict[Evidence, float]) -> bool:
        """Estimate CLIP's other cues from the crop's, and say whether they might still decide."""
        least = self.search.least_logit
        if group:
            theirs = [
                (o.cues["clip_alone"] - o.cues["clip_crop"], o.cues["clip_erased"]) for o in group
            ]
            gain, erased = np.mean(theirs, axis=0).tolist()
            one.cues |= _clip_cues(one.patch, close, close + gain, erased)
            if weigh("score", one.cues | {"kin": max(group.values()) / 2}) > least + _CERTAIN:
                return False
        one.cues |= _clip_cues(one.patch, close, close - 1, min(close, 0) - 2)  # as is usual
        return weigh("score", one.cues | {"kin": 0.3}) > least - _HOPELESS

    def _look_twice(self, crops: dict[Evidence, np.ndarray]) -> None:
        more = []
        for one, crop in crops.items():
            more += _alone_and_erased(crop, Window.level(one.patch).draw(one.patch, len(crop)))
        pairs = np.split(self.search.classifier.logits(more), len(crops)) if crops else []
        for one, (alone, erased) in zip(crops, pairs, strict=True):
            close = one.cues["clip_crop"]
            one.cues |= _clip_cues(one.patch, close, _animal(alone), _animal(erased))
            one.species = (one.species + alone) / 2
            passes = weigh("score", one.cues) > self.search.least_logit
            if passes and not any(one.patch.shares_body(o.patch) for o in self.examples):
                self.examples.append(one)


def kinship(masks: Sequence[Evidence], examples: Sequence[Evidence]) -> np.ndarray:
    """How alike in features and length each mask is to each example other than itself, 0 to 1."""
    if not examples:
        return np.zeros((len(masks), 0))
    features, others = (np.array([one.descriptor for one in side]) for side in (masks, examples))
    lengths, theirs = (np.log([o.patch.box.long_side for o in side]) for side in (masks, examples))
    alike = np.clip((features @ others.T - 0.6) / 0.3, 0, 1)
    alike *= np.exp(-2 * (lengths[:, None] - theirs) ** 2)
    for row, column in zip(*np.nonzero(alike), strict=True):
        alike[row, column] *= not masks[row].patch.shares_body(examples[column].patch)
    return alike


def _clip_cues(patch: Patch, crop: float, alone: float, erased: float) -> Cues:
    """CLIP counts for more where it has many pixels to go by."""
    large = float(np.clip(np.log(patch.box.long_side / 80), 0, 1.5)) * ((crop + alone) / 2 - 2.5)
    # A scene that CLIP thinks even less of does not make an animal of what it rejects.
    doubt, erased = min(max(crop, alone) + 1.5, 0), max(erased, -3)
    named = {"crop": crop, "alone": alone, "erased": erased, "large": large, "doubt": doubt}
    return {f"clip_{name}": value for name, value in named.items()}


def _animal(row: np.ndarray) -> float:
    """The logit of any animal. CLIP is far surer of that than of the species."""
    return float(np.clip(logsumexp(row), *_CLIP_RANGE))


def _alone_and_erased(crop: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """Two copies in which the ground's usual colour covers all but the mask, and the mask."""
    around = crop[::4, ::4][mask[::4, ::4] < 1]
    ground = np.median(around, axis=0) if around.size else crop.mean(axis=(0, 1))
    body = cv2.blur(cv2.dilate(mask, np.ones((15, 15), np.uint8)), (11, 11))[..., None]
    return [(crop * kept + ground * (1 - kept)).astype(np.uint8) for kept in (body, 1 - body)]
