"""A segmenter that needs no training, and footage in which it is exact: red and green on grey."""

from pathlib import Path

import numpy as np
import torch
from lightning import __version__ as lightning_version
from torch import nn

from pilotfish.datasets.classes import Classes
from pilotfish.media.video_writer import write_video
from pilotfish.models.segmentation.base import SegmentationNetwork
from pilotfish.models.segmentation.factory import network_record
from pilotfish.runs.checkpoints import NetworkSpec

ROOT = Path(__file__).parents[2]
NAMES = "background", "anode", "<b>weed</b>"
SIZE, FPS, PX_A_S = (128, 96), 20, 40
ANODES_PX, WEED_PX = (160, 270), 420
EVENTS = [("anode", 1.6, 4.6), ("anode", 4.35, 7.35), ("<b>weed</b>", 8.1, 11.1)]


class ByColour(SegmentationNetwork):
    size_multiple, input_mean, input_std = 8, (0.0,) * 3, (1.0,) * 3

    def __init__(self, num_classes):
        super().__init__()
        self.mix = nn.Conv2d(3, num_classes, 1)
        self.mix.weight.data = (
            30 * torch.tensor([[0, 0, 0], [1.0, -1, 0], [-1, 1, 0]])[..., None, None]
        )
        self.mix.bias.data = torch.tensor([0.0, -6, -6])

    def trunk(self, images):
        return [nn.functional.avg_pool2d(images, 2)]

    def head(self, features):
        return self.mix(features[0])


def write_model(path):
    spec, network = NetworkSpec(f"{__name__}.ByColour", "", 0.0, 512), ByColour(3)
    checkpoint = {
        "segmenter": network_record(spec, Classes(NAMES), network),
        "state_dict": {f"network.{name}": value for name, value in network.state_dict().items()},
        "pytorch-lightning_version": lightning_version,
    }
    torch.save(checkpoint, path)
    return path


def ground():
    """The seabed's pixels and its mask, down which the camera moves."""
    texture = (
        np.random.default_rng(0).integers(70, 170, (120, 16), np.uint8).repeat(8, 0).repeat(8, 1)
    )
    pixels, mask = np.dstack([texture] * 3), np.zeros(texture.shape, np.uint8)
    for top, class_id, colour in [
        *((y, 1, (200, 90, 90)) for y in ANODES_PX),
        (WEED_PX, 2, (90, 200, 90)),
    ]:
        pixels[top : top + 24, 48:80], mask[top : top + 24, 48:80] = colour, class_id
    return pixels, mask


def true_mask(frame):
    return ground()[1][frame * PX_A_S // FPS :][: SIZE[1]]


def write_clip(path, seconds=12):
    pixels = ground()[0]
    with write_video(path, SIZE, FPS, crf=12) as video:
        for frame in range(seconds * FPS):
            video.write(pixels[frame * PX_A_S // FPS :][: SIZE[1]], frame / FPS)
    return path
