"""Score a pool: the trunk once for each image, the head T times, and a few numbers kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pilotfish.active_learning.uncertainty import sample_passes
from pilotfish.datasets.dataset import Sample
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.pooling import average_pool
from pilotfish.models.segmentation.runner import Encoded, Runner
from pilotfish.utils.progress import progress
from pilotfish.utils.ranks import on_each_rank, own_share

_DESCRIPTOR_VALUES = 1.5e8  # for a whole pool, at two bytes each
_DESCRIPTOR_LENGTHS = (16, 384)
_SCENE_WEIGHT = 0.7

Ignored = Callable[[Sample, int, int], np.ndarray]
"""`Dataset.ignored`: the cells of a grid over an image in which doubt does not count."""


@dataclass(frozen=True)
class ImageScores:
    """One row for each image.

    Attributes:
        mutual_information: The mean over the image's pixels, ``(N,)``.
        entropy: The mean entropy of the mean softmax, ``(N,)``.
        class_information: The mutual information, shared out by class probability, ``(N, C)``.
        class_area: The mean probability of each class, ``(N, C)``.
        class_features: The trunk's mean feature where a class is uncertain, mixed with that of the
            whole scene, ``(N, C, D)``.
    """

    mutual_information: np.ndarray
    entropy: np.ndarray
    class_information: np.ndarray
    class_area: np.ndarray
    class_features: np.ndarray


def score_images(
    runner: Runner, samples: Sequence[Sample], passes: int, ignored: Ignored | None = None
) -> ImageScores:
    """Score samples with `passes` dropout passes each. The ranks share the work."""
    own = own_share(samples)

    def score(batch: Encoded) -> list[Tensor]:
        left_out = [partial(ignored, own[at]) for at in batch.positions] if ignored else []
        return _score_batch(runner, passes, len(samples), batch, left_out)

    return ImageScores(*measure_images(runner, samples, score, "Scoring the pool"))


def measure_images(
    runner: Runner,
    samples: Sequence[Sample],
    measure: Callable[[Encoded], list[Tensor]],
    title: str,
) -> list[np.ndarray]:
    """The columns that `measure` gives, with a row for each sample. The ranks share the work."""

    def own_columns() -> list[np.ndarray]:
        paths = [sample.image for sample in own_share(samples)]
        columns: list[np.ndarray] = []
        with evaluating(runner.network), progress(None, title, len(paths)) as bar:
            for batch in runner.encode_files(paths, with_pixels=False):
                rows = [values.cpu().numpy() for values in measure(batch)]
                columns = columns or _empty(rows, len(paths))
                for column, values in zip(columns, rows, strict=True):
                    column[batch.positions] = values
                bar.update(len(batch.positions))
        return columns

    return join_ranks(on_each_rank(own_columns))


def join_ranks(shares: Sequence[list[np.ndarray]]) -> list[np.ndarray]:
    """Put the columns of all ranks back in the samples' order. A rank with no sample has none."""
    if len(shares) == 1:
        return shares[0]
    joined = _empty(shares[0], sum(len(share[0]) for share in shares if share))
    for rank, share in enumerate(shares):
        for column, values in zip(joined, share, strict=False):
            column[rank :: len(shares)] = values
    return joined


def _score_batch(
    runner: Runner,
    passes: int,
    pool_size: int,
    batch: Encoded,
    left_out: Sequence[Callable[[int, int], np.ndarray]],
) -> list[Tensor]:
    with runner.autocast():
        maps = sample_passes(runner.network, partial(runner.network.head, batch.features), passes)
    probabilities, entropy, information = maps.probabilities, maps.entropy, maps.mutual_information
    if left_out:
        cells = np.stack([one(entropy.shape[2], entropy.shape[1]) for one in left_out])
        used = torch.from_numpy(~cells).to(entropy.device)
        probabilities = probabilities * used[:, None]
        entropy, information = entropy * used, information * used
    deepest = batch.features[-1]
    doubt = average_pool(probabilities * entropy[:, None], *deepest.shape[2:])
    doubt = functional.normalize(doubt.flatten(2), p=1, dim=2, eps=1e-30)
    patches = deepest.flatten(2).transpose(1, 2).float()
    scene = functional.normalize(patches.mean(1, keepdim=True), dim=2)
    features = functional.normalize(doubt @ patches, dim=2) + _SCENE_WEIGHT * scene
    length = int(np.clip(_DESCRIPTOR_VALUES / pool_size / doubt.shape[1], *_DESCRIPTOR_LENGTHS))
    if features.shape[2] > length:
        features = features @ _projection(features.shape[2], length).to(features.device)
    return [
        information.mean((1, 2)),
        entropy.mean((1, 2)),
        (probabilities * information[:, None]).mean((2, 3)),
        probabilities.mean((2, 3)),
        functional.normalize(features, dim=2).half(),
    ]


@cache
def _projection(channels: int, length: int) -> Tensor:
    """The same random axes on every rank, which keep angles about as they are."""
    random = torch.randn(channels, length, generator=torch.Generator().manual_seed(0))
    return torch.linalg.qr(random).Q


def _empty(like: list[np.ndarray], rows: int) -> list[np.ndarray]:
    return [np.empty((rows, *column.shape[1:]), column.dtype) for column in like]
