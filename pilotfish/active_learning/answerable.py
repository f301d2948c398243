"""Keeping a question off the edges in a picture, where nobody could say which side is meant."""

import cv2
import numpy as np

_STEP_PX = 3  # at the working size, and so within the spot's patch
_CLEAR_PX = 3
_STAY = 0.5  # a spot moves only if that makes its surroundings twice as like it


def step_off_edge(picture: np.ndarray, x: int, y: int, size: tuple[int, int]) -> tuple[int, int]:
    """The place nearby whose surroundings are most like the spot itself in colour.

    Args:
        picture: The image at its working size.
        x: The spot's column in the image itself.
        y: Its row.
        size: The image's own (width, height).
    """
    scale, reach = np.divide(picture.shape[1::-1], size), _STEP_PX + _CLEAR_PX
    centre = (np.add((x, y), 0.5) * scale).astype(int).tolist()
    window = cv2.getRectSubPix(picture, (2 * reach + 1,) * 2, centre).astype(np.float32)
    own = window[reach - 1 : reach + 2, reach - 1 : reach + 2].mean((0, 1))
    unlike = cv2.blur(np.square(window - own).sum(2), (2 * _CLEAR_PX + 1,) * 2) + 1
    unlike = unlike[_CLEAR_PX:-_CLEAR_PX, _CLEAR_PX:-_CLEAR_PX]
    unlike[_STEP_PX, _STEP_PX] *= _STAY
    step = np.subtract(np.unravel_index(unlike.argmin(), unlike.shape)[::-1], _STEP_PX)
    column, row = np.clip(np.add((x, y), (step / scale).round()), 0, np.subtract(size, 1))
    return int(column), int(row)
