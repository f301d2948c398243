"""Reading a network's maps at single pixels, and the labels of such pixels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.masks import present_ids
from pilotfish.datasets.points import Point
from pilotfish.errors import InputError
from pilotfish.media.images import image_size
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.runner import Encoded, Runner
from pilotfish.utils.progress import progress


@dataclass(frozen=True)
class LabelledPixels:
    """Some pixels of one image.

    Attributes:
        size: The image's (width, height).
        pixels: Their x and y, ``(n, 2)``.
        classes: Their ids, ``(n,)``.
        unknown: For points, the classes that each is older than, as bool ``(n, classes)``.
    """

    sample: Sample
    size: tuple[int, int]
    pixels: np.ndarray
    classes: np.ndarray
    unknown: np.ndarray | None = None

    @property
    def places(self) -> np.ndarray:
        """`pixels` as `read_maps` takes them."""
        return (self.pixels + 0.5) / self.size


def group_points(dataset: Dataset, points: Iterable[Point]) -> list[LabelledPixels]:
    """The points of each image, without those that nobody could tell."""
    rows = defaultdict(list)
    for point in points:
        if (number := point.class_id(dataset.classes)) != IGNORE:
            rows[point.image].append((point.x, point.y, number, *dataset.unknown_classes(point)))
    groups = []
    for image, own in sorted(rows.items()):
        sample, table = dataset.by_id[image], np.array(sorted(own))
        size = image_size(sample.image)
        for x, y, *_ in table[(table[:, :2] >= size).any(1)]:
            raise InputError(
                f"{sample.image} has a point at {x},{y}, but is now {size[0]}x{size[1]}. "
                "Put back the image that was labelled."
            )
        groups.append(LabelledPixels(sample, size, table[:, :2], table[:, 2], table[:, 3:] > 0))
    return groups


def sample_mask(
    sample: Sample, mask: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[LabelledPixels, np.ndarray]:
    """Up to `count` pixels of each class, and the share of the image that each stands for."""
    drawn, shares = [np.zeros(0, int)], [np.zeros(0)]
    for number in set(present_ids(mask)) - {IGNORE}:
        own = np.flatnonzero(mask == number)
        drawn.append(rng.choice(own, min(count, len(own)), replace=False))
        shares.append(np.full(len(drawn[-1]), len(own) / mask.size / len(drawn[-1])))
    rows, columns = np.divmod(np.concatenate(drawn), mask.shape[1])
    size = mask.shape[1], mask.shape[0]
    pixels = LabelledPixels(sample, size, np.c_[columns, rows], mask[rows, columns].astype(int))
    return pixels, np.concatenate(shares)


def deepest(batch: Encoded) -> list[Tensor]:
    """The trunk's last map."""
    return batch.features[-1:]


def read_maps(
    runner: Runner,
    paths: Sequence[Path],
    places: Sequence[np.ndarray],
    maps: Callable[[Encoded], list[Tensor]] = deepest,
    title: str = "Loading",
) -> list[list[Tensor]]:
    """For each image, and each of its maps ``(N, C, h, w)``, the values ``(n, C)`` at its places.

    Places are x and y as shares of the width and height, ``(n, 2)``.
    """
    found: list[list[Tensor]] = [[] for _ in paths]
    with evaluating(runner.network), progress(None, title, len(paths)) as bar:
        for batch in runner.encode_files(paths, with_pixels=False):
            for values in maps(batch):
                for at, one in zip(batch.positions, values, strict=True):
                    cells = torch.from_numpy((places[at] * one.shape[:0:-1]).astype(int))
                    columns, rows = cells.to(one.device).T
                    found[at].append(one.permute(1, 2, 0)[rows, columns].cpu())
            bar.update(len(batch.positions))
    return found


def read_features(runner: Runner, groups: Sequence[LabelledPixels]) -> Tensor:
    """The trunk's features at the pixels of all groups, ``(n, D)``."""
    paths, places = [one.sample.image for one in groups], [one.places for one in groups]
    return torch.cat([features for (features,) in read_maps(runner, paths, places)])
