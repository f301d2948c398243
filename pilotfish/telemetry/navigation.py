"""A vehicle's navigation log: reading it, laying it on a video, and where it was at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from pilotfish.errors import InputError
from pilotfish.telemetry.log import FOOT_M
from pilotfish.telemetry.placing import MisfitError
from pilotfish.utils.tables import Table, read_table

_METRES = {"": 1.0, " m": 1.0, " metres": 1.0, " meters": 1.0, " ft": FOOT_M, " feet": FOOT_M}


def _lengths(*names: str) -> dict[str, float]:
    return {name + unit: factor for name in names for unit, factor in _METRES.items()}


def _degrees(*names: str) -> dict[str, float]:
    return {name + unit: 1.0 for name in names for unit in ("", " deg", " degrees", " dd")}


# For each of our columns, the log's names for it, each with its factor.
_NAMES = {
    "kp": {"kp": 1.0, "kp km": 1.0, "kp m": 0.001, "chainage km": 1.0, "chainage m": 0.001},
    "easting": _lengths("easting", "east"),
    "northing": _lengths("northing", "north"),
    "latitude": _degrees("latitude", "lat"),
    "longitude": _degrees("longitude", "lon", "long", "lng"),
    "depth_m": _lengths("depth"),
}
PLACE_COLUMNS = tuple(_NAMES)
_TIMES = ("time_s", "seconds", "elapsed s", "timestamp", "datetime", "time", "time utc", "utc")
_MOMENT = re.compile(
    r"(?:(?P<a>\d{1,4})[-./](?P<b>\d\d?)[-./](?P<c>\d{1,4})[ t,]+)?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>\d\d(?:[.,]\d+)?)\s*(?P<half>[ap]m)?\s*"
    r"(?P<zone>z|utc|[+-]\d\d:?\d\d)?"
)
_DAY_S, _YEAR_2001_S = 86_400, 1e9
_LEAST_GAP_S, _LONGEST_STEP_S = 5.0, 30.0
_REMEDY = "Give --inspection.start_time, by the log's clock, or --inspection.navigation_offset_s."


@dataclass(frozen=True, eq=False)
class Navigation:
    """A log.

    Attributes:
        readings_s: Its rows' times, once for each way to read its dates, as 03/04/2024 has two.
        clock: What those count from: 1970 in `utc` or on a `local` clock, the start of a `day`, or
            that of the `video`.
    """

    name: str
    readings_s: list[np.ndarray]
    clock: str
    columns: dict[str, np.ndarray]

    def on_video(
        self, limits_s: tuple[float, float], starts: Sequence[datetime], offset_s: float | None
    ) -> "Route":
        """Lay it on a video, by an offset or by the accounts of when that began."""
        if offset_s is not None:
            times_s = min(self.readings_s, key=np.ptp)
            options = [times_s - times_s.min() - offset_s]
        elif self.clock == "video":
            options = self.readings_s
        elif not starts:
            raise MisfitError(f"the video does not say when it began. {_REMEDY}")
        else:
            options = [one for start in starts for one in self._since(start)]
        fitting = [one for one in options if one.min() <= limits_s[1] and one.max() >= limits_s[0]]
        if not fitting:
            nearest = min(options, key=lambda one: np.abs(one).min())
            raise MisfitError(
                f"it does not overlap the video: it runs from {_span(nearest.min())} to "
                f"{_span(nearest.max())} after the video's start. If the two clocks or time zones "
                f"differ: {_REMEDY}"
            )
        if (apart_s := np.ptp([one[0] for one in fitting])) > _LEAST_GAP_S:
            raise MisfitError(f"it fits the video in two ways, {_span(apart_s)} apart. {_REMEDY}")
        return Route(self.name, fitting[0], self.columns)

    def _since(self, start: datetime) -> list[np.ndarray]:
        """Unless both name their zones, the two clocks are compared as they read."""
        has_zones = self.clock == "utc" and start.tzinfo
        starts_s = [(start if has_zones else start.replace(tzinfo=UTC)).timestamp()]
        if self.clock == "day":
            starts_s = [starts_s[0] % _DAY_S + days * _DAY_S for days in (-1, 0, 1)]
        return [times_s - start_s for times_s in self.readings_s for start_s in starts_s]


class Route:
    """A log on a video's own time. Nothing is interpolated across a gap, or beyond its ends."""

    def __init__(self, name: str, times_s: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        self.name, self._series, self._gaps_s = name, {}, dict[str, float]()
        for column, values in columns.items():
            series = pd.Series(values, times_s).dropna().sort_index()
            if column == "longitude":
                series[:] = np.unwrap(series, period=360)
            series = series.groupby(level=0).mean()
            self._series[column] = series.index.to_numpy(), series.to_numpy()

    def at(self, time_s: float) -> dict[str, float | str]:
        """The known `PLACE_COLUMNS`, and in `position_note` why any of the log's is not."""
        place: dict[str, float | str] = {}
        for column, (times_s, values) in self._series.items():
            after = int(np.searchsorted(times_s, time_s - 1e-3))
            is_exact = after < len(times_s) and times_s[after] <= time_s + 1e-3
            if not is_exact and after in (0, len(times_s)):
                place["position_note"] = f"{'before' if after == 0 else 'after'} the log"
            elif not is_exact and (gap_s := times_s[after] - times_s[after - 1]) > self._gap_s(
                column
            ):
                place["position_note"] = f"in a gap of {_span(gap_s)} in the log"
            else:
                value = float(np.interp(time_s, times_s, values))
                value = (value + 180) % 360 - 180 if column == "longitude" else value
                place[column] = round(value, 7 if column.endswith("itude") else 4)
        return place

    def path(self, limits_s: tuple[float, float]) -> list[list[list[float]]]:
        """Longitudes and latitudes between two times, in one piece for each run without a gap."""
        times_s = self._series["latitude"][0] if "latitude" in self._series else np.zeros(0)
        times_s = times_s[(times_s >= limits_s[0]) & (times_s <= limits_s[1])]
        if len(times_s) < 2:
            return []
        pieces = np.split(times_s, np.flatnonzero(np.diff(times_s) > self._gap_s("latitude")) + 1)
        lines = (
            [np.interp(piece, *self._series[name]) for name in ("longitude", "latitude")]
            for piece in pieces
            if len(piece) > 1
        )
        return [np.column_stack([(x + 180) % 360 - 180, y]).round(7).tolist() for x, y in lines]

    def _gap_s(self, column: str) -> float:
        """The longest time between two rows that is not a gap."""
        if column not in self._gaps_s:
            usual_s = float(np.median(np.diff(self._series[column][0])))
            self._gaps_s[column] = float(np.clip(2.5 * usual_s, _LEAST_GAP_S, _LONGEST_STEP_S))
        return self._gaps_s[column]


def read_navigation(path: Path | str) -> Navigation:
    """Read a CSV with a time and any of `PLACE_COLUMNS`, by their usual names."""
    places = tuple(name for names in _NAMES.values() for name in names)
    table = read_table(path, [_TIMES, places], only=["date"])
    if not len(table):
        raise InputError(f"{table.path} has no rows below its header.")
    columns = {
        column: table.numbers(name, allow_blank=True) * names[name]
        for column, names in _NAMES.items()
        if (name := table.first_of(tuple(names))) in table
    }
    for first, second in (("latitude", "longitude"), ("easting", "northing")):
        if (first in columns) != (second in columns):
            raise InputError(f"{table.path} needs both {first} and {second}, or neither.")
        if first in columns:  # 0, 0 is what a receiver without a fix writes
            lost = ~(np.abs(columns[first]) + np.abs(columns[second]) > 0)
            columns[first][lost] = columns[second][lost] = np.nan
    for column, most in (("latitude", 90), ("longitude", 360)):
        for row in np.flatnonzero(np.abs(columns.get(column, [])) > most)[:1]:
            raise table.error(row, f"{column} is {columns[column][row]:g}. Give decimal degrees.")
    known = {column: values for column, values in columns.items() if np.isfinite(values).any()}
    return Navigation(table.path.name, *_times(table), known)


def _times(table: Table) -> tuple[list[np.ndarray], str]:
    name = table.first_of(_TIMES)
    texts = table.texts(name)
    if not any(":" in text for text in texts):
        if (times_s := table.numbers(name)).min() > _YEAR_2001_S:
            return [times_s / 1000 if times_s.min() > 1000 * _YEAR_2001_S else times_s], "utc"
        return [times_s], "video"
    dates = (
        table.texts("date") if not re.search(r"\d[-./]\d+[-./]\d", texts[0]) else [""] * len(table)
    )
    cells = pd.Series([f"{d} {t}".strip().lower() for d, t in zip(dates, texts, strict=True)])
    parts = cells.str.extract(f"^{_MOMENT.pattern}$")
    for row in np.flatnonzero(parts["hour"].isna() | (parts["a"].isna() != parts["a"].isna()[0]))[
        :1
    ]:
        raise table.error(
            row, f"{name} is {cells[row]!r}. Give every row as 2024-05-17 08:30:00, with seconds."
        )
    hours = parts["hour"].astype(int)
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * (parts["half"] == "pm"))
    seconds = parts["second"].str.replace(",", ".").astype(float)
    day_s = (3600 * hours + 60 * parts["minute"].astype(int) + seconds).to_numpy()
    if parts["a"].isna()[0]:
        return [np.unwrap(day_s, period=_DAY_S)], "day"
    zones_s = parts["zone"].map(_zone_s, na_action="ignore").astype(float).fillna(0).to_numpy()
    if not (days_s := _days_s(parts[["a", "b", "c"]].astype(int).to_numpy())):
        raise InputError(f"{table.path} has dates that do not exist. Give them as 2024-05-17.")
    is_utc = parts["zone"].notna().any() or "utc" in name
    return [one + day_s - zones_s for one in days_s], "utc" if is_utc else "local"


def _days_s(dates: np.ndarray) -> list[np.ndarray]:
    """The midnights of dates, for each order of their three numbers that is possible."""
    found = []
    for order in [(0, 1, 2)] if dates[0, 0] > 31 else [(2, 1, 0), (2, 0, 1)]:
        year, month, day = dates[:, order].T
        fields = {"year": np.where(year < 100, year + 2000, year), "month": month, "day": day}
        if (days := pd.to_datetime(fields, errors="coerce")).notna().all():
            found.append(days.to_numpy("datetime64[s]").astype(float))
    return found


def _zone_s(zone: str) -> float:
    if zone.isalpha():
        return 0
    return (-1 if zone[0] == "-" else 1) * (3600 * int(zone[1:3]) + 60 * int(zone[-2:]))


def _span(seconds: float) -> str:
    for unit, size in (("days", _DAY_S), ("hours", 3600), ("minutes", 60)):
        if abs(seconds) >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"
