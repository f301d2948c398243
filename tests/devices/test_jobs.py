"""Every job, through the real command line, on a pretend second device."""

import json
import shutil

import numpy as np
import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from torch import nn

import pilotfish
from pilotfish.models.sam2.model import Sam
from pilotfish.tracking.mask_trackers import FrameTracker
from pilotfish.tracking.proposers.grid import GridProposer
from tests.devices.pretend import pretend_device

SAID = "Running on the Apple GPU in float32"
SMP = "--model.encoder=tu-test_resnet"


@pytest.fixture
def device():
    with pretend_device() as device:
        yield device
    assert not device.faults
    assert device.calls["conv2d"], "no network ran on the device"


@pytest.fixture
def job(cli):
    """Run a command, which must say once where it computes."""

    def run(*arguments):
        assert cli(*arguments).stderr.count(SAID) == 1

    return run


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("frozen_vit", []),
        ("frozen_vit", ["--active_learning.unit=points"]),
        ("fpn", [SMP, "--active_learning.unit=points"]),
        ("densenet56", ["--data.crop_px=64", "--model.image_side_px=64"]),
        ("hyperseg", ["--model.encoder=test_efficientnet"]),
        ("fpn", [SMP, "--active_learning.strategy=threshold", "--active_learning.start=2"]),
        ("pspnet", [SMP]),
        ("upernet", [SMP, "--active_learning.strategy=top_k"]),
    ],
)
def test_active_learning_and_segmenting(
    fit_segmenter, job, pool, photo, tmp_path, device, architecture, options
):
    run = tmp_path / "fit"
    assert fit_segmenter(f"--model.architecture={architecture}", *options).stderr.count(SAID) == 1
    assert len(pilotfish.open_run(run).rounds)
    job("validate", "--output", run)
    job("test", "--output", run)
    segment = "predict", "--config=segment.yaml", "--ckpt_path", run, "--data.source", photo
    job(*segment, "--model.passes=2", "--output", tmp_path / "masks")
    job("study-passes", run, "--passes", 2, "--repeats=2", "--images=2")
    segmenter = pilotfish.load_segmenter(run)
    assert segmenter.runner.device.type == "mps"
    assert segmenter.predict(np.zeros((50, 70, 3), np.uint8)).shape == (50, 70)


class OwnModule(LightningModule):
    image_side_px = 64

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Dropout2d(), nn.Conv2d(8, 6, 1, 1, 1))

    def forward(self, images):
        return self.layers(images)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1], ignore_index=255)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


@pytest.mark.parametrize("unit", ["images", "points"])
def test_a_module_of_ones_own(pool, tmp_path, device, unit):
    loop = pilotfish.ActiveLearning(budget=4, rounds=2, steps_per_round=2, passes=2, unit=unit)
    trainer = Trainer(callbacks=[loop], default_root_dir=tmp_path, enable_checkpointing=False)
    trainer.fit(OwnModule(), datamodule=pilotfish.PoolData(pool))
    mask = pilotfish.load_segmenter(tmp_path, OwnModule()).predict(np.zeros((9, 9, 3), np.uint8))
    assert mask.shape == (9, 9)


@pytest.mark.weights
def test_prelabels(fit_segmenter, pool, tmp_path, device, monkeypatch):
    monkeypatch.setattr("pilotfish.labelling.edges._SIDE_PX", 128)
    root = shutil.copytree(pool, tmp_path / "data")
    for mask in sorted((root / "train/masks").rglob("*.png"))[2:]:
        mask.unlink()
    assert "Waiting for" in fit_segmenter(f"--data.root={root}").stdout
    assert device.calls["scaled_dot_product_attention"]
    assert list((tmp_path / "fit/requests").rglob("prelabels*"))


def test_detector(fit_detector, job, survey, photo, tmp_path, device):
    run = tmp_path / "fit"
    assert fit_detector().stderr.count(SAID) == 1
    fit_detector("--trainer.max_epochs=2")
    boxes = f"--data.source={survey.videos[0]}", f"--data.boxes={survey.boxes}"
    job("test", "--config", run / "config.yaml", *boxes)
    predict = "predict", "--config=detector_predict.yaml", "--boxes.min_confidence=0"
    job(*predict, "--ckpt_path", run, "--data.source", photo, "--output", tmp_path / "boxes")
    assert len((tmp_path / "boxes/boxes.csv").read_text().splitlines()) > 1


@pytest.mark.weights
def test_tracking_with_a_detector(fit_detector, job, photo, tmp_path, device):
    fit_detector()
    options = "--model.detector", tmp_path / "fit", "--model.threshold=0.99"
    job("predict", *options, "--data.source", photo, "--output", tmp_path / "run")


@pytest.mark.weights
def test_teaching(teach, job, photo, tmp_path, device):
    run = tmp_path / "fit"
    assert teach("--data.fully_boxed=false").stderr.count(SAID) == 1
    predict = "predict", "--data.source", photo, "--output"
    job(*predict, tmp_path / "boxes", "--config=detector_predict.yaml", "--ckpt_path", run)
    job(*predict, tmp_path / "tracks", "--model.detector", run)
    job("next-frames", run, photo, "--passes=2")


@pytest.mark.weights
def test_tracking_by_name(job, swim, tmp_path, device):
    job("predict", "--data.source", swim[0], "--output", tmp_path / "run")
    assert device.captures


@pytest.mark.weights
def test_the_papers_recipe(job, swim, tmp_path, device, monkeypatch):
    monkeypatch.setattr(FrameTracker, "_side_for", lambda *_: 128)
    grid = {"class_path": f"{GridProposer.__module__}.GridProposer"}
    grid["init_args"] = {"points_a_side": 2, "side_px": 128}
    options = f"--model.proposals={json.dumps(grid)}", "--model.threshold=0.01"
    job(
        "predict",
        "--config=flair_paper.yaml",
        *options,
        "--data.source",
        swim[0],
        "--output",
        tmp_path,
    )


@pytest.mark.weights
def test_tracking_from_a_box_is_stopped_and_goes_on(follow_box, tmp_path, device):
    follow_box(stop=True)
    assert "Continuing" in follow_box().stderr
    assert len(pilotfish.open_run(tmp_path / "run").frames()) == 3
    assert device.captures


@pytest.mark.weights
def test_faults_planted_in_a_job_are_caught(follow_box, monkeypatch):
    encode = Sam.encode

    def faulty(sam, images):
        assert images.any()
        return encode(sam, (images.double() + torch.zeros(3)).byte())

    monkeypatch.setattr(Sam, "encode", faulty)
    with pretend_device() as device:
        follow_box()
    assert {fault.split()[0] for fault in device.faults} == {"host", "float64", "mixed"}
    assert all("test_jobs.py" in fault for fault in device.faults)
