from datetime import UTC, datetime, timedelta, timezone

import pytest

from pilotfish.errors import InputError
from pilotfish.telemetry.navigation import read_navigation
from pilotfish.telemetry.placing import MisfitError

START = datetime(2024, 5, 3, 23, 59, 50)


def log(tmp_path, header="Time,KP", row="{t:%Y-%m-%d %H:%M:%S},{kp:.4f}", seconds=range(-5, 40)):
    """KP grows by a metre a second, from 12 at the video's start."""
    moments = ((s, START + timedelta(seconds=s)) for s in seconds)
    rows = [
        row.format(t=t, s=s, kp=12 + s / 1000, m=12000 + s, epoch=t.replace(tzinfo=UTC).timestamp())
        for s, t in moments
    ]
    (path := tmp_path / "nav.csv").write_text("\n".join([header, *rows]))
    return read_navigation(path)


def route(navigation, *starts, offset_s=None):
    return navigation.on_video((0, 30), starts or [START], offset_s)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Time,KP", "{t:%Y-%m-%dT%H:%M:%S}Z,{kp:.4f}"),
        ("Survey of line 7\n\nDATE;TIME;KP (m)", "{t:%d.%m.%Y};{t:%H:%M:%S},0;{m}"),
        ("timestamp\tkp [km]", "{t:%m/%d/%y %I:%M:%S %p}\t{kp:.4f}"),
        ("time,Chainage (m)", "{t:%H:%M:%S},{m}"),
        ("timestamp,kp", "{epoch},{kp:.4f}"),
        ("time_s,kp", "{s},{kp:.4f}"),
    ],
)
def test_any_spelling_gives_the_same_place_across_midnight(tmp_path, header, row):
    assert route(log(tmp_path, header, row)).at(20.5) == {"kp": 12.0205}


def test_zones_count_only_where_both_clocks_name_them(tmp_path):
    navigation = log(tmp_path, row="{t:%Y-%m-%d %H:%M:%S}+02:00,{kp:.4f}")
    in_utc = START.replace(tzinfo=timezone(timedelta(hours=2))).astimezone(UTC)
    assert route(navigation, START, in_utc).at(10) == {"kp": 12.01}


def test_an_offset_counts_from_the_first_row(tmp_path):
    assert route(log(tmp_path), START - timedelta(days=9), offset_s=8).at(0) == {"kp": 12.003}


@pytest.mark.parametrize(
    ("starts", "reason"),
    [
        ([START - timedelta(hours=3)], "does not overlap the video: it runs from 3.0 hours"),
        ([START + timedelta(days=1)], "does not overlap"),
        ([START, START + timedelta(seconds=20)], "in two ways, 20 s apart"),
        ([], "does not say when it began"),
    ],
)
def test_a_log_that_cannot_be_placed_says_why(tmp_path, starts, reason):
    with pytest.raises(MisfitError, match=reason):
        log(tmp_path).on_video((0, 30), starts, None)


def test_nothing_is_made_up_in_a_gap_or_beyond_the_ends(tmp_path):
    placed = route(log(tmp_path, seconds=[*range(3, 10), *range(22, 27)]))
    assert [placed.at(s) for s in (1, 9, 15, 28)] == [
        {"position_note": "before the log"},
        {"kp": 12.009},
        {"position_note": "in a gap of 13 s in the log"},
        {"position_note": "after the log"},
    ]


def test_a_lost_fix_is_a_gap_and_the_date_line_is_no_jump(tmp_path):
    rows = ["0,-17,179.9999,30", "1,-17,-179.9997,30", *(f"{s},0,0,30" for s in range(2, 20))]
    rows += [f"{s},-17,-179.9,30" for s in range(20, 25)]
    (path := tmp_path / "nav.csv").write_text("\n".join(["seconds,Lat,Lon,Depth (ft)", *rows]))
    placed = route(read_navigation(path))
    assert placed.at(0.5) == {"latitude": -17, "longitude": -179.9999, "depth_m": 9.144}
    assert placed.at(9).keys() == {"depth_m", "position_note"}
    assert list(map(len, placed.path((0, 30)))) == [2, 5]


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("Time,KP", "{t:%Y-%m-%d %H:%M},{kp:.4f}", "line 2: time is .* with seconds"),
        ("Time,KP", "2024-13-45 {t:%H:%M:%S},{kp:.4f}", "dates that do not exist"),
        ("Time,Lat", "{s},50", "both latitude and longitude"),
        ("Time,Lat,Lon", "{s},5824.1,154.2", "decimal degrees"),
        ("Time,Heading", "{s},50", "no column kp"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, header, row, message):
    with pytest.raises(InputError, match=message):
        log(tmp_path, header, row)
