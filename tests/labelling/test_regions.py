import numpy as np
import pytest
import torch

import pilotfish
from pilotfish.active_learning.held_out import count_masks
from pilotfish.active_learning.scoring import score_images
from pilotfish.datasets.dataset import open_dataset
from pilotfish.models.segmentation.factory import build_network
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.checkpoints import NetworkSpec
from tests.labelling.tools import HEIGHT, WIDTH, drawing, make_dataset, save


@pytest.fixture
def root(tmp_path):
    make_dataset(tmp_path, ["train/dive_mp4/a.jpg", "train/b.jpg"])
    for name in ("dive_mp4/a.png", "b.png"):
        save(tmp_path / "train/masks" / name, drawing())
    return tmp_path


def runner(classes):
    torch.manual_seed(0)
    return Runner(build_network(NetworkSpec("frozen_vit", "test_vit", 0.25, 64), classes), 64)


def test_a_region_is_left_out_of_truth_and_scores_but_masks_stay(cli, root):
    assert (
        "1: 0 0 1 0.5 in dive_mp4" in cli("ignore", root, 0, 0, 1, 0.5, "--within=dive.mp4").stdout
    )
    dataset, network = open_dataset(root), runner(3)
    other, frame = dataset.train
    assert (dataset.read_truth(frame)[:12] == 255).all()
    assert np.array_equal(dataset.read_truth(frame)[12:], drawing()[12:])
    assert np.array_equal([dataset.read_truth(other), dataset.read_mask(frame)], [drawing()] * 2)
    assert count_masks(network, dataset, [frame]).confusion.sum() == HEIGHT * WIDTH / 2
    areas = score_images(network, dataset.train, 2, dataset.ignored).class_area.sum(1)
    assert areas == pytest.approx([1, 0.5], abs=0.05)
    assert "No region" in cli("ignore", root, "--remove=1").stdout


def test_an_older_mask_does_not_judge_a_later_class(root):
    pilotfish.add_class(root, "anode")
    dataset, network = open_dataset(root), runner(4)
    network.network.correct[-1].bias.data[3] = 50
    counts = count_masks(network, dataset, dataset.train).confusion
    assert (counts.sum(), counts[:, 3].sum()) == (2 * HEIGHT * WIDTH, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([0, 0, 640, 40], "shares from 0 to 1"),
        ([0, 0, 1, 1], "nothing of the picture"),
        ([0, 0, 1], "four numbers"),
        ([0, 0, 1, 0.1, "--within=other.mp4"], "No image"),
        (["--remove=1"], "no region 1"),
    ],
)
def test_a_bad_region_is_refused(cli, root, arguments, cause):
    assert cause in cli("ignore", root, *arguments, check=False).stderr
    assert not open_dataset(root).regions
