import numpy as np
import pytest

from pilotfish.telemetry.log import Log
from pilotfish.telemetry.matching import match_logs

TIMES_S = np.arange(100) / 10


def climb(kind, seconds, **more):
    clock_s = np.arange(seconds, dtype=float)
    column = "height_above_water_m" if kind == "laser log" else "height_m"
    return Log.of("log", kind, {"time_s": clock_s, column: 100 + clock_s} | more)


@pytest.mark.parametrize(
    ("log", "remedy"),
    [
        (climb("srt", 30), "telemetry_offset_s"),
        (climb("srt", 5), "telemetry_offset_s"),
        (climb("laser log", 10), "laser_offset_s"),
        (climb("flight log", 40, recording=np.arange(40) % 20 < 10), "2 of its recordings"),
    ],
)
def test_a_log_that_may_not_fit_is_left_out_until_it_has_an_offset(log, remedy):
    flight = match_logs([log], TIMES_S)
    assert flight.frames.isna().all(axis=None)
    assert remedy in flight.problems[0]
    assert match_logs([log], TIMES_S, 2.5, 2.5).frames.iloc[10].max() == 103.5


def test_a_flight_log_supplies_what_the_srt_lacks_from_the_recording_that_fits():
    recording = np.isin(np.arange(60), [*range(3, 8), *range(20, 31)])
    log = climb("flight log", 60, recording=recording, gimbal_pitch_deg=-np.arange(60.0))
    other_flight = match_logs([log, climb("srt", 10)], TIMES_S)
    assert (other_flight.frames["height_m"][15], len(other_flight.problems)) == (101.5, 1)
    log.records["height_m"] -= 19
    frames = match_logs([climb("srt", 10), log], TIMES_S).frames
    assert frames.loc[15, ["height_m", "gimbal_pitch_deg"]].tolist() == [101.5, -21.5]


def test_long_dropouts_stay_unknown():
    heights_m = np.where(np.isin(np.arange(10), [3, 4, 5, 6]), np.nan, 30)
    frames = match_logs([climb("srt", 10, height_m=heights_m)], TIMES_S).frames
    assert frames["height_m"].isna().tolist() == ((TIMES_S > 3.5) & (TIMES_S < 5.5)).tolist()
