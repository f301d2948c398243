"""One frame's class probabilities, reduced to what events are made of."""

from collections.abc import Iterable

import cv2
import numpy as np

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.ignored import Region, region_mask
from pilotfish.geometry import Box
from pilotfish.runs.evidence import Reading, Sighting

_SPECK_SHARE = 0.001
_MOST_OF_A_CLASS = 24
_LIKELY = 0.7


def read_frame(
    frame: int,
    time_s: float,
    probabilities: np.ndarray,
    background: int,
    regions: Iterable[Region] = (),
) -> Reading:
    """`probabilities` are ``(classes, h, w)``. The model has learnt nothing about the `regions`."""
    ids, best = probabilities.argmax(0).astype(np.uint8), probabilities.max(0)
    ids[region_mask(regions, *ids.shape[::-1])] = IGNORE
    seen = int(np.count_nonzero(ids != IGNORE)) or 1
    shares = np.bincount(ids.ravel(), minlength=IGNORE)[: len(probabilities)] / seen
    sightings, scale = [], np.tile(ids.shape[::-1], 2)
    for class_id in np.flatnonzero(shares >= _SPECK_SHARE).tolist():
        if class_id == background:
            continue
        _, parts, stats, _ = cv2.connectedComponentsWithStats((ids == class_id).view(np.uint8))
        areas, sums = stats[:, cv2.CC_STAT_AREA], np.bincount(parts.ravel(), best.ravel())
        for part in 1 + np.argsort(-areas[1:])[:_MOST_OF_A_CLASS]:
            if (share := areas[part] / seen) >= _SPECK_SHARE:
                box = Box(*(stats[part, :4] / scale).round(4).tolist())
                confidence = round(float(sums[part] / areas[part]), 3)
                sightings.append(Sighting(class_id, box, round(float(share), 5), confidence))
    doubt = round(int(np.count_nonzero(best[ids != IGNORE] < _LIKELY)) / seen, 4)
    return Reading(frame, round(time_s, 6), shares.round(5).tolist(), sightings, doubt)
