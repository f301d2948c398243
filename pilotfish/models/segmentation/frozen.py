"""The default networks: light heads that learn on the features of a frozen vision transformer."""

import torch
from timm.models import VisionTransformer
from torch import Tensor, nn

from pilotfish.models.segmentation.base import SegmentationNetwork, resize
from pilotfish.models.segmentation.guided import follow_colours

_HEAD_CHANNELS = 128
_DETAIL_CHANNELS = 24
_PATCH_CHANNELS = 256


class _OnFrozenViT(SegmentationNetwork):
    """The trunk never changes, so an image's features serve every step, round and run."""

    frozen = True

    def __init__(self, encoder: VisionTransformer) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(False).eval()
        self.size_multiple = encoder.patch_embed.patch_size[0]

    def prepare(self, dtype: torch.dtype) -> None:
        super().prepare(dtype)
        self.encoder.to(dtype)  # once, where autocast would convert it for every batch

    def trunk(self, images: Tensor) -> list[Tensor]:
        """Return one map with a vector for each patch, in bfloat16 as the cache stores it."""
        encoder = self.encoder
        tokens = encoder.forward_features(images.to(next(encoder.parameters()).dtype))
        grid = [side // self.size_multiple for side in images.shape[-2:]]
        patches = tokens[:, encoder.num_prefix_tokens :].unflatten(1, grid)
        if not torch.compiler.is_exporting():  # few ONNX runtimes have bfloat16
            patches = patches.to(torch.bfloat16)
        return [patches.permute(0, 3, 1, 2)]


class FrozenViT(_OnFrozenViT):
    """The head predicts 2×2 logits for each patch. `refine` doubles that, guided by the image.

    Args:
        num_classes: The number of output channels.
        encoder: A transformer that accepts any image size.
        dropout: The share of the encoder's channels that each pass drops.
    """

    def __init__(self, num_classes: int, encoder: VisionTransformer, dropout: float) -> None:
        super().__init__(encoder)
        width = _HEAD_CHANNELS
        self.project = nn.Sequential(
            nn.Dropout2d(dropout), nn.Conv2d(encoder.embed_dim, width, 1), nn.ReLU(True)
        )
        self.mix = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.Conv2d(width, width, 1),
            nn.ReLU(True),
        )
        self.classify = nn.Sequential(nn.Conv2d(width, 4 * num_classes, 1), nn.PixelShuffle(2))
        width = _DETAIL_CHANNELS
        self.detail = nn.Conv2d(3, width, 4, stride=2, padding=1)
        self.hint = nn.Conv2d(num_classes, width, 1)
        self.correct = nn.Sequential(
            nn.ReLU(True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(True),
            nn.Conv2d(width, num_classes, 1),
        )

    def head(self, features: list[Tensor]) -> Tensor:
        hidden = self.project(_patches(features))
        return self.classify(hidden + self.mix(hidden))

    def refine(self, logits: Tensor, images: Tensor) -> Tensor:
        height, width = logits.shape[-2:]
        logits = resize(logits.contiguous(memory_format=torch.channels_last), 2 * height, 2 * width)
        detail = self.detail(resize(images, 4 * height, 4 * width))
        return logits + self.correct(detail + self.hint(logits))


class PatchViT(_OnFrozenViT):
    """For points, which teach neither context nor edges: a perceptron on each patch's features.

    Its arguments are those of `FrozenViT`. `refine` follows the image's colours, without weights.
    """

    per_patch = True

    def __init__(self, num_classes: int, encoder: VisionTransformer, dropout: float) -> None:
        super().__init__(encoder)
        self.classify = nn.Sequential(
            nn.Dropout2d(1 - (1 - dropout) ** 2),  # as if applied twice: points are soon memorised
            nn.Conv2d(encoder.embed_dim, _PATCH_CHANNELS, 1),
            nn.ReLU(True),
            nn.Conv2d(_PATCH_CHANNELS, num_classes, 1),
        )

    def head(self, features: list[Tensor]) -> Tensor:
        return self.classify(_patches(features))

    def refine(self, logits: Tensor, images: Tensor) -> Tensor:
        return follow_colours(logits, images)


def _patches(features: list[Tensor]) -> Tensor:
    (patches,) = features
    return patches if torch.is_autocast_enabled(patches.device.type) else patches.float()
