"""How unlike the training images a frame looks: its patches' distance to the nearest of theirs."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

_BANK_PATCHES, _FRAME_PATCHES = 2048, 256
_ODD_SHARE = 0.2  # of a picture, which must be unlike any


class Familiarity:
    """From the deepest features ``(channels, h, w)`` of a few training images."""

    def __init__(self, images: Iterable[Tensor]) -> None:
        each = [_patches(one, _FRAME_PATCHES) for one in images]
        self._bank = torch.cat(own := [_thinned(one, _BANK_PATCHES // len(each)) for one in each])
        owners = torch.cat([torch.full((len(one),), at) for at, one in enumerate(own)])
        apart = [_distance(one, self._bank[owners != at]) for at, one in enumerate(each)]
        self._unit = max(*apart, 1e-6)

    def novelty(self, features: Tensor) -> float:
        """1 is as far from all as the most unusual training image is from the others."""
        return _distance(_patches(features, _FRAME_PATCHES), self._bank) / self._unit


def _patches(features: Tensor, count: int) -> Tensor:
    return functional.normalize(_thinned(features.flatten(1).T, count).float().cpu(), dim=1)


def _thinned(rows: Tensor, count: int) -> Tensor:
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    return rows[order[:count].to(rows.device)]


def _distance(patches: Tensor, bank: Tensor) -> float:
    return float((1 - (patches @ bank.T).amax(1)).quantile(1 - _ODD_SHARE))
