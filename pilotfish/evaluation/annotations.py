"""Truth and results in one form, whether they are runs, folders of masks or box files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import ImageOps

from pilotfish.annotations.box_files import yolo_files
from pilotfish.annotations.boxes import BOXES_FILE, LabelledBox, read_boxes
from pilotfish.annotations.frame_names import FrameNames
from pilotfish.errors import InputError, located
from pilotfish.geometry import Patch
from pilotfish.media.images import open_image
from pilotfish.media.sources import Source
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TRACKS_FILE, TrackingRun
from pilotfish.runs.tracks import TrackedSource
from pilotfish.utils.files import list_files
from pilotfish.utils.tables import read_table

log = logging.getLogger(__name__)

MEASURES = ("length_m", "length_px", "tailbeat_hz")
MAX_ANIMALS_IN_A_MASK = 64


@dataclass(frozen=True)
class Instance(LabelledBox):
    """One animal in one frame, with its mask if it has one."""

    patch: Patch | None = None


@dataclass(frozen=True)
class SourceInstances:
    """What is known about one source.

    Attributes:
        instances: Streams them in frame order.
        frames: The frames that were labelled or searched, or None for all.
        measures: By track id, its `MEASURES`; NaN where unknown.
    """

    instances: Callable[[], Iterable[Instance]]
    has_masks: bool
    frames: Collection[int] | None = None
    measures: Mapping[int, Mapping[str, float]] = field(default_factory=dict)


def read_results(run: Path) -> list[tuple[TrackedSource, SourceInstances]]:
    """The finished sources of a FLAIR or detector run, with review edits applied."""
    if not (finished := SourceResult.below(run)):
        raise InputError(f"{run} holds no results. Give the --output of `lightning predict`.")
    measures, results = _read_measures(run / TRACKS_FILE), []
    for result in finished:
        source, folder = result.source, result.folder
        if result.masks_path.exists():
            instances = partial(_stored_masks, result)
            annotation = SourceInstances(instances, True, source.span, measures[source.name])
        else:
            boxes = read_boxes(folder / BOXES_FILE, [source], all_classes=True)
            annotation = _from_boxes(boxes[source.name])
        results.append((source, annotation))
    return results


def unfinished_sources(run: Path, finished: Sequence[TrackedSource]) -> list[Source]:
    """Stand-ins, with a name and no file, for the sources of a run that have no results yet."""
    done = {source.name for source in finished}
    return [
        Source(name, "", run / name, "photo" if duration_s is None else "video")
        for name, duration_s in TrackingRun(run).measure_settings.durations_s.items()
        if name not in done
    ]


def read_truth(
    path: Path,
    sources: Sequence[TrackedSource],
    label: str | None,
    boxed_frames_only: bool,
    unfinished: Sequence[Source] = (),
) -> dict[str, SourceInstances]:
    """The truth for those of a run's sources that it covers, by their names.

    It may cover the `unfinished` ones too, and that part is left out.
    """
    if not path.exists():
        raise InputError(f"--truth {path} does not exist. Give a run, masks or boxes.")
    if path.is_dir():
        names = FrameNames([*(source.source for source in sources), *unfinished])
        for run in (path / "truth", path):
            if SourceResult.below(run):
                return _from_run(run, sources, names)
        masks = [name for name in list_files(path, [".png"]) if "images" not in Path(name).parts]
        if masks and not yolo_files(path):
            return _from_mask_files(path, masks, sources, names)
    boxes = read_boxes(path, [*sources, *unfinished], label, "--label")
    truth = {}
    for name in (source.name for source in sources):
        own = boxes[name]
        frames = {box.frame for box in own}
        sampled = len(frames) > 1 and not any(frame + 1 in frames for frame in frames)
        if sampled and not boxed_frames_only:
            log.info(f"{name} has boxes on {len(frames)} scattered frames. Only those are scored.")
        truth[name] = _from_boxes(own, frames if sampled or boxed_frames_only else None)
    return truth


def _from_boxes(boxes: list[LabelledBox], frames: set[int] | None = None) -> SourceInstances:
    return SourceInstances(lambda: (Instance(**vars(box)) for box in boxes), False, frames)


def _from_run(
    run: Path, sources: Sequence[TrackedSource], names: FrameNames
) -> dict[str, SourceInstances]:
    truth = {}
    shapes = {source.name: _shape(source) for source in sources}
    for source, annotation in read_results(run):
        with located(f"--truth {run}"):
            if (name := names.source(source.name)) not in shapes:
                continue
            if shapes[name] != _shape(source):
                raise InputError(
                    f"{name} has {_shape(source)} here and {shapes[name]} in the run. "
                    "Give the truth of the same footage."
                )
        truth[name] = annotation
    return truth


def _shape(source: TrackedSource) -> str:
    return f"{len(source.times_s)} frames of {source.width}×{source.height}"


def _stored_masks(result: SourceResult) -> Iterator[Instance]:
    reviewed, confidences = result.reviewed() if result.edits() else None, result.source.confidences
    if reviewed:
        tracks = reviewed.shown.items()
        confidences = {n: reviewed.identity(track, {}, confidences)[1] for n, track in tracks}
    for mask in result.reviewed_masks(reviewed):
        confidence = confidences.get(mask.track_id)
        if mask.patch.area:
            yield Instance(mask.frame, mask.patch.box, mask.track_id, confidence, mask.patch)


def _read_measures(path: Path) -> dict[str, dict[int, dict[str, float]]]:
    measures: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    if path.exists():
        table = read_table(path, ["source", "track_id"])
        columns = [table.numbers(name, allow_blank=True) for name in MEASURES]
        rows = zip(table.texts("source"), table.integers("track_id"), *columns, strict=True)
        for source, track_id, *values in rows:
            measures[source][int(track_id)] = dict(zip(MEASURES, values, strict=True))
    return measures


def _from_mask_files(
    folder: Path, files: list[str], sources: Sequence[TrackedSource], names: FrameNames
) -> dict[str, SourceInstances]:
    by_name = {source.name: source for source in sources}
    # DAVIS's bare numbers name a video's frames too, where a frame 0 shows how they count.
    from_zero = {Path(name).parent for name in files if not Path(name).stem.strip("0")}
    videos_only = all(source.kind == "video" for source in sources)
    paths: dict[str, dict[int, Path]] = defaultdict(dict)
    for file in files:
        name = PurePosixPath(file)
        if videos_only and name.stem.isdecimal() and Path(file).parent in from_zero:
            name = name.with_stem(f"frame_{int(name.stem):06}")
        with located(str(folder / file)):
            source, frame = names.frame(str(name))
            if source not in by_name:
                continue
            if frame >= len(by_name[source].times_s) or frame in paths[source]:
                raise InputError(f"{source} has no frame {frame} left for this mask. Remove it.")
        paths[source][frame] = folder / file
    return {
        name: SourceInstances(partial(_mask_files, own, by_name[name]), True, own.keys())
        for name, own in paths.items()
    }


def _mask_files(paths: Mapping[int, Path], source: TrackedSource) -> Iterator[Instance]:
    """Each index, grey level or colour other than 0 is one animal."""
    for frame, path in sorted(paths.items()):
        with open_image(path) as stored:
            image = ImageOps.exif_transpose(stored)
            if len(image.getbands()) == 1:
                ids = np.asarray(image)
            else:
                rgba = np.asarray(image.convert("RGBA"))
                ids = (rgba[..., :3] @ [1 << 16, 1 << 8, 1]) * (rgba[..., 3] > 0)
        if image.size != (source.width, source.height):
            raise InputError(
                f"{path} is {image.width}×{image.height}, and {source.name} is "
                f"{source.width}×{source.height}. Give masks of the frames' size."
            )
        if len(values := np.unique(ids[ids != 0])) > MAX_ANIMALS_IN_A_MASK:
            raise InputError(
                f"{path} has {len(values)} values, so it is a picture or a smoothed mask. "
                "Use 0 for the background and one value for each animal."
            )
        for value in values:
            patch = Patch.from_mask(ids == value)
            yield Instance(frame, patch.box, int(value), None, patch)
