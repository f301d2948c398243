"""Finishing a person's pending edits: SAM 2 outlines their boxes, and tracks their masks."""

from collections.abc import Iterator
from dataclasses import replace
from time import monotonic

import torch
from filelock import FileLock

from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.shapes import load_shapes
from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.media.sources import Source, read_frame
from pilotfish.models.foundation import FoundationModels
from pilotfish.review.steps import note_change
from pilotfish.runs.edits import Edit
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.runs.tracks import TrackMask
from pilotfish.tracking.one_animal import follow_animal
from pilotfish.tracking.outline import outline_box
from pilotfish.tracking.prompting import sam_models
from pilotfish.tracking.tracks import SAME_MASK_IOU
from pilotfish.utils.progress import progress
from pilotfish.utils.wording import listing

_LOOK_S = 1.0  # between looks at whether the edit has been undone


@torch.inference_mode()
def follow_pending(run: TrackingRun) -> int:
    """Finish every pending edit, also those made meanwhile, and return their number.

    Each keeps its place in the review, so that it is undone together with what was tracked.
    """
    models, done, failures = sam_models(run.settings), 0, dict[SourceResult, str]()
    with FileLock(run.folder / ".following.lock"):
        while work := [
            (r, e) for r in run.results() if r not in failures for e in r.edits() if e.pending
        ]:
            for result, edit in work:
                try:
                    (footage,) = run.footage([result])
                    done += _store(run, result, edit, _masks(models, result, footage, edit))
                except InputError as error:
                    failures[result] = str(error)
    if failures:
        raise InputError(listing(list(failures.values())).strip(" -"))
    return done


def _masks(
    models: FoundationModels, result: SourceResult, footage: Source, edit: Edit
) -> list[TrackMask]:
    frame, span = read_frame(footage, edit.frames[0]), result.source.span
    if edit.layer:
        patch = next(result.at(edit.layer).masks()).patch
    else:
        assert edit.box
        beside = [mask.patch.box for mask in result.reviewed_frame(frame.index)]
        patch = outline_box(models.sam, frame, edit.box, beside, rough=True)
    masks = [TrackMask(frame.index, 0, patch)] if patch.area else []
    onwards = range(frame.index + 1, _next_correction(result, edit))
    back = range(frame.index - 1, span.start - 1, -1) if edit.action == "add" else range(0)
    for way in filter(None, (onwards, back)) if masks else ():
        followed = follow_animal(models, footage, frame, patch, way)
        shown = progress(followed, f"Following track {edit.track_id}", len(way), "frame")
        masks += _while_wanted(result, edit, iter(shown))
    return sorted(masks, key=lambda mask: mask.frame)


def _next_correction(result: SourceResult, edit: Edit) -> int:
    """The frame from which a person has seen to the track already, or else the source's end."""
    later = (
        other.frames[0]
        for other in result.edits()
        if other.track_id == edit.track_id and other.action in ("mend", "omit")
        if other.frames[0] > edit.frames[0]
    )
    return min(later, default=result.source.span.stop)


def _while_wanted(
    result: SourceResult, edit: Edit, masks: Iterator[TrackMask]
) -> Iterator[TrackMask]:
    """Until the edit is undone, or the animal turns out to have another track from there on."""
    edits, looked_s = result.edits(), monotonic()
    state = ReviewedShapes(result, edits[: edits.index(edit)] if edit in edits else [])
    ids = state.reviewed.track_ids
    others = state.shapes[(ids >= 0) & (ids != edit.track_id)]
    for mask in masks:
        boxes = others["box"][others["frame"] == mask.frame].tolist()
        if any(Box(*box).iou(mask.patch.box) > SAME_MASK_IOU / 2 for box in boxes) and any(
            _is_same(mask.patch, other.patch)
            for other in result.reviewed_frame(mask.frame, state.edits)
            if other.track_id != edit.track_id
        ):
            return
        if monotonic() > looked_s + _LOOK_S:
            if edit not in result.edits():
                return
            looked_s = monotonic()
        yield mask


def _is_same(patch: Patch, other: Patch) -> bool:
    return patch.iou(other) > SAME_MASK_IOU


def _store(run: TrackingRun, result: SourceResult, edit: Edit, masks: list[TrackMask]) -> bool:
    """Put the finished edit in the place of the pending one, unless that has been undone."""
    done = replace(edit, pending=False)
    if masks:
        done = replace(
            done, layer=result.add_layer(masks), frames=(masks[0].frame, masks[-1].frame)
        )
        load_shapes(result.at(done.layer))  # which is slow, and others wait for the lock
    with run.review_lock():
        if edit not in (edits := result.edits()):
            return False
        note_change(run, [result.source.name])
        result.write_edits([replace(done, step=e.step) if e == edit else e for e in edits])
    return True
