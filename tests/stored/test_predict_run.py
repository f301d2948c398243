"""A tracking run of format 1, which every later release must open. Never make the archive again.

It holds a generated clip of one shark, 3 m long and beating its tail once a second.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import pilotfish
from pilotfish.biometrics.lens import given_lens
from pilotfish.biometrics.settings import Settings
from pilotfish.runs.results import SourceResult
from pilotfish.studio.survey.overview import overview
from pilotfish.studio.survey.views import SourceViews

PREDICT = ["predict", "--config=run/config.yaml"]


@pytest.fixture(autouse=True)
def stored_run(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("predict-format-1.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


def the_track():
    (row,) = csv.DictReader(Path("run/tracks.csv").read_text().splitlines())
    return row


def test_it_is_known_to_be_complete(cli):
    before = the_track()
    assert "complete" in cli(*PREDICT).stderr
    assert [mask.frame for mask in SourceResult(Path("run/clip")).masks()] == list(range(32))
    assert the_track()["review"] == before["review"] != ""
    assert pilotfish.open_run("run").result().source.search == "pilotfish 0.1.0"


def test_it_keeps_its_table_until_it_is_measured_again(cli):
    before = {name: Path("run", name).read_bytes() for name in ("tracks.csv", "clip/frames.csv")}
    assert "keeps the table of an earlier release" in cli(*PREDICT).stderr
    assert "3.00 m" in cli("review", "run").stdout
    for name in ("morphometrix", "xcertainty"):
        cli("export", "run", "--format", name)
    assert len(Path("run/exports/xcertainty.csv").read_text().splitlines()) == 5
    assert before == {name: Path("run", name).read_bytes() for name in before}

    cli(*PREDICT, "--biometrics.gimbal_pitch_deg=-90")
    assert float(the_track()["length_m"]) == pytest.approx(3, rel=0.02)
    assert pilotfish.open_run("run").effort.max_n.tolist() == [1]
    assert "in its surroundings" in Path("run/report.html").read_text(encoding="utf-8")


def test_the_studio_shows_it_as_it_is():
    before, run = Path("run/tracks.csv").read_bytes(), pilotfish.open_run("run")
    (source,) = overview(run, views := SourceViews(run), 0)["sources"]
    (card,) = source["cards"]
    assert (card["decision"], card["spans"]) == (the_track()["review"], [[0, 31]])
    assert card["row"]["length_m"] == pytest.approx(3, rel=0.02)
    assert views[source["name"]].frames.length_px.count() == 32
    assert Path("run/tracks.csv").read_bytes() == before


def test_its_calibration_still_gives_a_lens(tmp_path):
    (tmp_path / "lens.json").write_text(
        '{"format": 1, "focal_over_width": 0.75, "origin": "a pole"}'
    )
    assert given_lens(Settings(calibration="lens.json"), 1920).focal_35mm == 27


def test_it_is_measured_again_without_its_video(cli):
    shutil.rmtree("videos")
    assert "--biometrics.gimbal_pitch_deg -90" in cli("measure", "run").stderr
    assert the_track()["length_m"] == ""
    cli("measure", "run", "--biometrics.gimbal_pitch_deg=-90", "--biometrics.depth_m=0.7")
    assert float(the_track()["length_m"]) == pytest.approx(3.3, rel=0.02)
    assert float(the_track()["tailbeat_hz"]) == pytest.approx(1, rel=0.02)


def test_it_opens_in_python_as_it_is():
    before = {path: path.read_bytes() for path in Path("run").rglob("*.*")}
    run = pilotfish.open_run("run")
    assert run.tracks.length_m.tolist() == [float(the_track()["length_m"])]
    assert run.masks("clip.mp4", 31)[1].sum() == pytest.approx(run.frames().area_px[31], rel=0.02)
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*.*")}


def test_the_papers_proposals_keep_the_scorer_that_they_implied(cli):
    for name in ("run/config.yaml", "run/run.json"):
        Path(name).write_text(Path(name).read_text().replace("salient", "grid"))
    assert "complete" in cli(*PREDICT).stderr
    settings = pilotfish.open_run("run").settings
    assert (settings["model.scorer"], settings["model.require_alignment"]) == ("clip", True)


def test_it_exports(cli):
    cli("export", "run", "--format=coco", "--output=masks.json")
    assert len(json.loads(Path("masks.json").read_text())["annotations"]) == 32


@pytest.mark.parametrize("name", ["run.json", "clip/source.json"])
def test_a_later_format_is_refused(cli, name):
    Path("run", name).write_text('{"format": 99}')
    assert "Upgrade pilotfish" in cli(*PREDICT, check=False).stderr


def test_a_detector_does_not_replace_its_results_unasked(cli, monkeypatch):
    monkeypatch.setattr("pilotfish.lightning_modules.flair.StoredDetector", lambda *_: None)
    refused = cli(*PREDICT, "--model.detector=taught", check=False)
    assert "--model.detector was null" in refused.stderr


def test_it_covers_its_whole_video_and_a_range_does_not_replace_that(cli):
    assert pilotfish.open_run("run").result().source.span == range(32)
    assert "--data.start_s was 0.0" in cli(*PREDICT, "--data.start_s=1", check=False).stderr
    cli("measure", "run")
    assert not pilotfish.open_run("run").frames().interpolated.any()
