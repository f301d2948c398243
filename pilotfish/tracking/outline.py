"""From a box or a rough mask to an outline, with SAM 2 looking only at its neighbourhood."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import cv2
import numpy as np
import torch
from sam2.utils.amg import calculate_stability_score

from pilotfish.geometry import Box, Patch, parts_touching, spread_points
from pilotfish.media.frames import Frame
from pilotfish.models.sam2.model import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT, Sam
from pilotfish.tracking.colour import colour_fits, separate, sharpen, stretch
from pilotfish.tracking.window import Window

SIDE = 224


@dataclass(frozen=True)
class Candidate:
    """A mask, with the IoU that SAM expects of it and the share of it that SAM is sure of."""

    patch: Patch
    quality: float
    stability: float


def outline_box(
    sam: Sam, frame: Frame, box: Box, others: Sequence[Box] = (), rough: bool = False
) -> Patch:
    """The mask of what is boxed, beside the frame's `others`.

    A `rough` box, such as a detector's, may miss the tail, and one that overlaps another says
    little of its animal. Then a looser one is tried too, and SAM's answer must have their extent.
    The middle of each neighbour is a negative point, without which touching animals share a mask.
    """
    rough = rough or any(0.1 < one.intersection(box).area / (one.area or 1) < 0.9 for one in others)
    window, loose = Window.square(box, 1.8 if rough else 1.5), box.padded(0.08 * box.long_side)
    # A box that lies well within this one may be of a fin.
    beside = [one for one in others if rough and 0 < one.intersection(loose).area < 0.9 * one.area]
    neighbours = [window.locate(one).centre for one in beside]
    neighbours = [centre for centre in neighbours if min(centre) > 0 and max(centre) < 1]
    boxes = [window.locate(one) for one in ([box, loose] if rough else [box])]
    points = [[(one.x, one.y), (one.right, one.bottom), *neighbours] for one in boxes]
    kinds = [[TOP_LEFT, BOTTOM_RIGHT] + [OUTSIDE] * len(neighbours)] * len(boxes)
    pixels = stretch(window.cut(frame, 2 * SIDE))
    predicted = sam.prompt(
        sam.encode(sam.upload([pixels])),
        torch.tensor(points, dtype=torch.float32, device=sam.device),
        torch.tensor(kinds, device=sam.device),
    )
    logits = predicted.logits.flatten(0, 1).cpu().numpy()
    fits = np.array([sum(map(extent(one > 0).iou, boxes)) for one in logits]) / len(boxes)
    best = logits[np.argmax(predicted.quality.flatten().cpu().numpy() + 0.5 * rough * fits)]
    patch = window.paste(cv2.resize(best, pixels.shape[:2]), frame.box).main_parts()
    if neighbours or (rough and not patch.area):
        return patch
    # Colour finds a thin tail. It would also add a neighbour, or whatever lies further off.
    held, margin = (patch.box, 0.05) if rough else (box, 0.02)
    room = Box(*map(round, astuple(held.padded(margin * held.long_side + 1))))
    patch = window.paste(sharpen(best, pixels, window)[0], frame.box)
    return Patch.from_mask(patch.within(room), int(room.x), int(room.y)).main_parts(margin)


def outline_blob(sam: Sam, frame: Frame, box: Box) -> Candidate:
    """A quick mask of a blob that is too small for SAM to see in the whole picture."""
    window = Window.square(box, 2.6)
    boxes = [window.locate(box.padded(share * box.long_side)) for share in (0, 0.2)]
    return _best_in_colour(sam, frame, window, stretch(window.cut(frame, 160)), boxes)


def grow_outline(sam: Sam, frame: Frame, rough: Candidate) -> Candidate:
    """Outline a small animal closely, and again while colour shows more of it, such as a tail."""
    best = rough
    for _ in range(3):
        before, window = best.patch, Window.around(best.patch).moved(0, 0, 1.25)
        pixels, mask = stretch(window.cut(frame, SIDE)), window.draw(before, SIDE) > 0.5
        likeness = cv2.blur(separate(pixels, mask).likeness, (3, 3))
        grown = [parts_touching((likeness > level) | mask, mask) for level in (0.4, 0.25)]
        boxes = list(dict.fromkeys(extent(region) for region in [mask, *grown]))
        found = _best_in_colour(sam, frame, window, pixels, boxes)
        if not found.patch.shares_body(before) or found.patch.area > 6 * rough.patch.area:
            break  # it has spread into the ground
        best, box = found, found.patch.box
        if best.patch.area < 1.15 * before.area and box.long_side < 1.1 * before.box.long_side:
            break
    return best


def refine_outline(sam: Sam, frame: Frame, rough: Patch) -> Patch:
    """The same thing as a rough mask holds, with edges at the frame's own resolution."""
    window, side = Window.around(rough), SIDE * (1 + (rough.box.long_side > 2 * SIDE))
    pixels, mask = stretch(window.cut(frame, side)), window.draw(rough, side) > 0.5
    small = cv2.resize(mask.astype(np.float32), (side // 4,) * 2, interpolation=cv2.INTER_AREA)
    box, inner = extent(mask), (np.array(spread_points(small))[:, ::-1] + 0.5) / len(small)
    points = torch.tensor([[(box.x, box.y), (box.right, box.bottom), *inner.tolist()]])
    kinds = torch.tensor([[TOP_LEFT, BOTTOM_RIGHT, *[INSIDE] * len(inner)]])
    encoded = sam.encode(sam.upload([pixels]))
    answers = [
        sam.prompt(encoded, points[:, part].to(sam.device), kinds[:, part].to(sam.device))
        for part in (np.s_[:2], np.s_[:], np.s_[2:])
    ]
    logits = torch.cat([one.logits[0] for one in answers]).cpu().numpy()
    quality = torch.cat([one.quality[0] for one in answers]).cpu().numpy()
    # A fluke is little of the area and much of the length, so the extents must agree too.
    agreement = [
        np.minimum(one, small).sum() / np.maximum(one, small).sum() + extent(one).iou(box)
        for one in logits > 0
    ]
    stability = calculate_stability_score(torch.from_numpy(logits), 0, 1).nan_to_num().numpy()
    best = int((agreement + (quality + stability) / 2).argmax())
    refined = window.paste(sharpen(logits[best], pixels, window)[0], frame.box).main_parts(0.02)
    # A sharper edge may lose a cell of the rough mask. More would be a lost tail or fluke.
    cell_px, lost_px = frame.box.long_side / 128, rough.length_px - refined.length_px
    same = refined.iou(rough) > 0.6 and lost_px < max(cell_px, 0.03 * rough.length_px)
    return refined if same else rough


def extent(mask: np.ndarray) -> Box:
    """The box of a square mask, from 0 to 1."""
    return Box(*(value / len(mask) for value in cv2.boundingRect(mask.view(np.uint8))))


def _best_in_colour(
    sam: Sam, frame: Frame, window: Window, pixels: np.ndarray, boxes: list[Box]
) -> Candidate:
    """Of SAM's answers to all boxes, the one that SAM and the colours agree on most."""
    predicted = sam.prompt_boxes(sam.encode(sam.upload([pixels])), boxes)
    logits, quality = predicted.logits.flatten(0, 1).cpu(), predicted.quality.flatten().cpu()
    best = int((quality.numpy() + 3 * colour_fits(pixels, logits.numpy())).argmax())
    patch = window.paste(sharpen(logits[best].numpy(), pixels, window)[0], frame.box).main_parts()
    stability = calculate_stability_score(logits[best], 0, 1).nan_to_num()
    return Candidate(patch, float(quality[best]), float(stability))
