"""The state of tracking in one source: small enough to save every few seconds, and resume from."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import groupby

import numpy as np
import torch

from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame
from pilotfish.runs.near_misses import NearMiss
from pilotfish.runs.tracks import TrackMask
from pilotfish.tracking import near_misses
from pilotfish.tracking.cuts import CutDetector
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.proposers.blobs import Blob
from pilotfish.tracking.watch import Watch
from pilotfish.tracking.window import Window

MOST_AT_ONCE = 100
SAME_MASK_IOU = 0.7


class TrackState(Enum):
    """A tentative track is dropped unless it is confirmed. A lost one may yet be continued."""

    TENTATIVE, CONFIRMED, LOST = range(3)


@dataclass
class Track:
    """One run of masks that may be an animal.

    Attributes:
        key: Identifies its masks until tracks get their final ids.
        first_frame, last_frame: Masks outside these do not count.
        memory: The tracker's newest. Dropped when the track can no longer be continued.
        seed: The tracker's first, kept until it has been tracked backwards from there.
        scores: The frames in which it was scored, each with its logit or a box's confidence.
        scored_px: The length and the area of its mask when it was last scored, and twice before.
        checked_frame: The last in which a detection agreed with it.
        votes: For each label, the summed confidence of the scores that gave it.
        continues: The key of an earlier track of the same animal.
        given_id: The id that a person gave it.
        doubts, rest: How often it has lately been in doubt, and the keyframes until the next time.
        stepped, stride: The frame of the mask tracker's last step, and the frames between steps.
    """

    key: int
    state: TrackState
    first_frame: int
    last_frame: int
    memory: TrackMemory | None
    seed: TrackMemory | None = None
    scores: list[tuple[int, float]] = field(default_factory=list)
    scored_px: list[tuple[float, float]] = field(default_factory=list)
    checked_frame: int = -1
    votes: dict[str, float] = field(default_factory=dict)
    continues: int | None = None
    given_id: int | None = None
    doubts: int = 0
    rest: int = 0
    stepped: int = -1
    stride: int = 1

    def vote(self, label: str, weight: float) -> None:
        self.votes[label] = self.votes.get(label, 0) + weight


@dataclass
class TrackSet:
    """A source's tracks, and the masks made since `take_masks` was last called."""

    by_key: dict[int, Track] = field(default_factory=dict)
    next_key: int = 0
    masks: list[TrackMask] = field(default_factory=list)
    cuts: CutDetector = field(default_factory=CutDetector)
    watch: Watch = field(default_factory=Watch)
    near_misses: list[NearMiss] = field(default_factory=list)

    def active(self, seen_in: Frame | None = None) -> list[tuple[Track, TrackMemory]]:
        """The tracks that are still looked for, or those of them that a frame shows."""
        return [
            (track, track.memory)
            for track in self.by_key.values()
            if track.memory and track.state is not TrackState.LOST
            if seen_in is None or track.last_frame == seen_in.index
        ]

    def open(
        self, frame: Frame, patch: Patch, state: TrackState, memory: TrackMemory | None = None
    ) -> Track:
        """Start a track with its first mask."""
        if memory and len(self.active()) >= MOST_AT_ONCE:
            raise InputError(
                f"Frame {frame.index} holds more than {MOST_AT_ONCE} animals at once, which is "
                "the limit. Raise --model.threshold, or crop the video."
            )
        track = Track(self.next_key, state, frame.index, frame.index, memory, stepped=frame.index)
        self.by_key[track.key] = track
        self.next_key += 1
        self.note(track, frame, patch)
        return track

    def end_shot(self) -> None:
        """No track goes on across a cut."""
        self.watch = Watch()
        for track in list(self.by_key.values()):
            track.memory = None
            self.end(track)

    def end(self, track: Track) -> None:
        """Stop looking for a track. One that was never confirmed is dropped."""
        if track.state is TrackState.TENTATIVE:
            del self.by_key[track.key]
        track.state = TrackState.LOST

    def note(self, track: Track, frame: Frame, patch: Patch, interpolated: bool = False) -> None:
        """Record a mask. It replaces an earlier one of that track and frame."""
        self.masks.append(TrackMask(frame.index, track.key, patch, interpolated))
        track.first_frame = min(track.first_frame, frame.index)
        track.last_frame = max(track.last_frame, frame.index)

    def note_near_misses(self, considered: Iterable[NearMiss], is_photo: bool) -> None:
        """Keep the best of what was scored while the new masks were made."""
        confirmed = {track.key for group in self.animals().values() for track in group}
        masks = (mask for mask in self.masks if mask.track_id in confirmed)
        self.near_misses += near_misses.of_chunk(considered, masks, is_photo)

    def take_masks(self) -> list[TrackMask]:
        """Hand over the new masks, whose `track_id` is a track's key."""
        masks, self.masks = self.masks, []
        return masks

    def animals(self) -> dict[int, list[Track]]:
        """All but tentative tracks, by final id: a person's, or else in order of appearance."""
        groups: dict[int, list[Track]] = {}
        roots: dict[int | None, int] = {}
        for track in (t for t in self.by_key.values() if t.state is not TrackState.TENTATIVE):
            roots[track.key] = roots.get(track.continues, track.key)
            groups.setdefault(roots[track.key], []).append(track)
        animals = {g[0].given_id: g for g in groups.values() if g[0].given_id is not None}
        unnamed = [group for group in groups.values() if group[0].given_id is None]
        unnamed.sort(key=lambda group: min(track.first_frame for track in group))
        return animals | dict(enumerate(unnamed, start=max(animals, default=0) + 1))

    def labels(self) -> dict[int, str]:
        """Each animal's label, by the votes of its tracks."""
        votes = {
            n: sum((Counter(t.votes) for t in g), Counter()) for n, g in self.animals().items()
        }
        return {number: own.most_common(1)[0][0] for number, own in votes.items() if own}

    def final_masks(self, masks: Iterable[TrackMask]) -> Iterator[TrackMask]:
        """Give stored masks, in frame order, their final ids. No animal is reported twice."""
        ids = {track.key: number for number, group in self.animals().items() for track in group}
        for frame, in_frame in groupby(masks, key=lambda mask: mask.frame):
            kept: dict[int, TrackMask] = {}
            for mask in (mask for mask in in_frame if mask.track_id in ids):
                track, number = self.by_key[mask.track_id], ids[mask.track_id]
                repeats = track.given_id is None and any(
                    mask.patch.iou(other.patch) > SAME_MASK_IOU for other in kept.values()
                )
                if track.first_frame <= frame <= track.last_frame and not repeats:
                    kept.setdefault(number, replace(mask, track_id=number))
            yield from (kept[number] for number in sorted(kept))

    def to_bytes(self) -> bytes:
        """Serialise everything."""
        buffer = io.BytesIO()
        torch.save(self, buffer)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, device: torch.device) -> "TrackSet":
        """Restore `to_bytes`. Only tensors, arrays and the records of this package are built."""
        arrays = [
            np.ndarray,
            np.dtype,
            np.dtypes.BoolDType,
            np.dtypes.Float32DType,
            np.dtypes.UInt8DType,
        ]
        allowed = [
            cls,
            CutDetector,
            Watch,
            Blob,
            NearMiss,
            Box,
            Track,
            TrackState,
            TrackMemory,
            Window,
            Patch,
            np.zeros(0).__reduce__()[0],
            *arrays,
        ]
        with torch.serialization.safe_globals(allowed):  # type: ignore[arg-type]
            return torch.load(io.BytesIO(stored), map_location=device, weights_only=True)
