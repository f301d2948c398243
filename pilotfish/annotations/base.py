"""What the readers and writers of all annotation formats share."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from pilotfish.datasets.classes import IGNORE, IGNORE_COLOUR, IGNORE_NAME, Classes, Colour
from pilotfish.datasets.masks import align_mask, check_size, present_ids
from pilotfish.errors import InputError
from pilotfish.geometry import Patch

log = logging.getLogger(__name__)

UNUSABLE = "__unusable__"  # the label or flag by which people skip an image
UNUSABLE_COLOUR: Colour = (255, 1, 128)
DONE = "__done__"  # the label or flag by which they say that a mask is finished
DONE_COLOUR: Colour = (1, 255, 129)

Size = tuple[int, int]  # width, height
Shape = tuple[str, Patch | None]


@dataclass(frozen=True)
class Annotation:
    """What an export says about one image.

    Attributes:
        name: The image's name or path, as the tool has it.
        origin: Where it was read, for messages.
        draw: Makes the mask for the given classes and image. None if the tool holds no answer.
        skipped: A person marked the image as unusable.
        deliberate: An empty mask is a person's answer, and not just the tool's default.
        may_be_cvat: The format is one that CVAT exports.
        done: A person marked the mask as finished.
        submitted: The tool holds only what people have handed in, so changes need no such mark.
        ground_truth: A person chose it from among several people's masks.
        offered: The labels that the tool had, if the export lists them.
        labeller: Who made it, if the export says.
        export: The file, archive or folder that brought it, as a full path.
        made_s: When it or its file was last changed, in Unix time.
    """

    name: str
    origin: str
    draw: Callable[[Classes, Path], np.ndarray] | None = None
    skipped: bool = False
    deliberate: bool = True
    may_be_cvat: bool = False
    done: bool = False
    submitted: bool = False
    ground_truth: bool = False
    offered: tuple[str, ...] | None = None
    labeller: str = ""
    export: str = ""
    made_s: float = 0


@dataclass(frozen=True)
class Task:
    """One image for a writer.

    Attributes:
        image: The file that the tool will show: upright, 8-bit and uniquely named.
        size: Its width and height.
        mask: Its labels, if any.
        by_model: The mask is a pre-label.
        reason: Why the image was chosen.
    """

    image: Path
    size: Size
    mask: np.ndarray | None = None
    by_model: bool = True
    reason: str = ""


def paint(
    shapes: Callable[[Size], Sequence[Shape]],
    size: Size,
    origin: str,
    classes: Classes,
    image: Path,
) -> np.ndarray:
    """Paint shapes in order, later ones on top, over the background class or else "ignore"."""
    check_size(size, image, origin)
    drawn = shapes(size)
    ids = classes.ids((name for name, _ in drawn), origin)
    mask = np.full(size[::-1], classes.background, np.uint8)
    painted = set()
    for class_id, (_, patch) in zip(ids, drawn, strict=True):
        if patch is not None and patch.mask.size:
            np.copyto(mask[patch.box.slices], np.uint8(class_id), where=patch.mask)
            painted.add(class_id)
    for class_id in sorted(painted - {IGNORE, classes.background, *present_ids(mask)}):
        log.warning("%s: later shapes cover all of the class %r.", origin, classes.names[class_id])
    return align_mask(mask, image, origin)


def polygon_patch(polygons: Sequence[Sequence[float]], size: Size) -> Patch | None:
    """The union of polygons, each x, y, x, y, ... in pixels from the image's corner."""
    outlines = [np.array(polygon, float).reshape(-1, 2) for polygon in polygons]
    if not all((abs(outline) < 10 * max(size) + 1000).all() for outline in outlines):
        raise ValueError("a polygon lies far outside the image")
    if areas := [outline.ravel().tolist() for outline in outlines if len(outline) >= 3]:
        return Patch.from_rle(as_text(coco_mask.merge(coco_mask.frPyObjects(areas, *size[::-1]))))
    return None


def as_text(rle: Any) -> dict[str, Any]:
    """An RLE from pycocotools, as it stands in JSON."""
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def check_shape_size(shape_size: Size, size: Size, origin: str) -> None:
    """Refuse a shape that was drawn on an image of another size than the rest."""
    if shape_size != size:
        raise InputError(
            f"{origin} has a shape of the wrong size: {shape_size[0]}x{shape_size[1]} on an image "
            f"of {size[0]}x{size[1]}. Masks are never resized; label the image at its own size."
        )


def tool_labels(classes: Classes) -> dict[str, Colour]:
    """The labels to offer: the classes, one for unsure pixels, and two that mark an image."""
    return {
        **dict(zip(classes.names, classes.colours, strict=True)),
        IGNORE_NAME: IGNORE_COLOUR,
        UNUSABLE: UNUSABLE_COLOUR,
        DONE: DONE_COLOUR,
    }


def is_done_mark(label: str | None) -> bool:
    """Whether a label or flag is `DONE`, and not a class of the user's that is called "done"."""
    return str(label).strip().lower() == DONE


def hex_colour(colour: Colour) -> str:
    """`#rrggbb`."""
    return "#" + bytes(colour).hex()


def regions(task: Task, classes: Classes) -> Iterator[tuple[str, np.ndarray]]:
    """The name and pixels of each class. Background is drawn only if a person saw nothing else."""
    if task.mask is not None:
        ids = present_ids(task.mask)
        for class_id in ids:
            if class_id != classes.background or (len(ids) == 1 and not task.by_model):
                yield (
                    IGNORE_NAME if class_id == IGNORE else classes.names[class_id],
                    task.mask == class_id,
                )
