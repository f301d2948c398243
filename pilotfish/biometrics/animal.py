"""One track's measurements as a row of `tracks.csv`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilotfish.biometrics import by_person, widths
from pilotfish.biometrics.frame_table import WIDTH_COLUMNS, WIDTHS_AT, measure_frames, usual
from pilotfish.biometrics.scale import Scale
from pilotfish.biometrics.stroke import Stroke, find_stroke
from pilotfish.biometrics.tailbeat import BeatWindow
from pilotfish.runs.measurements import Step
from pilotfish.runs.replay import Marks
from pilotfish.telemetry.clock import iso_time

TRACK_COLUMNS = (
    *("source", "track_id", "first_frame", "last_frame", "confidence"),
    *("length_px", "length_m", "length_m_low", "length_m_high", "tailbeat_hz", "label"),
    *("tail_amplitude_bl", "speed_m_s", "speed_bl_s", "heading_deg", "bearing_deg"),
    *("frames", "good_frames", "start_s", "end_s", "review", "flags"),
    *("area_px", "area_m2", "mass_kg", "mass_kg_low", "mass_kg_high", "latitude", "longitude"),
    *(f"width_{at:02}_{unit}" for at in WIDTHS_AT[1::2] for unit in ("px", "m")),
    *("start_time", "end_time", "drone_latitude", "drone_longitude"),
    *("tailbeat_hz_low", "tailbeat_hz_high", "tailbeats", "tailbeat_failed"),
    *("body_volume_m3", "body_area_index", "body_area_index_trapezoid", "interpolated_frames"),
    *("individual", "by_person"),
)
FLAGS = {
    "no_good_frames": "never whole, in frame and steady, so it has no length",
    "two_lengths": "it shows two lengths, so it has no size until it is split",
    "few_good_frames": "it is good for under 10 frames or a quarter of its time, or in under 3",
    "small": "under 50 pixels long, so that one pixel is more than 2% of its length",
    "unsteady_length": "its length varies by more than 5% between good frames",
    "not_elongated": "over 40% as wide as it is long: the centreline may not be head to tail",
    "blurred": "its edges fade over more than a third of its width, so it has no widths",
    "tilt_corrected": "the camera was tilted by more than 5°, which is corrected for",
    "speed_from_gps": "most of its speed rests on GPS, for want of a fixed background",
}

_OUTLINE_ERROR, _OUTLINE_ERROR_PX = 0.02, 1.0  # what a mask gets wrong in every frame alike
_UPRIGHT_DEG = 10  # within which proportions in pixels are the animal's


@dataclass(frozen=True, eq=False)
class Animal:
    """A row of `tracks.csv`, its columns of `frames.csv`, and its tailbeat windows in real time."""

    row: dict[str, Any]
    frames: dict[str, np.ndarray]
    windows: list[BeatWindow]
    notes: list[str]


def measure_animal(
    track: np.ndarray,
    times_s: np.ndarray,
    scale: Scale,
    steps: Sequence[Step] = (),
    edge_blurs: Sequence[float] = (),
    marks: Marks | None = None,
) -> Animal:
    """Measure one track.

    Args:
        track: Its shapes, in frame order.
        times_s: The times of all frames of its source.
        scale: The source's.
        steps: The background's motion.
        edge_blurs: `widths.edge_blur` in some of its frames, if the pictures were seen.
        marks: What a person has measured, which takes the place of our own.
    """
    marks = marks or Marks()
    is_sharp = not _median(np.array(edge_blurs)) > widths.BLURRED
    measured = measure_frames(track, times_s[track["frame"]], scale, steps, is_sharp, marks)
    frames, notes = measured.columns, []
    good = {name: values[measured.readings] for name, values in frames.items()}
    row = _when_and_where(frames, scale) | {
        "good_frames": int(frames["good"].sum()),
        "interpolated_frames": int(frames["interpolated"].sum()),
        **{name: _median(frames[name]) for name in ("speed_m_s", "speed_bl_s")},
        **{name: _mean_direction(frames[name]) for name in ("heading_deg", "bearing_deg")},
    }
    real_s, length_px = scale.at("real_s", track["frame"]), _median(frames["length_px"])
    marked = by_person.marked_beats(marks, track["frame"], real_s)
    stroke = (
        Stroke(marked)
        if marked
        else find_stroke(
            measured.centrelines,
            measured.tail_bl,
            real_s,
            length_px,
            scale.settings,
            frames["interpolated"],
        )
    )
    if measured.other_length:
        frame, before_m, after_m = measured.other_length
        notes.append(
            f"Track {row['track_id']} has no size: it is {before_m:.2f} m long, and from frame "
            f"{frame} on {after_m:.2f} m. The id may have passed to another animal, or the mask or "
            "the height is wrong in one part. Split it there, and drop a part that is wrong."
        )
    else:
        row |= _size(good, scale)
    scaled = np.isfinite(good["length_m"])
    few = row["good_frames"] < 3 or len(good["frame"]) < max(10, len(track) / 4)
    chosen = by_person.choices(marks, track["frame"])
    persons = {
        "mask": np.isin(track["frame"], list(marks.drawn)).any(),
        "frames": marks.counted and chosen.any(),
        "length": np.isin(good["frame"], list(marks.lines)).any(),
        "tailbeat": marked,
    }
    row["by_person"] = " ".join(word for word, holds in persons.items() if holds) or None
    flags = {
        "no_good_frames": not row["good_frames"],
        "two_lengths": measured.other_length,
        "few_good_frames": len(track) > 1 and row["good_frames"] and few and chosen.max() < 1,
        "small": _median(good["length_px"]) < 50,
        "unsteady_length": _scatter(good["length_m" if scaled.any() else "length_px"]) > 0.05,
        "not_elongated": _median(good["area_px"] / good["length_px"] ** 2) > 0.3,
        "blurred": not is_sharp,
        "tilt_corrected": _median(np.abs(scale.at("tilt_deg", good["frame"][scaled]))) > 5,
        "speed_from_gps": _median(frames["speed_from_gps"]) > 0.5,
    }
    row |= stroke.columns() | {"flags": " ".join(flag for flag in FLAGS if flags[flag])}
    return Animal(row, frames, stroke.windows, notes)


def _when_and_where(frames: dict[str, np.ndarray], scale: Scale) -> dict[str, Any]:
    at, times_s = frames["frame"], frames["time_s"]
    start_time, end_time = (iso_time(scale.start, s) for s in scale.at("real_s", at[[0, -1]]))
    row = {
        **{"track_id": int(frames["track_id"][0]), "frames": len(at)},
        **{"first_frame": int(at[0]), "last_frame": int(at[-1])},
        **{"start_s": float(times_s[0]), "end_s": float(times_s[-1])},
        **{"start_time": start_time, "end_time": end_time},
    }
    for name in ("latitude", "longitude"):
        row |= {name: _middle(frames[name]), f"drone_{name}": _middle(scale.at(name, at))}
    return row


def _size(good: dict[str, np.ndarray], scale: Scale) -> dict[str, Any]:
    """Length, area, widths, body condition and mass, from the good frames."""
    row = {name: _median(good[name]) for name in ("length_px", "length_m", "area_px", "area_m2")}
    across_m = good["area_m2"] / good["area_px"] * good["length_px"] / good["length_m"]
    upright = np.abs(scale.at("tilt_deg", good["frame"])) <= _UPRIGHT_DEG
    scaled = np.isfinite(good["length_m"])
    # A width's share of the length, in pixels, needs a known pitch and nothing else.
    share = (
        across_m / good["length_m"]
        if scaled.any()
        else np.where(upright, 1, np.nan) / good["length_px"]
    )
    profile = np.full(len(WIDTHS_AT) + 2, np.nan)
    for station, name in enumerate(WIDTH_COLUMNS, 1):
        if np.isfinite(good[name]).sum() >= len(good[name]) / 2:
            row |= {name: _median(good[name]), name[:-2] + "m": _median(good[name] * across_m)}
            profile[station] = _median(good[name] * share)
    settings, profile = scale.settings, widths.filled(profile)
    row["body_area_index"], row["body_area_index_trapezoid"] = widths.body_area_indices(
        profile, 1.0, settings.bai_from_pct, settings.bai_to_pct
    )
    if not scaled.any():
        return row
    length_m, lengths_m, times_s = row["length_m"], good["length_m"][scaled], good["time_s"][scaled]
    volume = widths.body_volume(profile, 1.0, settings.volume_from_pct, settings.volume_to_pct)
    row["body_volume_m3"] = volume * length_m**3
    # Neighbouring frames err alike, so each second counts as one reading. A drift stays whole.
    jitter = _scatter(lengths_m) / len(np.unique(times_s.astype(int))) ** 0.5
    drift = _scatter(usual(lengths_m, times_s))
    errors = [_OUTLINE_ERROR, _OUTLINE_ERROR_PX / row["length_px"], max(jitter, drift)]
    low_m, high_m = scale.interval(length_m, good["frame"][scaled], float(np.linalg.norm(errors)))
    row |= {"length_m_low": low_m, "length_m_high": high_m}
    if (factor := settings.mass_kg_at_1m) and (power := settings.mass_exponent):
        for end, metres in (("", length_m), ("_low", low_m), ("_high", high_m)):
            row[f"mass_kg{end}"] = factor * metres**power
    return row


def _median(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known) if known.size > 1 else known[0] if known.size else np.nan)


def _middle(values: np.ndarray) -> float:
    """The known value in the middle of the track."""
    known = values[np.isfinite(values)]
    return float(known[len(known) // 2]) if known.size else np.nan


def _scatter(values: np.ndarray) -> float:
    """The relative standard deviation, from the middle 80% of the known values."""
    if (known := values[np.isfinite(values)]).size < 2:
        return 0.0
    low, middle, high = np.percentile(known, [10, 50, 90])
    return float((high - low) / 2.563 / middle)


def _mean_direction(degrees: np.ndarray) -> float:
    """NaN if the directions largely cancel, as when an animal circles."""
    arrows = np.exp(1j * np.radians(degrees[np.isfinite(degrees)]))
    clear = arrows.size and abs(arrows.mean()) > 0.5
    return float(np.angle(arrows.mean(), deg=True) % 360) if clear else np.nan
