"""What labels cost a person, in clicks or key presses."""

import cv2
import numpy as np

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.masks import present_ids

_TOLERANCE_PX = 1.5

HOW_COUNTED = (
    "A point is one click. A mask is the vertices of polygons that follow its regions within "
    f"{_TOLERANCE_PX} px, without its largest class."
)


def mask_clicks(mask: np.ndarray) -> int:
    """See `HOW_COUNTED`. Specks cost nothing, and a mask of one class costs one click."""
    regions = [(mask == number).view(np.uint8) for number in present_ids(mask) if number != IGNORE]
    vertices = [
        len(cv2.approxPolyDP(outline, _TOLERANCE_PX, closed=True))
        for region in sorted(regions, key=cv2.countNonZero)[:-1]
        for outline in cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    ]
    return max(sum(count for count in vertices if count > 2), 1)
