"""Optical flow between small grey frames: the camera's motion, and scores between key frames."""

import cv2
import numpy as np

from pilotfish.media.frames import resize, size_within

_SIDE_PX = 224
_GRID_STEP = 6
_LEAST_AGREEING = 0.4  # of the picture, which must move as one
_UNEXPLAINED_LEVELS, _MOST_UNEXPLAINED = 20, 0.01


def small_grey(pixels: np.ndarray) -> np.ndarray:
    """What flow is measured on, from RGB."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    size = size_within(grey.shape[1], grey.shape[0], _SIDE_PX)
    return resize(grey, (max(size[0], 48), max(size[1], 48)))


def camera_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """The 3×3 map of the scene, in shares of the picture. None if it does not move as one."""
    height, width = before.shape
    ends = _destinations(_detail(before), _detail(after))[::_GRID_STEP, ::_GRID_STEP]
    starts = _places(before)[::_GRID_STEP, ::_GRID_STEP]
    found, agreeing = cv2.estimateAffinePartial2D(
        starts.reshape(-1, 2), ends.reshape(-1, 2), ransacReprojThreshold=2
    )
    if found is None or agreeing.mean() < _LEAST_AGREEING:
        return None
    scale = np.diag([width, height, 1.0])
    return np.linalg.inv(scale) @ np.vstack([found, [0, 0, 1]]) @ scale


def scores_between(
    grey: np.ndarray, keys: list[tuple[np.ndarray, np.ndarray, float]]
) -> np.ndarray | None:
    """A frame's scores ``(classes, h, w)``, from key frames given as grey, scores and a weight.

    None if it shows something that neither does, as after a cut or a jerk.
    """
    size, layers, weights, errors = keys[0][1].shape[:0:-1], [], [], []
    for key, scores, weight in keys:
        there = _destinations(grey, key)
        error = cv2.blur(cv2.absdiff(_fetched(key, there), grey), (3, 3)).astype(np.float32)
        inside = ((there > -1) & (there < grey.shape[::-1])).all(axis=2)
        errors.append(error)
        weights.append(cv2.resize(weight * (inside + np.float32(0.01)) / (error + 4) ** 2, size))
        step = cv2.resize(there - _places(grey), size) * np.divide(size, grey.shape[::-1])
        there = (_places(scores[0]) + step).astype(np.float32)
        layers.append([_fetched(one, there) for one in scores])
    if (np.min(errors, axis=0) > _UNEXPLAINED_LEVELS).mean() > _MOST_UNEXPLAINED:
        return None
    shares = np.array(weights, np.float32) / np.sum(weights, axis=0)
    return (np.array(layers) * shares[:, None]).sum(axis=0, dtype=np.float32)


def _fetched(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _places(picture: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.indices(picture.shape, np.float32)[::-1].transpose(1, 2, 0))


def _destinations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Where each pixel of the first lies in the second."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    flow.setFinestScale(1)
    return _places(first) + flow.calc(first, second, np.empty(0))


def _detail(grey: np.ndarray) -> np.ndarray:
    """Without the lamps' falloff, which stays with the camera, and with contrast restored."""
    detail = grey.astype(np.float32) - cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 12)
    return (128 + 40 * detail / max(float(detail.std()), 1)).clip(0, 255).astype(np.uint8)
