"""Events: sightings are linked through time by the camera's motion, and their evidence is pooled.

Things of one class that are seen together are one event, and those that follow each other are two.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import dist

import numpy as np

from pilotfish.geometry import Box
from pilotfish.inspection.settings import Settings
from pilotfish.runs.events import Event
from pilotfish.runs.evidence import Reading, Sighting

_PICTURE = Box(0, 0, 1, 1)
_UNSEEN_S = 2.0  # for which a thing may be missed while it should be in view
_SLACK = 0.04  # of the picture, by which a thing may be off its expected place
_BLIND_SLACK_A_S = 0.5  # and by which that grows while the camera's motion is unknown
_CLEAR_SHARE = 0.003  # from which a change is worth a closer look
_PHOTO_CAUTION = 2  # a photo has no other frame to bear a sighting out


@dataclass(frozen=True)
class _Seen:
    """One frame of a thing. It stands for the time from `start_s` to `end_s`."""

    reading: Reading
    sightings: list[Sighting]
    start_s: float
    end_s: float

    @property
    def share(self) -> float:
        return sum(one.share for one in self.sightings)

    @property
    def confidence(self) -> float:
        return sum(one.share * one.confidence for one in self.sightings) / self.share

    @property
    def box(self) -> Box:
        return _around(one.box for one in self.sightings)


@dataclass(eq=False)
class _Thing:
    """`expected` is where the camera's motion has taken it. It may also ride with the camera."""

    class_id: int
    seen: list[_Seen] = field(default_factory=list)
    expected: Box = _PICTURE
    slack: float = _SLACK
    riding: float = 0.0  # the evidence that it does

    @property
    def span_s(self) -> tuple[float, float]:
        return self.seen[0].start_s, self.seen[-1].end_s

    @property
    def is_endless(self) -> bool:
        """Whether it has reached right across the picture, as a pipe does."""
        return any(max(one.box.width, one.box.height) > 0.98 for one in self.seen)

    def fit(self, box: Box) -> float:
        """How well a sighting's box agrees with it, from 0 to 1."""
        moved = _shared(self.expected.padded(self.slack), box)
        stayed = _shared(self.seen[-1].box.padded(_SLACK), box)
        return max(moved, stayed * (self.riding >= 0) * 0.9)

    def take(self, seen: _Seen) -> None:
        if self.seen:
            self.riding += seen.box.iou(self.seen[-1].box) - seen.box.iou(_inside(self.expected))
        self.seen.append(seen)
        self.expected, self.slack = seen.box, _SLACK


def has_changed(before: Reading, after: Reading) -> bool:
    """Whether something has come or gone, so that the frames between are worth a look."""
    earlier, later = ([s for s in r.sightings if s.share >= _CLEAR_SHARE] for r in (before, after))
    if {one.class_id for one in earlier} != {one.class_id for one in later}:
        return True
    return not all(
        any(
            one.class_id == other.class_id
            and max(_shared(box, one.box) for box in (other.box, _moved(other.box, after))) > 0.5
            for other in earlier
        )
        for one in later
    )


def find_events(
    readings: Sequence[Reading],
    limits_s: tuple[float, float] | None,
    classes: Sequence[str],
    settings: Settings,
) -> list[Event]:
    """A source's events by time. `limits_s` are its first and last times; a photo has none."""
    times_s = [one.time_s for one in readings]
    edges_s = [times_s[0], *np.convolve(times_s, [0.5, 0.5])[1:-1], (limits_s or [0])[-1]]
    things = [one for one in _linked(readings, edges_s) if _holds(one, settings, not limits_s)]
    events = [_event(one, classes, not limits_s) for one in _joined(things)]
    return sorted(events, key=lambda one: (one.first_frame, one.best_frame, one.class_name))


def _linked(readings: Sequence[Reading], edges_s: Sequence[float]) -> Iterator[_Thing]:
    """Each sighting joins the thing that it fits best, so that a broken mask stays one thing."""
    present: list[_Thing] = []
    for at, reading in enumerate(readings):
        start_s, end_s, found = edges_s[at], edges_s[at + 1], dict[_Thing, list[Sighting]]()
        for thing in present:
            thing.expected = _moved(thing.expected, reading)
            if reading.motion is None:
                thing.slack += _BLIND_SLACK_A_S * (reading.time_s - readings[at - 1].time_s)
        for one in reading.sightings:
            fits = {t: t.fit(one.box) for t in present if t.class_id == one.class_id}
            best = max(fits, key=lambda t: fits[t] + _inside(t.expected).iou(one.box), default=None)
            found.setdefault(
                best if best and fits[best] > 0.3 else _Thing(one.class_id), []
            ).append(one)
        for thing, sightings in found.items():
            present += [thing] * (not thing.seen)
            thing.take(_Seen(reading, sightings, float(start_s), float(end_s)))
        over = [t for t in present if t not in found and _is_over(t, reading)]
        present = [thing for thing in present if thing not in over]
        yield from over
    yield from present


