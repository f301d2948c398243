"""A user's module that maps images to logits, behind the interface of our networks."""

import torch
from torch import Tensor, nn

from pilotfish.errors import InputError
from pilotfish.models.segmentation.base import SegmentationNetwork

OWN_MODULE = "own_module"
"""The architecture in a checkpoint of such a module, which only its owner can build."""


class ModuleNetwork(SegmentationNetwork):
    """Every pass runs the whole module. The input of its last convolution describes an image."""

    def __init__(self, module: nn.Module, num_classes: int) -> None:
        super().__init__()
        self.module, self.num_classes = module, num_classes
        for name in ("size_multiple", "input_mean", "input_std"):
            setattr(self, name, getattr(module, name, getattr(self, name)))

    def prepare(self, dtype: torch.dtype) -> None:
        """The module keeps its own precision and memory format."""

    def as_input(self, images: Tensor) -> Tensor:
        """Normalised images as any module can take them."""
        return images.to(next(self.parameters()).dtype).contiguous()

    def trunk(self, images: Tensor) -> list[Tensor]:
        features = [images, images]
        hooks = [
            layer.register_forward_pre_hook(lambda _, inputs: features.__setitem__(1, inputs[0]))
            for layer in self.modules()
            if isinstance(layer, nn.Conv2d)
        ]
        try:
            self.head(features)
        finally:
            for hook in hooks:
                hook.remove()
        return features

    def head(self, features: list[Tensor]) -> Tensor:
        logits = self.module(self.as_input(features[0]))
        found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        if len(found) != 4 or found[:2] != (features[0].shape[0], self.num_classes):
            raise InputError(
                f"{type(self.module).__name__}.forward returns {found}. It must return logits "
                f"(N, {self.num_classes}, h, w), with a channel for each line of classes.txt."
            )
        return logits
