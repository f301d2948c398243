"""One animal to a mask: parting those that lie side by side, and completing a part."""

import cv2
import numpy as np
import torch
from sam2.utils.amg import calculate_stability_score

from pilotfish.geometry import Patch, parts_touching, spread_points
from pilotfish.media.frames import Frame
from pilotfish.models.sam2.model import INSIDE, OUTSIDE, Sam
from pilotfish.tracking.colour import stretch
from pilotfish.tracking.outline import Candidate, extent
from pilotfish.tracking.views import View
from pilotfish.tracking.window import Window

_SIDE = 320
SIDE_BY_SIDE = 0.65  # the least length of each, as a share; the halves of one body are shorter
_NECKS = np.array([0.4, 0.5, 0.6, 0.7])  # as shares of a mask's greatest width
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LEAST_AGREEMENT = 0.5
_SURE_OF_PAIR, _SURE_OF_WHOLE = 0.42, 0.5  # SAM's expected IoU times its stability
_SAME_LEVEL = 0.75  # of a mask's outlier score, from which the map goes on beyond it


def part_at_necks(patch: Patch) -> list[Patch]:
    """The two animals in a sharp mask, if only thin parts such as fins join them; or else none.

    This is the watershed of its distance transform, from two cores.
    """
    mask = np.pad(patch.mask, 1).view(np.uint8)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    for level in _NECKS * depth.max():
        _, labels, stats, _ = cv2.connectedComponentsWithStats((depth > level).view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        if len(cores := 1 + np.flatnonzero(areas > 0.3 * areas.max())) == 2:
            owners = _flooded(depth, np.select([labels == core for core in cores], [1, 2]))
            bodies = [Patch.from_mask(owners == n, patch.x - 1, patch.y - 1) for n in (1, 2)]
            return bodies if _side_by_side(patch, bodies) else []
    return []


def _flooded(depth: np.ndarray, cores: np.ndarray) -> np.ndarray:
    """Spread numbered cores over a mask, through its deep parts first."""
    owners = cores.astype(np.uint8)
    for level in np.linspace(_NECKS[-1] * depth.max(), 0, 8):
        while (added := cv2.dilate(owners, _CROSS) * ((depth > level) & (owners == 0))).any():
            owners += added
    return owners


def _side_by_side(whole: Patch, bodies: list[Patch]) -> bool:
    return all(
        body.area > 0.25 * whole.area and body.length_px > SIDE_BY_SIDE * whole.length_px
        for body in bodies
    )


def part_pair(sam: Sam, frame: Frame, patch: Patch, likely: bool) -> list[Candidate]:
    """The two animals in a mask, or none: SAM is prompted for each flank, against the other.

    It need be less sure where a pair is `likely` already.
    """
    window = Window.level(patch)
    depth = cv2.distanceTransform((window.draw(patch, _SIDE) > 0.5).view(np.uint8), cv2.DIST_L2, 3)
    rows, columns = np.nonzero(depth)
    if len(rows) < 50:
        return []
    slope, offset = np.polyfit(columns, rows, 1)
    above = np.arange(_SIDE)[:, None] < slope * np.arange(_SIDE) + offset
    halves = [
        cv2.distanceTransform((depth * side > 0).view(np.uint8), cv2.DIST_L2, 3)
        for side in (above, ~above)
    ]
    first, second = (
        ((np.array(spread_points(half, 2))[:, ::-1] + 0.5) / _SIDE).tolist() for half in halves
    )
    points = torch.tensor([first + second, second + first], device=sam.device)
    kinds = torch.tensor([[INSIDE, INSIDE, OUTSIDE, OUTSIDE]] * 2, device=sam.device)
    encoded = sam.encode(sam.upload([stretch(window.cut(frame, _SIDE))]))
    predicted = sam.prompt(encoded, points, kinds)
    logits, quality = predicted.logits.cpu(), predicted.quality.cpu()
    stability = calculate_stability_score(logits, 0, 1).nan_to_num()
    sure = (quality * stability).mean(0)
    for answer in torch.argsort(-sure)[
        : int((sure > _SURE_OF_PAIR * (0.7 if likely else 1)).sum())
    ].tolist():
        if bodies := _shared_out(patch, logits[:, answer].numpy(), window, frame):
            return list(
                map(Candidate, bodies, *(x[:, answer].tolist() for x in (quality, stability)))
            )
    return []


def _shared_out(patch: Patch, logits: np.ndarray, window: Window, frame: Frame) -> list[Patch]:
    """Give each pixel to the likelier of two masks. Empty unless that makes two long bodies."""
    lead = window.paste(logits[0] - logits[1], frame.box).within(patch.box)
    bodies = [
        Patch.from_mask(patch.mask & side, patch.x, patch.y).main_parts(0.2)
        for side in (lead, ~lead)
    ]
    agree = all(
        body.iou(window.paste(own, frame.box)) > _LEAST_AGREEMENT
        for body, own in zip(bodies, logits, strict=True)
    )
    return bodies if agree and _side_by_side(patch, bodies) else []


def complete(view: View, patch: Patch, others: list[Patch]) -> Candidate | None:
    """More of an animal, such as legs of another colour, where the outlier map goes on."""
    features, sam = view.features, view.models.sam
    outliers, cover = features.outliers - features.ground, features.cover(patch)
    level, body = np.average(outliers, weights=cover**2 + 1e-9), cover > 0.5
    free = np.max([features.cover(other) for other in others], 0) < 0.2 if others else True
    region = parts_touching((outliers > _SAME_LEVEL * level) & free | body, body)
    if not 1.15 * body.sum() < region.sum() < 3.5 * body.sum():
        return None
    rough = features.mask(region)
    window = Window.square(rough.box, 1.4)
    encoded = sam.encode(sam.upload([stretch(window.cut(view.frame, _SIDE))]))
    box = extent(window.draw(rough, _SIDE) > 0.5)
    predicted = sam.prompt_boxes(encoded, [box, box.padded(0.03)])
    logits, quality = predicted.logits.flatten(0, 1).cpu(), predicted.quality.flatten().cpu()
    stability = calculate_stability_score(logits, 0, 1).nan_to_num()
    for index in torch.argsort(-quality * stability).tolist():
        whole = window.paste(logits[index].numpy(), view.frame.box).main_parts(0.02)
        added = np.maximum(features.cover(whole) - cover, 0) ** 2 + 1e-9
        keeps = whole.overlap(patch) > 0.85 * patch.area and not any(map(whole.shares_body, others))
        grows = 1.08 * patch.area < whole.area < 2.5 * patch.area
        alike = np.average(outliers, weights=added) > _SAME_LEVEL * level
        if quality[index] * stability[index] > _SURE_OF_WHOLE and keeps and grows and alike:
            return Candidate(whole, float(quality[index]), float(stability[index]))
    return None
