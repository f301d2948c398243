"""The training loss of every segmentation network."""

import torch
from torch import Tensor
from torch.nn import functional

from pilotfish.datasets.classes import IGNORE

# How far a class may outscore the label, in a mask that is older than the class, at little cost.
# With no limit, a class that has only a few examples would be free to claim every pixel.
_UNKNOWN_LOGITS = 5.0


def segmentation_loss(logits: Tensor, masks: Tensor, unknown: Tensor | None = None) -> Tensor:
    """Cross-entropy plus soft Dice, under which a rare class counts as much as a common one.

    Args:
        logits: ``(N, classes, h, w)``.
        masks: uint8 ``(N, H, W)``, which are sampled at the logits' resolution.
        unknown: bool ``(N, classes)``: the classes that each mask is silent about.
    """
    if unknown is not None:
        logits = logits.float() - _UNKNOWN_LOGITS * unknown[:, :, None, None]
    classes = logits.shape[1]
    masks = functional.interpolate(
        masks[:, None], logits.shape[-2:], mode="nearest-exact"
    ).flatten()
    # Classes go first, so that every sum runs along contiguous memory.
    log_p = logits.transpose(0, 1).reshape(classes, -1).float().contiguous().log_softmax(0)
    known = masks != IGNORE
    truth, weight = torch.where(known, masks, 0).long(), known.float()
    log_p_true = log_p.gather(0, truth[None])[0]
    cross_entropy = -(log_p_true @ weight) / weight.sum().clamp_min(1)

    area = weight.new_zeros(classes).scatter_add_(0, truth, weight)
    overlap = weight.new_zeros(classes).scatter_add(0, truth, log_p_true.exp() * weight)
    dice = 2 * overlap / (area + log_p.exp() @ weight + 1)
    present = area > 0
    return cross_entropy + ((1 - dice) * present).sum() / present.sum().clamp_min(1)
