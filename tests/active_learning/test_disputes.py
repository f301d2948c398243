"""Wrong labels among right ones, on pictures whose colours give their classes away."""

import numpy as np
import torch
from PIL import Image

from pilotfish.active_learning.disputes import find_disputes
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import Point
from pilotfish.models.segmentation.factory import build_network
from pilotfish.models.segmentation.guided import follow_colours
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import group_points
from pilotfish.runs.checkpoints import NetworkSpec

NAMES = ("red", "green", "blue")


def test_the_wrong_mask_and_the_wrong_point_come_first(tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join(NAMES))
    points = []
    for number in range(15):
        mask = np.full((64, 64), number % 3, np.uint8)
        mask[:, 32:] = (number + 1) % 3
        pixels = 255 * np.eye(3, dtype=np.uint8)[mask]
        points.append(Point(f"train/{number}.png", 5, 40, NAMES[(number + (number == 7)) % 3]))
        mask[:, 32:] += number == 3
        for kind, array in (("images", pixels), ("masks", mask)):
            (tmp_path / "train" / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(tmp_path / f"train/{kind}/{number}.png")
    dataset = open_dataset(tmp_path)
    torch.manual_seed(0)
    runner = Runner(build_network(NetworkSpec("patch_vit", "test_vit", 0.25, 64), 3), 64)
    mask, point = find_disputes(runner, dataset, dataset.train, group_points(dataset, points))
    assert (mask.image, mask.kind, mask.label) == ("train/3.png", "mask", "blue")
    assert (mask.predicted, mask.x >= 32) == ("green", True)
    assert (point.image, point.kind, point.x, point.y) == ("train/7.png", "point", 5, 40)
    assert find_disputes(runner, dataset, dataset.train[:1], []) == ()


def test_a_boundary_moves_to_the_edge_in_the_picture():
    image = torch.zeros(1, 3, 64, 128)
    image[..., 68:] = 2  # a quarter of a patch into the fifth
    right = torch.arange(8).expand(4, 8) >= 4
    logits = torch.stack([~right, right])[None] * torch.tensor([3, 3, 3, 3, 0.5, 3, 3, 3])
    assert follow_colours(logits, image)[0].argmax(0).sum(1).tolist() == [15] * 16
