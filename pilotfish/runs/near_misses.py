"""What a search considered and did not report, kept so that a person can overrule it."""

from dataclasses import dataclass

from pilotfish.geometry import Box
from pilotfish.utils.stored import Format


@dataclass(frozen=True)
class NearMiss:
    frame: int
    box: Box
    confidence: float
    label: str = ""


@dataclass(frozen=True)
class NearMisses:
    """`near_misses.json`, likeliest first."""

    found: list[NearMiss]


NEAR_MISSES = Format(NearMisses, indent=None)
