"""Scoring masks by the target's name."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from pilotfish.geometry import Box, Patch
from pilotfish.tracking.cues import weigh
from pilotfish.tracking.scene import Evidence, SceneEvidence, kinship
from pilotfish.tracking.search import Keyframe, Score, suppress_masks
from pilotfish.tracking.window import Window

SPECIES_DOUBT = 2.0  # how far a look-alike must be ahead of the target; in a group, half as far
_SPECIES_SLOPE = 4.0


class ClipScorer:
    """The paper's score: CLIP alone, on the box with 25 pixels around it."""

    name = "clip"

    def score(self, keyframe: Keyframe, masks: Sequence[Patch]) -> list[Score]:
        frame, classifier = keyframe.frame, keyframe.search.classifier
        boxes = [mask.box.padded(25).intersection(frame.box) for mask in masks]
        # The middle square, as in CLIP's own transform.
        squares = [Window.of(Box.square(box.centre, min(box.width, box.height))) for box in boxes]
        rows = classifier.logits([square.cut(frame, classifier.clip.side) for square in squares])
        return [Score(*classifier.wanted(row)) for row in rows]


class SceneScorer:
    """A logistic model of CLIP's, the patch features' and colour's cues, judged within the scene.

    A mask gains by being like another animal in the picture. Animals that are alike are named
    together, since one crop says little about a species.
    """

    name = "scene"

    def score(self, keyframe: Keyframe, masks: Sequence[Patch]) -> list[Score]:
        scene = keyframe.shared(SceneEvidence)
        known = [mask for mask in keyframe.known if mask in scene.evidence]
        everything = [scene.of(mask) for mask in dict.fromkeys([*masks, *known])]
        scene.classify(everything)
        least, patches = keyframe.search.least_logit, [one.patch for one in everything]
        logits = np.array([weigh("score", one.cues | {"kin": 0}) for one in everything])
        examples = [i for i in suppress_masks(patches, logits) if logits[i] > least - 1]
        kinships = kinship(everything, [everything[i] for i in examples])
        for one, kin in zip(everything, kinships * expit(logits[examples] - least), strict=True):
            one.cues["kin"] = float(kin.max(initial=0))
        scores = []
        for mask in masks:
            one = scene.of(mask)
            alike = kinships[everything.index(one)] > 0.4
            group = [one, *(everything[i] for i in np.array(examples, int)[alike])]
            scores.append(_named(scene, one.logit, group))
        return scores


def _named(scene: SceneEvidence, logit: float, group: Sequence[Evidence]) -> Score:
    """An animal's logit, held down as far as its group looks like a species that is not wanted."""
    classifier = scene.search.classifier
    row = np.mean([one.species for one in group if one.species is not None], axis=0)
    if logit > scene.search.least_logit:
        wide = scene.wide_logits(_surroundings(group), group[0].patch.box, len(group) > 1)
        row = (row + wide) / 2
    group[0].cues["species_margin"] = margin = classifier.margin(row)
    ceiling = _SPECIES_SLOPE * (margin + SPECIES_DOUBT / min(len(group), 2))
    return Score(min(logit, ceiling), classifier.wanted(row)[1])


def _surroundings(group: Sequence[Evidence]) -> Box:
    """A box of a few body lengths, on a coarse grid so that neighbours share it."""
    side = 2 ** round(np.log2(group[0].patch.box.long_side * (2 if len(group) == 1 else 5)))
    centres = np.array([one.patch.box.centre for one in group])
    near = centres[np.abs(centres - centres[0]).max(1) < side / 2].mean(0)
    step = side / (8 if len(group) == 1 else 4)
    return Box.square(tuple((near / step).round() * step), side)
