"""The training loss of every segmentation network."""

import torch
from torch import Tensor
from torch.nn import functional

from pilotfish.datasets.classes import IGNORE


def segmentation_loss(logits: Tensor, masks: Tensor, leeway: Tensor | None = None) -> Tensor:
    """Cross-entropy plus soft Dice, under which a rare class counts as much as a common one.

    Args:
        logits: ``(N, classes, h, w)``.
        masks: uint8 ``(N, H, W)``, which are sampled at the logits' resolution.
        leeway: ``(N, classes)``: by how many logits each class may outscore a mask's labels. That
            is 0 but for classes that the mask is older than.
    """
    if leeway is not None:
        logits = logits.float() - leeway[:, :, None, None]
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
