"""Masks from a person's or a detector's boxes, which take the place of proposals and CLIP."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

import numpy as np
from scipy.optimize import linear_sum_assignment

from pilotfish.annotations.boxes import LabelledBox
from pilotfish.geometry import Patch
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source
from pilotfish.models.foundation import FoundationModels
from pilotfish.tracking.mask_trackers import MaskTracker
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.outline import outline_box
from pilotfish.tracking.pacing import Pacer
from pilotfish.tracking.tracks import Track, TrackSet, TrackState

LINK_IOU = 0.2


class BoxTrackManager:
    """Segments every box. A person's boxes are also followed through the frames that have none.

    A box with a confidence is a detector's. It is not followed, or one false box would become a
    long track. Boxes without an id join the track that they overlap.
    """

    name = "boxes"

    def __init__(
        self, models: FoundationModels, tracker: MaskTracker, boxes: Sequence[LabelledBox]
    ) -> None:
        self.models, self.tracker, self.pacer = (
            models,
            tracker,
            Pacer(models, tracker, _is_followed),
        )
        self._by_frame = {i: list(own) for i, own in groupby(boxes, key=lambda box: box.frame)}

    def advance(self, tracks: TrackSet, source: Source, frame: Frame) -> None:
        """Take in the next frame of a source."""
        if boxes := self._by_frame.get(frame.index, []):
            self.pacer.catch_up(tracks)
        named = {box.track_id for box in boxes} - {None}
        for boxed, _ in tracks.active():
            if boxed.given_id in named and _is_followed(boxed):
                boxed.stepped = frame.index  # its box takes the place of this step
        if source.reader.frame_count > 1:
            self.pacer.advance(tracks, source, frame)
        if boxes:
            self.pacer.catch_up(tracks)
        for box, track in zip(boxes, self._owners(tracks, frame, boxes), strict=True):
            others = [other.box for other in boxes if other is not box]
            if (patch := outline_box(self.models.sam, frame, box.box, others)).area:
                self._take(tracks, source, frame, box, patch, track)
        for track in tracks.by_key.values():
            stepped = track.stepped == frame.index or not _is_followed(track)
            if track.memory and stepped and track.memory.lost(frame):
                track.state, track.memory = TrackState.LOST, None

    def conclude(self, tracks: TrackSet) -> dict[int, float | None]:
        """Return each animal's confidence: the detector's mean, or None for a person's boxes."""
        return {
            number: fmean(value for _, value in track.scores) if track.scores else None
            for number, (track,) in tracks.animals().items()
        }

    def _owners(
        self, tracks: TrackSet, frame: Frame, boxes: list[LabelledBox]
    ) -> list[Track | None]:
        """The track of each box, by its id or else by overlap."""
        by_id = {t.given_id: t for t in tracks.by_key.values() if t.given_id is not None}
        owners = [by_id.get(box.track_id) if box.track_id is not None else None for box in boxes]
        free = [pair for pair in tracks.active() if pair[0].given_id is None]
        overlaps = np.zeros((len(boxes), len(free)))
        for row, column in np.ndindex(overlaps.shape):
            expected = free[column][1].body(frame).box
            overlaps[row, column] = boxes[row].box.iou(expected) * (boxes[row].track_id is None)
        for row, column in zip(*linear_sum_assignment(overlaps, maximize=True), strict=True):
            if overlaps[row, column] > LINK_IOU:
                owners[row] = free[column][0]
        return owners

    def _take(
        self,
        tracks: TrackSet,
        source: Source,
        frame: Frame,
        box: LabelledBox,
        patch: Patch,
        track: Track | None,
    ) -> None:
        is_photo, is_new = source.reader.frame_count == 1, track is None
        memory: TrackMemory | None
        if track and track.memory and box.confidence is not None:
            memory = track.memory.seen(frame, patch, crowded=False)
        else:
            memory = None if is_photo else self.tracker.start(self.models, frame, patch)
        if track is None:
            track = tracks.open(frame, patch, TrackState.CONFIRMED, memory)
            track.given_id = box.track_id
        else:
            tracks.note(track, frame, patch)
            track.memory, track.state, track.stepped = memory, TrackState.CONFIRMED, frame.index
        track.vote(box.label, 1)
        if box.confidence is not None:
            track.scores.append((frame.index, box.confidence))
        elif is_new and memory:
            shot = range(max(tracks.cuts.shot_start, source.span.start), frame.index)
            for one in self.pacer.backwards(source, shot, memory):
                tracks.note(track, one.frame, one.patch, interpolated=not one.memory)


def _is_followed(track: Track) -> bool:
    """Only a detector's boxes have scores."""
    return not track.scores
