"""Which tracks count, with stand-ins for SAM 2 and CLIP that read a script."""

from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from pilotfish.geometry import Patch
from pilotfish.media.images import write_image
from pilotfish.media.sources import find_sources
from pilotfish.runs.journal import Journal
from pilotfish.tracking.manager import SearchTrackManager, TrackConfig
from pilotfish.tracking.memory import TrackMemory
from pilotfish.tracking.search import Detection
from pilotfish.tracking.tracks import TrackSet

FPS, FRAMES = 5, 61
ALWAYS = range(FRAMES)


@dataclass(frozen=True)
class Thing:
    """It swims along a row, in view in the frames `shown`. The search finds it in `found`."""

    y: int
    shown: object = ALWAYS
    found: object = ALWAYS
    logit: object = lambda _: 1.5

    def patch(self, frame):
        return Patch(np.ones((8, 30), bool), 10 + 2 * frame.index, self.y)


class Script:
    """The mask tracker and the search in one."""

    least_logit, models, proposer, name = 0.0, None, None, "script"

    def __init__(self, things):
        self.things = {thing.y: thing for thing in things}

    def start(self, models, frame, patch):
        return TrackMemory.of(frame, patch)

    def step(self, models, frame, memories, others):
        pairs = [(one, self.things[one.patch.y]) for one in memories]
        return [
            one.seen(frame, thing.patch(frame), False) if frame.index in thing.shown else one
            for one, thing in pairs
        ]

    def keyframe(self, frame):
        def scored(masks):
            return [Detection(one, self.things[one.y].logit(frame.index), "seal") for one in masks]

        def find():
            things = self.things.values()
            seen = [t for t in things if frame.index in t.shown and frame.index in t.found]
            return [one for one in scored(t.patch(frame) for t in seen) if one.logit > 0]

        return SimpleNamespace(frame=frame, scored=scored, find=find)


class Sparing(Script):
    """A search that can be left out, as the one by name can. It notes its searches."""

    def __init__(self, things):
        super().__init__(things)
        self.proposer, self.searched, self.focused = self, [], []

    def glance(self, keyframe, boxes):
        shown = [t for t in self.things.values() if keyframe.frame.index in t.shown]
        return any(box.iou(t.patch(keyframe.frame).box) for box in boxes for t in shown)

    def keyframe(self, frame):
        keyframe = super().keyframe(frame)
        find = keyframe.find

        def noted():
            (self.focused if keyframe.focused else self.searched).append(frame.index)
            return find()

        keyframe.find = noted
        return keyframe


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for index in ALWAYS:
        write_image(folder / f"{index}.png", np.zeros((100, 200, 3), np.uint8))
    (source,) = find_sources(folder, FPS)

    def frames_by_id(*things, source=source, script=None):
        script, tracks, found = script or Script(things), TrackSet(), defaultdict(list)
        manager = SearchTrackManager(script, script, TrackConfig())
        for frame in source.reader.frames():
            manager.advance(tracks, source, frame)
        confidences = manager.conclude(tracks)
        for mask in tracks.final_masks(Journal(folder, "").masks(tracks.take_masks())):
            found[mask.track_id].append(mask.frame)
        assert confidences.keys() == found.keys()
        return found

    return frames_by_id


def test_an_animal_found_late_is_followed_back_to_its_entry(track):
    assert track(Thing(20, shown=range(7, 50), found=range(30, 50))) == {1: list(range(7, 50))}


def test_a_single_sighting_is_no_animal(track):
    assert track(Thing(20, found=[10]), Thing(60)) == {1: list(ALWAYS)}


def test_what_scores_low_on_the_whole_is_no_animal(track):
    assert track(Thing(20, logit=lambda frame: 0.5 if frame < 10 else -2)) == {}


@pytest.mark.parametrize(("surfaces_at", "ids"), [(20, 1), (34, 1), (45, 2)])
def test_a_dive_keeps_the_id_for_five_seconds_and_has_no_masks(track, surfaces_at, ids):
    shown = [*range(14), *range(surfaces_at, FRAMES)]
    found = track(Thing(20, shown))
    assert len(found) == ids
    assert [frame for frames in found.values() for frame in frames] == shown


