"""Wall clocks in telemetry: when a video began, and how fast it was really filmed."""

import math
import re
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from pilotfish.telemetry.log import Log

# Year first only: spreadsheets rewrite other dates, and 01/02/2024 has two meanings.
_MOMENT = re.compile(
    r"(\d{4})[-./:](\d\d?)[-./:](\d\d?)[ t]+(\d\d?):(\d\d):(\d\d)"
    r"(?:[.,](\d{3},\d{3}|\d+))?(?![\d.]*\s*[ap]m)",
    re.IGNORECASE,
)
FIRST_DATE_S = datetime(2005, 1, 1, tzinfo=UTC).timestamp()  # earlier clocks were never set
_SAME_PACE = 0.05
_PACE_ERROR = 0.05


def parse_clock_s(text: str) -> float:
    """The first date and time in a text, as seconds since 1970 on that clock; else NaN."""
    if not (found := _MOMENT.search(text)):
        return math.nan
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return math.nan
    return moment.timestamp() + float("0." + (found[7] or "0").replace(",", ""))


def moment_at(log: Log, time_s: float, pace: float = 1.0) -> datetime | None:
    """The date and time at a time of a log, with a zone only if the log has one."""
    dated = log.columns["clock_s"] > FIRST_DATE_S
    if not dated.any():
        return None
    clocks_s = log.columns["clock_s"][dated] + (time_s - log.columns["time_s"][dated]) * pace
    # A clock of whole seconds lags by up to one, so its later readings are the right ones.
    clock_s = np.percentile(clocks_s, 90 if _is_coarse(log) else 50)
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(float(clock_s), 3))
    offset_s = log.columns["utc_offset_s"][dated][0]
    if not abs(offset_s) < 86_400:
        return moment
    return moment.replace(tzinfo=timezone(timedelta(seconds=offset_s)))


def pace_of(log: Log) -> float | None:
    """Seconds on a log's wall clock for each second of its cues: 0.25 for fourfold slow motion.

    None if the clock does not tell, and NaN if it shows another pace than 1 but not which.
    """
    known = np.isfinite(log.columns["clock_s"])
    cues_s, clocks_s = log.columns["time_s"][known], log.columns["clock_s"][known]
    if len(cues_s) < 2 or not np.ptp(clocks_s) or not np.ptp(cues_s):
        return None
    # The median over many spans is proof against a clock that jumps, as it does at the start.
    lag = len(cues_s) - 1 if _is_coarse(log) else max(len(cues_s) // 4, 1)
    spans_s, reals_s = (s[lag:] - s[:-lag] for s in (cues_s, clocks_s))
    span_s, real_s = float(np.median(spans_s)), float(np.median(reals_s))
    if span_s <= 0 or real_s <= 0:
        return None
    uneven_s = np.ptp(np.percentile(reals_s - spans_s * real_s / span_s, [10, 90]))
    slack_s = 1.0 if _is_coarse(log) else uneven_s
    if abs(real_s - span_s) <= _SAME_PACE * span_s + max(slack_s, 0.02):
        return 1.0 if slack_s < span_s / 3 else None
    return real_s / span_s if slack_s <= _PACE_ERROR * real_s else math.nan


def iso_time(start: datetime | None, seconds: float) -> str | None:
    """ISO 8601, to the millisecond."""
    if start is None or math.isnan(seconds):
        return None
    return (start + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


def _is_coarse(log: Log) -> bool:
    return not np.nan_to_num(log.columns["clock_s"] % 1).any()
