"""One track's measurements in each frame, and which frames are good enough to count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pilotfish.biometrics import by_person, speed
from pilotfish.biometrics.ground import positions
from pilotfish.biometrics.scale import Scale
from pilotfish.biometrics.shapes import head_first
from pilotfish.biometrics.widths import body_widths
from pilotfish.runs.measurements import STATIONS, Step
from pilotfish.runs.replay import Marks

WIDTHS_AT = range(5, 100, 5)
"""Where widths are taken, in per cent of the length from the snout."""

WIDTH_COLUMNS = tuple(f"width_{at:02}_px" for at in WIDTHS_AT)
_CAMERA_COLUMNS = ("distance_m", "barometer_m", "laser_m", "focal_px", "gimbal_pitch_deg")
FRAME_COLUMNS = (
    *("frame", "time_s", "track_id", "x", "y", "width", "height", "length_px", "tail_offset_px"),
    *("good", "length_m", "area_px", "area_m2", "snout_x", "snout_y", "tail_x", "tail_y"),
    *_CAMERA_COLUMNS,
    *WIDTH_COLUMNS,
    *speed.COLUMNS,
    *("latitude", "longitude", "source", "interpolated", "by_person"),
)

_STEADY_S = 3.0
_STEADY_AREA, _STEADY_LENGTH = 0.15, 0.08
_STRAY_SHARE = 0.05
_OTHER_LENGTH = 1.2  # a ratio that masks and a barometer do not explain
_OTHER_SHARE, _OTHER_FRAMES = 0.1, 2


@dataclass(frozen=True, eq=False)
class TrackFrames:
    """`FRAME_COLUMNS` except `source`, and what else the track's row needs of each frame.

    Attributes:
        readings: For each frame, the row of the nearest that the network outlined, if that is good.
            Taking these rows weights each by the time that it stands for, since the network looks
            more often when an animal turns or crosses another.
        tail_bl: The tail's offset in body lengths; NaN where the mask is not the animal alone.
        other_length: The frame from which the track shows another length, and both, in metres.
    """

    columns: dict[str, np.ndarray]
    centrelines: np.ndarray
    readings: np.ndarray
    tail_bl: np.ndarray
    other_length: tuple[int, float, float] | None


def measure_frames(
    track: np.ndarray,
    times_s: np.ndarray,
    scale: Scale,
    steps: Sequence[Step],
    is_sharp: bool,
    marks: Marks,
) -> TrackFrames:
    """Measure the shapes of one track, given in frame order with their times in the video.

    An interpolated mask lacks the tail's tip, so it has no length and no widths, and is never good.
    A person's `marks` change the sizes, and neither the tail's signal nor the speeds.
    """
    at, track = track["frame"], head_first(track, times_s)
    line, centre = track["centreline"], track["centre"].astype(complex)
    real_s = scale.at("real_s", at)
    steady_s = times_s if np.isnan(real_s).any() else real_s
    x, y, width, height = track["box"].T
    inside = (x > 0) & (y > 0) & (x + width < scale.size[0]) & (y + height < scale.size[1])
    outlined, (before, nearest, after) = ~track["interpolated"], _outlined_around(track)
    whole = inside & outlined & (track["stray_share"] <= _STRAY_SHARE)
    length_px = np.where(inside & outlined, track["length_px"].astype(float), np.nan)
    usual_px, usual_area = (
        usual(np.where(whole, values, np.nan)[nearest], steady_s)
        for values in (length_px, track["area_px"])
    )
    good = whole & (np.abs(track["area_px"] / usual_area - 1) <= _STEADY_AREA)
    good &= np.abs(length_px - usual_px) <= _STEADY_LENGTH * usual_px + 1

    sized, chosen = by_person.with_lines(track, marks), by_person.choices(marks, at)
    spine, is_drawn = sized["centreline"], np.isin(at, list(marks.lines))
    sized_px = np.where(is_drawn, sized["length_px"], length_px)
    along_m = sum(
        np.abs(np.diff(scale.to_metres(spine[:, n : n + 2], at)))[:, 0] for n in range(STATIONS - 1)
    )
    length_m = sized_px * along_m / np.abs(np.diff(spine)).sum(axis=1)
    other_length = None
    # In metres size is constant, which exposes another animal, or half of this one.
    if (scaled := nearest[(good & (chosen == 0) & np.isfinite(length_m))[nearest]]).size:
        other_length = _other_length(at[scaled], length_m[scaled], steady_s[scaled])
        if not other_length:
            good &= ~(
                np.abs(np.log(length_m / np.median(length_m[scaled]))) > np.log(_OTHER_LENGTH)
            )
    counted = np.where(chosen == 0, good, chosen > 0) & np.isfinite(sized_px)
    readings = np.flatnonzero(counted) if (counted & is_drawn).any() else nearest[counted[nearest]]

    # The tail's distance from the line through the snout and the centre, to the animal's right.
    offset_px = ((line[:, -1] - centre) * np.exp(-1j * np.angle(line[:, 0] - centre))).imag
    widths_px = body_widths(sized["widths_px"], sized["length_px"])
    widths_px[~inside | ~outlined | (not is_sharp)] = np.nan
    moving = np.full((len(speed.COLUMNS), len(at)), np.nan)
    steady = inside & good[before] & good[after]
    if steady.sum() > 1 and np.isfinite(real_s).all():
        path = speed.Trajectory(at[steady], real_s[steady], centre[steady], usual_px[steady])
        moving[:, steady] = speed.speeds(path, steps, scale).to_numpy().T
    columns = {
        **{"frame": at, "time_s": times_s, "track_id": track["track_id"]},
        **{"x": x, "y": y, "width": width, "height": height, "length_px": sized_px},
        **{"tail_offset_px": np.where(inside, offset_px, np.nan), "good": counted},
        **{"length_m": length_m, "area_px": track["area_px"]},
        "area_m2": track["area_px"] * scale.pixel_area_m2(centre, at),
        **{"snout_x": spine[:, 0].real, "snout_y": spine[:, 0].imag},
        **{"tail_x": spine[:, -1].real, "tail_y": spine[:, -1].imag},
        **{name: scale.at(name, at) for name in _CAMERA_COLUMNS},
        **dict(zip(WIDTH_COLUMNS, widths_px.T[1:-1], strict=True)),
        **dict(zip(speed.COLUMNS, moving, strict=True)),
        **positions(scale, centre, at),
        "interpolated": ~outlined,
        "by_person": by_person.frame_column(marks, at, chosen),
    }
    # In body lengths, so that a change of height does not look like a change of stroke.
    intact = whole & (np.abs(length_px / usual_px - 1) <= 0.25)
    intact &= track["area_px"] <= (1 + _STEADY_AREA) * usual_area  # or it holds a neighbour too
    tail_bl = np.where(inside & intact[before] & intact[after], offset_px / usual_px, np.nan)
    return TrackFrames(columns, line, readings, tail_bl, other_length)


def _outlined_around(track: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row, those that the network outlined: the one before, the nearest, the one after.

    They are the row itself if it is outlined, or if none is.
    """
    rows = np.arange(len(track))
    if not (outlined := rows[~track["interpolated"]]).size:
        return rows, rows, rows
    place = np.interp(track["frame"], track["frame"][outlined], np.arange(len(outlined)))
    before, nearest, after = (
        outlined[to(place).astype(int)] for to in (np.floor, np.rint, np.ceil)
    )
    return before, nearest, after


