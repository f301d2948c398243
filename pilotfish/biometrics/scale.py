"""Metres from pixels: the paper's equation 1 for each frame, with zoom, tilt and an interval."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pilotfish.biometrics.lens import Z_95, Lens, exif_lens, given_lens
from pilotfish.biometrics.settings import Settings
from pilotfish.telemetry.matching import Flight, heights_differ

BAROMETER_ERROR_M = 1.0
LASER_ERROR_M = 0.2
PITCH_ERROR_DEG = 1.0
UNKNOWN_LAUNCH_M = 3.0  # the most that the interval allows for where none is given
UNKNOWN_DEPTH_M = 2.0
_LOWEST_M = 1.0
_STEEPEST_RAY_DEG = 70.0
# Video modes crop the sensor by up to about 1.5, which telemetry does not report.
_REPORTED_OVER_GIVEN = (1 / 1.6, 1.15)


@dataclass(frozen=True, eq=False)
class Scale:
    """The camera in each frame of one source. Points are complex numbers, x + iy.

    Attributes:
        frames: Telemetry, with `barometer_m` and `laser_m` (both above the water), `focal_px`,
            `tilt_deg` and `distance_m` (down to the animal's depth; NaN where metres are withheld).
        centre: The middle of the picture.
        flags: What was assumed.
        notes: What is missing, and the option that would supply it.
        facts: Where the numbers came from, for a methods section.
    """

    frames: pd.DataFrame
    centre: complex
    lens: Lens | None
    settings: Settings
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)

    def at(self, column: str, frames: np.ndarray) -> np.ndarray:
        return self.frames[column].to_numpy()[frames]

    def to_metres(self, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Where points lie in the animal's plane, from below the camera. One row for each frame.

        Looking straight down, this is equation 1: pixels × distance / focal length in pixels.
        """
        level, down = self._rays(points, frames)
        return level * _rows(self.at("distance_m", frames), points) * (1 / down)

    def pixel_area_m2(self, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The area that one pixel covers, at one point in each frame."""
        size_m = self.at("distance_m", frames) / self.at("focal_px", frames)
        return size_m**2 / self._rays(points, frames)[1] ** 3

    def interval(self, length_m: float, frames: np.ndarray, error: float) -> tuple[float, float]:
        """The 95% interval of a length from these frames, whose pixels have a relative `error`.

        Errors of height, lens and depth are the same in all frames, so frames do not shrink them.
        """
        assert self.lens is not None
        settings, distance_m = self.settings, float(np.median(self.at("distance_m", frames)))
        laser = np.isfinite(self.at("laser_m", frames)).mean() > 0.5
        height_m = settings.height_error_m
        if height_m is None:
            height_m = LASER_ERROR_M if laser else BAROMETER_ERROR_M
        lens = self.lens.error if settings.lens_error is None else settings.lens_error
        camera = max(np.hypot(lens, height_m / distance_m), self.lens.reading_error)
        depth = 0 if settings.depth_m is None else settings.depth_error_m / distance_m
        tilt = np.radians(np.median(np.abs(self.at("tilt_deg", frames))))
        pitch = 2 * np.tan(tilt) * np.radians(PITCH_ERROR_DEG)
        spread = Z_95 * np.linalg.norm([camera, depth, pitch, error])
        # A launch height or depth that was taken as 0 can only have made the animal too short.
        unknown_m = UNKNOWN_LAUNCH_M * (settings.launch_height_m is None and not laser)
        unknown_m += UNKNOWN_DEPTH_M * (settings.depth_m is None)
        above = np.hypot(spread, np.log1p(unknown_m / distance_m))
        return float(length_m * np.exp(-spread)), float(length_m * np.exp(above))

    def _rays(self, points: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level and downward parts of the lines of sight through points."""
        seen = (points - self.centre) * (1 / _rows(self.at("focal_px", frames), points))
        tilt = np.radians(_rows(self.at("tilt_deg", frames), points))
        level = seen.real + 1j * (seen.imag * np.cos(tilt) - np.sin(tilt))
        down = np.cos(tilt) + seen.imag * np.sin(tilt)
        steep = down < np.abs(level) / np.tan(np.radians(_STEEPEST_RAY_DEG))
        return level, np.where(steep, np.nan, down)


def _rows(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def find_scale(
    settings: Settings, flight: Flight, size: tuple[int, int], fps: float | None
) -> Scale:
    """Join settings and telemetry. `size` is the frame's width and height; a photo has no `fps`."""
    frames = flight.frames.copy()
    lens, notes = given_lens(settings), list(flight.problems)
    reported_35mm = frames["focal_35mm"].iloc[0]
    from_exif = fps is None and reported_35mm > 0 and bool(lens is None or settings.camera)
    if from_exif:  # presets describe video modes
        lens = exif_lens(reported_35mm, *size)
    elif lens is None:
        notes.append(
            "Metres need a lens: give --biometrics.camera, --biometrics.calibration, "
            "--biometrics.focal_35mm, or --biometrics.focal_length_mm with "
            "--biometrics.sensor_width_mm."
        )
    elif fps and lens.max_fps and fps > lens.max_fps:
        notes.append(
            f"Metres are withheld: at {fps:.0f} frames a second many cameras crop the sensor, and "
            "the preset is for 30 or fewer. Give --biometrics.calibration, or "
            f"--biometrics.focal_35mm {lens.focal_35mm:.1f} if this mode does not crop."
        )
        lens = None
    scale = Scale(frames, complex(size[0] - 1, size[1] - 1) / 2, lens, settings, notes=notes)
    frames["focal_px"] = np.nan
    if lens:
        zoom = 1.0 if from_exif else _zoom(scale, lens)
        frames["focal_px"] = lens.focal_over_width * max(size) * zoom
        scale.facts["Lens"] = f"{lens.focal_35mm:.1f} mm on a 36 mm frame: {lens.origin}"
    scale.facts["Telemetry"] = ", ".join(flight.used) or "none"
    distance_m = _height_m(scale) + (settings.depth_m or 0)
    upright = _tilt_deg(scale).abs() <= settings.max_tilt_deg
    frames["distance_m"] = distance_m.where(upright & frames["focal_px"].notna())
    if settings.depth_m is None:
        scale.flags.append("depth_assumed")
    return scale


def _zoom(scale: Scale, lens: Lens) -> pd.Series | float:
    """How many times longer than the given lens each frame's is."""
    zoomed_35mm, digital = scale.frames["zoomed_35mm"], scale.frames["digital_zoom"]
    if zoomed_35mm.isna().all():
        return 1.0 if digital.isna().all() else digital
    unzoomed_35mm = scale.settings.unzoomed_35mm
    if unzoomed_35mm is None:
        unzoomed_35mm = (zoomed_35mm / digital.fillna(1)).min()
        low, high = _REPORTED_OVER_GIVEN
        if not low <= unzoomed_35mm / lens.focal_35mm <= high:
            scale.notes.append(
                f"Metres are withheld: the lens given is a {lens.focal_35mm:.0f} mm equivalent, "
                f"and telemetry reports {unzoomed_35mm:.0f} mm at its widest. Either an "
                "equivalent focal length was given as a true one, or the camera was zoomed in "
                "throughout. If the lens is right, give --biometrics.unzoomed_35mm, the focal "
                "length that telemetry reports for it."
            )
            return np.nan
    zoom = zoomed_35mm / unzoomed_35mm
    if (zoom - 1).abs().max() > 0.01:
        scale.facts["Zoom"] = f"{zoom.min():.2f} to {zoom.max():.2f} times"
    return zoom


def _height_m(scale: Scale) -> pd.Series:
    """Above the water: the laser's where there is one, else the barometer's and the launch's."""
    frames, settings = scale.frames, scale.settings
    if settings.height_m is not None:
        if heights_differ(frames["height_m"].to_numpy(), settings.height_m):
            scale.flags.append("height_overruled")
            scale.notes.append(
                f"--biometrics.height_m {settings.height_m:g} overrules telemetry that has about "
                f"{frames['height_m'].median():.0f} m. Give null to use that."
            )
        frames["height_m"], frames["height_above_water_m"] = settings.height_m, np.nan
    frames["barometer_m"] = frames["height_m"] + (settings.launch_height_m or 0)
    frames["laser_m"] = frames["height_above_water_m"]
    height_m = frames["laser_m"].fillna(frames["barometer_m"])
    if height_m.isna().all():
        scale.notes.append(
            "Metres need a height above take-off (an altitude above the sea will not do): give "
            "--biometrics.height_m or, for a video, its SRT beside it or --biometrics.telemetry."
        )
        return height_m
    laser = frames["laser_m"].notna()
    origin = "laser" if laser.any() else "given" if settings.height_m else "barometer"
    scale.facts["Height"] = (
        f"{height_m.min():.1f} to {height_m.max():.1f} m above the water ({origin})"
    )
    if height_m.max() < _LOWEST_M:
        scale.notes.append(
            f"Metres are withheld: the camera is at most {height_m.max():.1f} m above the water. "
            "Check --biometrics.launch_height_m."
        )
    elif settings.launch_height_m is None and (height_m.notna() & ~laser).any():
        scale.flags.append("launch_height_assumed")
        if scale.lens:
            scale.notes.append(
                "Take-off is assumed to be at water level, and each metre above it makes lengths "
                "too short: give --biometrics.launch_height_m."
            )
    return height_m.where(height_m >= _LOWEST_M)


def _tilt_deg(scale: Scale) -> pd.Series:
    frames, settings = scale.frames, scale.settings
    if settings.gimbal_pitch_deg is not None:
        frames["gimbal_pitch_deg"] = settings.gimbal_pitch_deg
    pitch_deg = frames["gimbal_pitch_deg"]
    if pitch_deg.isna().all():
        frames["tilt_deg"] = 0.0
        scale.flags.append("straight_down_assumed")
        scale.facts["Gimbal pitch"] = "assumed straight down"
    else:
        frames["tilt_deg"] = pitch_deg + 90
        scale.facts["Gimbal pitch"] = f"{pitch_deg.min():.0f}° to {pitch_deg.max():.0f}°"
        if (oblique := (frames["tilt_deg"].abs() > settings.max_tilt_deg).mean()) > 0:
            scale.notes.append(
                f"Metres are withheld in {oblique:.0%} of the frames, where the camera looks more "
                f"than {settings.max_tilt_deg:g}° from straight down (--biometrics.max_tilt_deg)."
            )
    return frames["tilt_deg"]
