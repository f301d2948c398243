"""From a segment run to labelling: its masks as a data set, and its doubts into a pool."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.dataset import SPLITS
from pilotfish.datasets.masks import write_mask
from pilotfish.datasets.records import MODEL_LABELLED, ids_text
from pilotfish.datasets.sampling import pick_frame, sample_times
from pilotfish.errors import InputError
from pilotfish.inspection.findings import Findings, read_findings
from pilotfish.media.images import IMAGE_SUFFIXES, write_image
from pilotfish.media.sources import Source, read_frame
from pilotfish.media.video import VIDEO_SUFFIXES, Video
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.utils.files import list_files, write_text
from pilotfish.utils.progress import progress


def write_dataset(run: SegmentationRun, root: Path, frames_per_s: float) -> int:
    """Write frames with their masks, marked as model-labelled. Returns their number."""
    ids, classes = [], run.palette
    for evidence in run.finished():
        assert evidence.source
        stem, footage = run.stem_of(evidence), evidence.source.footage
        masked = np.array(run.masked_frames(stem))
        wanted = set(masked[sample_times(footage.reader.times_s[masked], frames_per_s)].tolist())
        frames = footage.reader.frames(min(wanted), max(wanted) + 1)
        for frame in progress((f for f in frames if f.index in wanted), footage.name, len(wanted)):
            name = _image_name(stem, footage, frame.index)
            write_image(root / "train/images" / f"{name}.jpg", frame.rgb())
            write_mask(root / "train/masks" / f"{name}.png", run.mask(stem, frame.index), classes)
            ids.append(f"train/{name}.jpg")
    if not ids:
        raise InputError(f"{run.folder} has no source whose footage it knows. Segment it again.")
    write_text(root / MODEL_LABELLED, ids_text(ids))
    write_text(root / "classes.txt", "".join(f"{name}\n" for name in classes.names))
    ClassHistory(read_classes(root).names).write(root)
    return len(ids)


@dataclass(frozen=True)
class Sent:
    """How many frames are in the pool now, and the sources that must stay out of it."""

    frames: int
    held_out: list[str]


def send_doubts(run: SegmentationRun, root: Path) -> Sent:
    """Add the worst frame of each doubt to a data set's pool. Doing it again adds nothing.

    Footage that the data set has already stays in its split, so that nothing held out leaks.
    """
    read_classes(root)
    known, frames, held_out = dict(_footage_in(root, run)), 0, []
    for findings in read_findings(run):
        if not (wanted := sorted({doubt.worst_frame for doubt in findings.doubts})):
            continue
        split, name = known.get(findings.source.content, ("", ""))
        if split not in ("", "train"):
            held_out.append(findings.source.name)
            continue
        for index in wanted:
            if not split:
                _copy(run, findings, index, root / "train/images")
            elif findings.source.kind == "video":
                images = root / "train/images"
                pick_frame(root, images, name, Video(images / name), index)
        frames += len(wanted)
    return Sent(frames, held_out)


def _footage_in(root: Path, run: SegmentationRun) -> Iterator[tuple[str, tuple[str, str]]]:
    """The split and name of each of a data set's files that may be one of the run's, by content."""
    paths = (Path(one.source.path) for one in run.finished() if one.source)
    sizes = {path.stat().st_size for path in paths if path.exists()}
    for split in SPLITS:
        for name in list_files(folder := root / split / "images", VIDEO_SUFFIXES + IMAGE_SUFFIXES):
            if (folder / name).stat().st_size in sizes:
                yield Source(name, "", folder / name, "photo").fingerprint, (split, name)


def _copy(run: SegmentationRun, findings: Findings, index: int, images: Path) -> None:
    """Cameras reuse names, so the folder is also named by the footage's content."""
    footage, stem = findings.source.footage, run.stem_of(findings.evidence)
    name = _image_name(f"{stem}-{findings.source.content[:6]}", footage, index)
    if not (path := images / "inspected" / f"{name}.jpg").exists():
        write_image(path, read_frame(footage, index).rgb())


def _image_name(stem: str, source: Source, index: int) -> str:
    return stem if source.kind == "photo" else f"{stem}/{Path(stem).name}_{index:07d}"
