"""What one source adds to a survey: how long and where it looked, and how many it saw at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pilotfish.biometrics.ground import area_searched_m2, drone_m, every
from pilotfish.biometrics.scale import Scale
from pilotfish.telemetry.clock import iso_time

SOURCE_COLUMNS = (
    *("source", "status", "start_time", "duration_s", "tracks", "max_n", "area_searched_m2"),
    *("frame_of_max_n", "distance_flown_m", "frames", "latitude", "longitude", "search", "error"),
    *("first_frame", "last_frame"),
)
COUNT_COLUMNS = ("source", "time_s", "clock_time", "label", "count")
_PATH_STEP_S = 2.0  # shorter steps would add up the jitter of GPS


def frame_counts(
    labels: Sequence[str], frames: Sequence[np.ndarray], frame_count: int
) -> dict[str, np.ndarray]:
    """The number of masks in each frame, by label, given each track's label and frames."""
    counts: dict[str, np.ndarray] = {}
    for label, own in zip(labels, frames, strict=True):
        counts.setdefault(label, np.zeros(frame_count, int))[own] += 1
    return dict(sorted(counts.items())) or {"": np.zeros(frame_count, int)}


def max_n_column(label: str) -> str:
    """The column of `sources.csv` with a label's MaxN."""
    return "max_n_" + "_".join(label.split())


def source_row(scale: Scale, times_s: np.ndarray, span: range, is_photo: bool) -> dict[str, Any]:
    """The columns of `sources.csv` with the effort, for the frames in `span`."""
    real_s, searched = scale.frames["real_s"], np.arange(span.start, span.stop)
    fixed = searched[np.isfinite(scale.at("latitude", searched))]
    row: dict[str, Any] = {
        "start_time": iso_time(scale.start, real_s[span.start]),
        **{"frames": len(span), "first_frame": span[0], "last_frame": span[-1]},
        "area_searched_m2": area_searched_m2(scale, searched, times_s[searched]),
    }
    if fixed.size:
        middle = fixed[len(fixed) // 2]
        row |= {name: float(scale.frames[name][middle]) for name in ("latitude", "longitude")}
    if len(times_s) > 1 and not is_photo:
        row["duration_s"] = float(np.ptp(real_s[searched]) + np.median(np.diff(real_s)))
        if fixed.size > 0.95 * len(span) and not scale.has_rounded_positions:
            places_m = drone_m(scale, fixed[every(times_s[fixed], _PATH_STEP_S)])
            row["distance_flown_m"] = float(np.abs(np.diff(places_m)).sum())
    return row


def count_columns(counts: dict[str, np.ndarray]) -> dict[str, Any]:
    """The columns of `sources.csv` with MaxN."""
    total = np.sum(list(counts.values()), axis=0)
    return {
        "max_n": int(total.max()),
        "frame_of_max_n": int(total.argmax()) if total.any() else None,
        **{max_n_column(label): int(own.max()) for label, own in counts.items() if label},
    }


def clock_times(scale: Scale, times_s: np.ndarray, span: range) -> list[str | None]:
    """Those of the seconds of `count_rows`."""
    return [iso_time(scale.start, s) for s in scale.at("real_s", _seconds(times_s, span)[1])]


def count_rows(
    clock: Sequence[str | None], times_s: np.ndarray, span: range, counts: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    """For each second of the span and each label, the most masks in any one frame."""
    seconds, starts = _seconds(times_s, span)
    most = {label: np.maximum.reduceat(own, starts).tolist() for label, own in counts.items()}
    return [
        {"time_s": second, "clock_time": clock_time, "label": label, "count": own[n]}
        for n, (second, clock_time) in enumerate(zip(seconds, clock, strict=True))
        for label, own in most.items()
    ]


def _seconds(times_s: np.ndarray, span: range) -> tuple[np.ndarray, np.ndarray]:
    """The whole seconds of a span, and the first frame of each."""
    seconds, starts = np.unique(np.floor(times_s[span.start : span.stop] + 1e-6), return_index=True)
    return seconds, starts + span.start
