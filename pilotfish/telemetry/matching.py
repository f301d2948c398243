"""Putting logs on a video's clock, and merging them into one record for each frame."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pilotfish.telemetry.log import COLUMNS, Log

REACH_S = 1.5
"""How far from a reading a frame may be. DJI's slowest logs have one a second."""


@dataclass(frozen=True, eq=False)
class Flight:
    """Telemetry for each frame, the logs that it came from, and why others were left out."""

    frames: pd.DataFrame
    used: list[str]
    problems: list[str]


class _MisfitError(Exception):
    pass


def match_logs(
    logs: list[Log],
    times_s: np.ndarray,
    offset_s: float | None = None,
    laser_offset_s: float | None = None,
) -> Flight:
    """Sample logs at a video's frame times. For each value, the first log that has it counts.

    Args:
        logs: In order of preference.
        times_s: The frames' times.
        offset_s: The time of the first frame in the first log that is not a laser's.
        laser_offset_s: The same for a laser log, which is not used without it.
    """
    values = {column: np.full(len(times_s), np.nan) for column in COLUMNS[1:-1]}
    matched, problems = [], []
    for log in logs:
        records = log.records
        if len(records) > 1:
            records = records.drop_duplicates("time_s").sort_values("time_s")
        if log.kind == "laser log":
            given_s = laser_offset_s
        else:
            given_s, offset_s = offset_s, None
        try:
            start_s = _start_s(log, records, times_s) if given_s is None else given_s
        except _MisfitError as misfit:
            problems.append(f"{log.name} is not used: {misfit}")
            continue
        sampled = {column: _sample(records, column, times_s + start_s) for column in values}
        if all(np.isnan(samples).all() for samples in sampled.values()):
            problems.append(f"{log.name} is not used: it has no readings from {start_s:g} s on.")
            continue
        matched.append((log, start_s, sampled, log.kind == "flight log" and given_s is None))

    # Two videos often last equally long, so a flight log's recording may be that of another.
    sure = [sampled["height_m"] for *_, sampled, guessed in matched if not guessed]
    used = []
    for log, start_s, sampled, guessed in matched:
        if guessed and any(heights_differ(sampled["height_m"], other) for other in sure):
            problems.append(
                f"{log.name} is not used: its recording of this length has other heights than the "
                "video's own telemetry."
            )
            continue
        values = {c: np.where(np.isnan(values[c]), sampled[c], values[c]) for c in values}
        used.append(f"{log.name} from {start_s:g} s" if start_s else log.name)
    return Flight(pd.DataFrame(values), used, problems)


def heights_differ(heights_m: np.ndarray, others_m: np.ndarray | float) -> bool:
    """Whether two accounts of a flight disagree by more than a barometer and a clock can err."""
    gaps_m = np.abs(heights_m - others_m) - 0.1 * np.abs(heights_m)
    return bool((gaps_m > 1).sum() > np.isfinite(gaps_m).sum() / 2)


def _start_s(log: Log, records: pd.DataFrame, times_s: np.ndarray) -> float:
    """Where a log says that the video starts, if their durations agree."""
    if log.kind == "photo":
        return 0.0
    if log.kind == "laser log":
        raise _MisfitError(
            "a laser has its own clock. Give --biometrics.laser_offset_s, the seconds from its "
            "first row to the video's first frame."
        )
    if records.empty:
        raise _MisfitError("it has no records.")
    clock_s, duration_s = records["time_s"].to_numpy(), float(times_s[-1])
    step_s = float(np.median(np.diff(clock_s))) if len(clock_s) > 1 else 0.0
    remedy = "Give --biometrics.telemetry_offset_s, the time in it at which the video starts."
    if log.kind != "flight log":
        slack_s = 0.5 + 1.5 * min(step_s, 1) + 0.002 * duration_s
        if clock_s[0] > slack_s or abs(clock_s[-1] - duration_s) > slack_s:
            raise _MisfitError(
                f"it runs from {clock_s[0]:.1f} to {clock_s[-1]:.1f} s and the video lasts "
                f"{duration_s:.1f} s, so one of them was trimmed or cut short. {remedy}"
            )
        return 0.0
    changes = np.flatnonzero(np.diff(records["recording"] > 0, prepend=False, append=False))
    spans = list(zip(clock_s[changes[::2]], clock_s[changes[1::2] - 1], strict=True))
    fitting = [start for start, stop in spans if abs(stop - start - duration_s) <= 2]
    if len(fitting) != 1:
        listed = ", ".join(f"{stop - start:.1f} s from {start:.1f} s" for start, stop in spans)
        raise _MisfitError(
            f"{len(fitting)} of its recordings ({listed or 'it marks none'}) last as long as "
            f"the video's {duration_s:.1f} s. {remedy}"
        )
    return float(fitting[0])


def _sample(records: pd.DataFrame, column: str, at_s: np.ndarray) -> np.ndarray:
    values = records[column].to_numpy()
    if not (known := np.isfinite(values)).any():
        return np.full(len(at_s), np.nan)
    clock_s, values = records["time_s"].to_numpy()[known], values[known]
    if column == "gimbal_yaw_deg":
        values = np.unwrap(values, period=360)
    nearest = np.interp(at_s, clock_s, np.arange(len(clock_s))).round().astype(int)
    near = np.abs(clock_s[nearest] - at_s) <= REACH_S
    return np.where(near, np.interp(at_s, clock_s, values), np.nan)
