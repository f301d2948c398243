"""The points that a strategy chooses from, which it scores and ranks as it does images."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pilotfish.active_learning.answerable import step_off_edge
from pilotfish.active_learning.loop import ActiveLearningLoop
from pilotfish.active_learning.scoring import ImageScores
from pilotfish.active_learning.uncertainty import sample_passes
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.datasets.points import point_id
from pilotfish.media.images import image_size
from pilotfish.models.segmentation.runner import Encoded, Runner
from pilotfish.models.segmentation.spots import deepest, read_maps
from pilotfish.utils.ranks import on_each_rank, own_share

_IMAGES = 256  # a round looks at no more, so its time does not grow with the pool
_SPOTS = 26_000  # in those images
_CELL_PX = 16  # at the working size, for a network without patches


@dataclass(frozen=True, slots=True)
class Spot:
    """A pixel of an image, whose (width, height) is `size`."""

    sample: Sample
    size: tuple[int, int]
    x: int
    y: int

    @property
    def id(self) -> str:
        return point_id(self.sample.id, self.x, self.y)

    @property
    def image(self) -> Path:
        return self.sample.image


def cell_centres(dataset: Dataset, runner: Runner, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The x and y ``(n, 2)`` of an image's patches outside ignored regions, and its size."""
    size = np.array(image_size(sample.image))
    cell_px = runner.network.size_multiple if runner.network.frozen else _CELL_PX
    grid = np.clip(np.array(runner.size_for(*size.tolist())) // cell_px, 1, size)
    cells = np.argwhere(~dataset.ignored(sample, *grid.tolist()))[:, ::-1]
    return ((cells + 0.5) * size / grid).astype(int), size


class PointPool:
    """Like `Pool`, with spots for images: a random sample of the pool's patches, new each round.

    Attributes:
        candidates: The spots that can be asked about, in the order of their images. Each has an
            `id`, an `image` path, `x` and `y`.
        labelled: The spots that have been answered.
        classes: The class names, in the order of their ids.
        scores: What `score` last returned.
    """

    def __init__(self, loop: ActiveLearningLoop, runner: Runner, passes: int) -> None:
        self.loop, self.runner, self.passes = loop, runner, passes
        self.classes = loop.dataset.classes.names
        self.scores: ImageScores | None = None
        samples, count = loop.candidates("train"), loop.counts()[0]
        rng = np.random.default_rng([loop.seed, loop.number, len(loop.answers)])
        chosen = np.sort(rng.permutation(len(samples))[:_IMAGES])
        each, taken = -(-max(_SPOTS, 2 * count) // len(chosen)), loop.answers.keys()
        self.candidates: list[Spot] = []
        for sample in (samples[at] for at in chosen):
            pixels, size = cell_centres(loop.dataset, runner, sample)
            drawn = pixels[np.sort(rng.permutation(len(pixels))[:each])].tolist()
            width, height = size.tolist()
            spots = (Spot(sample, (width, height), x, y) for x, y in drawn)
            self.candidates += [spot for spot in spots if spot.id not in taken]

    @property
    def labelled(self) -> list[Spot]:
        points = [(self.loop.dataset.by_id[p.image], p) for p in self.loop.points("train")]
        return [Spot(one, image_size(one.image), point.x, point.y) for one, point in points]

    def score(self, spots: Sequence[Spot]) -> ImageScores:
        """Score spots by Monte Carlo dropout. Under DDP, all ranks must make the same call."""
        probabilities, rest, features = self._read(spots, self._maps, "Scoring the pool")
        information, entropy = rest.T
        shape = (*probabilities.shape, features.shape[1])
        self.scores = ImageScores(
            information,
            entropy,
            probabilities * information[:, None],
            probabilities,
            np.broadcast_to(_unit(features)[:, None], shape),
        )
        return self.scores

    def features(self, spots: Sequence[Spot]) -> np.ndarray:
        """The trunk's features as unit vectors, which need no training."""
        return _unit(self._read(spots, deepest, "Describing the pool")[0])

    def off_edges(self, spots: Sequence[Spot]) -> list[Spot]:
        """Move spots that lie on an edge to their own side of it. They become candidates."""
        read, moved = lru_cache(1)(self.runner.read), list(spots)
        taken = {*self.loop.answers, *(spot.id for spot in spots)}
        for at, spot in sorted(enumerate(spots), key=lambda pair: pair[1].sample.id):
            x, y = step_off_edge(read(spot.image), spot.x, spot.y, spot.size)
            if (other := replace(spot, x=x, y=y)).id not in taken:
                taken.add(other.id)
                self.candidates.append(other)
                moved[at] = other
        return moved

    def _maps(self, batch: Encoded) -> list[Tensor]:
        network = self.runner.network
        with self.runner.autocast():
            maps = sample_passes(network, partial(network.head, batch.features), self.passes)
        rest = torch.stack([maps.mutual_information, maps.entropy], 1)
        return [maps.probabilities, rest, *deepest(batch)]

    def _read(
        self, spots: Sequence[Spot], maps: Callable[[Encoded], list[Tensor]], title: str
    ) -> list[np.ndarray]:
        rows = defaultdict(list)
        for at, spot in enumerate(spots):
            rows[spot.sample].append(at)
        places = (np.array([(s.x, s.y) for s in spots]) + 0.5) / [spot.size for spot in spots]
        own = own_share(list(rows.items()))

        def read() -> list[tuple[list[int], list[Tensor]]]:
            paths, wanted = [one.image for one, _ in own], [places[at] for _, at in own]
            found = read_maps(self.runner, paths, wanted, maps, title)
            return [(at, values) for (_, at), values in zip(own, found, strict=True)]

        shares = [image for share in on_each_rank(read) for image in share]
        order = np.argsort(np.concatenate([at for at, _ in shares]))
        columns = zip(*(values for _, values in shares), strict=True)
        return [torch.cat(column).float().numpy()[order] for column in columns]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
