"""Ignoring fixed parts of the picture, such as overlay text or the vehicle's own arm."""

from collections.abc import Sequence
from pathlib import Path

from pilotfish.datasets.dataset import Dataset
from pilotfish.datasets.ignored import Region, region_mask, write_regions
from pilotfish.datasets.sampling import frame_folder
from pilotfish.errors import InputError
from pilotfish.labelling.storing import editing
from pilotfish.media.video import VIDEO_SUFFIXES

_GRID = 200


def ignore_region(root: Path | str, box: Sequence[float], within: str = "") -> Region:
    """Leave a box out of training, scoring and questions. Stored labels stay as they are.

    Args:
        root: The data set.
        box: Left, top, right and bottom, as shares of the picture from 0 to 1.
        within: A video or folder below `images/`, if the box is not for all images.
    """
    if len(box) != 4:
        raise InputError("A region takes four numbers: left, top, right and bottom, from 0 to 1.")
    with editing(Path(root), "ignoring a region") as writer:
        left, top, right, bottom = map(float, box)
        region = Region(left, top, right, bottom, _folder(writer.dataset, within))
        regions = tuple(dict.fromkeys((*writer.dataset.regions, region)))
        together = (one for one in regions if one.holds_for(f"{region.folder}/"))
        if region_mask(together, _GRID, _GRID).all():
            raise InputError("That would leave nothing of the picture. Give a smaller region.")
        write_regions(writer.staging, regions)
    return region


def restore_region(root: Path | str, number: int) -> Region:
    """Use an ignored region again. `number` counts from 1, in the order they were added."""
    with editing(Path(root), "using a region again") as writer:
        regions = list(writer.dataset.regions)
        if not 1 <= number <= len(regions):
            raise InputError(f"There is no region {number}: {root} has {len(regions)}.")
        region = regions.pop(number - 1)
        write_regions(writer.staging, regions)
    return region


def _folder(dataset: Dataset, within: str) -> str:
    folder = within.replace("\\", "/").strip("/")
    folder = frame_folder(folder) if folder.lower().endswith(VIDEO_SUFFIXES) else folder
    samples = (*dataset.by_id.values(), *dataset.unused)
    if folder and not any(sample.name.startswith(f"{folder}/") for sample in samples):
        raise InputError(
            f"No image of {dataset.root} lies in {within}. Give a folder or a sampled video by its "
            "path below images/, such as day1/dive3.mp4."
        )
    return folder
