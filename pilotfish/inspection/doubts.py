"""The stretches that a person should look at, or label: the model is unsure, or they look new."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import median_filter

from pilotfish.runs.evidence import Reading

Reason = Literal["unsure", "unfamiliar"]
_LIMITS: dict[Reason, float] = {"unsure": 0.1, "unfamiliar": 1.2}
_SAME_STRETCH_S = 3.0


@dataclass(frozen=True)
class Doubt:
    """`score` is the `doubt` or the `novelty` of the worst frame, which has a picture."""

    reason: Reason
    start_s: float
    end_s: float
    worst_frame: int
    worst_s: float
    score: float


def find_doubts(readings: Sequence[Reading]) -> list[Doubt]:
    """In order of time. One odd frame among its neighbours is none."""
    pictured, doubts = [one for one in readings if one.is_pictured], []
    times_s = np.array([one.time_s for one in pictured])
    for reason, limit in _LIMITS.items():
        scores = np.array(
            [one.doubt if reason == "unsure" else one.novelty or 0 for one in pictured]
        )
        above = np.flatnonzero(median_filter(scores, 3, mode="nearest") > limit)
        apart = (np.diff(above) > 1) & (np.diff(times_s[above]) > _SAME_STRETCH_S)
        for own in np.split(above, np.flatnonzero(apart) + 1) if above.size else ():
            worst = pictured[at := own[scores[own].argmax()]]
            ends_s = float(times_s[own[0]]), float(times_s[own[-1]])
            doubts.append(Doubt(reason, *ends_s, worst.frame, worst.time_s, float(scores[at])))
    return sorted(doubts, key=lambda one: one.start_s)
