"""Steps of the mask tracker and the masks between, on drawn footage with a tracker that knows."""

from dataclasses import replace

import numpy as np
import pytest

from pilotfish.evaluation.scores import dice
from pilotfish.geometry import Patch
from pilotfish.media.images import write_image
from pilotfish.media.sources import find_sources
from pilotfish.synthetic.render import render
from pilotfish.synthetic.scene import Camera, Scene, Shark
from pilotfish.synthetic.setups import Setup
from pilotfish.tracking.flow import FlowChain
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.pacing import Pacer
from pilotfish.tracking.tracks import TrackSet, TrackState

SHARK = Shark(3.0, (-2.0, 0.0), 90, 0.7, turn_deg_s=8, tailbeat_hz=1.3)
SCENE = Scene("paced", 480, 270, 30, 5, (SHARK,), camera=Camera(8), glare=0.3)


class Oracle:
    """Answers with the true mask. A memory's bank is the animal's id."""

    def __init__(self, truth, longest_step_s=0.5):
        self.truth, self.longest_step_s, self.steps = truth, longest_step_s, 0

    def step(self, models, frame, memories, others):
        self.steps += len(memories)
        true = self.truth[frame.index]
        return [
            one.seen(frame, true[one.bank[0]]) if one.bank[0] in true else one for one in memories
        ]


def filmed(folder, scene):
    truth = []
    for frame in render(scene):
        write_image(folder / f"{frame.index}.jpg", frame.image)
        truth.append(frame.masks)
    return *find_sources(folder, scene.fps), truth


def followed(source, tracker, restart_at=()):
    tracks, pacer = TrackSet(), Pacer(None, tracker)
    for frame in source.reader.frames():
        pacer = Pacer(None, tracker) if frame.index in restart_at else pacer
        pacer.advance(tracks, source, frame)
        for number, patch in tracker.truth[0].items() if frame.index == 0 else ():
            tracks.open(frame, patch, TrackState.CONFIRMED, TrackMemory.of(frame, patch, number))
        if frame.index % 60 == 59:
            pacer.catch_up(tracks)
    pacer.catch_up(tracks)
    return sorted(tracks.take_masks(), key=lambda mask: (mask.frame, mask.track_id))


@pytest.fixture(scope="module")
def swimming(tmp_path_factory):
    return filmed(tmp_path_factory.mktemp("swimming"), SCENE)


def test_a_steady_animal_takes_few_steps_and_keeps_its_masks_and_its_beat(swimming):
    source, truth = swimming
    masks = followed(source, tracker := Oracle(truth))
    assert [mask.frame for mask in masks] == list(range(150))
    assert sum(not mask.interpolated for mask in masks) - 1 <= tracker.steps <= 20
    assert np.mean([dice([truth[m.frame][1]], [m.patch]) for m in masks]) > 0.97
    paced, whole = (
        Setup([replace(m, track_id=1) for m in own], source.reader.times_s).measure()
        for own in (masks, followed(source, Oracle(truth, 0)))
    )
    assert paced["tailbeat_hz"] == pytest.approx(SHARK.tailbeat_hz, rel=0.02)
    assert paced["length_px"] == pytest.approx(whole["length_px"], rel=0.01)
    assert paced["tail_amplitude_bl"] == pytest.approx(whole["tail_amplitude_bl"], rel=0.15)


def test_a_tracker_without_a_longest_step_gets_every_frame(swimming):
    source, truth = swimming
    masks = followed(source, tracker := Oracle(truth, 0))
    assert tracker.steps == 149
    assert not any(mask.interpolated for mask in masks)


def test_a_restart_gives_the_same_masks(swimming):
    source, truth = swimming
    runs = (followed(source, Oracle(truth), restart_at) for restart_at in ((), (60, 120)))
    first, second = ([mask.to_line(480, 270) for mask in masks] for masks in runs)
    assert first == second


def test_going_backwards_fills_every_frame_and_steps_at_the_stops(swimming):
    source, truth = swimming
    memory = TrackMemory.of(next(source.reader.frames(100)), truth[100][1], 1)
    samples = list(
        Pacer(None, tracker := Oracle(truth)).backwards(source, range(7, 100), memory, {41})
    )
    assert [one.frame.index for one in samples] == list(range(99, 6, -1))
    assert {41, 7} <= {one.frame.index for one in samples if one.memory}
    assert min(one.patch.iou(truth[one.frame.index][1]) for one in samples) > 0.85
    assert tracker.steps <= 15


def test_a_dive_has_no_mask_from_its_first_frame_to_its_last(tmp_path):
    scene = replace(SCENE, duration_s=3, sharks=(replace(SHARK, dives_s=((1.4, 2.1),)),))
    source, truth = filmed(tmp_path, scene)
    shown = [index for index, masks in enumerate(truth) if masks]
    assert len(shown) < 80
    assert [mask.frame for mask in followed(source, Oracle(truth))] == shown


def test_animals_that_cross_are_outlined_by_the_network(tmp_path):
    other = Shark(2.5, (-0.5, 2.5), 0, 1.5)
    source, truth = filmed(tmp_path, replace(SCENE, duration_s=3, sharks=(SHARK, other)))
    masks = followed(source, Oracle(truth))
    assert min(m.patch.iou(truth[m.frame][m.track_id + 1]) for m in masks) > 0.75


def test_a_mask_that_flow_did_not_expect_is_not_blended_into_the_frames_before(swimming):
    source, truth = swimming
    halved = [
        {1: Patch.from_mask(p.mask[:, 60:], p.x + 60, p.y)} for t in truth for p in t.values()
    ]
    truth = truth[:82] + halved[82:]
    masks = followed(source, Oracle(truth))
    assert min(mask.patch.iou(truth[mask.frame][1]) for mask in masks) > 0.8


def test_flow_carries_a_tail_through_a_long_step_without_drift(swimming):
    source, truth = swimming
    frames = list(source.reader.frames(0, 61))
    chain = FlowChain(TrackMemory.of(frames[0], truth[0][1]), frames)
    assert chain.end_at(truth[60][1]) < 0.02
    assert np.mean([dice([truth[i][1]], [p]) for i, p in enumerate(chain.between(), 1)]) > 0.96


def test_the_newest_masks_are_known_without_a_step(swimming):
    source, truth = swimming
    tracks, pacer = TrackSet(), Pacer(None, tracker := Oracle(truth))
    for frame in source.reader.frames(0, 60):
        pacer.advance(tracks, source, frame)
        if frame.index == 0:
            tracks.open(
                frame, truth[0][1], TrackState.CONFIRMED, TrackMemory.of(frame, truth[0][1], 1)
            )
        steps, (body,) = tracker.steps, pacer.bodies(tracks).values()
        assert tracker.steps == steps
        assert body.iou(truth[frame.index][1]) > 0.85
    assert tracker.steps <= 8
