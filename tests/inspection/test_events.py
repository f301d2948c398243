"""Events from class probabilities that are drawn by hand, so that the truth is exact."""

from dataclasses import replace

import numpy as np
import pytest

from pilotfish.datasets.ignored import Region
from pilotfish.inspection.doubts import find_doubts
from pilotfish.inspection.events import find_events, has_changed
from pilotfish.inspection.flow import camera_motion, scores_between, small_grey
from pilotfish.inspection.settings import Settings
from pilotfish.inspection.sightings import read_frame
from pilotfish.synthetic.dive import Dive

CLASSES = "background", "pipe", "anode"
PIPE, ANODE = 1, 2


def reading(frame, things, rate=4, speed=0.4):
    """A thing is a class, its place and length along the ground in pictures, and a confidence."""
    time_s, chances = frame / rate, np.zeros((3, 50, 50), np.float32)
    chances[0] = 1
    for class_id, place, length, confidence in things:
        top, bottom = (
            np.clip(round(50 * (y - speed * time_s)), 0, 50) for y in (place, place + length)
        )
        chances[:, top:bottom, 20:30] = (1 - confidence) / 2
        chances[class_id, top:bottom, 20:30] = confidence
    found = read_frame(frame, time_s, chances, background=0)
    return replace(found, motion=[1, 0, 0, 0, 1, -speed / rate], is_pictured=frame % rate == 0)


def spans(readings, name="anode"):
    events = find_events(readings, (0, readings[-1].time_s), CLASSES, Settings())
    return [(one.start_s, one.end_s) for one in events if one.class_name == name]


def near(*pairs):
    return [pytest.approx(pair, abs=0.3) for pair in pairs]


@pytest.mark.parametrize("apart", [0.8, 1.2, 1.5, 4])
def test_two_anodes_that_follow_each_other_are_two_events(apart):
    things = [(ANODE, 2, 0.2, 0.9), (ANODE, 2 + apart, 0.2, 0.9)]
    later_s = apart / 0.4
    assert spans([reading(n, things) for n in range(80)]) == near(
        (2.5, 5.5), (2.5 + later_s, 5.5 + later_s)
    )


def test_a_pipe_is_one_event_whatever_lies_across_it():
    things = [(PIPE, 0, 99, 0.95), *((ANODE, place, 0.2, 0.9) for place in (0.4, 3, 6))]
    assert spans([reading(n, things) for n in range(81)], "pipe") == [(0, 20)]


def test_a_thing_that_is_missed_for_a_moment_stays_one_event():
    readings = [reading(n, [(ANODE, 2, 0.3, 0.95)] * (n not in (15, 16))) for n in range(40)]
    assert spans(readings) == near((2.5, 5.7))


def test_a_thing_that_rides_with_the_camera_is_one_event():
    readings = [reading(n, [(ANODE, 0.7 + n / 10, 0.3, 0.9)] * (8 <= n < 40)) for n in range(60)]
    assert spans(readings) == near((2, 10))


@pytest.mark.parametrize(
    "things",
    [
        lambda n: [(ANODE, 2, 0.3, 0.99)] * (n == 16),
        lambda n: [(ANODE, 2, 0.3, 0.9)] * (n % 4 == 0),
        lambda n: [(ANODE, 2, 0.02, 0.99)],
        lambda n: [(ANODE, 2, 0.3, 0.45)],
    ],
    ids=["one frame", "flicker", "speck", "faint"],
)
def test_weak_evidence_makes_no_event(things):
    assert spans([reading(n, things(n)) for n in range(40)]) == []


def test_a_photo_needs_clearer_evidence_and_has_no_times():
    photo = reading(0, [(ANODE, 0.1, 0.2, 0.95), (ANODE, 0.5, 0.2, 0.9), (PIPE, 0.8, 0.2, 0.7)])
    (event,) = find_events([photo], None, CLASSES, Settings())
    assert (event.class_name, event.start_s, event.area_share) == ("anode", None, 0.08)


def test_an_ignored_region_shows_nothing():
    chances = np.zeros((3, 10, 10), np.float32)
    chances[ANODE, :2], chances[PIPE, 2:] = 0.5, 1
    found = read_frame(0, 0, chances, 0, [Region(0, 0, 1, 0.2)])
    assert (found.shares, found.doubt, len(found.sightings)) == ([0, 1, 0], 0, 1)


def test_only_what_comes_or_goes_is_looked_at_closer():
    things = [(ANODE, 2.1, 0.2, 0.9)]
    keys = [reading(n, things, rate=1, speed=0.2) for n in range(14)]
    assert [n for n in range(1, 14) if has_changed(*keys[n - 1 : n + 1])] == [6, 12]


def test_doubts_are_stretches_and_not_single_frames():
    readings = [
        replace(reading(n, [], rate=1), doubt=0.3 * (5 <= n < 9 or n == 14), novelty=1 + (n > 16))
        for n in range(20)
    ]
    found = [(one.reason, one.start_s, one.end_s) for one in find_doubts(readings)]
    assert found == [("unsure", 5, 8), ("unfamiliar", 17, 19)]


def filmed(*times_s):
    dive, rng = Dive(), np.random.default_rng(0)
    return dive, [dive.section().render(dive.view(s), dive.drawn, rng) for s in times_s]


@pytest.mark.parametrize("time_s", [3, 45], ids=["clear", "murky"])
def test_the_cameras_motion_is_found(time_s):
    dive, frames = filmed(time_s, time_s + 0.25)
    motion = camera_motion(*(small_grey(pixels) for pixels, _ in frames))
    flown = (dive.along_m(time_s + 0.25) - dive.along_m(time_s)) / (3 * 9 / 16)
    assert (motion @ [0.5, 0.5, 1])[1] == pytest.approx(0.5 - flown, abs=0.03)


def test_flow_fills_in_a_frame_and_refuses_another_scene():
    dive = Dive()
    at_s = next(s for s in np.arange(0, 30, 0.1) if dive.along_m(s) > dive.section().joints_m[0])
    _, frames = filmed(at_s - 0.1, at_s, at_s + 0.1, at_s + 6)
    before, now, after, other = (
        (small_grey(p), np.eye(6, dtype=np.float32)[m].transpose(2, 0, 1).copy()) for p, m in frames
    )
    keys = [(*before, 0.5), (*after, 0.5)]
    assert (scores_between(now[0], keys).argmax(0) == now[1].argmax(0)).mean() > 0.995
    assert scores_between(other[0], keys) is None
