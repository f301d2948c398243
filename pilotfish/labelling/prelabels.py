"""Pre-labels: made fit for correction, and remembered so that an untouched one is recognised."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from pilotfish.annotations import labelme
from pilotfish.datasets.classes import IGNORE, Classes
from pilotfish.datasets.dataset import Sample
from pilotfish.datasets.masks import present_ids, write_mask
from pilotfish.datasets.provenance import PRELABELS, version_name

_SPECK_PX = 12
_SLIGHT_SHARE = 0.1  # of all that is painted, in the pre-label or in the answer
_SLIGHT_IMAGE_SHARE = 0.002  # for a pre-label that paints next to nothing


def tidy(prediction: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A prediction at `size` (width, height), without specks for people to hunt down."""
    mask = cv2.resize(prediction.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    specks = np.zeros(mask.shape, bool)
    for class_id in present_ids(mask):
        _, parts, stats, _ = cv2.connectedComponentsWithStats((mask == class_id).view(np.uint8))
        small = stats[:, cv2.CC_STAT_AREA] < _SPECK_PX
        small[0] = False
        if small.any():
            specks |= small[parts]
    if specks.any() and not specks.all():
        _, nearest = cv2.distanceTransformWithLabels(
            specks.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        mask[specks] = mask[~specks][nearest[specks].astype(int) - 1]
    return mask


def remember(sample: Sample, mask: np.ndarray) -> None:
    """Keep a copy of a pre-label in the data set."""
    write_mask(_folder(sample) / version_name(mask), mask)


def compare(
    sample: Sample, mask: np.ndarray, classes: Classes, may_be_cvat: bool
) -> Literal["prelabel", "retouched", "own"]:
    """Whether a mask is one of the image's pre-labels, one with slight changes, or neither.

    Pixels cannot tell whether slight changes are a careful correction, a slip of the hand or CVAT's
    retracing, so such a mask waits for a person's word.
    """
    retouched = False
    for path in _folder(sample).glob("[!.]*.png"):
        with Image.open(path) as picture:
            sent = np.asarray(picture)
        if sent.shape == mask.shape and {IGNORE, *range(len(classes))} >= set(present_ids(sent)):
            outlined = labelme.outlined(sent, classes, sample.image)
            if np.array_equal(mask, sent) or np.array_equal(mask, outlined):
                return "prelabel"
            painted = np.count_nonzero((sent != classes.background) | (mask != classes.background))
            changed = min(np.count_nonzero(mask != one) for one in (sent, outlined))
            slight = max(_SLIGHT_SHARE * painted, _SLIGHT_IMAGE_SHARE * mask.size)
            retouched |= bool(changed < slight)
            retouched |= may_be_cvat and _is_retraced(sent, mask, classes.background)
    return "retouched" if retouched else "own"


def _is_retraced(sent: np.ndarray, mask: np.ndarray, background: int) -> bool:
    """Whether `mask` is `sent` after CVAT's conversion to polygons.

    That fills holes, and shaves about a pixel off regions all round. People work on spots.
    """
    changed = sent != mask
    for class_id in set(present_ids(sent)) - {background}:
        region = (sent == class_id).view(np.uint8)
        outer, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        filled = cv2.drawContours(region, outer, -1, (1,), cv2.FILLED).view(bool)
        changed &= ~(filled & (mask == class_id))
    framed = np.pad(sent, 1, constant_values=background)
    edges = cv2.morphologyEx(framed, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))[1:-1, 1:-1] > 0

    def near(pixels: np.ndarray, reach_px: int) -> np.ndarray:
        return cv2.dilate(pixels.view(np.uint8), np.ones((2 * reach_px + 1,) * 2, np.uint8)) > 0

    return bool(
        changed.any()
        and near(edges, 3)[changed].all()
        and changed.sum() < 0.4 * edges.sum()
        and (mask[changed] == background).sum() > 3 * (sent[changed] == background).sum()
        and near(changed, 5)[edges].mean() > 0.4
    )


def _folder(sample: Sample) -> Path:
    return sample.root / PRELABELS / sample.id