def usual(values: np.ndarray, times_s: np.ndarray, span_s: float = _STEADY_S) -> np.ndarray:
    """The median of the few seconds around each value."""
    if len(values) == 1:
        return values
    series = pd.Series(values, pd.to_timedelta(times_s, unit="s"))
    return series.rolling(pd.Timedelta(seconds=span_s), center=True).median().to_numpy()


def _other_length(
    frames: np.ndarray, lengths_m: np.ndarray, times_s: np.ndarray
) -> tuple[int, float, float] | None:
    """Split lengths into the two most distinct groups (Otsu's rule), and compare those.

    A frame is given once for each frame that it stands for.
    """
    fewest = max(int(np.ceil(_OTHER_SHARE * len(frames))), _OTHER_FRAMES)
    if len(frames) < 2 * fewest:
        return None
    levels = np.log(usual(lengths_m, times_s, 1.0))
    ordered, counts = np.sort(levels), np.arange(fewest, len(levels) - fewest + 1)
    below = np.cumsum(ordered - ordered.mean())[counts - 1]
    longer = levels >= ordered[counts[np.argmax(below**2 / counts / (len(levels) - counts))]]
    if longer.all():
        return None
    short_m, long_m = (float(np.median(lengths_m[group])) for group in (~longer, longer))
    longer = levels > np.log(short_m * long_m) / 2
    if long_m < _OTHER_LENGTH * short_m or min(longer.sum(), (~longer).sum()) < fewest:
        return None
    if min(len(np.unique(frames[group])) for group in (longer, ~longer)) < _OTHER_FRAMES:
        return None
    frame = int(frames[np.argmax(longer != longer[0])])
    return (frame, long_m, short_m) if longer[0] else (frame, short_m, long_m)
