"""Scoring a segment run: each class's IoU against true masks, and events against a true list."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.optimize import linear_sum_assignment

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.classes import IGNORE, class_key
from pilotfish.datasets.masks import MASK_SUFFIXES, read_mask
from pilotfish.errors import InputError
from pilotfish.inspection.findings import read_findings
from pilotfish.media.names import find_name
from pilotfish.runs.segmentation import EVENTS_FILE, SegmentationRun
from pilotfish.utils.files import list_files
from pilotfish.utils.progress import progress
from pilotfish.utils.tables import read_table

_SLACK_S = 1.0  # by which an event may miss the time that a person noted


def score_segments(run: SegmentationRun, truth: Path) -> dict[str, float]:
    """`truth` is a CSV of events, or a folder with masks, an `events.csv` or both."""
    table = truth if truth.is_file() else truth / EVENTS_FILE
    scores = _mask_scores(run, truth) if truth.is_dir() else {}
    scores |= _event_scores(run, table) if table.is_file() else {}
    if not scores:
        raise InputError(
            f"--truth {truth} has no {EVENTS_FILE}, and no mask of a frame that {run.folder} has "
            "segmented. Name masks like the run's: photo.png, or video/000000.png."
        )
    return scores


def _mask_scores(run: SegmentationRun, truth: Path) -> dict[str, float]:
    folder, own = truth / "masks" if (truth / "masks").is_dir() else truth, run.palette
    root = next((up for up in (folder, *folder.parents[:2]) if (up / "classes.txt").exists()), None)
    classes = read_classes(root) if root else own
    numbers = np.full(256, len(own))  # for a class that the model does not know
    for number, name in enumerate(classes.names):
        found = own.find(name)
        numbers[number] = len(own) if found in (None, IGNORE) else found
    counts, frames = np.zeros((len(own) + 1, len(own)), np.int64), 0
    for stem, frame, path in progress(list(_pairs(run, folder)), "Scoring"):
        true, found_ids = read_mask(path, classes), run.mask(stem, frame)
        if true.shape != found_ids.shape:
            raise InputError(f"{path} is not of its picture's size. Masks are never resized.")
        known, frames = true != IGNORE, frames + 1
        cells = numbers[true[known]] * len(own) + found_ids[known]
        counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
    if not frames:
        return {}
    unions = counts[:-1].sum(1) + counts.sum(0) - counts.diagonal()
    ious = np.where(unions > 0, counts.diagonal() / np.maximum(unions, 1), np.nan)
    named = {f"iou/{name}": float(iou) for name, iou in zip(own.names, ious, strict=True)}
    return {"frames": frames, "miou": float(np.nanmean(ious)), **named}


def _pairs(run: SegmentationRun, folder: Path) -> Iterator[tuple[str, int, Path]]:
    """The true masks of the frames that the run has a mask for."""
    masked = {stem: set(run.masked_frames(stem)) for stem in run.sources}
    for name in map(PurePosixPath, list_files(folder, MASK_SUFFIXES)):
        stem, frame = str(name.with_suffix("")), 0
        if stem not in masked and name.stem.isdigit():
            stem, frame = str(name.parent), int(name.stem)
            stem = next(iter(masked)) if stem == "." and len(masked) == 1 else stem
        if frame in masked.get(stem, ()):
            yield stem, frame, folder / name


def _event_scores(run: SegmentationRun, path: Path) -> dict[str, float]:
    """Events pair off within a source and class, so that their overlap in time is greatest."""
    if not (findings := {one.source.name: one for one in read_findings(run)}):
        raise InputError(f"{run.folder} has no events to score. Finish it, or segment again.")
    table, classes = read_table(path, ["class", "start_s", "end_s"]), run.palette
    starts_s, ends_s, kps = (table.numbers(n, allow_blank=True) for n in ("start_s", "end_s", "kp"))
    true, found, review = defaultdict(list), defaultdict(list), run.review
    for row, (source, name) in enumerate(
        zip(table.texts("source"), table.texts("class"), strict=True)
    ):
        if classes.find(name) is None:
            raise table.error(row, f"class is {name!r}. The model has {', '.join(classes.names)}.")
        own = findings[find_name(source or None, findings)].source
        start_s, end_s = np.nan_to_num([starts_s[row], ends_s[row]]).tolist()
        if end_s < start_s or (own.kind != "photo" and np.isnan(starts_s[row])):
            raise table.error(row, "give start_s, and an end_s that is not before it.")
        if start_s <= own.times_s[1] and end_s >= own.times_s[0]:
            limited_s = max(start_s, own.times_s[0]), min(end_s, own.times_s[1])
            true[own.name, class_key(name)].append((*limited_s, kps[row]))
    for one in findings.values():
        for event in (e for e in one.reviewed(review) if e.review != "rejected"):
            cells = one.row(event)
            times_s = cells["start_s"] or 0, cells["end_s"] or 0
            found[one.source.name, class_key(cells["class"])].append(
                (*times_s, cells.get("kp", np.nan))
            )
    errors = np.abs([e for key in true for e in _differences(true[key], found[key])]).reshape(-1, 3)
    counts = [sum(map(len, side.values())) for side in (true, found)]
    return {
        "events": counts[0],
        "event_recall": len(errors) / counts[0] if counts[0] else math.nan,
        "event_precision": len(errors) / counts[1] if counts[1] else math.nan,
        **_spread("time_error", "s", errors[:, :2].ravel()),
        **_spread("kp_error", "m", 1000 * errors[:, 2]),
    }


def _differences(true: list[tuple], found: list[tuple]) -> np.ndarray:
    ours, theirs = np.reshape(true, (-1, 1, 3)), np.reshape(found, (1, -1, 3))
    shared_s = np.minimum(ours[..., 1], theirs[..., 1]) - np.maximum(ours[..., 0], theirs[..., 0])
    whole_s = np.maximum(ours[..., 1], theirs[..., 1]) - np.minimum(ours[..., 0], theirs[..., 0])
    fits = (shared_s + _SLACK_S).clip(0) / (whole_s + _SLACK_S)
    rows, columns = linear_sum_assignment(fits, maximize=True)
    return (theirs - ours)[rows, columns][fits[rows, columns] > 0]


def _spread(name: str, unit: str, errors: np.ndarray) -> dict[str, float]:
    known = errors[np.isfinite(errors)]
    mean, worst = (float(known.mean()), float(known.max())) if known.size else (math.nan, math.nan)
    return {f"{name}_{unit}": mean, f"worst_{name}_{unit}": worst}
