"""Drawing masks, centrelines and uncertainty for people to look at."""

import cv2
import numpy as np

from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame, resize
from pilotfish.media.images import encode_jpeg

THUMBNAIL_PX = 176
_COLOURS = [(255, 196, 0), (255, 80, 160), (80, 255, 120), (255, 120, 40), (190, 130, 255)]
_WHITE, _BLACK, _SEA = (255, 255, 255), (0, 0, 0), (38, 70, 83)
_BITS = 4  # of sub-pixel precision


def heat_map(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A map as an RGB picture of (width, height), scaled to its own maximum."""
    values = cv2.resize(values.astype(np.float32), size).clip(0)
    levels = (255 * values / max(values.max(), 1e-9)).astype(np.uint8)
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def draw_animal(
    canvas: np.ndarray,
    view: Box,
    patch: Patch,
    track_id: int,
    centreline: np.ndarray | None = None,
    halo: bool = False,
) -> None:
    """Draw an outline, and a centreline with a dot on the snout, on a picture of `view`."""
    zoom = canvas.shape[1] / view.width

    def placed(points: np.ndarray) -> np.ndarray:
        return (((points + 0.5 - (view.x, view.y)) * zoom - 0.5) * 2**_BITS).astype(np.int32)

    contours, _ = cv2.findContours(
        np.ascontiguousarray(patch.mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    outlines = [placed(contour + np.array([patch.x, patch.y])) for contour in contours]
    if halo:  # so that it shows on sand and ice too
        cv2.polylines(canvas, outlines, True, _BLACK, 2, cv2.LINE_AA, _BITS)
    cv2.polylines(canvas, outlines, True, _colour(track_id), 1, cv2.LINE_AA, _BITS)
    if centreline is not None:
        line = placed(np.column_stack([centreline.real, centreline.imag]))
        cv2.polylines(canvas, [line], False, _WHITE, 1, cv2.LINE_AA, _BITS)
        cv2.circle(canvas, line[0].tolist(), 2 << _BITS, _WHITE, cv2.FILLED, cv2.LINE_AA, _BITS)


def draw_label(canvas: np.ndarray, text: str, x: float, y: float, track_id: int | None) -> None:
    """Write on a dark ground, above the point and inside the picture."""
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x, y = int(min(x, canvas.shape[1] - width - 4)), int(max(y - 6, height + 3))
    cv2.rectangle(canvas, (x, y + 3), (x + width + 4, y - height - 3), _BLACK, cv2.FILLED)
    colour = _WHITE if track_id is None else _colour(track_id)
    cv2.putText(canvas, text, (x + 2, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def close_up(frame: Frame | None, patch: Patch) -> np.ndarray:
    """The square of pixels around an animal, for `thumbnail`; without its frame, its silhouette."""
    view = _close_view(patch)
    pixels = np.full((int(view.width), int(view.width), 3), _SEA, np.uint8)
    if frame is None:
        pixels[patch.within(view)] = 130
    else:
        shown = view.intersection(frame.box)
        pixels[shown.shifted(-view.x, -view.y).slices] = frame.crop(shown)
    return resize(pixels, (THUMBNAIL_PX, THUMBNAIL_PX))


def thumbnail(pixels: np.ndarray, patch: Patch, centreline: np.ndarray, track_id: int) -> bytes:
    """A JPEG of one animal, outlined on its `close_up`."""
    draw_animal(canvas := pixels.copy(), _close_view(patch), patch, track_id, centreline)
    return encode_jpeg(canvas)


def _close_view(patch: Patch) -> Box:
    square = Box.square(patch.box.centre, 1.25 * patch.box.long_side + 8)
    return Box(round(square.x), round(square.y), round(square.width), round(square.width))


def surroundings(picture: np.ndarray, frame: Box, animal: Box, track_id: int) -> bytes:
    """A JPEG of the scene around an animal, which is boxed. `picture` is the frame at any size."""
    zoom = picture.shape[1] / frame.width
    reach = max(8 * animal.long_side, frame.long_side / 3)
    width, height = (
        min(reach, frame.width),
        min(max(reach * 9 / 16, 2 * animal.height), frame.height),
    )
    x = min(max(animal.centre[0] - width / 2, 0), frame.width - width)
    y = min(max(animal.centre[1] - height / 2, 0), frame.height - height)
    shown = picture[Box(x * zoom, y * zoom, max(width * zoom, 1), max(height * zoom, 1)).slices]
    scale = min(THUMBNAIL_PX / height, 2 * THUMBNAIL_PX / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    canvas = cv2.resize(shown, size, interpolation=cv2.INTER_AREA)
    box = animal.shifted(-x, -y).padded(4 / scale)
    corners = (np.array([[box.x, box.y], [box.right, box.bottom]]) * scale).round().astype(int)
    cv2.rectangle(canvas, corners[0].tolist(), corners[1].tolist(), _colour(track_id))
    return encode_jpeg(canvas)


def _colour(track_id: int) -> tuple[int, int, int]:
    return _COLOURS[(track_id - 1) % len(_COLOURS)]
