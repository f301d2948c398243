"""`lightning fit`, `test` and `predict` through the real command line, with a tiny network."""

import csv
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pilotfish.active_learning.strategies.threshold import Threshold
from pilotfish.errors import InputError
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.synthetic.pipeline import write_pipeline_set, write_survey_video

TINY = [
    "--model.encoder=test_vit",
    "--model.pretrained=false",
    "--model.image_side_px=64",
    "--active_learning.steps_per_round=6",
    "--active_learning.passes=3",
    "--active_learning.budget=9",
    "--active_learning.refine_prelabels=false",
]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return write_pipeline_set(
        tmp_path_factory.mktemp("pool"), train=24, val=9, test=5, size=(96, 64)
    )


@pytest.fixture
def fit(cli, root, run):
    def fit(*options, output=run, check=True):
        return cli("fit", *TINY, "--data.root", root, "--output", output, *options, check=check)

    return fit


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def column(run, name):
    return [float(row[name]) for row in table(run / "rounds.csv")]


def pool_files(root, kind):
    return sorted(path for path in (root / "train" / kind).rglob("*") if path.is_file())


@pytest.mark.parametrize("strategy", ["balanced", "top_k", "entropy", "random", "every_nth"])
def test_rounds_train_on_exactly_what_was_asked_for(fit, run, monkeypatch, strategy):
    from pilotfish.models.segmentation.batches import TrainingBatches

    seen, original = [], TrainingBatches.__getitem__
    monkeypatch.setattr(
        TrainingBatches,
        "__getitem__",
        lambda self, step: seen.append({s.id for s in self._samples}) or original(self, step),
    )
    assert "simulation" in fit("--active_learning.strategy", strategy).stderr
    assert column(run, "labelled_train") == [3, 6, 9]
    assert all(0 < miou < 1 for miou in column(run, "test_miou") + column(run, "val_miou"))
    assert [len(ids) for ids in seen] == [3] * 6 + [6] * 6 + [9] * 6
    assert seen[-1] == ActiveLearningRun(run).state.asked


def test_a_run_is_logged_scored_and_repeated(fit, cli, root, run):
    fit()
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("miou/test")] == [3, 6, 9]
    assert events.Tags()["histograms"] == ["pool/mutual_information"]
    assert {"chosen/round_3", "held_out"} <= set(events.Tags()["images"])
    assert "model.encoder: test_vit" in (run / "tensorboard/hparams.yaml").read_text()
    assert b"model.learning_rate" in events.PluginTagToContent("hparams")["_hparams_/experiment"]
    for command, name in (("test", "test_miou"), ("validate", "val_miou")):
        assert f"{column(run, name)[-1]:.6f}"[:-1] in cli(command, "--output", run).stdout

    before = (run / "checkpoints/last.ckpt").stat().st_mtime_ns, ActiveLearningRun(run).state
    assert "complete" in fit().stdout
    assert before == (
        (run / "checkpoints/last.ckpt").stat().st_mtime_ns,
        ActiveLearningRun(run).state,
    )
    assert "passes was 3" in fit("--active_learning.passes=4", check=False).stderr
    Image.new("L", (96, 64)).save(pool_files(root, "masks")[0])
    assert "have changed" in fit(check=False).stderr


def test_hidden_masks_and_test_images_never_steer_a_run(fit, root, run, tmp_path):
    fit()
    asked = {image.rpartition(".")[0] for image in ActiveLearningRun(run).state.asked}
    for mask in root.glob("*/masks/**/*.png"):
        if str(mask.relative_to(root).with_suffix("")).replace("/masks/", "/") not in asked:
            Image.new("L", (96, 64), 2).save(mask)
    fit(output=tmp_path / "other")
    assert (
        ActiveLearningRun(tmp_path / "other").state.selections
        == ActiveLearningRun(run).state.selections
    )


