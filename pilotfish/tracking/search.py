"""Detection in one picture: a proposer offers masks, a scorer rates them, and the best are kept."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame
from pilotfish.models.foundation import FoundationModels
from pilotfish.runs.near_misses import NearMiss
from pilotfish.tracking import near_misses
from pilotfish.tracking.outline import outline_box
from pilotfish.tracking.zero_shot import Prompts, ZeroShotClassifier

T = TypeVar("T")


@dataclass(frozen=True)
class Score:
    """The logit that a mask is one of the targets, and which. No label stands for the first."""

    logit: float
    label: str = ""


@dataclass(frozen=True)
class Detection:
    """A mask with its `Score`."""

    patch: Patch
    logit: float
    label: str = ""


@dataclass
class Keyframe:
    """A picture under search.

    Attributes:
        is_photo: Whether it is the source's only picture, so that nothing is found later.
        hints: Masks to outline afresh, even if nothing stands out there.
        known: Animals that need not be found again.
        focused: Whether only the hints, and what is like them close by, are to be looked for.
    """

    search: "Search"
    frame: Frame
    is_photo: bool = False
    hints: Sequence[Patch] = ()
    known: Sequence[Patch] = ()
    focused: bool = False
    _shared: dict[Any, Any] = field(default_factory=dict)

    def shared(self, make: Callable[["Keyframe"], T]) -> T:
        """`make(keyframe)`, called once: for what a proposer and a scorer both need."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return self._shared[make]

    def scored(self, masks: Iterable[Patch]) -> list[Detection]:
        """The masks that are not empty, each with its score."""
        masks, first = [mask for mask in masks if mask.area], self.search.prompts.targets[0]
        given = self.search.scorer.score(self, masks) if masks else []
        scores = (one if isinstance(one, Score) else Score(one) for one in given)
        pairs = zip(masks, scores, strict=True)
        found = [Detection(mask, float(one.logit), one.label or first) for mask, one in pairs]
        for one in found:
            self.consider(one.patch.box, Score(one.logit, one.label))
        return found

    def consider(self, box: Box, score: Score) -> None:
        """Note something that was scored, which is a near miss unless it ends up in a track."""
        if score.logit > self.search.least_logit - near_misses.REACH:
            label = score.label or self.search.prompts.targets[0]
            confidence = round(float(expit(score.logit)), 4)
            self.search.considered.append(NearMiss(self.frame.index, box, confidence, label))

    def detections(self, masks: Iterable[Patch]) -> list[Detection]:
        """Those of the masks that pass the threshold."""
        return [one for one in self.scored(masks) if one.logit > self.search.least_logit]

    def find(self) -> list[Detection]:
        """Propose, score and keep the distinct detections."""
        masks = (
            outline_box(self.search.models.sam, self.frame, one) if isinstance(one, Box) else one
            for one in self.search.proposer.propose(self)
        )
        return suppress(self.detections(masks))


class Proposer(Protocol):
    """Finds what may be an animal.

    One that has `glance(keyframe, boxes)` is spared the keyframes that show nothing new. That
    returns whether boxes which have appeared since the last search are worth another.
    """

    def propose(self, keyframe: Keyframe) -> Iterable[Patch | Box]:
        """Masks, or boxes for SAM 2 to outline, in pixels of the frame."""


class Scorer(Protocol):
    """Tells the target from all else."""

    def score(self, keyframe: Keyframe, masks: Sequence[Patch]) -> Iterable[float | Score]:
        """The logit of each mask, at which 0 is even odds; with several targets, its `Score`."""


@dataclass
class Search:
    """Reports the masks whose confidence is above `threshold`.

    `considered` collects all that came close, until the caller empties it.
    """

    models: FoundationModels
    prompts: Prompts
    proposer: Proposer
    scorer: Scorer
    threshold: float
    considered: list[NearMiss] = field(default_factory=list)

    @cached_property
    def classifier(self) -> ZeroShotClassifier:
        return ZeroShotClassifier(self.models.clip, self.prompts)

    @property
    def least_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))

    @property
    def name(self) -> str:
        """What a source's results record of the search that they came from."""
        parts = (self.proposer, self.scorer)
        return " + ".join(dict.fromkeys(getattr(p, "name", type(p).__name__) for p in parts))

    def keyframe(self, frame: Frame, is_photo: bool = False) -> Keyframe:
        return Keyframe(self, frame, is_photo)


def suppress(detections: Sequence[Detection]) -> list[Detection]:
    """Keep one detection of each animal: the likeliest, and the whole rather than a part."""
    merits = [one.logit + 0.7 * math.log(one.patch.area) for one in detections]
    return [detections[i] for i in suppress_masks([one.patch for one in detections], merits)]


def suppress_masks(masks: Sequence[Patch], merits: ArrayLike) -> list[int]:
    """Non-maximum suppression: the positions of the best masks that share no body, best first."""
    kept: list[int] = []
    for index in np.argsort(-np.asarray(merits, float), kind="stable").tolist():
        if not any(masks[index].shares_body(masks[other]) for other in kept):
            kept.append(index)
    return kept
