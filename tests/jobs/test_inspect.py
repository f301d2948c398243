"""`segment.yaml` and `inspect.yaml` through the command line, with an exact segmenter."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import pilotfish
from pilotfish.callbacks.segment_writer import SegmentWriter
from pilotfish.datasets.dataset import open_dataset
from pilotfish.inspection import findings
from pilotfish.labelling.from_segments import send_doubts
from pilotfish.media.video import Video
from pilotfish.utils.tables import write_table
from tests.biometrics.runs import rows
from tests.inspection import colours

CLIP = "dive_20240517_083000.mp4"


@pytest.fixture
def predict(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colours.write_clip(tmp_path / "footage" / CLIP)
    given = "--ckpt_path", colours.write_model(tmp_path / "model.ckpt"), "--data.source=footage"

    def run(*options, config="inspect.yaml", output="run", check=True, command=cli):
        words = "predict", f"--config={config}", *given, f"--output={output}", "--trainer.devices=1"
        return command(*words, *options, check=check)

    return run


def assert_true_events(folder):
    found = pilotfish.open_run(folder).events
    assert found["class"].tolist() == [name for name, *_ in colours.EVENTS]
    times_s = np.array([times for _, *times in colours.EVENTS])
    assert found[["start_s", "end_s"]].to_numpy() == pytest.approx(times_s, abs=0.25)


def write_log(path, seconds, hour=8):
    lines = [f"2024-05-17 {hour}:30:{s:02},{12 + s / 1000:.4f},58.{s:05},1.9" for s in seconds]
    path.write_text("\n".join(["Time,KP,Latitude,Longitude", *lines]))
    return f"--inspection.navigation={path}"


def test_an_inspection_gives_events_with_places_and_keeps_few_files(predict, tmp_path):
    predict(write_log(tmp_path / "nav.csv", range(20)), "--inspection.overlay=true")
    assert_true_events("run")
    run = pilotfish.open_run("run")
    assert run.events.kp.tolist() == pytest.approx([12.003, 12.006, 12.0095], abs=0.0006)
    assert run.events.area_share.tolist() == pytest.approx([24 * 32 / 128 / 96] * 3, rel=0.1)
    (tmp_path / "nav.csv").unlink()
    assert findings.read_findings(run)[0].place(3)["kp"] == 12.003
    features = json.loads((run.folder / "events.geojson").read_text())["features"]
    assert [one["properties"]["kind"] for one in features] == ["event"] * 3 + ["route"]
    assert 13 < len(run.coverage) < 35  # each second, and closer where something comes or goes
    assert run.coverage[list(colours.NAMES)].sum(axis=1).tolist() == pytest.approx(
        [1] * len(run.coverage), abs=1e-3
    )
    assert (run.mask(CLIP, 60) == colours.true_mask(60)).mean() > 0.99
    assert not list(run.folder.rglob("*.png"))
    assert Video(run.folder / "overlays" / CLIP).frame_count == len(run.coverage)
    page = (run.folder / "report.html").read_text()
    assert (page.count("<img"), "<b>weed" in page) == (3, False)


def test_every_frame_gets_a_mask_though_the_network_sees_fewer(predict):
    assert "Segmented 240 frames" in predict(config="segment.yaml").stderr
    assert_true_events("run")
    run = pilotfish.open_run("run")
    assert len(run.coverage) == 121
    assert min((run.mask(CLIP, n) == colours.true_mask(n)).mean() for n in range(240)) > 0.99


def test_a_smaller_working_size_holds_from_the_first_frame(predict):
    predict("--model.image_side_px=128")
    assert_true_events("run")
    run = pilotfish.open_run("run")
    assert {run.stored_mask(CLIP[:-4], frame).shape for frame in (0, 200)} == {(112, 144)}


def test_a_rate_and_a_range_limit_the_masks(predict):
    limits = "--data.frames_per_s=2", "--data.start_s=4", "--data.stop_s=6"
    predict(*limits, config="segment.yaml")
    assert pilotfish.open_run("run").masked_frames(CLIP[:-4]) == [80, 90, 100, 110]
    assert "complete" in predict(*limits, config="segment.yaml").stderr
    assert "data.stop_s was 6" in predict(*limits[:2], config="segment.yaml", check=False).stderr


@pytest.mark.parametrize(
    ("seconds", "hour", "reason", "known"),
    [(range(20), 10, "does not overlap", 0), ([0, 1, 2, 3, 4, 11, 12], 8, "in a gap of 7 s", 1)],
)
def test_a_log_that_misses_the_video_leaves_places_empty_and_says_why(
    predict, tmp_path, seconds, hour, reason, known
):
    predict()
    said = predict(write_log(tmp_path / "nav.csv", seconds, hour)).stderr
    assert ("complete" in said, reason in said) == (True, True)
    assert reason in (tmp_path / "run/report.html").read_text()
    events = pilotfish.open_run("run").events
    assert (events.kp.count(), events.position_note.count()) == (known, 3 - known)


@pytest.mark.parametrize("config", ["inspect.yaml", "segment.yaml"])
def test_a_stopped_run_goes_on_to_the_same_results(predict, tmp_path, monkeypatch, config):
    predict("--data.stop_s=10", config=config, output="whole")
    with monkeypatch.context() as patch:
        write = SegmentWriter._write_pngs

        def interrupted(self, source, result):
            if result.frame.index > 165:
                raise KeyboardInterrupt
            write(self, source, result)

        patch.setattr(SegmentWriter, "_write_pngs", interrupted)
        assert predict("--data.stop_s=10", config=config, check=False).returncode
    assert (
        int(predict("--data.stop_s=10", config=config).stderr.split("Segmented ")[1].split()[0])
        < 50
    )
    for name in ("events.csv", "coverage.csv"):
        assert (tmp_path / "run" / name).read_text() == (tmp_path / "whole" / name).read_text()


def test_two_processes_share_the_sources(predict, cli_process, tmp_path, monkeypatch):
    colours.write_clip(tmp_path / "footage/short.mp4", seconds=6)
    monkeypatch.setenv("PYTHONPATH", str(colours.ROOT))
    predict("--trainer.devices=2", "--trainer.accelerator=cpu", command=cli_process)
    assert pilotfish.open_run("run").events.source.tolist() == [CLIP] * 3 + ["short.mp4"] * 2


def test_a_review_outlasts_new_thresholds_and_a_new_name(predict, tmp_path):
    predict()
    (found,) = findings.read_findings(run := pilotfish.open_run("run"))
    findings.decide(run, [(found, 1, False, ""), (found, 2, True, "clamp")])
    (tmp_path / "footage" / CLIP).rename(tmp_path / "footage/line 7.mp4")
    assert "complete" in predict("--inspection.min_area_share=0.5").stderr
    listed = run.events[["source", "class", "review"]].to_numpy().tolist()
    assert listed == [["line 7.mp4", "clamp", "relabelled"]]
    predict()
    assert run.events["class"].tolist() == ["clamp", "<b>weed</b>"]


def test_masks_of_the_first_release_stay_and_can_be_scored(predict, cli, tmp_path):
    predict(config="segment.yaml")
    shutil.rmtree(tmp_path / "run/evidence")
    (tmp_path / "run/inspection.json").unlink()
    record = {"format": 1, "job": "segment", "settings": {"model.passes": 1}, "pilotfish": "0.1.0"}
    (tmp_path / "run/run.json").write_text(json.dumps(record))
    assert "was null" in predict(check=False).stderr
    said = predict(config="segment.yaml").stderr
    assert ("complete" in said, "An earlier release segmented" in said) == (True, True)
    assert "1.000" in cli("evaluate", "run", "--truth=run/masks").stdout


def test_evaluate_and_export_take_a_segment_run(predict, cli, tmp_path):
    predict()
    (tmp_path / "truth" / CLIP[:-4]).mkdir(parents=True)
    for frame in (60, 61, 200):
        Image.fromarray(colours.true_mask(frame)).save(
            tmp_path / "truth" / CLIP[:-4] / f"{frame:06}.png"
        )
    true = [*colours.EVENTS[1:], ("Anode", 11.5, 11.9), ("anode", 40, 45)]
    columns = "class", "start_s", "end_s"
    write_table(
        tmp_path / "truth/events.csv",
        columns,
        (dict(zip(columns, one, strict=True)) for one in true),
    )
    cli("evaluate", "run", "--truth=truth", "--output=scores.csv")
    (scores,) = rows(tmp_path / "scores.csv")
    assert (scores["frames"], scores["events"]) == ("2", "3")
    assert [float(scores[name]) for name in ("event_recall", "event_precision")] == pytest.approx(
        [2 / 3] * 2
    )
    assert min(float(scores[f"iou/{name}"]) for name in colours.NAMES) > 0.9

    cli("export", "run", "--format=coco")
    exported = json.loads((tmp_path / "run/exports/coco.json").read_text())
    assert {one["category_id"] for one in exported["annotations"]} == {2, 3}
    cli("export", "run", "--format=dataset", "--frames_per_s=1", "--output=set")
    dataset = open_dataset("set")
    assert len(dataset.model_labelled) == len(dataset.train) == 12
    assert (dataset.read_mask(dataset.train[3]) == colours.true_mask(60)).mean() > 0.99


@pytest.mark.parametrize(("split", "added"), [(None, 1), ("train", 1), ("test", 0)])
def test_doubts_reach_the_pool_once_and_never_from_held_out_footage(
    predict, tmp_path, monkeypatch, split, added
):
    predict()
    monkeypatch.setattr("pilotfish.inspection.doubts._LIMITS", {"unsure": -1})
    (root := tmp_path / "set").mkdir()
    (root / "classes.txt").write_text("background\nanode\n")
    if split:
        shutil.copytree(tmp_path / "footage", root / split / "images")
    for _ in range(2):
        sent = send_doubts(pilotfish.open_run("run"), root)
    assert (sent.frames, len(list(root.rglob("*.jpg"))), len(sent.held_out)) == (
        added,
        added,
        1 - added,
    )
