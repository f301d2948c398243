"""Measurements that a person has made, in the form of those that they replace."""

from collections.abc import Sequence
from statistics import median_low

import numpy as np

from pilotfish.biometrics.tailbeat import BeatWindow
from pilotfish.runs.measurements import STATIONS
from pilotfish.runs.replay import Marks

_MARK_ERROR_BEATS = 0.08  # in judging where the tail turns
_MISSED_BEAT = 1.5  # of the usual time between marks


def choices(marks: Marks, frames: np.ndarray) -> np.ndarray:
    """For each frame: 1 if it is to count, -1 if not, and 0 where the usual rules decide.

    A drawn line may end at the notch and a mask's does not, so if there are lines only they count.
    """
    chosen = np.zeros(len(frames), int)
    for first, last, counts in marks.counted:
        chosen[(frames >= first) & (frames <= last)] = 1 if counts else -1
    if (drawn := np.isin(frames, list(marks.lines)) & (chosen >= 0)).any():
        return np.where(drawn, 1, -1)
    return chosen


def frame_column(marks: Marks, frames: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`by_person` in `frames.csv`: which of a frame's values are a person's."""
    words = np.full(len(frames), "", object)
    words[np.isin(frames, list(marks.drawn))] += " mask"
    words[chosen != 0] += " good"
    words[np.isin(frames, list(marks.lines))] += " length"
    words[np.isin(frames, list(marks.beats))] += " tailbeat"
    return np.array([cell.strip() for cell in words], object)


def with_lines(track: np.ndarray, marks: Marks) -> np.ndarray:
    """A track's shapes, head first, with drawn lines in place of their centrelines.

    Widths move to the new stations, where those lie in the body.
    """
    track = track.copy() if marks.lines else track
    for row in np.flatnonzero(np.isin(track["frame"], list(marks.lines))):
        shape = track[row]
        line, length_px = _stations(marks.lines[int(shape["frame"])])
        fine = np.linspace(0, STATIONS - 1, 10 * STATIONS)
        old, widths_px = (
            np.interp(fine, np.arange(STATIONS), shape[name])
            for name in ("centreline", "widths_px")
        )
        gaps_px = np.abs(line[:, None] - old)
        widths_px = widths_px[gaps_px.argmin(axis=1)]
        inside = (gaps_px.min(axis=1) <= widths_px / 2 + 1) & ~shape["interpolated"]
        shape["centreline"], shape["length_px"] = line, length_px
        shape["widths_px"] = np.where(inside, widths_px, np.nan)
    return track


def _stations(points: Sequence[tuple[float, float]]) -> tuple[np.ndarray, float]:
    """A line's evenly spaced points, as pixel indices like a mask's, and its length."""
    line = np.array([complex(x - 0.5, y - 0.5) for x, y in points])
    along_px = np.append(0, np.abs(np.diff(line)).cumsum())
    return np.interp(np.linspace(0, along_px[-1], STATIONS), along_px, line), float(along_px[-1])


def marked_beats(marks: Marks, frames: np.ndarray, times_s: np.ndarray) -> list[BeatWindow]:
    """A window for each bout of marked beats. A longer gap between two marks ends a bout."""
    marks_s = times_s[np.isin(frames, list(marks.beats))]
    if len(marks_s) < 2 or np.isnan(marks_s).any():
        return []
    gaps_s, frame_s = np.diff(marks_s), float(np.median(np.diff(times_s)))
    bouts = np.split(marks_s, np.flatnonzero(gaps_s > _MISSED_BEAT * median_low(gaps_s)) + 1)
    windows = []
    for bout in (bout for bout in bouts if len(bout) > 1):
        hertz = (len(bout) - 1) / (span_s := float(np.ptp(bout)))
        error_beats = 2**0.5 * float(np.hypot(_MARK_ERROR_BEATS, hertz * frame_s / 12**0.5))
        windows.append(BeatWindow(float(bout[0]) + span_s / 2, hertz, np.nan, span_s, error_beats))
    return windows
