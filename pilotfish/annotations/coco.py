"""COCO instances: boxes, polygons, plain RLE and compressed RLE."""

import json
import logging
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from pilotfish.annotations import base
from pilotfish.annotations.base import Annotation, Shape, Size, Task
from pilotfish.datasets.classes import IGNORE_NAME, Classes, class_key
from pilotfish.errors import InputError, located
from pilotfish.geometry import Patch
from pilotfish.utils.files import atomic_path

log = logging.getLogger(__name__)

Fields = dict[str, Any]


class CocoObject(NamedTuple):
    """An entry of `annotations`, with its place for messages and its category's name, if listed."""

    where: str
    label: str | None
    fields: Fields


def recognises(document: Any) -> bool:
    """Whether parsed JSON is a COCO file with categories."""
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= set(document)


def parse(document: Any, origin: str) -> list[tuple[Fields, list[CocoObject]]]:
    """Each entry of `images` in parsed JSON, with its objects."""
    with located(origin):
        if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
            raise InputError("it is no COCO data set, which lists images and annotations.")
        names = {c["id"]: str(c.get("name", c["id"])) for c in document.get("categories", [])}
        images: dict[Any, tuple[Fields, list[CocoObject]]]
        images = {image["id"]: (image, []) for image in document["images"]}
        if len(images) != len(document["images"]):
            raise InputError("it gives two images the same id. Export it again.")
        entries = list(document["annotations"])
    for number, entry in enumerate(entries, 1):
        with located(where := f"{origin}, annotation {number}"):
            if entry["image_id"] not in images:
                raise InputError(f"image {entry['image_id']} is not listed. Export it again.")
            label = names.get(entry.get("category_id"))
            images[entry["image_id"]][1].append(CocoObject(where, label, entry))
    return list(images.values())


def read(document: Fields, origin: str) -> Iterator[Annotation]:
    """One annotation for each image. An object with a box and no outline has its box ignored."""
    offered = tuple(str(one.get("name", one["id"])) for one in document["categories"])
    for image, marked in parse(document, origin):
        objects = [one for one in marked if not base.is_done_mark(one.label)]
        if unlisted := [one.where for one in objects if one.label is None]:
            raise InputError(
                f"{unlisted[0]} has a category that the file does not list. Export it again."
            )
        where = f"{origin} ({image['file_name']})"
        shapes = partial(_shapes, objects, where)
        draw = partial(base.paint, shapes, (int(image["width"]), int(image["height"])), where)
        yield Annotation(
            str(image["file_name"]),
            where,
            draw,
            # CVAT turns a black mask that it was given into one object that fills the frame.
            deliberate=any(class_key(str(one.label)) != "background" for one in objects),
            may_be_cvat=True,
            done=len(objects) < len(marked) or image.get(base.DONE) is True,
            offered=offered,
        )


def _shapes(objects: list[CocoObject], origin: str, size: Size) -> list[Shape]:
    boxes: list[Shape] = []
    outlines: list[Shape] = []
    polygons: set[Patch | None] = set()
    layered = sorted(objects, key=lambda o: (o.fields.get("attributes") or {}).get("z_order", 0))
    for _, label, entry in layered:
        name, segmentation = str(label), entry.get("segmentation")
        if isinstance(segmentation, dict):
            _put_on_top(outlines, (name, _rle_patch(segmentation, origin, size)), polygons)
        elif segmentation and any(segmentation):
            patch = base.polygon_patch(segmentation, size)
            _put_on_top(outlines, (name, patch), polygons)
            polygons.add(patch)
        else:
            x, y, width, height = entry["bbox"]
            corners = [x, y, x + width, y, x + width, y + height, x, y + height]
            boxes += [(name, None), (IGNORE_NAME, base.polygon_patch([corners], size))]
            log.warning("%s: a %r has a box but no outline, so its box is ignored.", origin, name)
    return boxes + outlines


def _put_on_top(stack: list[Shape], shape: Shape, polygons: set[Patch | None]) -> None:
    """COCO has no layers, so a polygon that lies wholly inside the new shape moves above it.

    An RLE does not: that is how pre-labels come back, and people paint over those on purpose.
    """
    name, new = shape
    inside = [
        (other, patch)
        for other, patch in stack
        if new and patch and other != name and patch in polygons
        if patch.area < new.area and patch.overlap(new) == patch.area
    ]
    stack[:] = [*(one for one in stack if one not in inside), shape, *inside]


def _rle_patch(rle: dict[str, Any], origin: str, size: Size) -> Patch:
    height, width = map(int, rle["size"])
    base.check_shape_size((width, height), size, origin)
    if isinstance(rle["counts"], list):
        rle = {"size": [height, width], "counts": list(map(int, rle["counts"]))}
        if sum(rle["counts"]) != width * height or min(rle["counts"]) < 0:
            raise ValueError("the runs of an RLE do not add up to its size")
        rle = base.as_text(coco_mask.frPyObjects(rle, height, width))
    return Patch.from_rle(rle | {"size": [height, width]})


def dump(
    path: Path,
    description: str,
    categories: list[Fields],
    images: Iterable[tuple[Fields, Iterable[Fields]]],
) -> None:
    """Write images with their objects, and number both. Streamed, as a survey has millions."""
    head = {"info": {"description": description}, "licenses": [], "categories": categories}
    listed: list[Fields] = []
    ids = count(1)
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head)[:-1] + ', "annotations": [')
        for image, objects in images:
            listed.append({"id": len(listed) + 1, **image})
            for fields, number in zip(objects, ids, strict=False):
                entry = {"id": number, "image_id": len(listed), **fields}
                file.write("," * (number > 1) + "\n" + json.dumps(entry))
        file.write(f'\n], "images": {json.dumps(listed)}}}\n')


def write(folder: Path, tasks: Iterable[Task], classes: Classes) -> None:
    """Write `instances_default.json`, with one RLE for each class in each image."""
    numbers = {name: number for number, name in enumerate(base.tool_labels(classes), 1)}
    categories = [{"id": i, "name": name, "supercategory": ""} for name, i in numbers.items()]
    images = (
        (
            {"file_name": task.image.name, "width": task.size[0], "height": task.size[1]}
            | ({} if task.by_model else {base.DONE: True}),
            [_crowd(numbers[name], region) for name, region in base.regions(task, classes)],
        )
        for task in tasks
    )
    dump(folder / "instances_default.json", "Written by pilotfish", categories, images)


def _crowd(category_id: int, region: np.ndarray) -> Fields:
    rle = base.as_text(coco_mask.encode(np.asfortranarray(region).view(np.uint8)))
    extent = {"area": float(coco_mask.area(rle)), "bbox": coco_mask.toBbox(rle).tolist()}
    return {"category_id": category_id, "segmentation": rle, **extent, "iscrowd": 1}
