"""What a device holds at once, and what data workers are sent."""

import io
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from pilotfish.active_learning.held_out import count_masks
from pilotfish.datamodules.detection import DetectionData
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import open_dataset
from pilotfish.models.detection.frames import StoredFrames
from pilotfish.models.segmentation import batch_size
from pilotfish.models.segmentation.batches import TrainingBatches
from pilotfish.models.segmentation.factory import build_network
from pilotfish.models.segmentation.pooling import average_pool
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.runs.checkpoints import NetworkSpec
from tests.devices import pretend
from tests.devices.pretend import DEVICE, pretend_device

SIDES = st.integers(1, 12)


def runner_of(architecture, encoder="", classes=6, device="cpu"):
    network = build_network(NetworkSpec(architecture, encoder, 0.2, 64), classes)
    return Runner(network.eval().to(device), 64)


@given(SIDES, SIDES, SIDES, SIDES)
def test_pooling_equals_torchs(rows, columns, height, width):
    maps = torch.randn(2, 3, rows, columns)
    expected = functional.adaptive_avg_pool2d(maps, (height, width))
    torch.testing.assert_close(average_pool(maps, height, width), expected)


def test_the_confusion_matrix_takes_no_more_than_a_mask(pool, monkeypatch):
    dataset, rng = open_dataset(pool), np.random.default_rng(0)
    truth = rng.choice([0, 1, 5, IGNORE], (1080, 1920)).astype(np.uint8)
    monkeypatch.setattr(type(dataset), "read_mask", lambda *_: truth)
    monkeypatch.setattr("pilotfish.active_learning.held_out.image_size", lambda _: (1920, 1080))
    with pretend_device() as device:
        runner = runner_of("frozen_vit", "test_vit", device=DEVICE)
        counts = count_masks(runner, dataset, dataset.test[:1]).confusion
        (batch,) = runner.encode_files([dataset.test[0].image])
        predicted = to_mask(runner.logits(batch)[0], 1920, 1080).cpu().numpy()
    assert device.largest_bytes == 4 * truth.size
    expected = [[((truth == a) & (predicted == b)).sum() for b in range(6)] for a in range(6)]
    assert counts.tolist() == expected


def batch_length(monkeypatch, memory_bytes, *network, **options):
    """Of the first batch of many images, which must fit with room for several like maps."""
    monkeypatch.setattr(pretend, "MEMORY_BYTES", memory_bytes)
    with pretend_device() as device:
        runner = runner_of(*network, **options, device=DEVICE)
        batch = next(runner.encode_pixels([np.zeros((64, 64, 3), np.uint8)] * 40))
        runner.logits(batch)
    assert len(batch.positions) == 1 or device.largest_bytes < memory_bytes / 8
    return len(batch.positions)


def test_batches_follow_the_memory_the_network_and_the_classes(monkeypatch):
    assert batch_length(monkeypatch, 1e6, "densenet56") == 1
    assert batch_length(monkeypatch, 1e8, "densenet56") == 2
    assert batch_length(monkeypatch, 2e8, "densenet56") == 4
    assert batch_length(monkeypatch, 1e8, "frozen_vit", "test_vit") == 40
    assert batch_length(monkeypatch, 1e8, "frozen_vit", "test_vit", classes=250) < 40


def test_a_cards_free_memory_includes_torchs_reserve(monkeypatch):
    for name, value in [
        ("get_memory_info", (3, 16)),
        ("memory_reserved", 5),
        ("memory_allocated", 1),
    ]:
        monkeypatch.setattr(torch.accelerator, name, lambda _, value=value: value)
    assert batch_size._free_bytes(torch.device("cuda", 0)) == 7


def test_sizing_batches_changes_neither_the_network_nor_the_random_numbers():
    with pretend_device():
        runner = runner_of("densenet56", device=DEVICE)
        norm, random_state = runner.network.train().downs[0][0][0], torch.get_rng_state()
        next(runner.encode_pixels([np.zeros((64, 64, 3), np.uint8)] * 2))
    assert norm.training
    assert norm.num_batches_tracked == 0
    assert torch.equal(random_state, torch.get_rng_state())


class _NoWeights(pickle.Pickler):
    def persistent_id(self, value):
        if isinstance(value, torch.nn.Module | torch.Tensor):
            pytest.fail(f"a worker would be sent a {type(value).__name__}")


def as_a_worker_gets_it(dataset):
    _NoWeights(sent := io.BytesIO()).dump(dataset)
    return pickle.loads(sent.getvalue())


def test_a_segmenters_workers_get_no_weights(pool):
    dataset, runner = open_dataset(pool), runner_of("densenet56")
    batches = TrainingBatches(dataset.train, dataset.read_mask, runner, (2, 2), 64, seed=0)
    unread = as_a_worker_gets_it(batches)
    batches.preload()
    for copy in (unread, as_a_worker_gets_it(batches)):
        assert torch.equal(copy[1].pixels, batches[1].pixels)


def test_a_detectors_workers_get_no_weights(survey, tmp_path):
    data = DetectionData(str(survey.videos[0]), str(survey.boxes), block_frames=2)
    (frames := StoredFrames(data.splits["train"], tmp_path, 64, augment=False)).store()
    assert torch.equal(as_a_worker_gets_it(frames)[0][1], frames[0][1])
