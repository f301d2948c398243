"""Track management: detections at keyframes start tracks, and those of other keyframes confirm."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

import numpy as np
from scipy.special import expit

from pilotfish.geometry import Patch
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source
from pilotfish.tracking.mask_trackers import MaskTracker
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.pacing import GROUP, STRIDES, Pacer
from pilotfish.tracking.proposers.wholeness import SIDE_BY_SIDE
from pilotfish.tracking.search import Detection, Keyframe, Search
from pilotfish.tracking.tracks import SAME_MASK_IOU, Track, TrackSet, TrackState

_PROOF, _ROUTINE, _COMPANIONS = 5, 6, 3
# Of the logarithms of a mask's length and area: from its own before, and from its group's.
_CHANGE, _USUAL = (0.15, 0.35), (0.25, 0.35)


@dataclass(frozen=True)
class TrackConfig:
    """When tracks are confirmed, ended and joined. Margins are logits from the search's threshold.

    Attributes:
        keyframe_s: The time between looks for new animals.
        search_every: The most keyframes from one full search to the next, while nothing is new.
        alignment_iou: How well a track must match a detection of another keyframe to be confirmed.
        require_alignment: If false, three scores above `clear_margin` confirm a track too, and so
            do detections of its parts, as a half-hidden animal is hard to outline.
        tentative_keyframes: After this many, a track that is not confirmed is dropped.
        stray_margin: Three scores in a row this far below the threshold end a track.
        lost_track_buffer_s: The longest dive after which an animal keeps its id.
    """

    keyframe_s: float = 1.0
    search_every: int = 10
    alignment_iou: float = 0.5
    require_alignment: bool = False
    clear_margin: float = 2.0
    tentative_keyframes: int = 3
    stray_margin: float = 4.0
    lost_track_buffer_s: float = 5.0


class SearchTrackManager:
    """Tracks what a search finds, by FLAIR's track alignment."""

    def __init__(self, search: Search, tracker: MaskTracker, config: TrackConfig) -> None:
        self.search, self.models, self.tracker, self.config = search, search.models, tracker, config
        self.name, self.pacer = search.name, Pacer(search.models, tracker)
        self._starter, self._in_groups = tracker, getattr(tracker, "for_groups", lambda: tracker)()
        self.glance = getattr(search.proposer, "glance", None) if config.search_every > 1 else None

    def advance(self, tracks: TrackSet, source: Source, frame: Frame) -> None:
        """Take in the next frame of a source."""
        if len(source.span) == 1:  # a photo has nothing to track or to align with
            for found in self.search.keyframe(frame, is_photo=True).find():
                _record(tracks.open(frame, found.patch, TrackState.CONFIRMED), frame, found)
            return
        cut = self.pacer.advance(tracks, source, frame)
        if cut or frame.index in _keyframes(source, self.config.keyframe_s):
            self._look(tracks, source, self.search.keyframe(frame))

    def _look(self, tracks: TrackSet, source: Source, keyframe: Keyframe) -> None:
        """Search a keyframe if that is due or something new appears, or else tracks in doubt."""
        watch, frame = tracks.watch, keyframe.frame
        watch.wait -= 1
        due, sighted = watch.wait <= 0 or not self.glance, False
        unsettled = self._rescore(tracks, source, keyframe, routine=due)
        due |= bool(unsettled) and watch.wait <= watch.interval // 3  # one search serves both
        bodies = self.pacer.bodies(tracks)
        keyframe.known = [patch for key, patch in bodies.items() if key not in unsettled]
        if self.glance:
            news = watch.news(frame, [patch.box for patch in bodies.values()], searched=due)
            sighted = not due and bool(news) and self.glance(keyframe, news)
        if not (due or sighted or unsettled):
            return
        keyframe.hints = [m.patch for t, m in tracks.active() if t.seed or t.key in unsettled]
        keyframe.focused, count = not (due or sighted), tracks.next_key
        self._search(tracks, source, keyframe)
        if not keyframe.focused:
            watch.back_off(not sighted and tracks.next_key == count, self.config.search_every)

    def _in_doubt(self, track: Track, memory: TrackMemory, frame: Frame) -> bool:
        """Whether to score a track at once: it is new and weak, looked poor, or has changed."""
        clear = _pooled([track]) > self.search.least_logit + self.config.clear_margin
        unproven = track.seed is not None or (len(track.scores) < _PROOF and not clear)
        suspect = _is_poor(track) or _has_changed(track, memory.patch, frame)
        return unproven or (suspect and track.rest <= 0)

    def _search(self, tracks: TrackSet, source: Source, keyframe: Keyframe) -> None:
        frame = keyframe.frame
        detections, bodies = keyframe.find(), self.pacer.bodies(tracks)
        met = [
            track
            for track, _ in tracks.active()
            if track.key not in bodies
            or any(one.patch.overlap(bodies[track.key]) for one in detections)
        ]
        self.pacer.catch_up(tracks, met)
        is_group = len(keyframe.known) + len(detections) > GROUP
        self._starter = self._in_groups if is_group else self.tracker
        self._part_groups(tracks, frame, detections)
        for detection in detections:
            self._associate(tracks, source, frame, detection)
        least = self.search.least_logit
        for track, memory in [] if self.config.require_alignment else tracks.active():
            clear = sum(logit > least + self.config.clear_margin for _, logit in track.scores) >= 3
            pieced = _pieced_iou(memory.patch, detections) > self.config.alignment_iou
            if track.seed and (clear or (pieced and _pooled([track]) > least)):
                self._confirm(tracks, source, track, track.seed)

    def conclude(self, tracks: TrackSet) -> dict[int, float | None]:
        """Drop the animals whose pooled score fails, and return the confidences of the others."""
        for group in tracks.animals().values():
            for track in group if _pooled(group) <= self.search.least_logit else ():
                del tracks.by_key[track.key]
        return {number: float(expit(_pooled(group))) for number, group in tracks.animals().items()}

    def _rescore(
        self, tracks: TrackSet, source: Source, keyframe: Keyframe, routine: bool
    ) -> set[int]:
        """Score the tracks in doubt, and as a `routine` a few more. End those that have failed.

        Doubt that lasts is looked into ever more seldom. A repair goes back to the last check.

        Returns:
            The keys of the tracks that are worth a fresh outline.
        """
        frame, unsettled = keyframe.frame, set[int]()
        waiting = sorted(tracks.active(), key=lambda pair: pair[0].scores[-1][0])
        turns = (_ROUTINE if self.glance else len(waiting)) * routine
        for track, _ in waiting:
            track.rest -= 1
        asked = [t for i, (t, m) in enumerate(waiting) if i < turns or self._in_doubt(t, m, frame)]
        self.pacer.catch_up(tracks, asked)
        chosen = [
            (track, memory)
            for track, memory in tracks.active(frame)
            if any(track is one for one in asked[:turns]) or self._in_doubt(track, memory, frame)
        ]
        scored = keyframe.scored(memory.patch for _, memory in chosen)
        for (track, memory), found in zip(chosen, scored, strict=True):
            changed = _has_changed(track, memory.patch, frame)
            _record(track, frame, found)
            doubted = changed or _is_poor(track)
            track.doubts = track.doubts + 1 if doubted else track.doubts // 2
            track.rest = min(2**track.doubts // 2, self.config.search_every)
            unsettled |= (
                {track.key} if doubted or track.seed or len(track.scores) % 4 == 0 else set()
            )
        self._end_failed(tracks, frame)
        for track, seed in self._in_company(tracks, unsettled):
            self._confirm(tracks, source, track, seed)
            unsettled.remove(track.key)
        return unsettled & {track.key for track, _ in tracks.active()}

    def _in_company(self, tracks: TrackSet, keys: set[int]) -> list[tuple[Track, TrackMemory]]:
        """The tentative tracks that need no second outline, each with its seed.

        They have kept their size, which is the usual one in a group, and have only clear scores.
        """
        least = self.search.least_logit + self.config.clear_margin
        clear = [t for t, _ in tracks.active() if all(logit > least for _, logit in t.scores[-2:])]
        if self.config.require_alignment or len(clear) <= _COMPANIONS:
            return []
        usual = np.median([track.scored_px[-1] for track in clear], axis=0)
        return [
            (track, track.seed)
            for track in clear
            if track.seed and track.key in keys and not track.doubts
            if (np.abs(np.log(track.scored_px[-1] / usual)) < _USUAL).all()
        ]

    def _end_failed(self, tracks: TrackSet, frame: Frame) -> None:
        """End the tracks that have strayed, repeat another, or have stayed tentative for long."""
        config, kept = self.config, list[Patch]()
        for key, patch in self.pacer.bodies(tracks).items():
            track = tracks.by_key[key]
            if (astray := self._astray(track.scores)) is not None:
                track.memory, track.last_frame = None, astray
                tracks.end(track)
            elif any(patch.iou(other) > SAME_MASK_IOU for other in kept):
                self.pacer.catch_up(tracks, [track])
                if key in tracks.by_key:
                    tracks.end(track)
            else:
                kept.append(patch)
        patience = config.tentative_keyframes + 1
        forget_s = frame.time_s - config.lost_track_buffer_s - patience * config.keyframe_s
        for track in list(tracks.by_key.values()):
            if track.state is TrackState.TENTATIVE and len(track.scores) > patience:
                tracks.end(track)
            elif track.state is TrackState.LOST and track.memory and track.memory.seen_s < forget_s:
                track.memory = None

    def _astray(self, scores: list[tuple[int, float]]) -> int | None:
        """The last keyframe worth keeping, if the three since have shown something else."""
        least = self.search.least_logit - self.config.stray_margin
        return scores[-4][0] if len(scores) > 3 and all(s < least for _, s in scores[-3:]) else None

    def _part_groups(self, tracks: TrackSet, frame: Frame, detections: Sequence[Detection]) -> None:
        """A track that holds several animals goes on with one, so that the others get their own."""
        for track, memory in tracks.active(frame):
            whole = memory.patch
            held = [one for one in detections if _could_be_half(one.patch, whole)]
            if len(held) > 1 and min(one.logit for one in held) > track.scores[-1][1] - 1:
                self._restart(tracks, track, frame, held[0])

    def _associate(self, tracks: TrackSet, source: Source, frame: Frame, found: Detection) -> None:
        """Let a detection start a track, confirm one, or repair one that holds only a part."""
        patch = found.patch
        matches = [pair for pair in tracks.active(frame) if pair[1].patch.shares_body(patch)]
        if not matches:
            seed = self._starter.start(self.models, frame, patch)
            track = tracks.open(frame, patch, TrackState.TENTATIVE, seed)
            track.seed = seed
            _record(track, frame, found)
            return
        (track, memory), *others = sorted(matches, key=lambda pair: -pair[1].patch.area)
        lead = found.logit - max(one.scores[-1][1] for one, _ in matches)
        if others and lead < 1 and sum(one.patch.area for _, one in matches) > 0.6 * patch.area:
            return  # animals that cross, outlined as one
        if sum(_could_be_half(one.patch, patch) for _, one in matches) > 1:
            return  # or that lie side by side
        held, overlap = memory.patch, patch.iou(memory.patch)
        if (
            overlap > self.config.alignment_iou
            and track.seed
            and _pooled([track]) > self.search.least_logit
        ):
            self._confirm(tracks, source, track, track.seed)
        longer = patch.length_px > 1.12 * held.length_px and patch.area > 0.9 * held.area
        larger = longer or patch.area > 1.25 * held.area
        as_large = patch.length_px > 0.85 * held.length_px and patch.area > 0.6 * held.area
        cleaner = overlap < 0.8 and as_large
        if (larger and lead > -0.5) or (cleaner and lead > 1):
            for other, _ in others:  # they were parts of this animal too
                del tracks.by_key[other.key]
            memory = self._restart(tracks, track, frame, found)
            if not track.seed:  # the masks since it was last right are made again
                doubted = range(max(track.checked_frame + 1, track.first_frame), frame.index)
                for one in self.pacer.backwards(source, doubted, memory, (), len(tracks.active())):
                    tracks.note(track, one.frame, one.patch, interpolated=not one.memory)
        elif overlap > self.config.alignment_iou and lead > 0:
            track.scores[-1] = frame.index, found.logit
        track.checked_frame = frame.index

    def _restart(
        self, tracks: TrackSet, track: Track, frame: Frame, found: Detection
    ) -> TrackMemory:
        """Go on from a detection. A tentative track also gives up its masks so far."""
        track.memory = self._starter.start(self.models, frame, found.patch)
        track.scores[-1], track.scored_px = (frame.index, found.logit), [_size(found.patch)]
        tracks.note(track, frame, found.patch)
        if track.seed:
            track.seed, track.first_frame = track.memory, frame.index
        return track.memory

    def _confirm(self, tracks: TrackSet, source: Source, track: Track, seed: TrackMemory) -> None:
        """Confirm a track, and follow it backwards until the animal is lost or was known before."""
        track.state, track.seed = TrackState.CONFIRMED, None
        earlier = [
            (other, other.memory)
            for other in tracks.by_key.values()
            if other.state is not TrackState.TENTATIVE
            if other.memory and other.last_frame < track.first_frame
        ]
        scores, memory = track.scores[:1], seed
        shot = range(max(tracks.cuts.shot_start, source.span.start), track.first_frame)
        ahead = sorted(_keyframes(source, self.config.keyframe_s).intersection(shot))
        stops = set(ahead[-1:])
        for one in self.pacer.backwards(source, shot, seed, stops, len(tracks.active())):
            frame, memory = one.frame, one.memory or memory
            for other, last in earlier:
                if frame.index == other.last_frame and one.patch.shares_body(last.patch):
                    return _join(other, track)
            tracks.note(track, frame, one.patch, interpolated=not one.memory)
            if frame.index in stops:
                (found,) = self.search.keyframe(frame).scored([memory.patch])
                scores.append((frame.index, found.logit))
                if (astray := self._astray(scores)) is not None:
                    track.first_frame = astray
                    return None
                # The longer it has looked well, the more keyframes go unscored.
                spared = len(scores) - 2 if found.logit > self.search.least_logit else 0
                del ahead[-1 - min(spared, self.config.search_every - 1) :]
                stops.update(ahead[-1:])
        gaps = [(self._gap(last, memory), other.key) for other, last in earlier]
        if gaps and min(gaps)[0] < 1:
            _join(tracks.by_key[min(gaps)[1]], track)
        return None

    def _gap(self, before: TrackMemory, after: TrackMemory) -> float:
        """How far an animal reappeared from where it was heading, in windows; inf if it cannot."""
        same_size = 0.5 < after.area_px / before.area_px < 2
        if not (same_size and 0 < after.seen_s - before.seen_s <= self.config.lost_track_buffer_s):
            return math.inf
        expected, found = before.expected(after.seen_s), after.window
        distance = math.hypot(expected.x - found.x, expected.y - found.y)
        return distance / max(found.width, found.height)


@lru_cache(maxsize=1)
def _keyframes(source: Source, keyframe_s: float) -> set[int]:
    """Evenly spaced frames, among them the first and the last; five even in a short clip.

    Each moves by up to a tenth of the spacing, to a frame in which the mask tracker steps anyway.
    """
    span = source.span
    times_s = source.reader.times_s[span.start : span.stop]
    count = max(round(np.ptp(times_s) / keyframe_s) + 1, 5)
    keys = np.searchsorted(times_s, np.linspace(times_s[0], times_s[-1], count))
    first, *inner, last = (keys + span.start).tolist()
    slack = len(span) // count // 10

    def stepped_near(key: int) -> int:
        near = sorted(range(key - slack, key + slack + 1), key=lambda at: abs(at - key))
        near = [at for at in near if first <= at <= last]
        return max(near, key=lambda at: max(one for one in STRIDES if (at + 1) % one == 0))

    return {first, *map(stepped_near, inner), last}


def _record(track: Track, frame: Frame, found: Detection) -> None:
    track.scores.append((frame.index, found.logit))
    track.scored_px = [*track.scored_px[-2:], _size(found.patch)]
    track.vote(found.label, float(expit(found.logit)))


def _could_be_half(body: Patch, pair: Patch) -> bool:
    """Whether a mask may be one of two animals that lie side by side in another."""
    holds = body.overlap(pair) > max(body.area / 2, pair.area / 4)
    return holds and body.length_px > SIDE_BY_SIDE * pair.length_px


def _pieced_iou(whole: Patch, detections: Sequence[Detection]) -> float:
    """How well several detections make up one mask, as they do for an animal behind a fence."""
    parts = [one.patch for one in detections if one.patch.shares_body(whole)]
    shared = sum(part.overlap(whole) for part in parts)
    return shared / (whole.area + sum(p.area for p in parts) - shared) if len(parts) > 1 else 0


def _is_poor(track: Track) -> bool:
    return track.scores[-1][1] < _pooled([track]) - 2


def _has_changed(track: Track, patch: Patch, frame: Frame) -> bool:
    """Whether its mask has a part more or less than its last scored ones, edges aside."""
    change = np.log(np.divide(_size(patch), track.scored_px))
    change = change if patch.box.touches_edge(frame.box) else np.abs(change)
    return bool((change > _CHANGE).any(axis=1).all())


def _size(patch: Patch) -> tuple[float, float]:
    """Length and area, with room for the few pixels by which a small mask flickers."""
    return patch.length_px + 15, patch.area + 300


def _join(earlier: Track, later: Track) -> None:
    later.continues, earlier.state, earlier.memory = earlier.key, TrackState.LOST, None


def _pooled(tracks: Iterable[Track]) -> float:
    """The mean of the better half of the scores: glare and dives hide an animal, and often."""
    logits = sorted((logit for track in tracks for _, logit in track.scores), reverse=True)
    return fmean(logits[: len(logits) // 2 + 1])
