"""A tracking run in other tools' formats, after review, with pixels always beside metres."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from pilotfish.annotations import coco
from pilotfish.reports.measured_sources import MeasuredSource, measured_sources
from pilotfish.reports.photogrammetry import export_morphometrix, export_xcertainty
from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.progress import progress


def export_coco(run: Path, output: Path) -> None:
    """Write every mask to one COCO JSON file, with its label, track and lengths."""
    sources = [one for one in measured_sources(run) if one.summary.tracks]
    target = TrackingRun.open(run).settings.get("model.target")
    fallback = target if isinstance(target, str) else "animal"
    labels = {row.get("label", fallback) for one in sources for row in one.summary.tracks}
    ids = {label: number for number, label in enumerate(sorted(labels or {fallback}), 1)}
    images = (
        image
        for one in progress(sources, "Exporting", unit="source")
        for image in _annotations(
            one, {row["track_id"]: ids[row.get("label", fallback)] for row in one.summary.tracks}
        )
    )
    categories = [{"id": number, "name": label} for label, number in ids.items()]
    coco.dump(output, "Model-labelled by pilotfish", categories, images)


EXPORTERS = {
    "coco": export_coco,
    "morphometrix": export_morphometrix,
    "xcertainty": export_xcertainty,
}


def export(kind: str, run: Path, output: Path) -> None:
    """Write one of `EXPORTERS`, and again if the review changes meanwhile, as in the studio."""
    tracking = TrackingRun.open(run)
    while True:
        before = tracking.history.changes
        try:
            EXPORTERS[kind](run, output)
        except Exception:
            if tracking.history.changes == before:
                raise
        if tracking.history.changes == before:
            return


def _annotations(
    measured: MeasuredSource, categories: dict[int, int]
) -> Iterator[tuple[coco.Fields, list[coco.Fields]]]:
    """Each frame that shows an animal as a COCO image, with its objects."""
    source, frames, columns = measured.source, measured.frames(), ["length_px", "length_m"]
    keys = zip(frames["frame"], frames["track_id"], strict=True)
    lengths = dict(zip(keys, frames[columns].to_numpy().tolist(), strict=True))
    names = {row["track_id"]: row.get("individual") for row in measured.summary.tracks}
    shown = (mask for mask in measured.result.reviewed_masks() if mask.patch.area)
    for frame, masks in groupby(shown, lambda mask: mask.frame):
        size = {"width": source.width, "height": source.height}
        origin = {"source": source.name, "frame": frame, "time_s": source.times_s[frame]}
        objects = []
        for mask in masks:
            box, own = mask.patch.box, zip(columns, lengths[frame, mask.track_id], strict=True)
            objects.append(
                {
                    "category_id": categories[mask.track_id],
                    "segmentation": mask.patch.to_rle(source.width, source.height),
                    "bbox": [box.x, box.y, box.width, box.height],
                    "area": mask.patch.area,
                    "iscrowd": 0,
                    "attributes": {"track_id": mask.track_id}
                    | ({"individual": name} if (name := names[mask.track_id]) else {})
                    | ({"interpolated": True} if mask.interpolated else {})
                    | {column: value for column, value in own if np.isfinite(value)},
                }
            )
        yield {"file_name": measured.image(frame), **size, **origin}, objects