def test_copies_of_test_images_are_kept_out(fit, root, run):
    original = next((root / "test/images").rglob("*.*g"))
    Image.open(original).resize((72, 48)).save(root / "train/images/copy.jpg", quality=70)
    Image.new("L", (72, 48)).save(root / "train/masks/copy.png")
    result = fit("--active_learning.budget=1.0", "--active_learning.rounds=1")
    assert "train/copy.jpg is a copy of" in result.stderr
    assert list(ActiveLearningRun(run).state.leaks) == ["train/copy.jpg"]
    assert column(run, "labelled_train") == [24]


@pytest.mark.parametrize("writes", range(1, 7))
def test_a_stop_before_any_write_changes_no_result(fit, run, tmp_path, monkeypatch, writes):
    two_rounds, write, calls = "--active_learning.rounds=2", ActiveLearningRun.write_state, []
    fit(two_rounds, output=tmp_path / "whole")

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == writes:
            raise OSError("power cut")
        write(*arguments)

    monkeypatch.setattr(ActiveLearningRun, "write_state", interrupted)
    assert fit(two_rounds, check=False).returncode == 1
    fit(two_rounds)
    assert ActiveLearningRun(run).state == ActiveLearningRun(tmp_path / "whole").state


def test_a_killed_process_goes_on(fit, root, run):
    options = ["--active_learning.steps_per_round=60"]
    command = [sys.executable, "-m", "pilotfish", "fit", *TINY, *options]
    with subprocess.Popen([*command, f"--data.root={root}", f"--output={run}"]) as process:
        while process.poll() is None and not ((s := ActiveLearningRun(run).state) and s.rounds):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    killed = ActiveLearningRun(run).state
    assert not killed.finished
    fit(*options)
    assert ActiveLearningRun(run).state.selections[: len(killed.selections)] == killed.selections
    assert column(run, "labelled_train") == [3, 6, 9]


def test_two_processes_with_an_empty_shard(cli, cli_process, tmp_path, run):
    root = write_pipeline_set(tmp_path / "few", train=3, val=1, test=5, size=(96, 64))
    two = ["--trainer.accelerator=cpu", "--trainer.devices=2", f"--output={run}"]
    network = ["--model.architecture=unet", "--model.encoder=tu-test_resnet", "--data.batch_size=2"]
    rule = ["--active_learning.strategy=top_k", "--active_learning.budget=3"]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    cli_process("fit", *TINY, *network, *rule, *two, f"--data.root={root}", env=env)
    assert column(run, "labelled_train") == [1, 2, 3]  # the last scoring had one image
    assert len(ActiveLearningRun(run).state.asked) == 3
    for command, name in (("test", "test_miou"), ("validate", "val_miou")):
        printed = cli(command, "--output", run).stdout.partition(name)[2].split()[1]
        assert float(printed) == pytest.approx(column(run, name)[-1], abs=2e-3)


def test_threshold_has_two_pools_a_cap_and_a_control(fit, run, tmp_path):
    rule = ["--active_learning.strategy=threshold", "--active_learning.start=4"]
    fit(*rule, "--active_learning.label_above_std=-1000", "--active_learning.budget=30")
    train, val = column(run, "labelled_train"), column(run, "labelled_val")
    assert (train[0], val[0], train[1] + val[1]) == (4, 2, 30)
    assert val[1] > 2
    assert "budget" in ActiveLearningRun(run).state.finished
    control = tmp_path / "control"
    fit("--active_learning.strategy=random", f"--active_learning.match={run}", output=control)
    assert (column(control, "labelled_train"), column(control, "labelled_val")) == (train, val)


def test_threshold_ends_when_it_selects_nothing(fit, run):
    result = fit("--active_learning.strategy=threshold", "--active_learning.label_above_std=1e6")
    assert "selected nothing" in result.stdout
    assert len(table(run / "rounds.csv")) == 1


