"""How far a class may outscore the labels that are older than it, at next to no cost."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.models.segmentation.batches import MASK_IN_POINTS
from pilotfish.models.segmentation.spots import LabelledPixels

_LEAST_LOGITS, _MOST_LOGITS = 5.0, 30.0
_ENOUGH_POINTS = 24  # that say where the class is not


def leeway_logits(
    dataset: Dataset, masked: Sequence[Sample], points: Sequence[LabelledPixels]
) -> Tensor:
    """One value for each class, for `segmentation_loss`.

    Older labels are silent about a class once newer ones show where it is not. Until then they
    hold it back a little: from examples alone it would learn to claim every pixel.
    """
    classes = np.arange(len(dataset.classes))
    against = np.zeros(len(classes))
    for sample in masked:
        against += MASK_IN_POINTS * ~dataset.unknown_classes(sample)
    for one in points:
        if one.unknown is not None:
            against += (~one.unknown & (one.classes[:, None] != classes)).sum(0)
    share = np.minimum(against / _ENOUGH_POINTS, 1) ** 2
    return torch.from_numpy(_LEAST_LOGITS + (_MOST_LOGITS - _LEAST_LOGITS) * share).float()
