"""How a mask's colour differs from what surrounds it: a check on SAM that costs almost nothing."""

from dataclasses import dataclass

import cv2
import numpy as np

from pilotfish.tracking.window import Window

_PLAIN_PX = 350  # in a larger window an animal shows markings, and is no longer one colour
_NOISE = 2.0  # in 8-bit steps; keeps flat, compressed water from making any difference look large


@dataclass(frozen=True)
class Separation:
    """The colour direction that best tells a mask from the rest of an image.

    Attributes:
        likeness: Each pixel along that direction: 0 at the usual ground, 1 at the mask's mean.
        fit: The share of the mask's variance that colour explains, from 0 to 1. A whole animal
            on plain water fits best; half an animal, or one with water around it, fits less.
        contrast: The distance between the two, in standard deviations of the ground.
        lighter: Whether the mask is lighter than its surroundings.
    """

    likeness: np.ndarray
    fit: float
    contrast: float
    lighter: bool


def separate(pixels: np.ndarray, mask: np.ndarray) -> Separation:
    """Regress a boolean mask on the RGB pixels under and around it."""
    count = int(np.count_nonzero(mask))
    if count in (0, mask.size):
        return Separation(np.zeros(mask.shape, np.float32), 0.0, 0.0, False)
    colours, share = pixels.astype(np.float32), count / mask.size
    inside = np.array(cv2.mean(pixels, mask.view(np.uint8))[:3])
    outside = (np.array(cv2.mean(pixels)[:3]) - share * inside) / (1 - share)
    direction, _ = discriminant(colours, inside - outside)
    gap = max(float(direction @ (inside - outside)), 1e-9)
    likeness = cv2.transform(colours, np.append(direction, -direction @ outside)[None] / gap)
    around = np.append(likeness[::4, ::4][~mask[::4, ::4]], 0)
    low, middle, high = np.percentile(around, [20, 50, 80]).tolist()  # blind to a neighbour
    likeness = (likeness - middle) / max(1 - middle, 0.5)
    spread = (high - low) / 1.68
    lighter = bool((inside - outside).sum() > 0)
    return Separation(likeness, min(share * (1 - share) * gap, 1), 1 / max(spread, 0.01), lighter)


def discriminant(pixels: np.ndarray, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's direction for two colours that are `gap` apart, and the picture's covariance."""
    covariance = np.cov(pixels[::2, ::2].reshape(-1, 3).T) + _NOISE**2 * np.eye(3)
    return np.linalg.solve(covariance, gap), covariance


def colour_fits(pixels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """`Separation.fit` for each of several masks, given as logits of any one size."""
    small = cv2.resize(pixels, logits.shape[1:], interpolation=cv2.INTER_AREA).reshape(-1, 3)
    masks, colours = (logits > 0).reshape(len(logits), -1), small - small.mean(0)
    covariance, share = np.cov(colours.T) + _NOISE**2 * np.eye(3), masks.mean(1)
    gaps = masks @ colours / len(colours)
    return np.vecdot(gaps @ np.linalg.inv(covariance), gaps) / (share * (1 - share) + 1e-6)


def stretch(pixels: np.ndarray) -> np.ndarray:
    """Raise the contrast of a faint picture, up to threefold. SAM misses dim fins otherwise."""
    mean, deviation = cv2.meanStdDev(pixels)
    gain = float(np.clip(35 / np.sqrt(np.square(deviation).mean() + 1e-9), 1, 3))
    return cv2.transform(pixels, np.c_[gain * np.eye(3), (1 - gain) * mean])


def sharpen(logits: np.ndarray, pixels: np.ndarray, window: Window) -> tuple[np.ndarray, float]:
    """Enlarge SAM's logits to the picture's size, and let colour settle where SAM is unsure.

    SAM answers at a quarter of the picture's resolution, where a tail is thinner than a pixel.
    Colour counts as far as it separates the animal, so on a cluttered ground it changes nothing.
    A large animal needs far more contrast, or it would lose a pale head or fluke.

    Returns:
        The logits, and the share of the picture in the animal's colour, if it has its own.
    """
    logits = cv2.resize(logits, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    colour = separate(pixels, logits > 0)
    markings = np.clip(max(window.width, window.height) / _PLAIN_PX, 1, 2) ** 2
    trust = min(max((colour.contrast / markings - 4) / 3, 0), 1)
    likeness = np.maximum(colour.likeness, 0)
    # Blur makes what is thin look faint, so ridges count extra. A smooth halo does not.
    ridges = cv2.morphologyEx(likeness, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
    votes = np.clip((likeness + 1.75 * ridges - 0.6) / 0.3, -1, 1)
    return logits + 8 * trust * votes, float((likeness > 0.5).mean()) if trust > 0.25 else 0.0
