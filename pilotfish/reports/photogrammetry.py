"""Lengths and widths for MorphoMetriX and CollatriX, and for Xcertainty.

Those tools sum a blank width as zero. So widths that a fin hides are interpolated, and named.
"""

import glob
import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pilotfish.biometrics.frame_table import WIDTH_COLUMNS, WIDTHS_AT
from pilotfish.biometrics.widths import filled
from pilotfish.errors import InputError
from pilotfish.media.images import write_image
from pilotfish.media.sources import read_frame
from pilotfish.reports.measured_sources import MeasuredSource, measured_sources
from pilotfish.utils.files import atomic_path, fingerprint
from pilotfish.utils.progress import progress
from pilotfish.utils.spacing import evenly
from pilotfish.utils.tables import write_table
from pilotfish.utils.wording import counted, some_of

_OUR_NOTE = "Model-measured by pilotfish in frame"
_XCERTAINTY_COLUMNS = (
    *("whale_ID", "Image", "TL.pix", "AltitudeBarometer", "AltitudeLaser"),
    *("FocalLength", "ImageWidth", "SensorWidth", "UAS", "TL.m"),
    *(f"w{at:02}.pix" for at in WIDTHS_AT),
    "interpolated_widths",
)
_XCERTAINTY_FRAMES = 5
_XCERTAINTY_TILT_DEG = 10
_INTERPOLATED = "Widths that a fin hides are interpolated; %s says which."

logger = logging.getLogger(__name__)


def export_morphometrix(run: Path, output: Path) -> None:
    """Fill a folder with a CSV for each animal, from its most typical frame, and with that frame.

    What an earlier export wrote for tracks that have since been dropped is removed.
    """
    output.mkdir(parents=True, exist_ok=True)
    unseen = []
    for measured in progress(measured_sources(run), "Exporting", unit="source"):
        earlier, frames = _earlier_files(measured, output), {}
        for track_id, good in measured.good_frames():
            frame, path = _typical_frame(good), output / f"{measured.stem}_{track_id}.csv"
            _write_morphometrix(measured, frame, path)
            frames[path] = frame["frame"]
        for path in earlier.keys() - frames.keys():
            path.unlink()
        _remove_images(measured, set(earlier.values()) - set(frames.values()), output)
        if frames and not _write_images(measured, set(frames.values()), output):
            unseen.append(measured.source.name)
    logger.info(_INTERPOLATED, "each file's Notes")
    if unseen:
        logger.warning("No frames were written for footage that is gone: %s", some_of(unseen))


def export_xcertainty(run: Path, output: Path) -> None:
    """Write one CSV in the columns of Xcertainty's `whales`, with a few frames of each animal.

    Xcertainty takes each row as an independent, straight-down reading, and refuses a file in which
    one has no altitude. So rows come from different seconds, and from frames known to fit.
    """
    sources = measured_sources(run)
    rows = [row for one in progress(sources, "Exporting", unit="source") for row in _readings(one)]
    write_table(output, _XCERTAINTY_COLUMNS, rows)
    logger.info(_INTERPOLATED, "the column interpolated_widths")
    tracks = sum(len(one.summary.tracks) for one in sources)
    if left_out := tracks - len({row["whale_ID"] for row in rows}):
        logger.warning(
            "Left out: %s without a length, a height above the water, or a pitch within %d° of "
            "straight down.",
            counted(left_out, "track"),
            _XCERTAINTY_TILT_DEG,
        )


def _typical_frame(good: pd.DataFrame) -> dict[Any, Any]:
    """Of the frames within 1% of the median length, or else the nearest, that with most widths."""
    lengths = good["length_m"].fillna(good["length_px"])
    off = (lengths / lengths.median() - 1).abs()
    blanks = good[list(WIDTH_COLUMNS)].isna().sum(axis=1)
    return good.loc[(blanks + off)[off <= max(0.01, off.min())].idxmin()].to_dict()


def _widths_px(frame: Mapping[Any, Any]) -> tuple[dict[int, float], str]:
    """A frame's widths by their place, and the places of those that are interpolated."""
    measured = np.array([np.nan, *(frame[name] for name in WIDTH_COLUMNS), np.nan], float)
    widths = filled(measured).round(2)[1:-1]
    bridged = np.array(WIDTHS_AT)[np.isnan(measured[1:-1]) & np.isfinite(widths)]
    return dict(zip(WIDTHS_AT, widths.tolist(), strict=True)), " ".join(map(str, bridged))


