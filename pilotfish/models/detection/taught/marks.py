"""What a person has marked in each frame: from a file of boxes, or from the review of a run."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from pilotfish.annotations.boxes import LabelledBox
from pilotfish.geometry import Box
from pilotfish.media.sources import Source
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.spacing import evenly
from pilotfish.utils.wording import counted

log = logging.getLogger(__name__)


class Verdict(Enum):
    """An example, a counter-example, or a track that nobody has judged."""

    ANIMAL, OTHER, UNDECIDED = range(3)


@dataclass(frozen=True)
class Mark:
    """A box with what it is."""

    box: Box
    verdict: Verdict
    label: str = ""
    track_id: int | None = None


@dataclass(frozen=True)
class MarkedFrame:
    """Only in a `checked` frame is all that lies outside the marks known to be background."""

    source: Source
    frame: int
    marks: tuple[Mark, ...]
    checked: bool


def frames_from_boxes(
    sources: Sequence[Source],
    boxes: Mapping[str, Sequence[LabelledBox]],
    labels: Mapping[str, str],
    checked: bool,
) -> list[MarkedFrame]:
    """The frames that have boxes. Classes that `labels` does not name are counter-examples."""
    frames = []
    for source in sources:
        marks = defaultdict(list)
        for one in boxes[source.name]:
            verdict = Verdict.ANIMAL if one.label in labels else Verdict.OTHER
            label = labels.get(one.label, one.label)
            marks[one.frame].append(Mark(one.box, verdict, label, one.track_id))
        frames += [MarkedFrame(source, at, tuple(own), checked) for at, own in marks.items()]
    return frames


def empty_frames(
    sources: Sequence[Source], marked: Sequence[MarkedFrame], count: int
) -> list[MarkedFrame]:
    """Up to `count` frames taken as empty: those more than a second from any marked one."""
    if not count:
        return []
    taken, free = defaultdict(list), []
    for one in marked:
        taken[one.source.name].append(one.frame)
    for source in sources:
        times_s = source.reader.times_s
        own_s = np.r_[-np.inf, np.sort(times_s[taken[source.name]]), np.inf]
        after = np.searchsorted(own_s, times_s)
        apart = np.minimum(own_s[after] - times_s, times_s - own_s[after - 1]) > 1
        free += [(source, int(frame)) for frame in np.flatnonzero(apart)]
    return [MarkedFrame(*free[at], (), True) for at in evenly(np.arange(len(free)), count)]


def frames_from_review(run: TrackingRun) -> list[MarkedFrame]:
    """The frames of the tracks that a person has judged or boxed, and those that they checked.

    A review that only drops tracks vouches for the others of the same sources.
    """
    results = [one for one in run.results() if one.edits() or _given_tracks(one)]
    pairs = zip(results, run.footage(results), strict=True)
    frames = [frame for result, source in pairs for frame in _reviewed_frames(result, source)]
    if frames and not any(m.verdict is Verdict.ANIMAL for f in frames for m in f.marks):
        log.info(
            "No track was marked as kept, so those left in the %s with edits are examples.",
            counted(len(results), "source"),
        )
        frames = [replace(one, marks=tuple(map(_vouched, one.marks))) for one in frames]
    return [
        f for f in frames if f.checked or any(m.verdict is not Verdict.UNDECIDED for m in f.marks)
    ]


def thin_out(frames: Sequence[MarkedFrame], most: int) -> list[MarkedFrame]:
    """Up to `most` frames, shared among the classes and spread over each one's tracks."""
    if len(frames) <= most:
        return list(frames)
    all_checked = all(one.checked for one in frames)
    tracks: dict[tuple, dict[tuple, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, one in enumerate(frames):
        if one.checked and not all_checked:  # these few are the best of a review
            tracks["checked",][one.source.name, at].append(at)
        for mark in one.marks:
            if mark.verdict is not Verdict.UNDECIDED:
                tracks[mark.verdict, mark.label][one.source.name, mark.track_id].append(at)
    kept: set[int] = set()
    for done, own in enumerate(sorted(tracks.values(), key=len)):
        share = max((most - len(kept)) // (len(tracks) - done), 1)
        each = math.ceil(share / len(own))
        spread = [evenly(np.unique(at), each) for at in own.values()]
        kept.update(evenly(np.unique(np.concatenate(spread)), share).tolist())
    return [frames[at] for at in sorted(kept)]


def _given_tracks(result: SourceResult) -> set[int]:
    """Those that began with a person's box, and so have no confidence."""
    return {track for track, value in result.source.confidences.items() if value is None}


def _reviewed_frames(result: SourceResult, source: Source) -> Iterator[MarkedFrame]:
    reviewed, given, marks = result.reviewed(), _given_tracks(result), defaultdict(list)
    tracks = reviewed.tracks
    labels = {n: reviewed.identity(track, result.labels, {})[0] for n, track in tracks.items()}
    for mask in result.reviewed_masks(reviewed, hidden=True):
        track, number, is_checked = (
            tracks[mask.track_id],
            mask.track_id,
            mask.frame in reviewed.checked,
        )
        if track.decision == "dropped":
            verdict = Verdict.OTHER
        elif track.is_shown and (track.is_judged or number in given or is_checked):
            verdict = Verdict.ANIMAL
        elif track.is_shown:
            verdict = Verdict.UNDECIDED
        else:
            continue
        marks[mask.frame].append(Mark(mask.patch.box, verdict, labels[number], number))
    for edit in result.edits():
        if edit.action == "dismiss" and edit.box:
            marks[edit.frames[0]].append(Mark(edit.box, Verdict.OTHER))
    for frame in sorted(marks.keys() | reviewed.checked):
        # What is dropped on top of an animal is a part or a second outline, and no look-alike.
        animals = [mark.box for mark in marks[frame] if mark.verdict is Verdict.ANIMAL]
        own = (
            m for m in marks[frame] if m.box in animals or not any(map(m.box.shares_body, animals))
        )
        yield MarkedFrame(source, frame, tuple(own), frame in reviewed.checked)


def _vouched(mark: Mark) -> Mark:
    return replace(mark, verdict=Verdict.ANIMAL) if mark.verdict is Verdict.UNDECIDED else mark