def _is_over(thing: _Thing, reading: Reading) -> bool:
    has_left = thing.riding <= 0 and _shared(thing.expected, _PICTURE) < 0.1
    return has_left or reading.time_s - thing.seen[-1].reading.time_s > _UNSEEN_S


def _holds(thing: _Thing, settings: Settings, is_photo: bool) -> bool:
    """Whether it is more than a speck or a flicker."""
    largest, confidence = max(one.share for one in thing.seen), _confidence(thing)
    if is_photo:
        is_sure = 1 - confidence <= (1 - settings.min_confidence) / _PHOTO_CAUTION
        return is_sure and largest >= _PHOTO_CAUTION * settings.min_area_share
    seen_s = sum(one.end_s - one.start_s for one in thing.seen)
    is_lasting = seen_s >= settings.min_duration_s
    return (
        is_lasting and largest >= settings.min_area_share and confidence >= settings.min_confidence
    )


def _confidence(thing: _Thing) -> float:
    durations_s = np.array([one.end_s - one.start_s for one in thing.seen]) + 1e-9
    weights = durations_s * [one.share for one in thing.seen]
    mean = np.average([one.confidence for one in thing.seen], weights=weights)
    return float(mean * min(durations_s.sum() / (np.ptp(thing.span_s) + 1e-9), 1))


def _joined(things: list[_Thing]) -> list[_Thing]:
    """Things that are seen together, and the pieces of one that has no end in view."""
    joined: list[_Thing] = []
    latest: dict[int, tuple[_Thing, bool]] = {}
    for thing in sorted(things, key=lambda one: one.span_s):
        earlier, is_endless = latest.get(thing.class_id, (None, False))
        if earlier is not None:
            shared_s = min(earlier.span_s[1], thing.span_s[1]) - thing.span_s[0]
            shorter_s = min(np.ptp(earlier.span_s), np.ptp(thing.span_s))
            if shared_s >= (0 if is_endless or thing.is_endless else shorter_s / 2):
                earlier.seen = _merged(earlier.seen, thing.seen)
                latest[thing.class_id] = earlier, is_endless or thing.is_endless
                continue
        joined.append(thing)
        latest[thing.class_id] = thing, thing.is_endless
    return joined


def _merged(first: list[_Seen], second: list[_Seen]) -> list[_Seen]:
    by_frame = {one.reading.frame: one for one in first}
    for one in second:
        earlier = by_frame.get(one.reading.frame)
        sightings = one.sightings + (earlier.sightings if earlier else [])
        by_frame[one.reading.frame] = _Seen(one.reading, sightings, one.start_s, one.end_s)
    return [by_frame[frame] for frame in sorted(by_frame)]


def _event(thing: _Thing, classes: Sequence[str], is_photo: bool) -> Event:
    def merit(one: _Seen) -> tuple[bool, float]:
        central = 1 - dist(one.box.centre, _PICTURE.centre)
        return one.reading.is_pictured, one.share * one.confidence * central

    best = max(thing.seen, key=merit)
    times_s = [None if is_photo else round(s, 3) for s in (*thing.span_s, best.reading.time_s)]
    return Event(
        classes[thing.class_id],
        thing.seen[0].reading.frame,
        thing.seen[-1].reading.frame,
        best.reading.frame,
        times_s[0],
        times_s[1],
        times_s[2],
        best.box,
        round(best.share, 4),
        round(_confidence(thing), 3),
    )


def _moved(box: Box, reading: Reading) -> Box:
    """Where a box of the reading before lies in this one."""
    if reading.motion is None:
        return box
    motion = np.reshape(reading.motion, (2, 3))
    x, y = (motion @ [*box.centre, 1]).tolist()
    zoom = float(abs(np.linalg.det(motion[:, :2])) ** 0.5)
    return Box(
        x - zoom * box.width / 2, y - zoom * box.height / 2, zoom * box.width, zoom * box.height
    )


def _inside(box: Box) -> Box:
    return box.intersection(_PICTURE)


def _shared(box: Box, other: Box) -> float:
    """The share of the smaller that lies in the larger."""
    return box.intersection(other).area / max(min(box.area, other.area), 1e-9)


def _around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*(box.corners for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))
