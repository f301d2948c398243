"""Where each mask came from, and what it can be trusted for."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pilotfish.datasets.transaction import RECORDS
from pilotfish.utils.stored import Format

PROVENANCE = f"{RECORDS}/masks.json"
ANSWERS = f"{RECORDS}/answers"  # every mask that people gave, below its image's id
PRELABELS = f"{RECORDS}/prelabels"  # every pre-label that they were sent, likewise
DRAFTS = f"{RECORDS}/drafts"  # masks that they have begun, likewise


@dataclass(frozen=True)
class Rival:
    """Somebody else's mask for the same image: its `version_name`, and who made it."""

    version: str
    by: str


@dataclass(frozen=True)
class MaskRecord:
    """What is known about the mask that an image has now.

    Attributes:
        file: Its fingerprint. The record says nothing about another file in its place.
        unknown: The ids of classes that its maker was not offered.
        sources: The export that brought it, and others from the same project.
        labeller: Its maker, where the tool says.
        made_s: When the first of those exports was written, in Unix time.
        rivals: Masks that disagree with it, until somebody decides.
    """

    file: str
    unknown: tuple[int, ...] = ()
    sources: tuple[str, ...] = ()
    labeller: str = ""
    made_s: float = 0
    rivals: tuple[Rival, ...] = ()

    @property
    def by(self) -> str:
        """Its maker, for a message."""
        return self.labeller or (self.sources[0] if self.sources else "an earlier labeller")


@dataclass(frozen=True)
class Provenance:
    """`masks` has a record for each image id. `skips` are the ids that an export has skipped."""

    masks: dict[str, MaskRecord] = field(default_factory=dict)
    skips: tuple[str, ...] = ()

    @classmethod
    def read(cls, root: Path) -> "Provenance":
        return _FORMAT.read(path) if (path := root / PROVENANCE).exists() else cls()

    def write(self, root: Path) -> None:
        _FORMAT.write(root / PROVENANCE, self)


_FORMAT = Format(Provenance, indent=None)


def version_name(mask: np.ndarray) -> str:
    """The file name under which a mask is kept among an image's answers or pre-labels."""
    return f"{hashlib.sha256(mask.tobytes()).hexdigest()[:16]}.png"
