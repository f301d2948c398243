"""Running a network on image files: working size, batching, precision and the feature cache."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pilotfish.errors import InputError
from pilotfish.media import frames
from pilotfish.media.images import read_image
from pilotfish.models.segmentation.base import SegmentationNetwork, resize
from pilotfish.models.segmentation.batch_size import batch_pixels
from pilotfish.models.segmentation.cache import FeatureCache
from pilotfish.models.weights import cache_folder
from pilotfish.utils.files import fingerprint
from pilotfish.utils.precision import autocast

ENLARGE_TO_PX = 280  # the side of a square; below it, a patch or stride covers whole objects
MAX_ENLARGEMENT = 2
_CHUNK_IMAGES = 64
_READERS = 4


def working_size(width: int, height: int, side_px: int, multiple: int) -> tuple[int, int]:
    """The (width, height) that a network sees: the same shape, in at most `side_px`² pixels."""
    side = math.sqrt(width * height)
    scale = min(side_px / side, max(1, min(ENLARGE_TO_PX / side, MAX_ENLARGEMENT)))
    columns, rows = (max(round(length * scale / multiple), 2) for length in (width, height))
    return columns * multiple, rows * multiple


def read_working_image(path: Path, side_px: int, multiple: int) -> np.ndarray:
    """An image at its `working_size`."""
    pixels = read_image(path)
    return frames.resize(pixels, working_size(pixels.shape[1], pixels.shape[0], side_px, multiple))


@dataclass(frozen=True)
class Encoded:
    """Images of one working size that have passed the trunk.

    Attributes:
        positions: Where each image stands in the list that was given.
        features: The trunk's output.
        pixels: uint8 ``(N, H, W, 3)``, unless they were not asked for.
    """

    positions: list[int]
    features: list[Tensor]
    pixels: Tensor | None


@dataclass
class _Loaded:
    position: int
    pixels: np.ndarray | None
    key: str | None = None
    features: Tensor | None = None  # (h, w, channels), as the cache holds them


class Runner:
    """Feeds a network. `dtype` is what it computes in; `cache` suits only a frozen trunk."""

    def __init__(
        self,
        network: SegmentationNetwork,
        side_px: int,
        dtype: torch.dtype = torch.float32,
        cache: FeatureCache | None = None,
    ) -> None:
        self.network, self.side_px, self.dtype, self.cache = network, side_px, dtype, cache
        self._batch_pixels: dict[torch.device, int] = {}
        network.prepare(dtype)

    def load(self, owner: nn.Module, weights: dict[str, Tensor], path: Path) -> None:
        """Give the module that holds the network the weights from the checkpoint at `path`."""
        try:
            owner.load_state_dict(weights)
        except RuntimeError as error:
            cause = str(error).splitlines()[-1].strip()[:200]
            raise InputError(f"{path} holds another network's weights. {cause}") from error
        if self.cache:
            self.cache.rekey()

    def cache_features(self, limit_gb: float) -> None:
        """Keep a frozen trunk's features in the user's cache, unless the limit is 0."""
        if self.network.frozen and limit_gb > 0 and not self.cache:
            encoder = self.network.get_submodule("encoder")
            self.cache = FeatureCache(cache_folder() / "features", encoder, limit_gb * 1e9)

    def has_cached(self, path: Path) -> bool:
        """Whether an image's features are ready."""
        return self.cache is not None and self._key(path, mirrored=False) in self.cache

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def autocast(self) -> torch.autocast:
        """The context for every call of the network."""
        return autocast(self.device, self.dtype)

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """The working size of an image."""
        return working_size(width, height, self.side_px, self.network.size_multiple)

    def read(self, path: Path) -> np.ndarray:
        """An image at its working size."""
        return read_working_image(path, self.side_px, self.network.size_multiple)

    def normalise(self, pixels: Tensor) -> Tensor:
        """Turn uint8 ``(N, H, W, 3)`` into the network's input."""
        # Whole rows at a time: arithmetic along an axis of 3 does not vectorise.
        rows = pixels.to(self.device).flatten(2).float()
        mean, std = (
            rows.new_tensor(values).repeat(pixels.shape[2])
            for values in (self.network.input_mean, self.network.input_std)
        )
        return rows.sub_(255 * mean).div_(255 * std).view(pixels.shape).permute(0, 3, 1, 2)

    def encode_files(
        self, paths: Sequence[Path], with_pixels: bool = True, mirrored: bool = False
    ) -> Iterator[Encoded]:
        """Run the trunk over image files. Cached images are decoded only `with_pixels`."""

        def load(position: int) -> _Loaded:
            item = _Loaded(position, None)
            if self.cache:
                item.key = self._key(paths[position], mirrored)
                item.features = self.cache.get(item.key)
            if with_pixels or item.features is None:
                item.pixels = self.read(paths[position])[:, :: -1 if mirrored else 1]
            return item

        with ThreadPoolExecutor(_READERS) as readers:
            ahead = readers.map(load, range(len(paths))[:_CHUNK_IMAGES])
            for stop in range(_CHUNK_IMAGES, len(paths) + _CHUNK_IMAGES, _CHUNK_IMAGES):
                chunk = list(ahead)
                ahead = readers.map(load, range(len(paths))[stop : stop + _CHUNK_IMAGES])
                yield from self._encode(chunk, with_pixels)

    def encode_pixels(self, images: Sequence[np.ndarray]) -> Iterator[Encoded]:
        """Run the trunk over images that have their working size. Nothing is cached."""
        return self._encode([_Loaded(*item) for item in enumerate(images)], with_pixels=True)

    @torch.no_grad()
    def logits(self, batch: Encoded) -> Tensor:
        """One pass of the rest of the network, at its own resolution."""
        assert batch.pixels is not None
        with self.autocast():
            coarse = self.network.head(batch.features)
            return self.network.refine(coarse, self.normalise(batch.pixels))

    def _key(self, path: Path, mirrored: bool) -> str:
        recipe = self.side_px, mirrored, self.network.input_mean, self.network.input_std
        return f"{fingerprint(path)} {recipe}"

    def _encode(self, items: list[_Loaded], with_pixels: bool) -> Iterator[Encoded]:
        by_size = defaultdict(list)
        for item in items:
            if item.pixels is not None:
                by_size[item.pixels.shape[:2]].append(item)
            elif item.features is not None:
                grid = item.features.shape[:2]
                by_size[tuple(side * self.network.size_multiple for side in grid)].append(item)
        for size, group in by_size.items():
            count = self._batch_size(*size) if len(group) > 1 else 1
            for start in range(0, len(group), count):
                batch = group[start : start + count]
                pixels = _stack(batch) if with_pixels else None
                yield Encoded([item.position for item in batch], self._features(batch), pixels)

    def _batch_size(self, height: int, width: int) -> int:
        if (device := self.device) not in self._batch_pixels:
            trial = partial(self._try_image, height, width)
            self._batch_pixels[device] = batch_pixels(self.network, device, trial)
        return max(self._batch_pixels[device] // (height * width), 1)

    def _try_image(self, height: int, width: int) -> int:
        blank = [_Loaded(0, np.zeros((height, width, 3), np.uint8))]
        self.logits(Encoded([0], self._features(blank), _stack(blank)))
        return height * width

    @torch.no_grad()
    def _features(self, batch: list[_Loaded]) -> list[Tensor]:
        if missing := [item for item in batch if item.features is None]:
            with self.autocast():
                features = self.network.trunk(self.normalise(_stack(missing)))
            if not (self.cache and missing[0].key):
                return features
            for item, patches in zip(missing, features[0].permute(0, 2, 3, 1).cpu(), strict=True):
                item.features = patches
                self.cache.put(str(item.key), patches)
        stacked = torch.stack([item.features for item in batch if item.features is not None])
        return [stacked.to(self.device).permute(0, 3, 1, 2)]


def _stack(items: list[_Loaded]) -> Tensor:
    return torch.from_numpy(np.stack([item.pixels for item in items if item.pixels is not None]))


def to_mask(scores: Tensor, width: int, height: int) -> Tensor:
    """The best class of each pixel, as uint8 ``(height, width)``, from scores ``(classes, h, w)``.

    Classes are enlarged one at a time, and only those that win somewhere, which bounds memory.
    """
    scores = scores.float()
    mask = scores.new_zeros((height, width), dtype=torch.uint8)
    best = scores.new_full((height, width), -math.inf)
    for number in scores.max(0).indices.unique().tolist():
        enlarged = resize(scores[number].contiguous()[None, None], height, width)[0, 0]
        mask.masked_fill_(enlarged > best, number)
        torch.maximum(best, enlarged, out=best)
    return mask
