"""LabelMe: one JSON file for each image."""

import base64
import io
import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from pilotfish.annotations import base
from pilotfish.annotations.base import DONE, UNUSABLE, Annotation, Shape, Size, Task
from pilotfish.datasets.classes import IGNORE, IGNORE_NAME, Classes, class_key
from pilotfish.datasets.masks import present_ids
from pilotfish.errors import InputError
from pilotfish.geometry import Patch
from pilotfish.media.images import image_size

_PEN_PX = 10  # how wide LabelMe itself draws lines and points into masks
_OUTLINE_TOLERANCE_PX = 1.0


def recognises(document: Any) -> bool:
    """Whether parsed JSON is a LabelMe file."""
    return isinstance(document, dict) and "shapes" in document and "imagePath" in document


def read(document: dict[str, Any], origin: str) -> Iterator[Annotation]:
    """The file's one annotation. It is named by `imagePath`, taken from the file's own folder."""
    flags = [flag for flag, ticked in (document.get("flags") or {}).items() if ticked]
    shapes = [shape for shape in document["shapes"] if not base.is_done_mark(shape["label"])]
    yield Annotation(
        (Path(origin).parent / document["imagePath"].replace("\\", "/")).as_posix(),
        origin,
        partial(_draw, document | {"shapes": shapes}, origin),
        skipped=class_key(UNUSABLE) in map(class_key, flags),
        done=len(shapes) < len(document["shapes"]) or any(map(base.is_done_mark, flags)),
    )


def _draw(document: dict[str, Any], origin: str, classes: Classes, image: Path) -> np.ndarray:
    size = (
        (int(document["imageWidth"]), int(document["imageHeight"]))
        if document.get("imageWidth")
        else image_size(image)
    )
    return base.paint(partial(_shapes, document["shapes"], origin), size, origin, classes, image)


def _shapes(shapes: list[dict[str, Any]], origin: str, size: Size) -> list[Shape]:
    return [(shape["label"], _patch(shape, origin, size)) for shape in shapes]


def _patch(shape: dict[str, Any], origin: str, size: Size) -> Patch | None:
    canvas = Image.new("L", size)
    pen, kind = ImageDraw.Draw(canvas), shape.get("shape_type") or "polygon"
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if not np.isfinite(points).all():
        raise ValueError("a point is not a finite number")
    (left, top), (right, bottom) = np.sort(points, axis=0)[[0, -1]].tolist()
    if kind in ("polygon", "oriented_rectangle"):
        if len(points) >= 3:
            pen.polygon(points, 1, 1)
    elif kind == "rectangle":
        pen.rectangle((left, top, right, bottom), 1)
    elif kind == "circle":
        pen.circle(points[0], math.dist(*points), 1)
    elif kind in ("line", "linestrip"):
        pen.line(points, 1, _PEN_PX)
    elif kind in ("point", "points"):
        for point in points:
            pen.circle(point, _PEN_PX / 2, 1)
    elif kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"]))) as crop:
            canvas.paste(crop.convert("L"), (int(left), int(top)))
    else:
        raise InputError(
            f"{origin} has a shape of the unknown type {kind!r}. Draw it again as a polygon."
        )
    if box := canvas.getbbox():
        return Patch(np.array(canvas.crop(box)) > 0, box[0], box[1])
    return None


def write(folder: Path, tasks: Iterable[Task], classes: Classes) -> None:
    """Write `labels.txt`, `flags.txt` and editable polygons for each task that has any.

    The images are expected in a folder `images` beside `folder`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "labels.txt").write_text(
        "\n".join([IGNORE_NAME, *classes.names, ""]), encoding="utf-8"
    )
    (folder / "flags.txt").write_text(f"{DONE}\n{UNUSABLE}\n", encoding="utf-8")
    for task in tasks:
        if task.mask is not None and (shapes := outlines(task.mask, classes)):
            document = {
                "version": "5.0.0",
                "flags": {DONE: not task.by_model, UNUSABLE: False},
                "shapes": shapes,
                "imagePath": f"../images/{task.image.name}",
                "imageData": None,
                "imageWidth": task.size[0],
                "imageHeight": task.size[1],
            }
            (folder / f"{task.image.stem}.json").write_text(json.dumps(document), encoding="utf-8")


def outlines(mask: np.ndarray, classes: Classes) -> list[dict[str, Any]]:
    """A mask as polygons, to about a pixel. Holes are smaller polygons that lie on top."""
    found = []
    for class_id in present_ids(mask):
        name = IGNORE_NAME if class_id == IGNORE else classes.names[class_id]
        contours, hierarchy = cv2.findContours(
            (mask == class_id).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        for contour, (*_, parent) in zip(contours, hierarchy[0], strict=True):
            corners = cv2.approxPolyDP(contour, _OUTLINE_TOLERANCE_PX, True)[:, 0]
            if parent < 0 and len(corners) >= 3:
                found.append((cv2.contourArea(contour), class_id, name, corners))
    shapes, covered = [], np.zeros_like(mask)
    for _, class_id, name, corners in sorted(found, key=lambda entry: -entry[0]):
        if class_id != classes.background:
            cv2.fillPoly(covered, [corners], (1,))
        elif covered[corners[:, 1], corners[:, 0]].mean() < 1:
            continue  # open background needs no polygon
        shapes.append(
            {
                "label": name,
                "points": corners.tolist(),
                "group_id": None,
                "shape_type": "polygon",
                "flags": {},
            }
        )
    return shapes


def outlined(mask: np.ndarray, classes: Classes, image: Path) -> np.ndarray:
    """The mask that comes back if nobody edits its polygons."""
    return _draw({"shapes": outlines(mask, classes)}, str(image), classes, image)