def _write_morphometrix(measured: MeasuredSource, frame: Mapping[Any, Any], path: Path) -> None:
    pixel_m, (widths_px, bridged) = frame["length_m"] / frame["length_px"], _widths_px(frame)
    pixels = {"TL": frame["length_px"]} | {f"TL_w{at:.2f}": px for at, px in widths_px.items()}
    notes = f"{_OUR_NOTE} {frame['frame']}" + f"; widths interpolated at {bridged}%" * bool(bridged)
    metadata = {
        "Image ID": f"{measured.stem}_{frame['track_id']}",
        "Image Path": measured.image(frame["frame"]),
        "Focal Length": round(frame["focal_px"] * measured.pixel_mm, 4),
        "Altitude": round(pixel_m * frame["focal_px"], 3),  # so depth and tilt are in it
        "Pixel Dimension": measured.pixel_mm if frame["focal_px"] > 0 else None,
        "Mirror Side": "None",
        "Notes": notes,
    }
    rows = [(name, value, "Metadata") for name, value in metadata.items()]
    rows += [(name, round(value * pixel_m, 4), "Meters") for name, value in pixels.items()]
    rows += [("area", frame["area_m2"], "Square Meters")]
    rows += [(name, value, "Pixels") for name, value in pixels.items()]
    rows += [("area", frame["area_px"], "Pixels")]
    columns = ("Object", "Value", "Value_unit")
    write_table(path, columns, (dict(zip(columns, row, strict=True)) for row in rows))


def _earlier_files(measured: MeasuredSource, output: Path) -> dict[Path, int]:
    """The source's files from an earlier export, each with its frame. A person's have no note."""
    found, own_name = {}, re.compile(rf"{re.escape(Path(measured.stem).name)}_\d+")
    for path in output.glob(f"{glob.escape(measured.stem)}_*.csv"):
        if own_name.fullmatch(path.stem):
            text = path.read_text(encoding="utf-8", errors="replace")
            if note := re.search(rf"{_OUR_NOTE} (\d+)", text):
                found[path] = int(note[1])
    return found


def _remove_images(measured: MeasuredSource, frames: set[int], output: Path) -> None:
    """A photo goes only if it is a copy, of an original that is still there."""
    for path in filter(Path.exists, (output / measured.image(frame) for frame in frames)):
        original = measured.source.footage
        is_copy = original and not path.samefile(original.path) and _is_same(path, original.path)
        if measured.source.kind != "photo" or is_copy:
            path.unlink()


def _write_images(measured: MeasuredSource, frames: set[int], output: Path) -> bool:
    """False if the footage is out of reach."""
    if (footage := measured.source.footage) is None:
        return all((output / measured.image(frame)).exists() for frame in frames)
    for frame in sorted(frames):
        path = output / measured.image(frame)
        if footage.kind != "photo":
            write_image(path, read_frame(footage, frame).rgb())
        elif not path.exists():
            with atomic_path(path) as partial:
                shutil.copyfile(footage.path, partial)
        elif not _is_same(path, footage.path):
            raise InputError(f"{path} is another photo than the run's. Give a new --output.")
    return True


def _is_same(path: Path, other: Path) -> bool:
    return other.is_file() and fingerprint(path) == fingerprint(other)


def _readings(measured: MeasuredSource) -> Iterator[dict[str, Any]]:
    given, source = measured.summary.settings, measured.source
    individuals = {row["track_id"]: row.get("individual") for row in measured.summary.tracks}
    camera = given.get("camera") or Path(given.get("calibration", "drone")).stem
    for track_id, good in measured.good_frames():
        pitch_deg = good["gimbal_pitch_deg"]
        if measured.summary.outdated:  # its table took an unknown pitch as straight down
            pitch_deg = pitch_deg.fillna(-90)
        fitting = good[(pitch_deg + 90).abs() <= _XCERTAINTY_TILT_DEG]
        fitting = fitting.dropna(subset=["barometer_m", "laser_m"], how="all")
        apart = fitting.index[~fitting["time_s"].astype(int).duplicated()].to_numpy()
        for frame in fitting.loc[evenly(apart, _XCERTAINTY_FRAMES)].to_dict("records"):
            widths_px, bridged = _widths_px(frame)
            yield {
                "whale_ID": individuals[track_id] or f"{measured.stem}_{track_id}",
                "Image": measured.image(frame["frame"]),
                "TL.pix": frame["length_px"],
                "AltitudeBarometer": frame["barometer_m"],
                "AltitudeLaser": frame["laser_m"],
                "FocalLength": round(frame["focal_px"] * measured.pixel_mm, 4),
                "ImageWidth": max(source.width, source.height),
                "SensorWidth": measured.summary.sensor_width_mm if frame["focal_px"] > 0 else None,
                "UAS": camera,
                "TL.m": frame["length_m"],
                **{f"w{at:02}.pix": px for at, px in widths_px.items()},
                "interpolated_widths": bridged,
            }
