"""Edits as steps: what they do to masks and tables, what they cost, and undoing them."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pilotfish
from pilotfish.biometrics import source
from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.errors import InputError
from pilotfish.media.video import Video
from pilotfish.reports.survey import measure_edits
from pilotfish.review import actions, steps
from pilotfish.runs.edits import Edit
from tests.biometrics.runs import AT_SURFACE, rows, swimmer, write_run
from tests.studio.runs import ROCK, video_run

LENS = {"focal_35mm": 36, "height_m": 32}  # so that 100 px are 5 m


@pytest.fixture
def run(tmp_path):
    write_run(tmp_path / "run", "a.mp4", swimmer(1, range(30)) + swimmer(2, range(20, 50), y=200))
    write_run(tmp_path / "run", "b.mp4", swimmer(1, range(10)))
    return pilotfish.measure(tmp_path / "run")


def edit(run, *edits, name="a.mp4"):
    with steps.step(run) as draft:
        draft.add(run.result(name), *edits)


def tables(run):
    measure_edits(run)
    return {path: path.read_bytes() for path in run.folder.rglob("*.csv")}


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["drop", "keep", "merge", "split", "omit", "add", "mend"]),
            *(st.integers(1, 4), st.integers(0, 5)),
        ),
        max_size=8,
    )
)
def test_every_reader_sees_the_same_tracks(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("any") / "run"
    masks = swimmer(1, range(4), length_px=20) + swimmer(2, range(2, 6), y=200, length_px=20)
    write_run(folder, "a.mp4", masks, frame_count=6)
    run, (drawn,) = pilotfish.open_run(folder), swimmer(0, [0], x=300, length_px=20)
    result = run.result()
    for action, track, other in changes:
        with suppress(InputError), steps.step(run) as draft:
            if action == "add":
                actions.add_animal(draft, result, other, drawn.patch)
            elif action == "mend":
                actions.mend_mask(draft, result, track, other, drawn.patch, track_on=False)
            else:
                draft.add(result, Edit(action, track, other, (other, other)))

    def listed(masks):
        return sorted((mask.frame, mask.track_id, mask.patch.x, mask.patch.y) for mask in masks)

    streamed, state = listed(result.reviewed_masks()), ReviewedShapes(result)
    assert listed(m for frame in range(6) for m in result.reviewed_frame(frame)) == streamed
    assert len({mask[:2] for mask in streamed}) == len(streamed)
    assert streamed == sorted(
        (shape["frame"], number, *shape["box"][:2])
        for number, track in state.reviewed.shown.items()
        for shape in state.shapes[track.rows]
    )


def test_an_edit_measures_only_its_track_and_gives_what_measuring_all_would(run, monkeypatch):
    measured, measure = [], source.measure_animal
    monkeypatch.setattr(
        source, "measure_animal", lambda own, *rest: measured.append(own) or measure(own, *rest)
    )
    edit(run, Edit("label", 1, text="ray"), Edit("individual", 2, text="007"))
    assert (run.tracks.individual[1], measured) == ("007", [])
    edit(run, Edit("split", 2, 40))
    stepwise = tables(run)
    assert [own["track_id"][0] for own in measured] == [2, 3]
    for cached in run.folder.glob("*/measured/*.json"):
        cached.unlink()
    assert tables(run) == stepwise


def test_undo_takes_back_each_kind_of_step_in_turn(run, cli):
    states = [tables(run)]
    with steps.step(run) as draft:
        for name in run.sources:
            actions.name_individual(draft, run.result(name), 1, "Nicole")
    states.append(tables(run))
    with steps.step(run) as draft:
        draft.state_facts(LENS | AT_SURFACE)
    states.append(tables(run))
    with steps.step(run) as draft:
        draft.state_facts({"height_m": 16}, run.result("b.mp4"))
    assert run.tracks.length_m.round(1).tolist() == [5, 5, 2.5]
    cli("export", run.folder, "--format=xcertainty")
    assert {row["whale_ID"] for row in rows(run.folder / "exports/xcertainty.csv")} == {
        "Nicole",
        "a_2",
    }
    (run.folder / "exports/xcertainty.csv").unlink()
    cli("review", run.folder, "drop", 2, "--source=a")
    cli("review", run.folder, "undo", "--source=a")
    while states:
        steps.undo(run)
        assert tables(run) == states.pop()
    with pytest.raises(InputError, match="no edit"):
        steps.undo(run)


def test_two_tracks_in_one_frame_are_no_individual(run, cli):
    words = "review", run.folder, "individual", 1, 2, "--name=A", "--source=a"
    assert "both in frame 20" in cli(*words, check=False).stderr
    assert run.result("a").edits() == []


def test_the_frames_that_a_person_chooses_give_the_length(tmp_path):
    write_run(
        tmp_path / "run", "a.mp4", swimmer(1, range(30)) + swimmer(1, range(30, 60), length_px=60)
    )
    run = pilotfish.measure(tmp_path / "run", **LENS, **AT_SURFACE)
    assert "two_lengths" in run.tracks["flags"][0]
    edit(run, Edit("skip", 1, frames=(0, 29)))
    assert run.tracks.length_m[0] == pytest.approx(3, rel=0.04)
    edit(run, Edit("skip", 1, frames=(0, 59)), Edit("count", 1, frames=(7, 7)))
    assert run.tracks.length_m[0] == pytest.approx(5, rel=0.03)
    assert (run.tracks.by_person[0], run.frames().query("good").frame.tolist()) == ("frames", [7])


def test_a_missed_beat_does_not_slow_the_marked_tailbeat(run):
    edit(run, *(Edit("beat", 1, frames=(at, at)) for at in (0, 5, 10, 20, 25, 27, 27)))
    track = run.tracks.iloc[0]
    assert (track.tailbeat_hz, track.tailbeats, track.by_person) == (2, 3, "tailbeat")
    assert track.tailbeat_hz_low < 2 < track.tailbeat_hz_high


def test_a_review_of_the_first_format_opens(run):
    stored = [{"action": "split", "track_id": 1, "other": 10}, {"action": "drop", "track_id": 3}]
    review = {"format": 1, "masks": run.result("a").measured.masks, "edits": stored}
    (run.folder / "a/edits.json").write_text(json.dumps(review))
    assert pilotfish.measure(run.folder).tracks.last_frame.tolist() == [9, 49, 9]
    steps.undo_in(run, run.result("a"))
    assert run.tracks.track_id.tolist() == [1, 2, 3, 1]


def test_an_overlay_that_is_drawn_again_shows_the_review(tmp_path, cli):
    def outlines_the_rock():
        (frame,) = Video(run.result().overlay_path).frames(15, 16)
        red, green, _ = frame.crop(ROCK.padded(2)).astype(int).transpose(2, 0, 1)
        return np.count_nonzero(red > green + 10) > 50

    run = video_run(tmp_path)
    assert outlines_the_rock()
    cli("review", run.folder, "drop", 2)
    cli("measure", run.folder)
    assert not outlines_the_rock()
    cli("review", run.folder, "undo")
    cli("measure", run.folder)
    assert outlines_the_rock()
