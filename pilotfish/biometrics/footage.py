"""The one pass over a source's pictures: overlay, thumbnails, edges and the camera's motion.

It reads the proxies that tracking left, and decodes only what those lack. What it finds is stored,
so that a run can be reviewed and measured again without its videos.
"""

import base64
import logging
from collections import deque
from collections.abc import Collection, Generator, Iterator

import numpy as np

from pilotfish.biometrics.motion import MotionFinder, is_sampled, sample_of
from pilotfish.biometrics.overlay import (
    FrameMasks,
    Masks,
    all_head_first,
    occupied_spans,
    rows_by_track,
    write_overlay,
)
from pilotfish.biometrics.proxy import glimpse_frames, look_closely, overlay_size, place_of
from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.media.drawing import close_up, surroundings, thumbnail
from pilotfish.media.frames import Frame, size_within
from pilotfish.media.images import encode_jpeg
from pilotfish.media.sources import Stills
from pilotfish.media.video import Video
from pilotfish.runs.measurements import FootageNotes, Pictures
from pilotfish.runs.proxies import Place, Proxies, Proxy
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackMask
from pilotfish.utils.progress import progress
from pilotfish.utils.spacing import evenly

_THUMBNAILS = 12  # for each track, so that the parts of a split track have some too
_CONTEXTS, _SHOWN_THUMBNAILS = 3, 3
_GLIMPSE_PX = 480

logger = logging.getLogger(__name__)


def load_footage(result: SourceResult, shapes: np.ndarray, overlay: bool) -> FootageNotes:
    """Read what an earlier pass stored, or make the pass. Empty if the source is out of reach."""
    source, notes = result.source, result.measured.footage()
    complete = notes and not notes.outdated
    if len(shapes):
        complete = complete and (not overlay or result.overlay_path.exists())
    if not complete and source.footage and (len(shapes) or source.kind != "photo"):
        try:
            reader = source.footage.reader
            notes = (
                _view(result, reader, shapes, overlay) if len(shapes) else _glimpse(result, reader)
            )
            result.measured.write_footage(notes)
        except InputError as error:
            logger.warning("%s gets no pictures and no speeds: %s", source.name, error)
    Proxies(result.folder, source.fingerprint).discard()
    return notes or FootageNotes("")


def track_pictures(
    result: SourceResult, shapes: np.ndarray, members: list[np.ndarray], notes: FootageNotes
) -> tuple[list[Pictures], list[Pictures]]:
    """For each track, given by its shapes' indices: thumbnails, and one of its surroundings.

    Where the footage was never seen, thumbnails are drawn from the masks alone.
    """
    close, wide = [], []
    for indices in members:
        pictured = np.intersect1d(indices, list(notes.thumbnails)).astype(int)
        close.append(
            evenly(
                pictured if pictured.size else _outlined(shapes, indices), _SHOWN_THUMBNAILS
            ).tolist()
        )
        wide.append(evenly(np.intersect1d(indices, list(notes.contexts)).astype(int), 1).tolist())
    jpegs = dict(notes.thumbnails)
    missing = {index for indices in close for index in indices} - jpegs.keys()
    for index, mask in zip(range(max(missing, default=-1) + 1), _shown_masks(result), strict=False):
        if index in missing:
            line = shapes["centreline"][index]
            jpegs[index] = _text(
                thumbnail(close_up(None, mask.patch), mask.patch, line, mask.track_id)
            )

    def pictures(chosen: list[list[int]], stored: dict[int, str]) -> list[Pictures]:
        return [[(int(shapes["frame"][i]), stored[i]) for i in indices] for indices in chosen]

    return pictures(close, jpegs), pictures(wide, notes.contexts)


def _glimpse(result: SourceResult, reader: Video | Stills) -> FootageNotes:
    """A few frames of a video without tracks, so that a person can see what was searched."""
    size = size_within(reader.width, reader.height, _GLIMPSE_PX)
    proxies = Proxies(result.folder, result.source.fingerprint)
    glimpses = [
        (index, _text(encode_jpeg(frame.rgb(size))))
        for index in glimpse_frames(result.source.span)
        for frame, _ in proxies.frames(reader, range(index, index + 1))
    ]
    return FootageNotes(result.measured.masks, glimpses=glimpses)


