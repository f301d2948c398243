"""Near misses, what a review teaches, and taking in a later search."""

import pytest

import pilotfish
from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.geometry import Box
from pilotfish.models.detection.taught.marks import frames_from_review
from pilotfish.review import actions, steps
from pilotfish.review.searching import adopt_search
from pilotfish.runs.edits import Edit
from pilotfish.runs.near_misses import NearMiss
from pilotfish.runs.teaching import Outcome
from pilotfish.tracking import near_misses
from tests.biometrics.runs import swimmer, write_run

FOAM = NearMiss(5, Box(500, 300, 100, 30), 0.4)


def at(row, track_id, frames=range(10)):
    return swimmer(track_id, frames, y=50 * row)


@pytest.fixture
def run(tmp_path):
    """Track 1 is kept and 2 dropped. Nobody has judged 3 and 4."""
    write_run(tmp_path / "run", "a.mp4", [mask for n in (1, 2, 3, 4) for mask in at(n, n)])
    (tmp_path / "inputs/a.mp4").write_bytes(b"footage")
    run = pilotfish.measure(tmp_path / "run")
    run.result().write_near_misses([FOAM])
    with steps.step(run) as draft:
        draft.add(run.result(), Edit("label", 1, text="ray"), Edit("drop", 2))
        actions.answer_offer(draft, run.result(), FOAM.frame, FOAM.box, keep=False)
    return run


def search(run, masks):
    write_run(folder := run.folder.with_name("search"), "a.mp4", masks)
    return adopt_search(run, pilotfish.open_run(folder))


def test_a_search_replaces_only_what_nobody_has_judged(run):
    before = run.tracks
    foam = swimmer(9, range(10), x=500, y=300)
    found = at(1, 5, range(15)) + at(2, 6) + at(3, 7, range(12)) + at(5, 8) + foam
    assert search(run, found) == Outcome(new=1, again=1, withdrawn=1)
    shown = run.tracks[["track_id", "frames", "review"]].fillna({"review": ""}).to_numpy().tolist()
    assert shown == [[1, 10, "kept"], [3, 12, ""], [5, 10, "new"]]
    assert list(run.masks(None, 11)) == [3]

    assert search(run, at(4, 1) + at(5, 2)) == Outcome(new=0, again=2, withdrawn=1)
    assert run.tracks.track_id.tolist() == [1, 4, 5]
    for _ in range(2):
        steps.undo(run)
    assert run.tracks.equals(before)


def test_a_checked_frame_stays_as_it_was_checked(run):
    with steps.step(run) as draft:
        draft.add(run.result(), Edit("check", frames=(3, 3)))
    assert search(run, at(5, 1) + at(6, 2, range(20, 30))) == Outcome(1, 0, 0)
    assert list(run.masks(None, 3)) == [1, 3, 4]


def test_a_review_teaches_its_decisions_and_checked_frames_whole(run):
    with steps.step(run) as draft:
        draft.add(run.result(), Edit("check", frames=(3, 3)), Edit("check", frames=(40, 40)))
    frames = {one.frame: one for one in frames_from_review(run)}
    assert [frame for frame, one in frames.items() if one.checked] == [3, 40]
    verdicts = {
        frame: [mark.verdict.name[0] for mark in frames[frame].marks] for frame in (3, 5, 40)
    }
    assert verdicts == {3: list("AOAA"), 5: list("AOUUO"), 40: []}
    assert frames[3].marks[0].label == "ray"


def test_a_near_miss_is_offered_until_a_track_lies_on_it(run):
    (offer,) = actions.offers(ReviewedShapes(result := run.result()))
    assert offer.answer.action == "dismiss"
    with steps.step(run) as draft:
        actions.add_animal(draft, result, 5, swimmer(0, [5], x=500, y=300)[0].patch)
    assert actions.offers(ReviewedShapes(result)) == []


def test_near_misses_are_distinct_and_beside_the_tracks(run):
    (tracked,) = at(1, 1, [5])
    again = NearMiss(8, FOAM.box.shifted(3, 0), 0.3)
    on_a_track, on_a_later_one = (NearMiss(5, at(n, n, [5])[0].patch.box, 0.9) for n in (1, 3))
    kept = near_misses.of_chunk([again, FOAM, on_a_track, on_a_later_one], [tracked], False)
    assert kept == [on_a_later_one, FOAM]
    assert near_misses.of_source(kept, run.result(), 6) == [FOAM]
