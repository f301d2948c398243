"""More like this: questions about the spots of the pool that are nearest to one in features."""

import time
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from pilotfish.active_learning.labels import Labels
from pilotfish.active_learning.questions import Question, Questions
from pilotfish.active_learning.strategies.point_pool import cell_centres
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import point_id
from pilotfish.errors import InputError
from pilotfish.media.images import image_size
from pilotfish.models.segmentation.cache import CACHE_GB
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import read_maps
from pilotfish.models.segmentation.trained import load_segmenter

_REASON = "It looks like the spot that you chose."
_NEAR_IMAGES = 2  # on each side in name order, which in a video show the same thing
_CHUNK_IMAGES = 8


def more_like_this(
    run: Path | str,
    picture: Path,
    x: int,
    y: int,
    count: int = 20,
    seconds: float = 10,
    runner: Runner | None = None,
) -> list[Question]:
    """The most similar spots, one in an image, for `Questions.put_first`. It writes no run.

    Args:
        run: A run that has trained a round.
        picture: An image file, in the data set or not.
        x: The column of the spot in it.
        y: Its row.
        count: The most questions to give.
        seconds: When to stop searching. Images whose features are cached come first, and others
            are encoded in random order, so that each call reaches further.
        runner: That of `load_segmenter(run)`, if the caller keeps one.
    """
    questions, size = Questions(run), image_size(picture)
    if not (0 <= x < size[0] and 0 <= y < size[1]):
        raise InputError(f"The point {x},{y} lies outside {picture}, which is {size[0]}x{size[1]}.")
    runner = runner or load_segmenter(run).runner
    runner.cache_features(questions.run.config.get("model.cache_gb", CACHE_GB))
    state, dataset = questions.run.state, open_dataset(questions.root)
    assert state is not None
    labels = Labels(dataset, state, questions.store.points())
    ((wanted,),) = read_maps(runner, [picture], [(np.array([[x, y]]) + 0.5) / size])
    pool, end_s = labels.pool("train"), time.monotonic() + seconds
    free = [at for at, s in enumerate(pool) if not s.labelled and s.image != picture.resolve()]
    order = np.random.default_rng().permutation(free).tolist()
    order.sort(key=lambda at: not runner.has_cached(pool[at].image))
    found = []
    for start in range(0, len(order), _CHUNK_IMAGES):
        chunk = order[start : start + _CHUNK_IMAGES]
        grids = [cell_centres(dataset, runner, pool[at]) for at in chunk]
        places = [(pixels + 0.5) / size for pixels, size in grids]
        maps = read_maps(runner, [pool[at].image for at in chunk], places)
        for at, (pixels, _), (features,) in zip(chunk, grids, maps, strict=True):
            likeness = functional.cosine_similarity(features.float(), wanted.float())
            ranked = ((i, pixels[i].tolist()) for i in torch.argsort(-likeness).tolist())
            for best, pixel in ranked:
                if point_id(pool[at].id, *pixel) not in labels.answers:
                    found.append((float(likeness[best]), at, pixel))
                    break
        if time.monotonic() > end_s:
            break
    chosen: dict[int, Question] = {}
    for _, at, (column, row) in sorted(found, reverse=True):
        near = (pool[other] for other in chosen if abs(other - at) <= _NEAR_IMAGES)
        folder = pool[at].name.rpartition("/")[0]
        if len(chosen) < count and not (folder and any(s.name.startswith(folder) for s in near)):
            chosen[at] = Question(pool[at].id, pool[at].image, column, row, _REASON)
    return list(chosen.values())
