"""The gallery's pictures: a second or so of footage, as an animated WebP."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from fastapi import Response
from PIL import Image

from pilotfish.geometry import Box
from pilotfish.media.frames import resize
from pilotfish.media.sources import Source

SIZE = 384, 288
CLIP_S, _STEP_S = 1.2, 0.1
KEPT = {"Cache-Control": "private, max-age=86400"}
"""For a picture whose address changes when it does."""

_FIRST_MS = 700  # what is drawn may hold only then


def spaced(times_s: np.ndarray, start_s: float) -> np.ndarray:
    """The places of the times that a clip shows."""
    places = np.searchsorted(times_s, np.arange(start_s, start_s + CLIP_S + 1e-3, _STEP_S) - 1e-4)
    places = np.unique(places.clip(max=len(times_s) - 1))
    return places[times_s[places] <= times_s[places[0]] + 2 * CLIP_S]


def clip(
    footage: Source, frames: Sequence[int], region: Box, draw: Callable[[np.ndarray, int], None]
) -> Response:
    """A region of some frames, on each of which `draw` may add to the pixels."""
    zoom, reader = min(SIZE[0] / region.width, SIZE[1] / region.height), footage.reader
    size, pictures = (round(region.width * zoom) or 1, round(region.height * zoom) or 1), []
    for frame in reader.frames(frames[0], frames[-1] + 1):
        if frame.index in frames:
            canvas = frame.rgb(size) if region == frame.box else resize(frame.crop(region), size)
            draw(canvas, frame.index)
            pictures.append(Image.fromarray(canvas))
    step_ms = 1000 * (reader.times_s[frames[-1]] - reader.times_s[frames[0]]) / len(frames)
    durations = [_FIRST_MS] + [round(step_ms)] * (len(pictures) - 1)
    options = {"duration": durations, "loop": 0, "quality": 80, "method": 0, "kmax": 1}
    pictures[0].save(
        webp := io.BytesIO(), "WEBP", save_all=True, append_images=pictures[1:], **options
    )
    return Response(webp.getvalue(), headers=KEPT, media_type="image/webp")
