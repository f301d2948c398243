"""The training batches of a head that sees one patch at a time: labelled features, not crops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset as TorchDataset

from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.models.segmentation.batches import MASK_IN_POINTS, moved
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import LabelledPixels, read_features, sample_mask

_PATCHES_FOR_A_CROP = 16
_MASK_PIXELS = 60_000  # of each class, over all masks
_CLASS_PIXELS = (16, 200)  # in one mask
_BALANCE = 0.25  # 0 draws the classes as they are labelled, and 1 equally
_JITTER = 0.3  # of the difference between two other patches, which is added to each


@dataclass(frozen=True)
class PatchBatch:
    """Features ``(N, D, 1, 1)`` and uint8 class ids ``(N, 1, 1)``. See also `TrainingBatch`."""

    features: Tensor
    masks: Tensor
    unknown: Tensor

    def to(self, device: torch.device) -> "PatchBatch":
        return moved(self, device)


class PatchBatches(TorchDataset[PatchBatch]):
    """Item `step` is that step's whole batch. A mask takes part as a sample of its pixels."""

    frozen = True

    def __init__(
        self,
        dataset: Dataset,
        masked: Sequence[Sample],
        points: Sequence[LabelledPixels],
        runner: Runner,
        shape: tuple[int, int],
        seed: int,
    ) -> None:
        """`shape` is the number of steps, and the batch size in crops."""
        rng = np.random.default_rng(seed)
        groups, weights = list(points), [np.ones(len(one.classes)) for one in points]
        for sample in masked:
            count = int(np.clip(_MASK_PIXELS / len(masked), *_CLASS_PIXELS))
            pixels, shares = sample_mask(sample, dataset.read_truth(sample), count, rng)
            groups.append(pixels)
            weights.append(MASK_IN_POINTS * shares)
        self._features = read_features(runner, groups)[:, :, None, None]
        classes = np.concatenate([one.classes for one in groups])
        self._classes = torch.from_numpy(classes.astype(np.uint8))[:, None, None]
        silent = [one.unknown for one in points if one.unknown is not None]
        for sample, shares in zip(masked, weights[len(points) :], strict=True):
            silent.append(np.tile(dataset.unknown_classes(sample), (len(shares), 1)))
        self._unknown = torch.from_numpy(np.concatenate(silent))
        chances = np.concatenate(weights)
        chances *= np.bincount(classes, chances)[classes] ** -_BALANCE
        size = shape[0], shape[1] * _PATCHES_FOR_A_CROP
        self._order = torch.from_numpy(rng.choice(len(chances), size, p=chances / chances.sum()))

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, step: int) -> PatchBatch:
        rows = self._order[step]
        features = self._features[rows].float()
        features += _JITTER * (features.roll(1, 0) - features.roll(2, 0))
        return PatchBatch(features, self._classes[rows], self._unknown[rows])
