"""The interface that every segmentation network shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from pilotfish.runs.checkpoints import IMAGENET_MEAN, IMAGENET_STD

DROPOUT = tuple(getattr(nn, name) for name in dir(nn) if "Dropout" in name)


class SegmentationNetwork(nn.Module, ABC):
    """A network in two parts, so that T dropout passes run the trunk only once.

    All randomness in the head comes from ``nn.Dropout`` or ``nn.Dropout2d`` modules. Scoring
    switches those on and leaves everything else in eval mode.

    Attributes:
        size_multiple: Height and width of the input must be multiples of this.
        input_mean: Taken from RGB values that run from 0 to 1.
        input_std: What they are then divided by.
        frozen: Whether the trunk is an `encoder` that never learns, so that features can be kept.
        per_patch: Whether the head also sees each patch alone, and so trains on single features.
    """

    size_multiple: int = 32
    input_mean: tuple[float, ...] = IMAGENET_MEAN
    input_std: tuple[float, ...] = IMAGENET_STD
    frozen: bool = False
    per_patch: bool = False

    def prepare(self, dtype: torch.dtype) -> None:
        """Lay the weights out for speed under autocast to `dtype`."""
        self.to(memory_format=torch.channels_last)

    @abstractmethod
    def trunk(self, images: Tensor) -> list[Tensor]:
        """Compute everything that comes before the first dropout.

        Args:
            images: ``(N, 3, H, W)``, normalised with `input_mean` and `input_std`.

        Returns:
            Feature maps ``(N, C_i, H_i, W_i)``. The last one describes the image when a batch is
            spread over feature space, so it should be the deepest.
        """

    @abstractmethod
    def head(self, features: list[Tensor]) -> Tensor:
        """Turn the trunk's features, which stay unchanged, into logits ``(N, classes, h, w)``.

        The logits cover the whole image, at whatever resolution the head works at.
        """

    def refine(self, logits: Tensor, images: Tensor) -> Tensor:
        """Sharpen the head's logits along the images' edges. Scoring the pool skips this."""
        return logits

    def forward(self, images: Tensor) -> Tensor:
        """Return logits ``(N, classes, H, W)`` at the size of the images."""
        logits = self.refine(self.head(self.trunk(images)), images)
        return resize(logits, images.shape[-2], images.shape[-1])


@contextmanager
def evaluating(network: nn.Module, dropout: bool = False) -> Iterator[None]:
    """Put a network in eval mode, but for its dropout if asked, and then back as it was."""
    modes = [(module, module.training) for module in network.modules()]
    for module, _ in modes:
        module.training = dropout and isinstance(module, DROPOUT)
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


def resize(maps: Tensor, height: int, width: int) -> Tensor:
    """Resize ``(N, C, h, w)`` maps bilinearly, at no cost if they have that size already."""
    if maps.shape[-2:] == (height, width):
        return maps
    return functional.interpolate(maps, (height, width), mode="bilinear", align_corners=False)
