"""Each benchmark, run at a tiny size, reports sound results. Nothing here looks at a time."""

import re
import runpy
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.browser import chromium
from pilotfish.cli import main
from pilotfish.synthetic.pipeline import write_pipeline_set
from tests.jobs.test_teach import SEA, write_photos
from tests.models.test_int8 import needs_kernels

FOLDER = Path(__file__).parents[1] / "benchmarks"
TINY = "--model.encoder=test_vit", "--model.pretrained=false", "--trainer.devices=1"


@pytest.fixture
def benchmark(monkeypatch, capfd):
    monkeypatch.syspath_prepend(FOLDER)

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *map(str, options)])
        capfd.readouterr()
        runpy.run_path(str(FOLDER / name), run_name="__main__")
        return capfd.readouterr().out

    return run


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_pipeline_set(tmp_path_factory.mktemp("data"), train=24, test=1, size=(64, 64))


@pytest.fixture(scope="module")
def checkpoint(root, tmp_path_factory):
    run = tmp_path_factory.mktemp("fit") / "run"
    brief = "--active_learning.rounds=1", "--active_learning.steps_per_round=3"
    folders = f"--data.root={root}", f"--output={run}"
    assert main(["fit", "--config=al_pipeline.yaml", *folders, *brief, *TINY]) == 0
    return run / "checkpoints" / "last.ckpt"


def figures(pattern, report):
    """The number at each place where `pattern`, in which `#` stands for it, occurs."""
    return [float(found) for found in re.findall(pattern.replace("#", r"([+-]?[\d.]+)"), report)]


def test_biometrics_finds_the_generated_lengths_and_beats(benchmark):
    report = benchmark("biometrics.py", "--cases=4", "--height=360", "--fps=8")
    lengths = figures("of 200 px.*, ours: mean error #%", report)
    beats = figures("Hz: mean error #%", report)
    flight = figures(r"true masks, \w+: error #%", report)
    assert (len(lengths), len(beats), len(flight)) == (2, 5, 3)
    assert max(lengths) < 2
    assert max(beats) < 2
    assert max(map(abs, flight)) < 5
    assert figures("a frequency in # of 40 signals", report) == [0, 0]
    assert figures("beats: # of 2 get", report) == [2] * 4
    assert figures(r"given, and # of \d+ others", report) == figures("of # others", report)
    assert figures("rigid shapes: # of 8", report) == [0]
    assert figures("Set-ups: # of 10", report) == figures("and # are covered", report)
    assert figures("positions within # m", report)[0] < 0.5
    assert abs(figures("area searched #%", report)[0]) < 2


def test_footage_keeps_every_track_without_the_networks(benchmark):
    report = benchmark("footage.py", "--seconds=0.1")
    assert figures("p: # tracks", report) == [1, 0, 4, 1, 30]


def test_labelling_imports_every_mask_in_every_format(benchmark):
    report = benchmark("labelling.py", "--images=5", "--masks=2", "--size", 320, 180)
    assert "open 5 images" in report
    formats = re.findall(r"import 2 masks, ([\w-]+):", report)
    assert sorted(formats) == ["coco", "cvat", "index", "label-studio", "labelme"]


def test_large_pool_reaches_every_stage():
    """In a process of its own, since it wraps the functions that it times."""
    options = "--active_learning.steps_per_round=2", "--active_learning.passes=2"
    command = [sys.executable, FOLDER / "large_pool.py", "--images=100", *options, *TINY]
    report = subprocess.check_output(command, text=True)
    stages = re.findall(r"^([a-z ]+): .* peak memory", report, re.MULTILINE)
    assert {"first selection", "scoring", "selection"} <= set(stages)
    assert stages[-1] == "whole fit"


def test_scoring_agrees_with_the_plain_loop(benchmark, root, checkpoint):
    report = benchmark("scoring.py", root, "--checkpoint", checkpoint, "--images=2", "--passes=50")
    (plain,) = figures("plain loop.*first 2: #", report)
    assert plain > 0
    assert figures("ours.*first 2: #", report) == pytest.approx([plain, plain], rel=0.25)


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_onnx_agreement_has_a_figure_for_each_size(benchmark):
    report = benchmark("onnx_agreement.py", "--architectures=linknet", "--steps=2")
    name, *cells = report.splitlines()[-1].strip("| ").split(" | ")
    assert name == "linknet"
    assert min(map(float, cells[:4])) >= 99


def test_training_is_timed_beside_the_bare_loop(benchmark, root):
    report = benchmark("training.py", root, "--steps=3", "--active_learning.rounds=2", *TINY)
    assert figures("round #: fit", report) == [1, 2]
    assert "of the bare loop" in report


@pytest.mark.weights
def test_prelabel_edges_scores_both_kinds(benchmark, root, checkpoint):
    report = benchmark("prelabel_edges.py", root, checkpoint, "--images=1")
    for kind in ("plain", "refined"):
        (miou,) = figures(f"{kind}: mIoU #,", report)
        (wrong,) = figures(f"{kind}: .* wrong pixels #%", report)
        assert 0 <= miou <= 1
        assert (miou == 1) == (wrong == 0)


@pytest.mark.weights
def test_methods_scores_a_box_on_every_frame(benchmark, tmp_path):
    report = benchmark("methods.py", tmp_path, "--methods", "boxes", "--clips=1")
    title, dice, *rest = report.splitlines()[-1].strip("| ").split(" | ")
    assert (title, rest) == ("A box on every frame", ["not run", "not run", "0", "6"])
    assert float(dice) > 0.8