def test_images_that_were_set_aside_can_be_put_back(fit, run, monkeypatch):
    monkeypatch.setattr("pilotfish.active_learning.strategies.threshold.SET_ASIDE_BELOW_STD", 0)
    rule = ["--active_learning.strategy=threshold", "--active_learning.label_above_std=0"]
    rule += ["--active_learning.budget=33", "--active_learning.start=4"]
    fit(*rule)
    state = ActiveLearningRun(run).state
    logged = {r["image"] for r in table(run / "selections.csv") if r["action"] == "set_aside"}
    assert logged == state.set_aside
    assert logged
    assert not logged & state.asked
    monkeypatch.setattr(Threshold, "thresholds", lambda *_: (-1, -1))
    fit(*rule, "--active_learning.set_aside=false")
    assert logged <= ActiveLearningRun(run).state.asked


def test_existing_masks_start_a_run_for_free_and_late_ones_retrain_it(fit, root, run, tmp_path):
    masks = pool_files(root, "masks")
    hidden = {mask: mask.rename(tmp_path / f"{n}.png") for n, mask in enumerate(masks[4:])}
    options = ["--active_learning.budget=4", "--active_learning.rounds=2"]
    for _ in range(2):
        assert "Waiting for 4" in fit(*options).stdout
        assert column(run, "labelled_train") == [4]
    for image in ActiveLearningRun(run).state.asked:
        mask = (root / image.replace("train/", "train/masks/")).with_suffix(".png")
        hidden.pop(mask).rename(mask)
    assert "complete" in fit(*options).stdout
    assert column(run, "labelled_train") == [4, 8]
    for mask, stored in hidden.items():
        stored.rename(mask)
    fit(*options)
    assert column(run, "labelled_train") == [4, 24]
    assert not ActiveLearningRun(run).state.simulation


def test_all_masks_train_without_simulation(fit, run):
    fit("--data.simulate=false")
    assert column(run, "labelled_train") == [24]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda image, mask: image.write_bytes(b"nothing"), "cannot be read as an image"),
        (lambda image, mask: image.write_bytes(image.read_bytes()[:900]), "cannot be read"),
        (lambda image, mask: Image.new("L", (10, 10)).save(mask), "wrong size"),
        (lambda image, mask: Image.new("L", (96, 64), 9).save(mask), "undeclared class id 9"),
    ],
)
def test_a_bad_file_stops_the_run_before_it_begins(fit, root, run, damage, message):
    image = pool_files(root, "images")[-1]
    damage(image, pool_files(root, "masks")[-1])
    result = fit(check=False)
    assert result.returncode == 1
    assert message in result.stderr
    assert image.stem in result.stderr
    assert not (run / "run.json").exists()


@pytest.mark.parametrize(
    "option",
    [
        "--model.dropout=0",
        "--active_learning.budget=0.001",
        "--active_learning.budget=2.5",
        "--active_learning.rounds=0",
        "--trainer.max_epochs=2",
        "--model.weights=missing.safetensors",
        "--model.learning_rate=1e30",
        "--ckpt_path=last.ckpt",
    ],
)
def test_a_bad_option_is_named(fit, option):
    result = fit(option, check=False)
    assert result.returncode == 1
    assert option.partition("=")[0] in result.stderr.splitlines()[-1]


