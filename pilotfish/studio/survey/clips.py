"""The gallery's pictures: an animal moving in its surroundings."""

from collections.abc import Sequence

import cv2
import numpy as np
from fastapi import Response

from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.media.drawing import draw_animal
from pilotfish.studio.clips import CLIP_S, SIZE, clip, spaced
from pilotfish.studio.survey.views import SourceView

_ROOM = 2.2  # the picture's height, in lengths of the animal


def track_clip(view: SourceView, track_id: int) -> Response:
    """From the middle of a track on, with its outline."""
    shapes = view.state.shapes[view.track(track_id).rows]
    times_s = np.array(view.result.source.times_s)[shapes["frame"]]
    start_s = min(times_s[len(shapes) // 2], times_s[-1] - CLIP_S)
    shapes = shapes[spaced(times_s, start_s)]

    region = _region([Box(*box) for box in shapes["box"].tolist()], view)

    def draw(canvas: np.ndarray, frame: int) -> None:
        for mask in view.result.reviewed_frame(frame, view.edits, hidden=True):
            if mask.track_id == track_id:
                draw_animal(canvas, region, mask.patch, track_id, halo=True)

    return clip(view.footage, shapes["frame"].tolist(), region, draw)


def near_miss_clip(view: SourceView, frame: int, box: Box) -> Response:
    """From its frame on, with its box."""
    times_s = np.array(view.result.source.times_s)
    if frame not in range(len(times_s)) or min(box.width, box.height) <= 0:
        raise InputError(f"{view.name} has no such frame or box.")

    region = _region([box], view)

    def draw(canvas: np.ndarray, _: int) -> None:
        zoom = canvas.shape[1] / region.width
        corners = np.multiply(box.padded(4 / zoom).shifted(-region.x, -region.y).corners, zoom)
        start, stop = corners.astype(int).reshape(2, 2).tolist()
        cv2.rectangle(canvas, start, stop, (0, 0, 0), 3)  # so that it shows on foam too
        cv2.rectangle(canvas, start, stop, (255, 255, 255))

    return clip(view.footage, spaced(times_s, times_s[frame]).tolist(), region, draw)


def _region(boxes: Sequence[Box], view: SourceView) -> Box:
    """Whole pixels inside the frame, which hold the animal's way with room around it."""
    whole = view.result.source
    corners, length = np.array([box.corners for box in boxes]), max(box.long_side for box in boxes)
    start, stop = corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)
    scale = max(_ROOM * length / SIZE[1], *((stop - start) * 1.2 / SIZE), 0.3)
    size = np.minimum(np.multiply(SIZE, scale), (whole.width, whole.height)).astype(int)
    corner = np.clip((start + stop - size) / 2, 0, np.subtract((whole.width, whole.height), size))
    return Box(*corner.astype(int).tolist(), *size.tolist())
