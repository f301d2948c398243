"""Convolutions whose kernels differ from patch to patch, batched over all patches of all images."""

from functools import reduce
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

_TAPS = tuple(product(range(3), repeat=2))


def to_patches(maps: Tensor, rows: int, columns: int, halo: int = 0) -> Tensor:
    """Cut ``(N, C, H, W)`` into ``(N·rows·columns, C, h + 2·halo, w + 2·halo)``."""
    height, width = maps.shape[-2] // rows, maps.shape[-1] // columns
    if halo:
        maps = functional.pad(maps, [halo] * 4, mode="reflect")
    patches = maps.unfold(2, height + 2 * halo, height).unfold(3, width + 2 * halo, width)
    return patches.permute(0, 2, 3, 1, 4, 5).flatten(0, 2)


def from_patches(patches: Tensor, rows: int, columns: int) -> Tensor:
    """Join ``(N·rows·columns, C, h, w)`` into ``(N, C, rows·h, columns·w)``."""
    _, channels, height, width = patches.shape
    grid = patches.reshape(-1, rows, columns, channels, height, width).permute(0, 3, 1, 4, 2, 5)
    return grid.reshape(-1, channels, rows * height, columns * width)


def pointwise(patches: Tensor, kernels: Tensor) -> Tensor:
    """Apply to each of ``(P, C, h, w)`` its own 1×1 kernels, given flat as ``(P, out·C)``."""
    count, channels, height, width = patches.shape
    return torch.bmm(kernels.reshape(count, -1, channels), patches.flatten(2)).view(
        count, -1, height, width
    )


def depthwise(patches: Tensor, kernels: Tensor) -> Tensor:
    """Apply to each of ``(P, C, h + 2, w + 2)`` its own 3×3 kernels ``(P, C·9)``; the halo goes."""
    count, channels, height, width = patches.shape
    if torch.compiler.is_exporting():  # ONNX fixes a convolution's number of groups
        taps = kernels.reshape(count, channels, 9, 1, 1).unbind(2)
        shifts = [patches[..., y : y + height - 2, x : x + width - 2] for y, x in _TAPS]
        return reduce(torch.add, map(torch.mul, shifts, taps))
    stacked = patches.reshape(1, count * channels, height, width)
    filtered = functional.conv2d(stacked, kernels.reshape(-1, 1, 3, 3), groups=count * channels)
    return filtered.reshape(count, channels, height - 2, width - 2)
