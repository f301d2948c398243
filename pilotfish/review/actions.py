"""The edits that take more than an action and a track: outlines, near misses and individuals."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import dist

import numpy as np

from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.review.steps import Draft
from pilotfish.runs.edits import Edit
from pilotfish.runs.near_misses import NearMiss
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackMask

_LEAST_PX = 2


def add_animal(
    draft: Draft, result: SourceResult, frame: int, shape: Patch | Box, label: str = ""
) -> int:
    """Start a track from a mask, or from a box for `follow_pending` to outline. Returns its id."""
    source, state = result.source, draft.state(result)
    box = shape.box if isinstance(shape, Patch) else shape
    box = box.intersection(Box(0, 0, source.width, source.height))
    if min(box.width, box.height) < _LEAST_PX:
        raise InputError(
            f"That is too small, or outside the {source.width}×{source.height} picture."
        )
    is_mask, track_id = isinstance(shape, Patch), state.reviewed.last_id + 1
    edit = Edit(
        "add",
        track_id,
        frame,
        (frame, frame),
        text=label or _usual_label(draft, state),
        box=box,
        layer=result.add_layer([TrackMask(frame, 0, shape)]) if isinstance(shape, Patch) else "",
        pending=not is_mask or len(source.span) > 1,
    )
    draft.add(result, edit)
    return track_id


def mend_mask(
    draft: Draft, result: SourceResult, track_id: int, frame: int, patch: Patch, track_on: bool
) -> None:
    """Replace a track's mask in a frame. With `track_on`, `follow_pending` goes on from it."""
    if not patch.area:
        raise InputError("The mask is empty. To take a frame out of a track, leave it out.")
    state = draft.state(result)
    state.reviewed.check(Edit("mend", track_id, frame, (frame, frame)))
    edit = Edit(
        "mend",
        track_id,
        frame,
        (frame, frame),
        text=state.identity(state.reviewed.tracks[track_id])[0],
        layer=result.add_layer([TrackMask(frame, 0, patch)]),
        pending=track_on and len(result.source.span) > 1,
    )
    draft.add(result, edit)


def draw_line(
    draft: Draft, result: SourceResult, track_id: int, frame: int, points: list[tuple[float, float]]
) -> None:
    """Give a track's length in a frame, from the snout on. No points take the line away."""
    if points and sum(dist(*pair) for pair in pairwise(points)) < _LEAST_PX:
        raise InputError("A line needs two points or more, from the snout to the tail.")
    draft.add(result, Edit("line", track_id, frames=(frame, frame), points=tuple(points)))


def name_individual(draft: Draft, result: SourceResult, track_id: int, name: str) -> None:
    """Mark a track as the same animal as all others of this name, in any source.

    With no name it is no known individual any more. Two tracks in one frame are refused.
    """
    draft.add(result, Edit("individual", track_id, text=name))
    reviewed = draft.state(result).reviewed
    own = reviewed.frames[reviewed.tracks[track_id].rows]
    for number, track in reviewed.shown.items():
        is_namesake = name and track.individual == name and number != track_id
        if is_namesake and (both := np.intersect1d(own, reviewed.frames[track.rows])).size:
            raise InputError(
                f"Tracks {number} and {track_id} of {result.source.name} are both in frame "
                f"{both[0]}, so they are two animals. If they are one, merge them."
            )


@dataclass(frozen=True)
class Offer:
    """A near miss, and the edit that has answered it, if any has."""

    miss: NearMiss
    answer: Edit | None


def offers(state: ReviewedShapes) -> list[Offer]:
    """The last search's near misses, but for those that lie on a track's mask by now."""
    searches = [edit.layer for edit in state.edits if edit.action == "search"]
    answers = [edit for edit in state.edits if edit.action in ("add", "dismiss") and edit.box]
    taken = state.reviewed.ids_among(state.reviewed.tracks) >= 0
    found = []
    for miss in state.result.at(searches[-1] if searches else "").near_misses():
        boxes = state.shapes["box"][taken & (state.reviewed.frames == miss.frame)].tolist()
        if not any(miss.box.shares_body(Box(*box)) for box in boxes):
            found.append(Offer(miss, _answer_to(miss, answers)))
    return found


def answer_offer(
    draft: Draft, result: SourceResult, frame: int, box: Box, keep: bool, label: str = ""
) -> None:
    """Make a near miss a track, or dismiss it, which teaching takes as a counter-example."""
    same = (o for o in offers(draft.state(result)) if (o.miss.frame, o.miss.box) == (frame, box))
    if not (offer := next(same, None)):
        raise InputError("That near miss has become a track, or the search has changed.")
    if offer.answer and offer.answer.action == "add":
        if not keep or label:
            raise InputError("That near miss is being outlined. Undo that, or wait for its track.")
    elif keep:
        add_animal(draft, result, frame, box, label or offer.miss.label)
    elif not offer.answer:
        draft.add(result, Edit("dismiss", frames=(frame, frame), box=box))


def _answer_to(miss: NearMiss, edits: Iterable[Edit]) -> Edit | None:
    own = [e for e in edits if e.box and e.box.shares_body(miss.box) and _frame(e) == miss.frame]
    return own[-1] if own else None


def _frame(edit: Edit) -> int:
    return edit.frames[0] if edit.other is None else edit.other


def _usual_label(draft: Draft, state: ReviewedShapes) -> str:
    """That of the source's tracks if they have one, or else the run's first target."""
    labels = {state.identity(track)[0] for track in state.reviewed.shown.values()}
    if len(labels) == 1:
        return labels.pop()
    target = draft.run.settings.get("model.target", "")
    return target if isinstance(target, str) else target[0]
