"""HyperSeg-S (Nirkin et al., 2021): the encoder writes each patch's decoder kernels."""

from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from pilotfish.errors import InputError
from pilotfish.models.segmentation.base import SegmentationNetwork, resize
from pilotfish.models.segmentation.patchwise import depthwise, from_patches, pointwise, to_patches

_STRIDES = [2, 4, 8, 16, 32]
_SKIP_CHANNELS = (4, 6, 10, 28, 80)
_MAPPER_CHANNELS = 640
# The levels' shares of the mapper's 1280 channels, coarsest first, roughly as their kernel counts.
_SIGNAL_CHANNELS = (512, 256, 128, 256, 128)
_SIGNAL_GROUPS = 16
_EXPANSION = 2


def _convolution(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, stride, stride, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(True),
    )


class _WeightMapper(nn.Module):
    """Gives each stride-32 cell a signal from itself, its surroundings and the whole image."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.reduce = _convolution(in_channels, _MAPPER_CHANNELS)
        self.down = _convolution(_MAPPER_CHANNELS, _MAPPER_CHANNELS, stride=2)
        self.mix = _convolution(2 * _MAPPER_CHANNELS, _MAPPER_CHANNELS)

    def forward(self, top: Tensor) -> Tensor:
        fine = self.reduce(top)
        coarse = self.down(fine)
        context = self.mix(
            torch.cat([coarse, coarse.mean((2, 3), keepdim=True).expand_as(coarse)], dim=1)
        )
        return torch.cat([fine, nn.functional.interpolate(context, scale_factor=2)], dim=1)


class _KernelWriter(nn.Module):
    """Turns a signal ``(N, C, rows, columns)`` into ``(N·rows·columns, size)`` for each size."""

    def __init__(self, signal_channels: int, *sizes: int) -> None:
        super().__init__()
        self.sizes = [*sizes, -sum(sizes) % _SIGNAL_GROUPS]
        self.convolution = nn.Conv2d(signal_channels, sum(self.sizes), 1, groups=_SIGNAL_GROUPS)

    def forward(self, signal: Tensor) -> list[Tensor]:
        *kernels, _padding = (
            self.convolution(signal).permute(0, 2, 3, 1).flatten(0, 2).split(self.sizes, dim=1)
        )
        return kernels


class _DynamicPointwise(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, signal_channels: int) -> None:
        super().__init__()
        self.writer = _KernelWriter(signal_channels, in_channels * out_channels)
        self.finish = nn.Sequential(nn.BatchNorm2d(out_channels), nn.ReLU(True))

    def forward(self, maps: Tensor, signal: Tensor) -> Tensor:
        rows, columns = signal.shape[-2:]
        patches = pointwise(to_patches(maps, rows, columns), *self.writer(signal))
        return self.finish(from_patches(patches, rows, columns))


class _DynamicInvertedResidual(nn.Module):
    """Expand, filter depthwise and project. The width changes, so there is no shortcut."""

    def __init__(self, in_channels: int, out_channels: int, signal_channels: int) -> None:
        super().__init__()
        hidden = _EXPANSION * in_channels
        self.writer = _KernelWriter(
            signal_channels, in_channels * hidden, hidden * 9, hidden * out_channels
        )
        self.after_expand = nn.Sequential(nn.BatchNorm2d(hidden), nn.ReLU6(True))
        self.after_filter = nn.Sequential(nn.BatchNorm2d(hidden), nn.ReLU6(True))
        self.after_project = nn.BatchNorm2d(out_channels)

    def forward(self, maps: Tensor, signal: Tensor) -> Tensor:
        rows, columns = signal.shape[-2:]
        expand, spatial, project = self.writer(signal)
        patches = self.after_expand(pointwise(to_patches(maps, rows, columns, halo=1), expand))
        patches = self.after_filter(depthwise(patches, spatial))
        return self.after_project(from_patches(pointwise(patches, project), rows, columns))


class HyperSeg(SegmentationNetwork):
    """HyperSeg-S. Dropout acts on the top feature, so each pass decodes with different kernels.

    Args:
        num_classes: The number of output channels.
        encoder: A timm model with features at strides 2, 4, 8, 16 and 32.
        pretrained: Whether the encoder starts from its published weights.
        dropout: The share of the top feature's values that is dropped.
    """

    size_multiple = 64

    def __init__(
        self,
        num_classes: int,
        encoder: str = "efficientnet_b1",
        pretrained: bool = True,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.encoder: Any = timm.create_model(
            encoder, pretrained=pretrained, num_classes=0, global_pool=""
        )
        stages = getattr(self.encoder, "feature_info", [])
        if [stage["reduction"] for stage in stages] != _STRIDES or not hasattr(
            self.encoder, "forward_intermediates"
        ):
            raise InputError(
                f"The encoder {encoder!r} lacks the features at strides 2, 4, 8, 16 and 32 that "
                "HyperSeg needs. Choose an EfficientNet or a ResNet, such as efficientnet_b1."
            )
        self.cuts = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(stage["num_chs"], channels, 1, bias=False), nn.BatchNorm2d(channels)
            )
            for stage, channels in zip(stages, _SKIP_CHANNELS, strict=True)
        )
        self.dropout = nn.Dropout(dropout)
        self.mapper = _WeightMapper(cast(int, self.encoder.num_features))
        blocks = [_DynamicPointwise] * 3 + [_DynamicInvertedResidual] * 2
        widths = (0, 64, 32, 16, 16, num_classes)
        self.levels = nn.ModuleList(
            block(
                2 + _SKIP_CHANNELS[-1 - level] + widths[level],
                widths[level + 1],
                _SIGNAL_CHANNELS[level],
            )
            for level, block in enumerate(blocks)
        )

    def trunk(self, images: Tensor) -> list[Tensor]:
        """Return the five thinned skips, finest first, and the top feature at stride 32."""
        top, skips = self.encoder.forward_intermediates(images)
        return [*(cut(skip) for cut, skip in zip(self.cuts, skips, strict=True)), top]

    def head(self, features: list[Tensor]) -> Tensor:
        """Return logits ``(N, classes, H/2, W/2)``."""
        *skips, top = features
        signals = self.mapper(self.dropout(top)).split(_SIGNAL_CHANNELS, dim=1)
        below: list[Tensor] = []
        for level, skip, signal in zip(self.levels, reversed(skips), signals, strict=True):
            inputs = [_coordinates(skip), skip, *(resize(maps, *skip.shape[-2:]) for maps in below)]
            below = [level(torch.cat(inputs, dim=1), signal)]
        return below[0]


def _coordinates(like: Tensor) -> Tensor:
    """Two channels that run from -1 to 1 down and across the map."""
    places = [torch.arange(side, device=like.device) for side in like.shape[-2:]]
    axes = [(2 * one / one[-1] - 1).to(like.dtype) for one in places]  # linspace fixes its size
    return torch.stack(torch.meshgrid(axes, indexing="ij")).expand(like.shape[0], -1, -1, -1)
