"""`export --format onnx`. benchmarks/onnx_agreement.py tries every architecture."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import pilotfish
from pilotfish.media.frames import resize
from pilotfish.models.segmentation.base import SegmentationNetwork
from pilotfish.models.segmentation.factory import rebuild_network
from pilotfish.models.segmentation.own_module import OWN_MODULE
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.checkpoints import SEGMENTER, NetworkSpec, SegmenterRecord
from pilotfish.runs.tracking import TrackingRun

CLASSES = ["water", "field joint", "épave"]


class Small(SegmentationNetwork):
    def __init__(self, num_classes: int):
        super().__init__()
        self.classify = nn.Conv2d(3, num_classes, 4, stride=4)

    def trunk(self, images):
        return [images]

    def head(self, features):
        return self.classify(features[0])


class ByShape(Small):
    def head(self, features):
        logits = super().head(features)
        return logits if logits.shape[3] > logits.shape[2] else -logits


class ByShapeUnseen(ByShape):
    """Its masks are all of one class, so that only its scores tell."""

    def head(self, features):
        logits = super().head(features)
        return torch.cat([logits.amax(1, keepdim=True) + 1, logits[:, 1:]], 1)


class ByContent(Small):
    def trunk(self, images):
        return [images if images.mean() > 0 else -images]


def save(path, architecture, encoder="", module=None):
    """An untrained network without its biases, which would give every pixel one class."""
    torch.manual_seed(0)
    name = architecture if isinstance(architecture, str) else f"{__name__}.{architecture.__name__}"
    spec = NetworkSpec(name, encoder, 0.2, 192)
    record = SegmenterRecord(spec, tuple(CLASSES), {}, (0.5, 0.4, 0.6), (0.1, 0.2, 0.3))
    owner = module or nn.ModuleDict({"network": rebuild_network(record)})
    weights = {
        key: torch.zeros_like(value) if key.endswith("bias") else value
        for key, value in owner.state_dict().items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"segmenter": SEGMENTER.dump(record), "state_dict": weights}, path)
    return path


def assert_agrees(file, segmenter):
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES
    blobs = np.random.default_rng(1).integers(256, size=(3, 9, 9, 3), dtype=np.uint8)
    for count, width, height in ((1, 13, 9), (3, 160, 120), (1, 333, 517), (1, 1920, 1080)):
        images = np.stack([resize(one, (width, height)) for one in blobs[:count]])
        (masks,) = session.run(None, {"image": images})
        expected = np.stack([segmenter.predict(image) for image in images])
        assert (masks.dtype, masks.shape) == (np.uint8, (count, height, width))
        assert (masks == expected).mean() >= 0.99
    assert np.bincount(expected.ravel()).max() < 0.95 * expected.size


@pytest.mark.parametrize(
    ("architecture", "encoder"),
    [
        ("frozen_vit", "test_vit"),
        ("patch_vit", "test_vit"),
        ("hyperseg", "test_efficientnet"),
        ("pspnet", "tu-test_resnet"),
    ],
)
def test_the_file_agrees_with_load_segmenter(architecture, encoder, cli, tmp_path):
    checkpoint = save(tmp_path / "last.ckpt", architecture, encoder)
    file = tmp_path / "out" / "model.onnx"
    assert f"Wrote {file}" in cli("export", checkpoint, "--format=onnx", "--output", file).stdout
    assert list(file.parent.iterdir()) == [file]
    assert_agrees(file, pilotfish.load_segmenter(checkpoint))
    onnx.checker.check_model(file, full_check=True)
    assert [one.domain for one in onnx.load(file).opset_import] == [""]
    assert str(Path(torch.__file__).parents[1]).encode() not in file.read_bytes()


def test_a_run_and_a_checkpoint_have_default_outputs(cli, tmp_path):
    run = ActiveLearningRun(tmp_path)
    run.record({})
    save(run.checkpoint, Small)
    cli("export", tmp_path, "--format=onnx")
    cli("export", run.checkpoint, "--format=onnx")
    for file in (tmp_path / "exports" / "model.onnx", run.checkpoint.with_suffix(".onnx")):
        assert_agrees(file, pilotfish.load_segmenter(tmp_path))


@pytest.mark.python
def test_python_exports_a_users_module_that_loads_without_warnings(tmp_path, capfd):
    torch.manual_seed(0)
    checkpoint = save(tmp_path / "own.ckpt", OWN_MODULE, module=nn.Conv2d(3, 3, 3))
    assert pilotfish.export_onnx(checkpoint, tmp_path / "own.onnx", nn.Conv2d(3, 3, 3)) >= 0.99
    assert_agrees(tmp_path / "own.onnx", pilotfish.load_segmenter(checkpoint, nn.Conv2d(3, 3, 3)))
    assert "onnxruntime" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (ByShape, "At 157×211, ONNX Runtime and torch agree on 0.0% of pixels"),
        (ByShapeUnseen, "agree on 100.0% of pixels, and their scores differ"),
        (ByContent, "data-dependent"),
    ],
)
def test_a_network_that_cannot_be_exported_leaves_the_old_file(network, cause, cli, tmp_path):
    checkpoint = save(tmp_path / "last.ckpt", network)
    (tmp_path / "last.onnx").write_text("old")
    result = cli("export", checkpoint, "--format=onnx", check=False)
    assert result.returncode == 1
    assert "cannot be exported" in result.stderr
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) <= 3
    assert (tmp_path / "last.onnx").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_bad_arguments_are_named(cli, tmp_path):
    checkpoint = save(tmp_path / "last.ckpt", Small)
    TrackingRun(tmp_path / "tracks").record({})
    for arguments, message in (
        ([checkpoint, "--output", checkpoint], "must name a file that ends in .onnx"),
        ([tmp_path / "none"], "does not exist"),
        ([tmp_path / "tracks"], "flair"),
    ):
        assert message in cli("export", *arguments, "--format=onnx", check=False).stderr
    assert not list(tmp_path.rglob("*.onnx"))
