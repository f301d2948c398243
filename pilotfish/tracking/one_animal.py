"""Following one mask that a person has given, with no search."""

from collections.abc import Iterator

from pilotfish.geometry import Patch
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source
from pilotfish.models.foundation import FoundationModels
from pilotfish.runs.tracks import TrackMask
from pilotfish.tracking.mask_trackers import WindowTracker
from pilotfish.tracking.pacing import Pacer
from pilotfish.tracking.tracks import TrackSet, TrackState


def follow_animal(
    models: FoundationModels, source: Source, frame: Frame, patch: Patch, way: range
) -> Iterator[TrackMask]:
    """Its masks from the next or the previous frame on, until it is lost or the shot ends."""
    tracker, tracks = WindowTracker(), TrackSet()
    pacer, memory = Pacer(models, tracker), tracker.start(models, frame, patch)
    tracks.cuts.is_cut(frame)
    if way.step < 0:
        for one in pacer.backwards(source, way[::-1], memory):
            if tracks.cuts.is_cut(one.frame):
                return
            yield TrackMask(one.frame.index, 0, one.patch, interpolated=not one.memory)
        return
    tracks.open(frame, patch, TrackState.CONFIRMED, memory)
    tracks.take_masks()
    for later in source.reader.frames(way.start, way.stop):
        pacer.advance(tracks, source, later)
        if later.index == way[-1]:
            pacer.catch_up(tracks)
        yield from tracks.take_masks()
        if not tracks.active():
            return