def _view(
    result: SourceResult, reader: Video | Stills, shapes: np.ndarray, overlay: bool
) -> FootageNotes:
    times_s = np.array(result.source.times_s)
    viewer = _Viewer(result, shapes := all_head_first(shapes, times_s), times_s)
    if overlay:
        write_overlay(result, shapes, viewer.look(reader))
        result.measured.write_drawn("")
    else:
        deque(viewer.look(reader), maxlen=0)
    return viewer.notes


class _Viewer:
    """Fills `notes` from the stretches that hold animals. `shapes` are head first."""

    def __init__(self, result: SourceResult, shapes: np.ndarray, times_s: np.ndarray) -> None:
        source = result.source
        self._result, self._shapes, self._times_s = result, shapes, times_s
        self._whole = Box(0, 0, source.width, source.height)
        self._proxies = Proxies(result.folder, source.fingerprint)
        chosen = _choose_pictures(shapes, times_s, self._proxies.places())
        self._pictured, self._in_context, self._unseen = chosen
        self._motion = MotionFinder(source.width, source.height)
        self.size = overlay_size(source.width, source.height)
        self.notes = FootageNotes(result.measured.masks, self._motion.steps)

    def look(self, reader: Video | Stills) -> Generator[tuple[Frame, Masks], None, None]:
        """Take notes of each frame, and yield it, at its full size or the overlay's."""
        source, spans, last = self._result.source, occupied_spans(self._shapes, self._times_s), -2
        frames = (one for span in spans for one in self._proxies.frames(reader, span, self._unseen))
        shown = progress(frames, f"Drawing {source.name}", sum(map(len, spans)), "frame")
        stream = FrameMasks(self._result.masks())
        for frame, proxy in shown:
            masks = stream.of(frame)
            if frame.index != last + 1:
                self._motion.skip()
            last = frame.index
            if source.kind != "photo" and is_sampled(self._times_s, frame.index):
                grey = proxy.samples[frame.index] if proxy else sample_of(frame)
                self._motion.add(frame.index, frame.time_s, grey, [m.patch.box for _, m in masks])
            for index, mask in masks:
                if index in self._pictured:
                    self._picture(frame, proxy, index, mask)
            yield frame, masks

    def _picture(self, frame: Frame, proxy: Proxy | None, index: int, mask: TrackMask) -> None:
        patch, line = mask.patch, self._shapes["centreline"][index]
        pixels, blur = (
            proxy.close_ups[place_of(mask)]
            if proxy
            else look_closely(frame, patch, line, self._shapes["widths_px"][index])
        )
        self.notes.thumbnails[index] = _text(thumbnail(pixels, patch, line, mask.track_id))
        if blur:
            self.notes.edge_blurs[index] = round(blur, 3)
        if index in self._in_context:
            wide = surroundings(frame.rgb(self.size), self._whole, patch.box, mask.track_id)
            self.notes.contexts[index] = _text(wide)


def _choose_pictures(
    shapes: np.ndarray, times_s: np.ndarray, kept: Collection[Place]
) -> tuple[set[int], set[int], set[int]]:
    """The shapes that get a thumbnail, those that get a context too, and the frames to decode.

    A track's are among the close-ups that were `kept`, if it has enough of them.
    """
    places = np.column_stack([shapes["frame"], shapes["box"]])
    pictured, in_context, unseen = set(), set(), set()
    for own in rows_by_track(shapes):
        count = int(np.clip(np.ptp(times_s[shapes["frame"][own]]), _SHOWN_THUMBNAILS, _THUMBNAILS))
        own = _outlined(shapes, own)
        ready = own[[tuple(place) in kept for place in places[own].tolist()]]
        has_enough = len(ready) >= min(_SHOWN_THUMBNAILS, len(own))
        chosen = evenly(ready if has_enough else own, count)
        pictured |= set(chosen.tolist())
        in_context |= set(evenly(chosen, _CONTEXTS).tolist())
        unseen |= set(shapes["frame"][np.setdiff1d(chosen, ready)].tolist())
    return pictured, in_context, unseen


def _outlined(shapes: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Those of the indices whose masks are the network's, if there are any."""
    outlined = indices[~shapes["interpolated"][indices]]
    return outlined if outlined.size else indices


def _shown_masks(result: SourceResult) -> Iterator[TrackMask]:
    return (mask for mask in result.masks() if mask.patch.area)


def _text(jpeg: bytes) -> str:
    return base64.b64encode(jpeg).decode()
