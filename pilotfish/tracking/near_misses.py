"""Choosing the few near misses that are worth a person's look, of all that a search has scored."""

from collections.abc import Iterable

from pilotfish.runs.near_misses import NearMiss
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackMask

REACH = 2.0
"""How far below the threshold a near miss may be, in logits."""

_IN_A_PHOTO, _IN_A_CHUNK = 30, 3
_LEAST_IN_A_VIDEO, _SECONDS_FOR_ONE = 10, 20


def of_chunk(
    scored: Iterable[NearMiss], masks: Iterable[TrackMask], is_photo: bool
) -> list[NearMiss]:
    """The likeliest in each place of a few seconds, beside the `masks` of confirmed tracks."""
    kept, masks = list[NearMiss](), list(masks)
    for one in sorted(scored, key=lambda one: -one.confidence):
        tracked = (mask.patch.box for mask in masks if mask.frame == one.frame)
        if not any(map(one.box.shares_body, [*tracked, *(other.box for other in kept)])):
            kept.append(one)
    return kept[: _IN_A_PHOTO if is_photo else _IN_A_CHUNK]


def of_source(
    chunks: Iterable[NearMiss], result: SourceResult, duration_s: float
) -> list[NearMiss]:
    """The likeliest of those that did not end up in one of the result's tracks."""
    free = [
        one
        for one in sorted(chunks, key=lambda one: -one.confidence)
        if not any(one.box.shares_body(mask.patch.box) for mask in result.frame_masks(one.frame))
    ]
    return free[: _LEAST_IN_A_VIDEO + int(duration_s / _SECONDS_FOR_ONE)] if duration_s else free
