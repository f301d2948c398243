"""A source's overlay: its picture or video with every outline, centreline and id."""

from collections.abc import Generator, Iterable, Iterator
from itertools import groupby

import numpy as np

from pilotfish.biometrics.proxy import overlay_size
from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.shapes import head_first
from pilotfish.geometry import Box
from pilotfish.media.drawing import draw_animal, draw_label
from pilotfish.media.frames import Frame
from pilotfish.media.images import write_image
from pilotfish.media.read_ahead import read_ahead
from pilotfish.media.sources import Source
from pilotfish.media.video_writer import write_video
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackMask
from pilotfish.utils.progress import progress

_AHEAD_FRAMES = 4
_SKIP_S = 2.0  # longer stretches without animals are not decoded

Masks = list[tuple[int, TrackMask]]
"""A frame's masks, each with its index among the shapes."""


def write_overlay(
    result: SourceResult, shapes: np.ndarray, frames: Generator[tuple[Frame, Masks], None, None]
) -> None:
    """Draw the frames, of any size, with their masks. `shapes` are head first."""
    source, times_s = result.source, result.source.times_s
    size, whole = overlay_size(source.width, source.height), Box(0, 0, source.width, source.height)

    def outlined(frame: Frame, masks: Masks) -> np.ndarray:
        canvas, zoom = frame.rgb(size), size[0] / whole.width
        for index, mask in masks:
            patch = mask.patch
            draw_animal(canvas, whole, patch, mask.track_id, shapes["centreline"][index])
            draw_label(canvas, str(mask.track_id), patch.x * zoom, patch.y * zoom, mask.track_id)
        return canvas

    if source.kind == "photo":
        for frame, masks in frames:
            write_image(result.overlay_path, outlined(frame, masks))
        return
    step_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1.0
    with write_video(result.overlay_path, size, 1 / step_s, crf=27) as writer:
        clock_s, last = -step_s, -2
        for frame, masks in read_ahead(frames, _AHEAD_FRAMES):
            canvas = outlined(frame, masks)
            draw_label(canvas, f"frame {frame.index}  {frame.time_s:.1f} s", 0, 0, None)
            clock_s += frame.time_s - times_s[last] if frame.index == last + 1 else step_s
            writer.write(canvas, clock_s)
            last = frame.index


def redraw_overlay(state: ReviewedShapes, footage: Source) -> None:
    """Draw the tracks as they are reviewed. With none, there is no overlay."""
    result, reviewed = state.result, state.reviewed
    if not reviewed.shown:
        result.overlay_path.unlink(missing_ok=True)
        return
    shapes, times_s = state.shapes.copy(), np.array(result.source.times_s)
    shapes["track_id"] = reviewed.track_ids
    shapes = shapes[np.sort(np.concatenate([track.rows for track in reviewed.shown.values()]))]
    shapes = all_head_first(shapes[np.argsort(shapes["frame"], kind="stable")], times_s)
    spans = occupied_spans(shapes, times_s)
    frames = (one for span in spans for one in footage.reader.frames(span.start, span.stop))
    shown = progress(frames, f"Drawing {footage.name}", sum(map(len, spans)), "frame")
    masks = FrameMasks(result.reviewed_masks(reviewed))
    write_overlay(result, shapes, ((frame, masks.of(frame)) for frame in shown))


class FrameMasks:
    """Hands out a stream of masks by frame. Frames are asked for in order, and none is left out."""

    def __init__(self, masks: Iterable[TrackMask]) -> None:
        shown = enumerate(mask for mask in masks if mask.patch.area)
        self._groups = groupby(shown, lambda item: item[1].frame)
        self._next = next(self._groups, None)

    def of(self, frame: Frame) -> Masks:
        if not self._next or self._next[0] != frame.index:
            return []
        masks, self._next = list(self._next[1]), next(self._groups, None)
        return masks


def rows_by_track(shapes: np.ndarray) -> Iterator[np.ndarray]:
    return (np.flatnonzero(shapes["track_id"] == one) for one in np.unique(shapes["track_id"]))


def all_head_first(shapes: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """`head_first` for the shapes of several tracks, given the times of all frames."""
    shapes = shapes.copy()
    for own in rows_by_track(shapes):
        shapes[own] = head_first(shapes[own], times_s[shapes["frame"][own]])
    return shapes


def occupied_spans(shapes: np.ndarray, times_s: np.ndarray) -> list[range]:
    """The stretches that hold animals."""
    occupied = np.unique(shapes["frame"])
    breaks = (np.diff(times_s[occupied]) > _SKIP_S) & (np.diff(occupied) > 1)
    return [range(p[0], p[-1] + 1) for p in np.split(occupied, np.flatnonzero(breaks) + 1)]
