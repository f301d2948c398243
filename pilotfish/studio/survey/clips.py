"""The gallery's pictures: a second or so of an animal in its surroundings, as an animated WebP."""

import io
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from PIL import Image

from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.media.drawing import draw_animal
from pilotfish.media.frames import resize
from pilotfish.studio.survey.views import SourceView

_SIZE = 384, 288
_CLIP_S, _STEP_S = 1.2, 0.1
_FIRST_MS = 400  # a near miss is in its box only then
_ROOM = 2.2  # the picture's height, in lengths of the animal


def track_clip(view: SourceView, track_id: int) -> bytes:
    """From the middle of a track on, with its outline."""
    shapes = view.state.shapes[view.track(track_id).rows]
    times_s = np.array(view.result.source.times_s)[shapes["frame"]]
    start_s = min(times_s[len(shapes) // 2], times_s[-1] - _CLIP_S)
    shapes = shapes[_spaced(times_s, start_s)]

    def draw(canvas: np.ndarray, region: Box, frame: int) -> None:
        for mask in view.result.reviewed_frame(frame, view.edits, hidden=True):
            if mask.track_id == track_id:
                draw_animal(canvas, region, mask.patch, track_id)

    boxes = [Box(*box) for box in shapes["box"].tolist()]
    return _clip(view, shapes["frame"].tolist(), boxes, draw)


def near_miss_clip(view: SourceView, frame: int, box: Box) -> bytes:
    """From its frame on, with its box."""
    times_s = np.array(view.result.source.times_s)
    if frame not in range(len(times_s)) or min(box.width, box.height) <= 0:
        raise InputError(f"{view.name} has no such frame or box.")

    def draw(canvas: np.ndarray, region: Box, _: int) -> None:
        zoom = canvas.shape[1] / region.width
        corners = np.multiply(box.padded(4 / zoom).shifted(-region.x, -region.y).corners, zoom)
        start, stop = corners.astype(int).reshape(2, 2).tolist()
        cv2.rectangle(canvas, start, stop, (0, 0, 0), 3)  # so that it shows on foam too
        cv2.rectangle(canvas, start, stop, (255, 255, 255))

    return _clip(view, _spaced(times_s, times_s[frame]).tolist(), [box], draw)


def _spaced(times_s: np.ndarray, start_s: float) -> np.ndarray:
    """The places of the times that a clip shows."""
    places = np.searchsorted(times_s, np.arange(start_s, start_s + _CLIP_S + 1e-3, _STEP_S) - 1e-4)
    places = np.unique(places.clip(max=len(times_s) - 1))
    return places[times_s[places] <= times_s[places[0]] + 2 * _CLIP_S]


def _clip(
    view: SourceView,
    frames: Sequence[int],
    boxes: Sequence[Box],
    draw: Callable[[np.ndarray, Box, int], None],
) -> bytes:
    source = view.result.source
    region = _region(boxes, Box(0, 0, source.width, source.height))
    zoom = min(_SIZE[0] / region.width, _SIZE[1] / region.height)
    size, pictures = (round(region.width * zoom) or 1, round(region.height * zoom) or 1), []
    for frame in view.footage.reader.frames(frames[0], frames[-1] + 1):
        if frame.index in frames:
            draw(canvas := resize(frame.crop(region), size), region, frame.index)
            pictures.append(Image.fromarray(canvas))
    step_ms = 1000 * (source.times_s[frames[-1]] - source.times_s[frames[0]]) / len(frames)
    durations = [_FIRST_MS] + [round(step_ms)] * (len(pictures) - 1)
    options = {"duration": durations, "loop": 0, "quality": 80, "method": 0, "kmax": 1}
    pictures[0].save(
        webp := io.BytesIO(), "WEBP", save_all=True, append_images=pictures[1:], **options
    )
    return webp.getvalue()


def _region(boxes: Sequence[Box], whole: Box) -> Box:
    """Whole pixels inside the frame, which hold the animal's way with room around it."""
    corners, length = np.array([box.corners for box in boxes]), max(box.long_side for box in boxes)
    start, stop = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    scale = max(_ROOM * length / _SIZE[1], *((stop - start) * 1.2 / _SIZE), 0.3)
    size = np.minimum(np.multiply(_SIZE, scale), (whole.width, whole.height)).astype(int)
    corner = np.clip((start + stop - size) / 2, 0, np.subtract((whole.width, whole.height), size))
    return Box(*corner.astype(int).tolist(), *size.tolist())
