"""A generated stretch of subsea pipeline, as a downward camera sees it, with an exact mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pilotfish.synthetic.water import noise_tile as noise

CLASS_NAMES = ("background", "pipe", "anode", "field joint", "boulder", "vehicle")
_PIPE, _ANODE, _JOINT, _BOULDER, _VEHICLE = range(1, 6)
_TILE_PX = 256
_VIEW_M = 3.0


@dataclass(frozen=True)
class View:
    """Where the camera is, in metres along and across the pipe, and how well it sees."""

    along_m: float
    across_m: float = 0.0
    heading_deg: float = 90.0
    zoom: float = 1.0
    murk: float = 0.2
    light: float = 1.0
    blur: float = 0.0
    vehicle: float | None = None  # where along the bottom edge the vehicle's arm shows, from 0 to 1


class PipeSection:
    """One dive's pipe, seabed and water.

    Args:
        rng: Decides colours and where things lie.
        length_m: How much pipe carries joints, anodes and boulders.
    """

    def __init__(self, rng: np.random.Generator, length_m: float) -> None:
        self._tile = np.dstack([noise(rng, _TILE_PX, grain) for grain in (40, 9, 2.5)]).astype(
            np.float32
        )
        self._radius_m = rng.uniform(0.24, 0.36)
        self._sand = _jitter(rng, (158, 148, 118), 14)
        self._concrete = _jitter(rng, (128, 124, 116), 12)
        self._water = _jitter(rng, (34, 104, 116), 16)
        self.joints_m = np.arange(rng.uniform(1, 9), length_m, 12.2)
        self.anodes_m = self.joints_m[rng.integers(2) :: 3] + 5.5
        count = round(length_m / 7)
        self.boulders = np.column_stack(
            [
                rng.uniform(0, length_m, count),
                rng.choice([-1, 1], count) * rng.uniform(0.65, 1.2, count),
                rng.uniform(0.2, 0.42, count),
            ]
        ).tolist()

    def render(
        self, view: View, size: tuple[int, int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The RGB frame and its mask, at `size` (width, height). `rng` gives grain and specks."""
        width, height = size
        x, y = _places(size)
        image, mask = self._ground(*self.ground_m(view, size))
        image += float(view.murk) * (self._water - image)
        if view.vehicle is not None:
            _draw_arm(image, mask, view.vehicle)
        image *= (float(view.light) * (1.1 - 1.15 * (x**2 + y**2)))[..., None]
        specks = rng.integers(0, (height, width), (round(90 * view.murk), 2))
        image[specks[:, 0], specks[:, 1]] += 70
        image = cv2.GaussianBlur(image, (0, 0), 0.45 + view.blur * width / 110)
        image = image + 2.5 * rng.standard_normal((height, width, 1), np.float32)
        return image.clip(0, 255).astype(np.uint8), mask

    def ground_m(self, view: View, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Where each pixel lies, along and across the pipe."""
        (x, y), turn = _places(size), np.radians(view.heading_deg)
        cos, sin = (float(f(turn) * _VIEW_M / view.zoom) for f in (np.cos, np.sin))
        return float(view.along_m) + x * cos + y * sin, float(view.across_m) + y * cos - x * sin

    def _ground(self, along: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        texture = cv2.remap(
            self._tile, along * 55 % _TILE_PX, across * 55, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
        drift, lumps, grit = texture.transpose(2, 0, 1)
        radius, offset = self._radius_m, abs(across)
        shadow = 1 - 0.5 * np.exp(-((offset - radius).clip(0) / 0.09))
        ripples = np.sin(17 * along + 9 * across + 2.5 * drift)
        image = (
            self._sand * (shadow * (1 + 0.06 * drift + 0.035 * ripples + 0.04 * grit))[..., None]
        )
        mask = np.zeros(along.shape, np.uint8)

        def paint(class_id: int, where: np.ndarray, colour: np.ndarray, shade: np.ndarray) -> None:
            image[where], mask[where] = colour * shade[where, None], class_id

        middle = float(along.mean())
        for stone_along, stone_across, size_m in self.boulders:
            if abs(stone_along - middle) < _VIEW_M:
                reach = (
                    np.hypot(along - stone_along, 1.2 * (across - stone_across)) / size_m
                    + 0.07 * lumps
                )
                image *= (1 - 0.4 * np.exp(-6 * (reach - 1).clip(0)))[..., None]
                dome = 0.55 + 0.55 * np.sqrt((1 - reach**2).clip(0)) + 0.08 * lumps + 0.07 * grit
                paint(_BOULDER, reach < 1, np.array([112, 98, 84]), dome)

        def barrel(swell: float) -> np.ndarray:
            return (
                0.42 + 0.75 * np.sqrt((1 - (across / (swell * radius)) ** 2).clip(0)) + 0.035 * grit
            )

        paint(
            _PIPE,
            offset < radius - 0.03 * drift.clip(0),
            self._concrete,
            barrel(1) - 0.16 * (lumps - 0.6).clip(0),
        )
        for centre in self.joints_m[abs(self.joints_m - middle) < _VIEW_M]:
            wrap = (abs(along - centre) < 0.38) & (offset < radius * 1.03)
            paint(
                _JOINT, wrap, np.array([62, 58, 60]), barrel(1.03) ** 2 + 0.12 * np.sin(50 * along)
            )
        for centre in self.anodes_m[abs(self.anodes_m - middle) < _VIEW_M]:
            bracelet = (abs(along - centre) < 0.24) & (offset < radius * 1.22)
            paint(
                _ANODE,
                bracelet,
                np.array([196, 198, 192]),
                barrel(1.22) + 0.07 * grit - 0.4 * (offset < 0.02),
            )
        return image, mask


def _places(size: tuple[int, int]) -> Sequence[np.ndarray]:
    """Each pixel's x and y from the middle, in widths of the picture."""
    return np.meshgrid(*((np.arange(side, dtype=np.float32) - side / 2) / size[0] for side in size))


def _jitter(rng: np.random.Generator, rgb: tuple[int, int, int], spread: float) -> np.ndarray:
    return (
        np.array(rgb) + rng.uniform(-spread, spread) + rng.uniform(-spread, spread, 3) / 2
    ).astype(np.float32)


def _draw_arm(image: np.ndarray, mask: np.ndarray, position: float) -> None:
    """The vehicle's yellow manipulator, reaching in from the bottom edge."""
    height, width = mask.shape
    lean = 0.5 - position
    joints = [(position, 1.05), (position - 0.15 * lean, 0.8), (position + 0.4 * lean + 0.04, 0.62)]
    shoulder, elbow, wrist = (np.array([x * width, y * height]) for x, y in joints)
    yellow, steel = (214, 176, 42), (58, 62, 68)
    parts = [
        (wrist, wrist + np.array([side * 0.04, -0.07]) * width, 0.018, steel) for side in (-1, 1)
    ]
    parts += [
        (elbow, wrist, 0.055, yellow),
        (shoulder, elbow, 0.085, yellow),
        (elbow, elbow, 0.05, steel),
    ]
    for start, end, thickness, colour in parts:
        ends = start.astype(int).tolist(), end.astype(int).tolist()
        cv2.line(mask, *ends, (_VEHICLE,), max(1, round(thickness * width)))
        for share, gain in ((1, 0.6), (0.7, 0.85), (0.3, 1.05)):
            cv2.line(
                image,
                *ends,
                [gain * part for part in colour],
                max(1, round(share * thickness * width)),
            )