def test_a_track_that_strays_ends_at_its_last_fair_keyframe(track):
    assert track(Thing(20, logit=lambda frame: 3 if frame < 28 else -6)) == {1: list(range(26))}


def test_a_cut_ends_every_track_and_none_is_followed_back_across_it(track, tmp_path):
    for index in ALWAYS:
        write_image(tmp_path / f"{index}.png", np.full((100, 200, 3), 200 * (index > 27), np.uint8))
    (source,) = find_sources(tmp_path, FPS)
    assert track(Thing(20), source=source) == {1: list(range(28)), 2: list(range(28, FRAMES))}


def test_unchanged_footage_is_searched_ever_more_seldom(track):
    script = Sparing([Thing(20, logit=lambda _: 4)])
    assert track(script=script) == {1: list(ALWAYS)}
    assert script.searched == [0, 15, 60]


def test_a_group_of_clear_and_like_animals_is_confirmed_without_a_second_search(track):
    script = Sparing([Thing(y, logit=lambda _: 4) for y in range(10, 90, 20)])
    assert track(script=script) == {number: list(ALWAYS) for number in (1, 2, 3, 4)}
    assert (script.searched, script.focused) == ([0, 15, 60], [])


def test_doubt_that_lasts_is_looked_into_ever_more_seldom(track):
    script = Sparing([Thing(20, logit=lambda frame: 9 if frame < 15 else 1)])
    assert track(script=script) == {1: list(ALWAYS)}
    assert [frame for frame in sorted(script.searched + script.focused) if frame >= 15] == [
        15,
        20,
        30,
        50,
    ]


def test_two_tracks_side_by_side_are_not_joined_by_a_likelier_outline_of_both(track):
    class Blurring(Script):
        def keyframe(self, frame):
            keyframe = super().keyframe(frame)
            first, second = (thing.patch(frame) for thing in self.things.values())
            if frame.index > 20:
                keyframe.find = lambda: [Detection(first.union(second), 6, "seal")]
            return keyframe

    assert track(script=Blurring([Thing(20), Thing(28)])) == {1: list(ALWAYS), 2: list(ALWAYS)}


def test_an_animal_that_passes_between_full_searches_is_found(track, tmp_path):
    thing = Thing(20, shown=range(28, 42))
    for index in ALWAYS:
        pixels = np.random.default_rng(index).normal(150, 10, (300, 400, 3)).astype(np.uint8)
        pixels[thing.patch(SimpleNamespace(index=index)).box.slices] -= 60 * np.uint8(
            index in thing.shown
        )
        write_image(tmp_path / f"{index}.png", pixels)
    (source,) = find_sources(tmp_path, FPS)
    assert track(source=source, script=Sparing([thing])) == {1: list(thing.shown)}


def test_a_track_that_holds_a_part_grows_to_the_whole_back_to_its_last_check(tmp_path):
    class Shrinking(Script):
        """From frame 12 on, the tracker keeps half of what it held, until it is started again."""

        def step(self, models, frame, memories, others):
            widths = [
                one.patch.mask.shape[1] // (1 + (frame.index == 12 > one.seen_s * FPS))
                for one in memories
            ]
            x = 10 + 2 * frame.index
            return [
                m.seen(frame, Patch(np.ones((8, n), bool), x, 20))
                for m, n in zip(memories, widths, strict=True)
            ]

    for index in range(31):
        write_image(tmp_path / f"{index}.png", np.zeros((100, 200, 3), np.uint8))
    (source,), script, tracks = find_sources(tmp_path, FPS), Shrinking([Thing(20)]), TrackSet()
    manager = SearchTrackManager(script, script, TrackConfig())
    for frame in source.reader.frames():
        manager.advance(tracks, source, frame)
    masks = tracks.final_masks(Journal(tmp_path, "").masks(tracks.take_masks()))
    assert [(mask.track_id, mask.patch.box.width) for mask in masks] == [(1, 30)] * 31
