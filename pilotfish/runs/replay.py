"""Replaying edits over masks, which are given as rows: a frame, a track id and a layer for each.

What an edit does in a frame depends on no other frame, so one frame can be replayed alone.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from pilotfish.errors import InputError
from pilotfish.runs.edits import OF_A_SEARCH, Edit
from pilotfish.utils.wording import some_of

HIDDEN = -1
_DECISIONS = {
    **{"drop": "dropped", "keep": "kept", "merge": "merged", "split": "split"},
    **{"add": "added", "mend": "mended", "withdraw": "withdrawn"},
}
_OF_A_SOURCE = "check", "dismiss", "facts", "search"


@dataclass(frozen=True)
class Marks:
    """What a person has measured of a track, by frame.

    Attributes:
        counted: First frame, last frame and whether they count. Later ones override.
        lines: From the snout to the tail.
        beats: The frames in which the tail is furthest to one side.
        drawn: The frames whose masks a person outlined.
    """

    counted: tuple[tuple[int, int, bool], ...] = ()
    lines: Mapping[int, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    beats: frozenset[int] = frozenset()
    drawn: frozenset[int] = frozenset()

    def with_edit(self, edit: Edit) -> "Marks":
        frame = edit.frames[0]
        match edit.action:
            case "count" | "skip":
                return replace(
                    self, counted=(*self.counted, (*edit.frames, edit.action == "count"))
                )
            case "line":
                lines = {**self.lines, frame: edit.points}
                return replace(self, lines={at: line for at, line in lines.items() if line})
            case "beat":
                return replace(self, beats=self.beats ^ {frame})
            case "add" | "mend":
                return replace(self, drawn=self.drawn | {edit.other or 0})
        return self

    def within(self, first: float, last: float) -> "Marks":
        """Those of a part of the track."""
        spans = ((max(a, first), min(b, last), counts) for a, b, counts in self.counted)
        return Marks(
            tuple((int(a), int(b), counts) for a, b, counts in spans if a <= b),
            {at: line for at, line in self.lines.items() if first <= at <= last},
            frozenset(at for at in self.beats if first <= at <= last),
            frozenset(at for at in self.drawn if first <= at <= last),
        )

    def joined(self, other: "Marks") -> "Marks":
        """With those of a track that is merged in, which give way."""
        lines = {**other.lines, **self.lines}
        counted = other.counted + self.counted
        return Marks(counted, lines, self.beats | other.beats, self.drawn | other.drawn)


@dataclass
class ReviewedTrack:
    """A track as the edits leave it.

    Attributes:
        rows: Its masks, in frame order.
        decision: The last one, as in the `review` column, or "dropped" or "withdrawn".
        label: A person's.
        origin: The edit that added it, if one did.
    """

    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    decision: str | None = None
    label: str = ""
    individual: str = ""
    marks: Marks = field(default_factory=Marks)
    origin: Edit | None = None

    @property
    def is_shown(self) -> bool:
        return self.decision not in ("dropped", "withdrawn")

    @property
    def is_judged(self) -> bool:
        """Whether a person has decided anything about it."""
        return self.decision not in (None, "new", "withdrawn")


class Reviewed:
    """A source's tracks after its edits. `layers` has each row's place in `layers_of(edits)`.

    Attributes:
        last_id: The highest in use, from which new tracks are numbered.
        checked: The frames in which a person has marked every animal.
    """

    def __init__(
        self, frames: ArrayLike, ids: ArrayLike, layers: ArrayLike = 0, last_id: int = 0
    ) -> None:
        self.frames, self._ids = np.asarray(frames, int), np.asarray(ids, int)
        self.layers = np.broadcast_to(layers, self.frames.shape)
        self.layer_names, self.checked = [""], set[int]()
        self._origins: dict[tuple[int, int], Edit] = {}
        self._by_origin = _grouped(self.layers, self._ids, self.frames)
        self._tracks = defaultdict[int, ReviewedTrack](ReviewedTrack)
        for (layer, track_id), rows in self._by_origin.items():
            if not layer:
                self._tracks[track_id].rows = rows
        self.last_id = max([last_id, *self._tracks])

    @property
    def tracks(self) -> dict[int, ReviewedTrack]:
        """Those that have masks, dropped ones included, by id."""
        return {n: one for n, one in sorted(self._tracks.items()) if one.rows.size}

    @property
    def shown(self) -> dict[int, ReviewedTrack]:
        """Those that are in the results."""
        return {n: one for n, one in self.tracks.items() if one.is_shown}

    @property
    def track_ids(self) -> np.ndarray:
        """Each row's track in the results, or `HIDDEN`."""
        return self.ids_among(self.shown)

    def ids_among(self, tracks: Mapping[int, ReviewedTrack]) -> np.ndarray:
        """Each row's track if it is one of these, or else `HIDDEN`."""
        ids = np.full(len(self.frames), HIDDEN)
        for track_id, track in tracks.items():
            ids[track.rows] = track_id
        return ids

    def identity(
        self, track: ReviewedTrack, labels: Mapping[int, str], scores: Mapping[int, float | None]
    ) -> tuple[str, float | None]:
        """A track's label and confidence, given those of the tracks as they were tracked.

        Of a merged track, they are the commonest and the mean over its frames.
        """
        origins = self.layers[track.rows].astype(np.int64) << 32 | self._ids[track.rows]
        parts = []
        for origin, count in zip(*np.unique(origins, return_counts=True), strict=True):
            edit = self._origins.get(key := divmod(int(origin), 1 << 32))
            known = (
                (edit.text, edit.confidence)
                if edit
                else (labels.get(key[1], ""), scores.get(key[1]))
            )
            parts.append((int(count), *known))
        scored = [(value, count) for count, _, value in parts if value is not None]
        confidence = fmean(*zip(*scored, strict=True)) if scored else None
        return track.label or max(parts, key=lambda part: part[0])[1], confidence

    def replay(self, edits: Sequence[Edit]) -> "Reviewed":
        """Apply edits that were checked when they were made."""
        for edit in edits:
            self.apply(edit)
        return self

    def apply(self, edit: Edit) -> None:
        if edit.layer not in self.layer_names:
            self.layer_names.append(edit.layer)
        if edit.action in _OF_A_SOURCE:
            self.checked ^= {edit.frames[0]} if edit.action == "check" else set()
            return
        track = self._tracks[edit.track_id]
        if edit.action in _DECISIONS:
            track.decision = _DECISIONS[edit.action]
        elif edit.action not in OF_A_SEARCH and not (track.is_judged and track.is_shown):
            track.decision = "kept"
        track.marks = track.marks.with_edit(edit)
        match edit.action:
            case "label":
                track.label = edit.text
            case "individual":
                track.individual = edit.text
            case "merge":
                self._merge(track, self._tracks.pop(edit.other or 0, ReviewedTrack()))
            case "split":
                self._split(track, edit.other or 0)
            case "omit":
                track.rows = self._outside(track.rows, edit.frames)
            case "mend":
                track.rows = self._joined(self._outside(track.rows, edit.frames), self._new(edit))
            case "add" | "find":
                if edit.track_id > self.last_id:
                    track.decision, track.origin = track.decision or "new", edit
                elif track.decision in ("new", "withdrawn"):
                    track.decision = None
                track.rows, self.last_id = self._new(edit), max(self.last_id, edit.track_id)

    def check(self, edit: Edit) -> None:
        """Refuse an edit that is impossible now."""
        if edit.action in (*_OF_A_SOURCE, "add", "find"):
            return
        for number in (
            (edit.track_id, edit.other or 0) if edit.action == "merge" else (edit.track_id,)
        ):
            if number not in self._tracks or not self._tracks[number].rows.size:
                present = some_of(list(map(str, self.tracks)), 30) or "none"
                raise InputError(
                    f"Cannot {edit}: there is no track {number}. The tracks are: {present}."
                )
            if edit.action not in ("drop", "keep", "label") and not self._tracks[number].is_shown:
                raise InputError(f"Cannot {edit}: track {number} is dropped. Keep it first.")
        if edit.action == "merge" and edit.other == edit.track_id:
            raise InputError(f"Cannot {edit}. Give two different tracks.")
        own = self.frames[rows := self._tracks[edit.track_id].rows]
        if edit.action == "split" and not own[0] < (edit.other or 0) <= own[-1]:
            raise InputError(f"Cannot {edit}: give a frame after {own[0]} and up to {own[-1]}.")
        left = len(self._outside(rows, edit.frames))
        if edit.action in ("omit", "count", "skip", "line", "beat") and left == len(rows):
            raise InputError(f"Cannot {edit}: the track has no mask there.")
        if edit.action == "omit" and not left:
            raise InputError(f"Cannot {edit}: nothing would be left. Drop the track instead.")

    def _merge(self, track: ReviewedTrack, other: ReviewedTrack) -> None:
        """An animal has one mask a frame, so where both have one the first track's stays."""
        added = other.rows[~np.isin(self.frames[other.rows], self.frames[track.rows])]
        track.rows, track.marks = self._joined(track.rows, added), track.marks.joined(other.marks)
        track.label, track.individual = (
            track.label or other.label,
            track.individual or other.individual,
        )

    def _split(self, track: ReviewedTrack, frame: int) -> None:
        """The later part may be another animal, so it is not the same individual."""
        self.last_id += 1
        later, marks = self.frames[track.rows] >= frame, track.marks
        self._tracks[self.last_id] = ReviewedTrack(
            track.rows[later], "split", track.label, marks=marks.within(frame, np.inf)
        )
        track.rows, track.marks = track.rows[~later], marks.within(0, frame - 1)

    def _new(self, edit: Edit) -> np.ndarray:
        """The rows that an edit brings in. A person's layer has one track, numbered 0."""
        key = self.layer_names.index(edit.layer), (edit.other or 0) * (edit.action == "find")
        if not edit.layer:
            return np.zeros(0, int)
        self._origins[key] = edit
        return self._by_origin.get(key, np.zeros(0, int))

    def _outside(self, rows: np.ndarray, frames: tuple[int, int]) -> np.ndarray:
        return rows[(self.frames[rows] < frames[0]) | (self.frames[rows] > frames[1])]

    def _joined(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        both = np.concatenate([rows, others])
        return both[np.argsort(self.frames[both])]


def _grouped(
    layers: np.ndarray, ids: np.ndarray, frames: np.ndarray
) -> dict[tuple[int, int], np.ndarray]:
    order = np.lexsort((frames, ids, layers))
    breaks = np.flatnonzero(np.diff(ids[order]) | np.diff(layers[order])) + 1
    groups = np.split(order, breaks) if order.size else []
    return {(int(layers[rows[0]]), int(ids[rows[0]])): rows for rows in groups}