def test_predict_writes_full_size_results_and_redoes_only_what_changed(fit, cli, run, tmp_path):
    fit("--active_learning.rounds=1")
    source, output = tmp_path / "new", tmp_path / "segmented"
    (source / "stills").mkdir(parents=True)
    write_survey_video(source / "dive.mp4", seconds=2, size=(96, 64))
    Image.new("RGB", (51, 133), "teal").save(source / "stills/tall.jpg")

    def predict(checkpoint=run / "checkpoints/last.ckpt", check=True):
        options = ["--ckpt_path", checkpoint, "--data.source", source, "--output", output]
        return cli("predict", "--config=segment.yaml", "--model.passes=3", *options, check=check)

    assert "Segmented 11 frames" in predict().stderr
    for kind in ("masks", "entropy", "mutual_information"):
        assert np.array(Image.open(output / kind / "stills/tall.png")).shape == (133, 51)
        assert len(list((output / kind / "dive").glob("*.png"))) == 10
    assert np.array(Image.open(output / "masks/dive/000009.png")).max() < 6
    assert np.array(Image.open(output / "entropy/dive/000009.png")).any()
    assert "complete" in predict().stderr
    results = SegmentationRun.open(output)
    assert (results.sources, len(results.classes)) == (["dive", "stills/tall"], 6)
    assert np.array_equal(results.mask("dive.mp4", 9), Image.open(output / "masks/dive/000009.png"))
    assert results.mask("stills/tall").shape == (133, 51)
    for wanted in (("dive", 10), ("stills/tall.jpg", 1), ("other", 0)):
        with pytest.raises(InputError, match="has no"):
            results.mask(*wanted)

    (output / "masks/dive/000009.png").unlink()
    Image.new("RGB", (40, 30)).save(source / "stills/tall.jpg")
    (source / "broken.mp4").write_bytes(b"nothing")
    result = predict(check=False)
    assert (result.returncode, "broken.mp4" in result.stderr) == (1, True)
    assert "Segmented 2 frames" in result.stderr
    assert Image.open(output / "masks/stills/tall.png").size == (40, 30)

    before = SegmentationRun.open(output).mask("dive", 9)
    (source / "broken.mp4").unlink()
    (source / "dive.mp4").rename(source / "stills/renamed.mp4")
    assert "complete" in predict().stderr
    assert np.array_equal(SegmentationRun.open(output).mask("stills/renamed", 9), before)
    assert not (output / "masks/dive").exists()

    torch.save({"segmenter": tmp_path}, tmp_path / "pickled.ckpt")
    assert "not a pilotfish segmenter" in predict(tmp_path / "pickled.ckpt", check=False).stderr


def test_compare_pairs_seeds_with_controls_and_resumes(cli, root, run):
    options = [*TINY, "--data.root", root, "--output", run, "--active_learning.rounds", 2]
    options += ["--strategies", "balanced", "threshold", "--seeds", 3, 4]
    cli("compare", *options)
    rows = {(row["strategy"], row["round"]): row for row in table(run / "compare.csv")}
    mious = {
        name: np.array([column(run / name / f"seed-{seed}", "test_miou")[-1] for seed in (3, 4)])
        for name in ("balanced", "random")
    }
    last, gains = rows["balanced", "2"], mious["balanced"] - mious["random"]
    assert float(last["test_miou"]) == pytest.approx(mious["balanced"].mean())
    assert float(last["above_random"]) == pytest.approx(gains.mean())
    assert float(last["above_random_std"]) == pytest.approx(gains.std(ddof=1))
    assert rows["threshold", "1"]["labelled_val"] == rows["random_matched", "1"]["labelled_val"]
    assert rows["all_labels", "1"]["labelled_train"] == "24"
    assert len(list(run.glob("*.png"))) == 4
    assert "Round 1" not in cli("compare", *options).stderr


def test_study_passes_shows_noise_falling(fit, cli, run):
    fit("--active_learning.rounds=1")
    cli("study-passes", run, "--passes", 2, 32, "--repeats", 4)
    few, many = table(run / "passes.csv")
    assert float(many["image_score_noise"]) < float(few["image_score_noise"]) / 2
    assert (run / "passes.png").exists()


@pytest.mark.weights
def test_the_default_network_learns_from_a_few_masks(cli, root, run):
    options = ["--active_learning.rounds=1", "--active_learning.steps_per_round=100"]
    cli("fit", "--data.root", root, "--output", run, "--active_learning.budget=6", *options)
    assert column(run, "test_iou_pipe")[0] > 0.7