@pytest.mark.weights
@needs_kernels
def test_networks_finds_int8_close_to_float32(benchmark, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    report = benchmark("networks.py", "--repeats=1")
    assert len(figures(r"\| # \|\n", report)) == 8
    assert min(figures("IoU #,", report)) > 0.95
    assert 0 < figures("logits: .* deviation #", report)[0] < 0.25
    assert figures("cosine #,", report)[0] > 0.995


@pytest.mark.weights
def test_tracking_speed_times_the_whole_command(benchmark, tmp_path):
    """Its stock recipe takes minutes for one keyframe on a CPU, so that is not run."""
    report = benchmark("tracking_speed.py", tmp_path, "--seconds=0.4", "--only", "one")
    assert float(re.search(r"one: seconds .* dice ([\d.]+), tracks 1,", report)[1]) > 0.95


@pytest.fixture
def taught_set(tmp_path, monkeypatch):
    """Generated photos in the layout of the samples, and few crops to learn them from."""
    monkeypatch.setattr("pilotfish.models.detection.taught.views._MOST_CROPS", 16)
    for part, seeds in (("teach", range(4)), ("test", [10])):
        (labels := tmp_path / "sea" / part / "labels").mkdir(parents=True)
        for name, boxes in write_photos(labels.parent / "images", seeds).items():
            sharks = [(*one.box.centre, one.box.width, one.box.height) for one in boxes[:2]]
            shares = np.array(sharks) / ([SEA.width_px, SEA.height_px] * 2)
            np.savetxt((labels / name).with_suffix(".txt"), np.c_[[0, 0], shares], "%g")
    return tmp_path, tmp_path / "work", "--sets=sea", "--draws=1", "--pictures=2"


@pytest.mark.weights
def test_teaching_scores_the_head_and_resumes(benchmark, taught_set, monkeypatch):
    def in_process(*arguments):
        assert main(list(map(str, arguments))) == 0
        return SimpleNamespace(seconds=0, cpu_seconds=0)

    monkeypatch.setattr("commands.pilotfish", in_process)
    options = *taught_set, "--methods=taught", "--teach-options=--data.steps=60"
    (score,) = figures(r"sea +2 +taught +#", benchmark("teaching.py", *options))
    assert score > 0.6
    monkeypatch.setattr("commands.pilotfish", None)
    assert figures(r"sea +2 +taught +#", benchmark("teaching.py", *options)) == [score]


@pytest.mark.weights
def test_next_frames_adds_the_pictures_that_are_left(benchmark, taught_set):
    report = benchmark("next_frames.py", *taught_set, "--steps=40")
    ((random, chosen),) = re.findall(r"sea +0 +[\d.]+ +([\d.]+) +([\d.]+) +[\d.]+ +[\d.]+", report)
    assert random == chosen
    assert float(chosen) > 0.6


def test_learning_speed_reports_each_round(benchmark, root, tmp_path, monkeypatch):
    monkeypatch.setenv("PILOTFISH_CACHE", "")  # so that the benchmark's own is undone
    shutil.copytree(root, tmp_path / "suim")
    brief = "--active_learning.rounds=2", "--active_learning.steps_per_round=3"
    report = benchmark("learning_speed.py", tmp_path, *brief, *TINY, "--jobs=rounds")
    ((first, second),) = re.findall(r"rounds: \d+ CPU seconds.*test_miou (.*), (.*)", report)
    assert 0 < float(first) < 1
    assert 0 < float(second) < 1


def test_added_class_trains_on_each_reading_of_older_masks(benchmark, root):
    classes = "--name=anode", "--into=pipe", "--older=3", "--newer=2"
    brief = "--active_learning.steps_per_round=2", "--trainer.logger=false"
    report = benchmark("added_class.py", root, *classes, *brief, *TINY)
    assert len(figures("mIoU #\n", report)) == 3


def test_question_speed_times_answers_that_reach_the_disk(benchmark):
    if not chromium():
        pytest.skip("there is no chromium on the PATH")
    report = benchmark("question_speed.py", "--images=25", "--height=72", "--answers=2")
    assert len(figures("median # s", report)) == 2
    assert "4 of 4 answers are on disk" in report


def test_points_reports_every_part(benchmark, tmp_path):
    write_pipeline_set(tmp_path / "suim", train=14, val=0, test=6, size=(96, 64))
    brief = "--active_learning.steps_per_round=5", "--active_learning.passes=2"
    brief += "--active_learning.budget=80", "--active_learning.rounds=2", "--trainer.logger=false"
    parts = "--parts", "suim", "wrong", "disputes", "interval"
    report = benchmark("points.py", tmp_path, tmp_path / "out", *parts, "--seeds=0", *brief, *TINY)
    chosen, control, gain = (
        figures(f"{name}, the whole budget: #", report)[0]
        for name in ("suim-balanced", "suim-random", "suim above random")
    )
    assert gain == pytest.approx(chosen - control, abs=0.11)
    assert len(figures("lost to wrong answers, the whole budget: #", report)) == 1
    assert 0 < figures("most disputed: #", report)[0] <= 10
    assert len(figures("# of 50 intervals", report)) == 1
