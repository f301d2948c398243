"""Plain mask images: index, palette or colour files, named like their images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from pilotfish.annotations.base import Annotation
from pilotfish.datasets.class_files import read_class_names, read_labelmap
from pilotfish.datasets.classes import Classes, Colour
from pilotfish.datasets.masks import MASK_SUFFIXES, read_mask

PRELABELS = "prelabels"
MASK_FOLDERS = {"masks", "mask", "labels", "annotations", PRELABELS}
IMAGE_FOLDERS = {"images", "jpegimages"}


def read(folder: Path, files: Sequence[Path]) -> Iterator[Annotation]:
    """The masks among `files`, which lie below `folder`. Photos that came with them are left alone.

    A `labelmap.txt` or `classes.txt` beside or above a mask names its colours or indices.
    """
    parents = {
        path: {part.lower() for part in path.relative_to(folder).parent.parts}
        for path in files
        if path.suffix.lower() in MASK_SUFFIXES
    }
    masks = [path for path in parents if parents[path] & MASK_FOLDERS]
    masks = masks or [path for path in parents if not parents[path] & IMAGE_FOLDERS]
    lossless = {path.parent for path in masks if path.suffix.lower() not in (".jpg", ".jpeg")}
    legend = cache(partial(_legend, folder))
    for path in masks:
        if path.suffix.lower() not in (".jpg", ".jpeg") or path.parent not in lossless:
            labelmap, names = legend(path.parent)
            yield Annotation(
                path.as_posix(),
                str(path),
                partial(_draw, path, labelmap, names),
                offered=(*labelmap, *names.values()) or None,
            )


def _legend(top: Path, folder: Path) -> tuple[dict[str, Colour], dict[int, str]]:
    def nearest(name: str) -> Path | None:
        places = (place / name for place in (folder, *folder.parents) if place.is_relative_to(top))
        return next((path for path in places if path.is_file()), None)

    labelmap = read_labelmap(path) if (path := nearest("labelmap.txt")) else {}
    if path := nearest("classes.txt"):
        return labelmap, dict(enumerate(read_class_names(path)))
    if all(len(set(colour)) == 1 for colour in labelmap.values()):  # it names grey levels
        return labelmap, {colour[0]: name for name, colour in labelmap.items()}
    return labelmap, {}


def _draw(
    path: Path, labelmap: dict[str, Colour], names: dict[int, str], classes: Classes, image: Path
) -> np.ndarray:
    return read_mask(path, replace(classes, labelmap=labelmap or classes.labelmap), image, names)
