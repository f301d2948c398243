"""Fixed parts of the picture, such as overlay text, that are no part of the scene."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pilotfish.datasets.transaction import RECORDS
from pilotfish.errors import InputError
from pilotfish.media.images import image_size
from pilotfish.utils.stored import Format

IGNORED = f"{RECORDS}/ignored.json"


@dataclass(frozen=True)
class Region:
    """A box, in shares of the upright image's width and height.

    Attributes:
        folder: It holds only below this folder of `images/`, in any split. Empty for all images.
    """

    left: float
    top: float
    right: float
    bottom: float
    folder: str = ""

    def __post_init__(self) -> None:
        if not (0 <= self.left < self.right <= 1 and 0 <= self.top < self.bottom <= 1):
            raise InputError(
                f"The region {self.left:g} {self.top:g} {self.right:g} {self.bottom:g} is no box "
                "within the picture. Give left, top, right and bottom as shares from 0 to 1: the "
                "top tenth is 0 0 1 0.1."
            )

    def __str__(self) -> str:
        box = " ".join(f"{side:.3g}" for side in (self.left, self.top, self.right, self.bottom))
        return f"{box} in {self.folder or 'all images'}"

    def holds_for(self, name: str) -> bool:
        """Whether it applies to the image with that path below `images/`."""
        return not self.folder or name.startswith(f"{self.folder}/")


def is_ignored(regions: Iterable[Region], name: str, image: Path, x: int, y: int) -> bool:
    """Whether a pixel lies in a region. `name` is the image's path below `images/`."""
    if not (own := [one for one in regions if one.holds_for(name)]):
        return False
    width, height = image_size(image)
    across, down = (x + 0.5) / width, (y + 0.5) / height
    return any(one.left <= across <= one.right and one.top <= down <= one.bottom for one in own)


@dataclass(frozen=True)
class _Regions:
    regions: tuple[Region, ...]


_FORMAT = Format(_Regions)


def read_regions(root: Path) -> tuple[Region, ...]:
    """A data set's ignored regions."""
    return _FORMAT.read(root / IGNORED).regions if (root / IGNORED).exists() else ()


def write_regions(root: Path, regions: Iterable[Region]) -> None:
    """Replace them."""
    _FORMAT.write(root / IGNORED, _Regions(tuple(regions)))


def region_mask(regions: Iterable[Region], width: int, height: int) -> np.ndarray:
    """Which cells of a grid over the image touch a region, as bool ``(height, width)``."""
    mask = np.zeros((height, width), bool)
    for one in regions:
        scaled = np.multiply([[one.left, one.top], [one.right, one.bottom]], (width, height))
        (left, top), (right, bottom) = np.floor(scaled[0] + 1e-6), np.ceil(scaled[1] - 1e-6)
        mask[int(top) : int(bottom), int(left) : int(right)] = True
    return mask
