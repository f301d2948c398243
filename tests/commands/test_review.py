from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pilotfish.errors import InputError
from pilotfish.runs.edits import Edit
from pilotfish.runs.replay import HIDDEN, Reviewed
from pilotfish.runs.results import SourceResult
from tests.biometrics.runs import rows, swimmer, write_run


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr("pilotfish.reports.track_plot.plot_track", lambda *_: None)  # slow
    masks = swimmer(1, range(6)) + swimmer(2, range(5, 10)) + swimmer(3, range(3), x=400)
    write_run(tmp_path / "run", "a.mp4", masks)
    return tmp_path / "run"


def spans(run):
    columns = "track_id", "first_frame", "last_frame"
    return [tuple(int(row[column]) for column in columns) for row in rows(run / "tracks.csv")]


def test_edits_add_up_and_can_be_undone(run, cli):
    masks = (run / "a/masks.jsonl").read_bytes()
    cli("review", run, "drop", 3)
    cli("review", run, "merge", 1, 2)
    assert spans(run) == [(1, 0, 9)]
    assert [(m.frame, m.track_id) for m in SourceResult(run / "a").reviewed_masks()] == [
        (f, 1) for f in range(10)
    ]
    cli("review", run, "split", 1, "--frame", 8)
    cli("review", run, "keep", 3)
    assert spans(run) == [(1, 0, 7), (3, 0, 2), (4, 8, 9)]
    assert "edit 3: split track 1 at frame 8" in cli("review", run).stdout
    for _ in range(4):
        cli("review", run, "undo")
    assert spans(run) == [(1, 0, 5), (2, 5, 9), (3, 0, 2)]
    assert (run / "a/masks.jsonl").read_bytes() == masks


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("drop 1 9", "no track 9. The tracks are: 1, 2, 3"),
        ("merge 1 1", "two different"),
        ("split 1", "split TRACK --frame"),
        ("split 1 --frame 0", "after 0 and up to 5"),
        ("undo", "no edit"),
        ("drop 1 --source b.mp4", "Give one of: a.mp4"),
    ],
)
def test_impossible_edits_are_not_recorded(run, cli, words, message):
    assert message in cli("review", run, *words.split(), check=False).stderr
    assert not (run / "a/edits.json").exists()


def test_an_edit_needs_its_source_and_its_masks(run, cli):
    write_run(run, "b.mp4", swimmer(1, [0]))
    assert "--source is needed" in cli("review", run, "drop", 1, check=False).stderr
    cli("review", run, "drop", 1, "--source", "B")
    assert {row["source"] for row in rows(run / "tracks.csv")} == {"a.mp4"}
    write_run(run, "b.mp4", swimmer(1, [3]))
    assert "made for other masks" in cli("measure", run, check=False).stderr


ACTIONS = st.sampled_from(["drop", "keep", "merge", "split"])


@given(st.lists(st.builds(Edit, ACTIONS, st.integers(1, 4), st.integers(1, 5)), max_size=8))
def test_no_edits_give_an_animal_two_masks_in_a_frame(edits):
    frames, ids = np.array([0, 1, 2, 2, 3, 3, 4, 5]), np.array([1, 1, 1, 2, 2, 3, 3, 3])
    reviewed = Reviewed(frames, ids)
    for edit in edits:
        with suppress(InputError):
            reviewed.check(edit)
            reviewed.apply(edit)
    edited = reviewed.track_ids
    shown = np.column_stack([frames, edited])[edited != HIDDEN]
    assert len(np.unique(shown, axis=0)) == len(shown)
    assert ids.tolist() == [1, 1, 1, 2, 2, 3, 3, 3]


def test_an_edit_is_not_kept_when_the_command_fails(tmp_path, cli):
    folder = write_run(tmp_path / "failing", "a.mp4", swimmer(1, range(3)))
    (tmp_path / "videos.csv").write_text("source,height_m\na.mp4,20")
    cli("measure", folder.parent, "--biometrics.per_video", tmp_path / "videos.csv")
    (tmp_path / "videos.csv").unlink()
    assert "does not exist" in cli("review", folder.parent, "drop", 1, check=False).stderr
    assert SourceResult(folder).edits() == []
