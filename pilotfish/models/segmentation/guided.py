"""Edges without masks to learn them from: probabilities spread among neighbours of like colour."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from pilotfish.models.segmentation.base import resize
from pilotfish.models.segmentation.pooling import average_pool

_CELLS = 4  # along the side of a patch
_REACHES = (3, 2, 1)  # in cells
_SWEEPS = 3
_TOLERANCE = 0.05  # of a cell's mean squared difference in colour from its neighbours
_NOISE = 2e-3  # in the same unit, that of normalised images


def follow_colours(logits: Tensor, images: Tensor) -> Tensor:
    """Enlarge patches' logits by a joint bilateral filter with holes, which has no weights.

    Args:
        logits: ``(N, classes, h, w)``.
        images: Normalised, ``(N, 3, H, W)``.

    Returns:
        Log probabilities ``(N, classes, 4h, 4w)``.
    """
    size = _CELLS * logits.shape[-2], _CELLS * logits.shape[-1]
    colours = average_pool(images.contiguous(), *size).float()
    shares = resize(logits.float().contiguous().softmax(1), *size)
    weights = {}
    for reach in _REACHES:
        apart = torch.stack([(near - colours).square().sum(1) for near in _around(colours, reach)])
        weights[reach] = (-apart / (_TOLERANCE * apart.mean(0) + _NOISE)).softmax(0)[:, :, None]
    for reach in _SWEEPS * _REACHES:
        neighbours, shares = _around(shares, reach), torch.zeros_like(shares)
        for near, weight in zip(neighbours, weights[reach], strict=True):
            shares = shares.addcmul(near, weight)
    return shares.clamp_min(1e-12).log()


def _around(maps: Tensor, reach: int) -> list[Tensor]:
    """The maps, and their eight shifts by `reach`."""
    height, width = maps.shape[-2:]
    padded = functional.pad(maps, [reach] * 4, mode="replicate")
    corners = product((0, reach, 2 * reach), repeat=2)
    return [padded[..., top : top + height, left : left + width] for top, left in corners]
