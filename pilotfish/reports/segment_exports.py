"""A segment run's masks in COCO's format."""

from collections.abc import Iterator
from pathlib import Path

from pilotfish.annotations import coco
from pilotfish.annotations.frame_names import image_name
from pilotfish.datasets.masks import present_ids
from pilotfish.geometry import Patch
from pilotfish.media.sources import Source, SourceKind
from pilotfish.runs.segmentation import MASKS, SegmentationRun
from pilotfish.utils.progress import progress


def export_coco(run: SegmentationRun, output: Path) -> None:
    """Write one object for each class in each frame that has a mask, but for the background."""
    classes = run.palette
    ids = [number for number in range(len(classes)) if number != classes.background]
    categories = [{"id": number + 1, "name": classes.names[number]} for number in ids]
    coco.dump(output, "Model-labelled by pilotfish", categories, _images(run, set(ids)))


def _images(run: SegmentationRun, ids: set[int]) -> Iterator[tuple[coco.Fields, list[coco.Fields]]]:
    frames = [(stem, frame) for stem in run.sources for frame in run.masked_frames(stem)]
    for stem, frame in progress(frames, "Exporting"):
        height, width = (mask := run.mask(stem, frame)).shape
        kind: SourceKind = "photo" if (run.folder / MASKS / f"{stem}.png").exists() else "video"
        name = known.name if (known := run.evidence(stem).source) else stem
        objects = [
            {
                "category_id": number + 1,
                "segmentation": (patch := Patch.from_mask(mask == number)).to_rle(width, height),
                "bbox": [patch.x, patch.y, patch.box.width, patch.box.height],
                "area": patch.area,
                "iscrowd": 1,
            }
            for number in present_ids(mask)
            if number in ids
        ]
        file_name = image_name(Source(name, stem, Path(name), kind), stem, frame)
        origin = {"source": name, "frame": frame}
        yield {"file_name": file_name, "width": width, "height": height, **origin}, objects
