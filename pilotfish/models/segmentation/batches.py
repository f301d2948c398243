"""The training batches of one round: random crops of the labelled images."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Sample
from pilotfish.models.segmentation.own_module import ModuleNetwork
from pilotfish.models.segmentation.runner import Runner, read_working_image
from pilotfish.models.segmentation.spots import LabelledPixels
from pilotfish.utils.progress import progress

T = TypeVar("T")

MASK_IN_POINTS = 12
"""How many points a mask counts for in training. About so many teach as much."""

_POINT_RADIUS_PX = 4  # at the working size
_MEMORY_BYTES = 1.2e9  # views beyond this are read again at each use


@dataclass(frozen=True)
class TrainingBatch:
    """uint8 pixels ``(N, H, W, 3)`` and masks ``(N, H, W)``, and a frozen trunk's features.

    `unknown`, bool ``(N, classes)``, has the classes that a mask is older than, if there are any.
    `sparse`, bool ``(N,)``, has the masks that hold only points, if the round has any.
    """

    pixels: Tensor
    masks: Tensor
    features: Tensor | None
    unknown: Tensor | None = None
    sparse: Tensor | None = None

    def to(self, device: torch.device) -> "TrainingBatch":
        return moved(self, device)


def moved(batch: T, device: torch.device) -> T:
    """A dataclass of tensors, on a device."""
    return type(batch)(*(None if one is None else one.to(device) for one in vars(batch).values()))


@dataclass(frozen=True)
class _TrainingImage:
    pixels: np.ndarray
    mask: np.ndarray
    features: Tensor | None  # (h, w, channels)


class TrainingBatches(Dataset[TrainingBatch]):
    """Item `step` is that step's whole batch, which depends on `seed` and on nothing else.

    A frozen trunk sees each image twice, plain and mirrored, and its features are cropped with the
    pixels. Any other network gets freshly augmented crops, and then this holds no reference to it:
    a data worker would get a copy of its weights, and could not take those on a GPU.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        read_mask: Callable[[Sample], np.ndarray],
        runner: Runner,
        shape: tuple[int, int],
        crop_px: int,
        seed: int,
        unknown: np.ndarray | None = None,
        points: Sequence[LabelledPixels] = (),
    ) -> None:
        """`shape` is the number of steps and the batch size. `unknown` has a row for each sample.

        `points` become small discs, on their image's mask if it is among `samples`.
        """
        self._points, self._masks = {one.sample: one for one in points}, len(samples)
        masked = set(samples)
        samples = [*samples, *(sample for sample in self._points if sample not in masked)]
        silent = [] if unknown is None else list(unknown)
        for points_of in (self._points[sample] for sample in samples[self._masks :]):
            if points_of.unknown is not None:  # one row serves all points of an image
                silent.append(points_of.unknown.any(0))
                silent[-1][points_of.classes] = False
        self._unknown = torch.from_numpy(np.array(silent)) if np.any(silent) else None
        self._samples, self._read_mask = samples, read_mask
        self._crop_px, self._seed = crop_px, seed
        self.frozen, self._multiple = runner.network.frozen, runner.network.size_multiple
        self._encode = runner.encode_files if self.frozen else None
        self._read_image = partial(
            read_working_image, side_px=runner.side_px, multiple=self._multiple
        )
        self._for_own_module = isinstance(runner.network, ModuleNetwork)
        views, needed = len(samples) * (1 + self.frozen), shape[0] * shape[1]
        rng = np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(views) for _ in range(-(-needed // views))])
        if sparse := [len(self._points[sample].classes) for sample in samples[self._masks :]]:
            weights = np.resize(np.r_[[MASK_IN_POINTS] * self._masks, sparse], views).astype(float)
            order = rng.choice(views, needed, p=weights / weights.sum())
        self._order = order[:needed].reshape(shape)
        self._kept: dict[int, _TrainingImage] = {}

    def __len__(self) -> int:
        return len(self._order)

    def preload(self) -> None:
        """Read the views that the round uses, as far as they fit in memory."""
        numbers, size = np.unique(self._order).tolist(), 0
        for number, view in progress(self._read(numbers), "Loading", len(numbers)):
            self._kept[number] = view
            size += 4 * view.mask.size + (0 if view.features is None else view.features.nbytes)
            if size > _MEMORY_BYTES:
                break

    def __getitem__(self, step: int) -> TrainingBatch:
        numbers = self._order[step].tolist()
        fresh = dict(self._read([number for number in numbers if number not in self._kept]))
        views = [self._kept.get(number) or fresh[number] for number in numbers]
        multiple = self._multiple
        sizes = np.array([view.mask.shape for view in views])
        crop = np.minimum(sizes.min(0), max(round(self._crop_px / multiple), 2) * multiple)
        rng = np.random.default_rng([self._seed, step])
        # Crops that would cross the border are pushed back in, so that borders are seen as often.
        corners = rng.integers(-crop // 4, sizes - crop + crop // 4 + 1).clip(0, sizes - crop)
        rows_of = self._order[step] % len(self._samples)
        for at in np.flatnonzero(sparse := rows_of >= self._masks):  # such a crop needs a point
            point = rng.choice(np.argwhere(views[at].mask != IGNORE))
            offset = rng.integers(crop // 4, crop - crop // 4)
            corners[at] = (point - offset).clip(0, sizes[at] - crop)
        unit = multiple if self.frozen else 1
        pixels, masks, features = [], [], []
        for view, (top, left) in zip(views, (corners / unit).round().astype(int), strict=True):
            rows, columns = (top, top + crop[0] // unit), (left, left + crop[1] // unit)
            window = np.s_[rows[0] * unit : rows[1] * unit, columns[0] * unit : columns[1] * unit]
            pair = {"image": view.pixels[window], "mask": view.mask[window]}
            if view.features is None:
                self._augment.set_random_seed(int(rng.integers(2**31)))
                pair = self._augment(**{key: np.ascontiguousarray(pair[key]) for key in pair})
            else:
                features.append(
                    view.features[slice(*rows), slice(*columns)].view(torch.int16).numpy()
                )
            pixels.append(pair["image"])
            masks.append(pair["mask"])
        return TrainingBatch(
            torch.from_numpy(np.stack(pixels)),
            torch.from_numpy(np.stack(masks)),
            torch.from_numpy(np.stack(features)).view(torch.bfloat16).permute(0, 3, 1, 2)
            if features
            else None,
            None if self._unknown is None else self._unknown[rows_of],
            torch.from_numpy(sparse) if len(self._samples) > self._masks else None,
        )

    def _read(self, numbers: list[int]) -> Iterator[tuple[int, _TrainingImage]]:
        """View `n` is sample `n`, and the views after the last sample are the mirrored ones."""
        count = len(self._samples)
        for mirrored in {number >= count for number in numbers}:
            wanted = [number for number in numbers if (number >= count) == mirrored]
            samples = [self._samples[number % count] for number in wanted]
            for position, pixels, features in self._images(samples, mirrored):
                mask = self._mask(wanted[position] % count, pixels.shape[1::-1], mirrored)
                yield wanted[position], _TrainingImage(pixels, mask, features)

    def _mask(self, number: int, size: tuple[int, ...], mirrored: bool) -> np.ndarray:
        sample, mask = self._samples[number], np.full(size[::-1], IGNORE, np.uint8)
        if number < self._masks:
            whole = self._read_mask(sample)[:, :: -1 if mirrored else 1]
            mask = cv2.resize(whole, size, interpolation=cv2.INTER_NEAREST_EXACT).view(np.uint8)
        if points := self._points.get(sample):
            centres = (points.places * size).astype(int).tolist()
            for (x, y), label in zip(centres, points.classes.tolist(), strict=True):
                centre = size[0] - 1 - x if mirrored else x, y
                cv2.circle(mask, centre, _POINT_RADIUS_PX, label, cv2.FILLED)
        return mask

    def _images(
        self, samples: list[Sample], mirrored: bool
    ) -> Iterator[tuple[int, np.ndarray, Tensor | None]]:
        paths = [sample.image for sample in samples]
        if self._encode is None:
            yield from ((at, self._read_image(path), None) for at, path in enumerate(paths))
            return
        for batch in self._encode(paths, mirrored=mirrored):
            assert batch.pixels is not None
            features = batch.features[0].permute(0, 2, 3, 1).contiguous().cpu()
            yield from zip(batch.positions, batch.pixels.numpy(), features, strict=True)

    @cached_property
    def _augment(self) -> Any:
        os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # it would ask the network on import
        import albumentations as augment  # slow to import, and a frozen trunk has no use for it

        # A user's loss need not know of ignored pixels if the data set has none.
        own = self._for_own_module
        border = {"border_mode": cv2.BORDER_REFLECT} if own else {"fill_mask": IGNORE}
        return augment.Compose(
            [
                augment.HorizontalFlip(),
                augment.Affine((0.75, 1.4), rotate=(-10, 10), keep_ratio=True, **border),
                augment.RandomBrightnessContrast(0.25, 0.25, p=0.8),
                augment.RGBShift(),
                augment.GaussianBlur(sigma_limit=(0.3, 1.5), p=0.2),
            ]
        )
