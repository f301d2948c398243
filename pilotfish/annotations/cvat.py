"""CVAT's "Segmentation mask 1.1", which is Pascal VOC's layout with a `labelmap.txt`."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from PIL import Image

from pilotfish.annotations import base
from pilotfish.annotations.base import Annotation, Task
from pilotfish.datasets.class_files import labelmap_text, read_labelmap
from pilotfish.datasets.classes import BLACK, IGNORE, IGNORE_NAME, Classes, Colour, class_key
from pilotfish.datasets.masks import MASK_SUFFIXES, read_mask
from pilotfish.utils.files import read_text

MASK_FOLDER = "SegmentationClass"


def read(folder: Path, files: Sequence[Path]) -> Iterator[Annotation]:
    """The annotations in `folder`, which holds `SegmentationClass`, whose `files` are given."""
    labelmap = read_labelmap(folder / "labelmap.txt") if (folder / "labelmap.txt").is_file() else {}
    masks, names = folder / MASK_FOLDER, set()
    for path in files:
        if masks in path.parents and path.suffix.lower() in MASK_SUFFIXES:
            names.add(path.relative_to(masks).with_suffix("").as_posix())
            # CVAT exports a frame that nobody opened as all background.
            yield Annotation(
                path.relative_to(masks).as_posix(),
                str(path),
                partial(_draw, path, labelmap),
                deliberate=False,
                may_be_cvat=True,
                offered=tuple(labelmap) or None,
            )
    for listing in sorted(folder.glob("ImageSets/Segmentation/*.txt")):
        for line in read_text(listing).splitlines():
            if (name := line.strip().strip('"')) and name not in names:
                yield Annotation(f"{name}.png", str(listing))


def _draw(path: Path, labelmap: dict[str, Colour], classes: Classes, image: Path) -> np.ndarray:
    return read_mask(
        path,
        replace(classes, labelmap=labelmap or classes.labelmap),
        image,
        dict(enumerate(labelmap)),
    )


def write(folder: Path, tasks: Iterable[Task], classes: Classes) -> None:
    """Write `labels.json` for a task's raw label editor, and `annotations.zip` to upload."""
    # CVAT takes black, and only black, for "nothing here".
    colours = {"background": BLACK} | {
        name: (1, 1, 1) if colour == BLACK else colour
        for name, colour in base.tool_labels(classes).items()
        if class_key(name) != "background"
    }
    table = np.zeros((256, 3), np.uint8)
    for class_id, name in (*enumerate(classes.names), (IGNORE, IGNORE_NAME)):
        table[class_id] = BLACK if class_id == classes.background else colours[name]
    folder.mkdir(parents=True, exist_ok=True)
    labels = [
        {"name": name, "color": base.hex_colour(rgb), "type": "any", "attributes": []}
        for name, rgb in colours.items()
    ]
    (folder / "labels.json").write_text(
        json.dumps(labels, indent=1, ensure_ascii=False), encoding="utf-8"
    )
    with ZipFile(folder / "annotations.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("labelmap.txt", labelmap_text(colours))
        names = []
        for task in tasks:
            # CVAT would load a black mask as an object, which comes back like a person's work.
            if task.mask is None or (task.by_model and (task.mask == classes.background).all()):
                continue
            picture = Image.fromarray(task.mask)
            picture.putpalette(table.tobytes())
            picture.convert("RGB").save(buffer := io.BytesIO(), "PNG", compress_level=1)
            archive.writestr(f"{MASK_FOLDER}/{task.image.stem}.png", buffer.getvalue())
            names.append(f"{task.image.stem}\n")
        archive.writestr("ImageSets/Segmentation/default.txt", "".join(names))
