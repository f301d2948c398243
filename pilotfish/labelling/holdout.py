"""Validation and test images from an unlabelled pool, split by video or time block."""

import logging
import math
import shutil
from collections.abc import Collection, Sequence
from itertools import groupby

import numpy as np

from pilotfish.datasets.dataset import Dataset, Sample, Split, open_dataset
from pilotfish.datasets.points import PointStore
from pilotfish.datasets.records import HOLD_OUT, HoldOut, within
from pilotfish.datasets.sampling import last_possible_frame
from pilotfish.datasets.transaction import stage, transaction
from pilotfish.utils.files import natural_key
from pilotfish.utils.spacing import evenly

log = logging.getLogger(__name__)

_BLOCKS = 60  # in a large pool
_SHARE = 0.045  # of the pool, for each split
_MIN_MARGIN_IMAGES = 2
_MIN_MARGIN_S = 2.0
_GOLDEN = (math.sqrt(5) - 1) / 2


def hold_out(
    dataset: Dataset, val_count: int, test_count: int, seed: int, busy: Collection[str] = ()
) -> Dataset:
    """Choose images to label for validation and test, among those that have not had the chance.

    At first, a split that has masks needs none, and one with images of its own supplies them.
    Otherwise stretches of the pool are reserved for it, and the chosen images are copied to its
    folder. Later calls choose among images that were added to a split since, and reserve as large
    a share of new footage. This is recorded in the data set, so other runs respect it.

    Args:
        dataset: The data set, which is returned opened again.
        val_count: How many images to choose at first, and the most at any later time.
        test_count: Likewise.
        seed: Decides where the stretches lie.
        busy: The ids of pool images that are out with labellers. They stay in the pool with their
            neighbours, as do images with masks or points.
    """
    record, pool = dataset.hold_out, dataset.train
    counts: dict[Split, int] = {"test": test_count, "val": val_count}
    counts = {split: count for split, count in counts.items() if count > 0}
    chosen = {split: _own_images(dataset, split, count) for split, count in counts.items()}
    wanted = {s: n for s, n in counts.items() if s not in record.asked and not getattr(dataset, s)}
    fresh = np.ones(len(pool), bool) if wanted else _new_footage(dataset)
    if not wanted:
        share = fresh.sum() / max((~fresh).sum(), 1)
        grown = (split for split in counts if _is_from_pool(dataset, split) and fresh.any())
        wanted = {split: math.ceil(min(share, 1) * counts[split]) for split in grown}

    folders = [sample.folder for sample in pool]
    taken = {*busy, *(point.image for point in PointStore(dataset.root).points().values())}
    labelled = np.array([sample.labelled or sample.id in taken for sample in pool], bool)
    margin = math.ceil(_MIN_MARGIN_S * (dataset.frames_per_s or 0))
    blocks: dict[Split, list[int]] = {}
    zone = np.zeros(len(pool), bool)
    if wanted:
        blocks, zone = reserve(folders, labelled | ~fresh, wanted, margin, seed, int(fresh.sum()))
    for split, block in blocks.items():
        chosen[split] += [pool[index] for index in evenly(np.array(block, int), wanted[split])]
        if not block and split not in record.asked:
            log.warning(
                "The pool has no unlabelled stretch to spare, so there is no %s score. "
                "Put images from another dive in %s.",
                split,
                dataset.root / split / "images",
            )

    asked, seen = dict(record.asked), dict(record.seen)
    for split, samples in chosen.items():
        if samples:
            asked[split] = [*asked.get(split, ()), *(f"{split}/{s.name}" for s in samples)]
        names = {sample.name for sample in (*getattr(dataset, split), *samples)}
        seen[split] = sorted(names, key=natural_key)
    # New footage that is too short to spare anything waits until there is more.
    served = ~fresh if wanted and not zone.any() else np.ones(len(pool), bool)
    left = [sample for sample, out in zip(pool, zone, strict=True) if not out]
    spans = [*record.spans, *_stretches(pool, zone)]
    # A block at a video's end has no margin after it, where frames might be taken later.
    everything = (s for s in (*pool, *dataset.unused) if s.split == "train")
    ends = {
        s.folder: s.name for s in sorted(everything, key=lambda s: natural_key(s.name))
    }.values()
    images = dataset.root / "train" / "images"
    spans = [[a, last_possible_frame(images, b) if b in ends else b] for a, b in spans]
    updated = HoldOut(spans, asked, seen, _stretches(left, served[~zone]))
    if updated == record:
        return dataset
    with transaction(dataset.root) as staging:
        for split, samples in chosen.items():
            for sample in samples:
                if sample.split != split:
                    shutil.copyfile(sample.image, stage(staging, f"{split}/images/{sample.name}"))
        updated.write(staging)
    return open_dataset(dataset.root, dataset.frames_per_s)


def _own_images(dataset: Dataset, split: Split, count: int) -> list[Sample]:
    """Images in a split's own folder that need a mask, and have not been considered before."""
    record, samples = dataset.hold_out, getattr(dataset, split)
    asked = set(record.asked.get(split, ()))
    if split in record.seen:
        old = set(record.seen[split])
        samples = [sample for sample in samples if sample.name not in old]
    elif not _is_from_pool(dataset, split) and (asked or any(s.labelled for s in samples)):
        return []
    offered = [sample for sample in samples if not sample.labelled and sample.id not in asked]
    return [offered[index] for index in evenly(np.arange(len(offered)), count)]


def _is_from_pool(dataset: Dataset, split: Split) -> bool:
    """Whether the split was held out automatically. A user's own is never added to."""
    names = (image.partition("/")[2] for image in dataset.hold_out.asked.get(split, ()))
    return bool(dataset.hold_out.covered(names))


def _new_footage(dataset: Dataset) -> np.ndarray:
    """Which pool images came after the last hold-out."""
    if (served := dataset.hold_out.served) is not None:
        old = within(served, (sample.name for sample in dataset.train))
        return np.array([sample.name not in old for sample in dataset.train], bool)
    record = dataset.root / HOLD_OUT  # of format 1, which lists no names
    written_s = record.stat().st_mtime if record.exists() else math.inf
    return np.array([sample.image.stat().st_mtime > written_s for sample in dataset.train], bool)


def _stretches(pool: Sequence[Sample], inside: np.ndarray) -> list[list[str]]:
    """The first and last name of each run of images that are inside, within one folder."""
    runs = groupby(range(len(pool)), lambda index: (pool[index].folder, inside[index]))
    names = ([pool[index].name for index in run] for (_, wanted), run in runs if wanted)
    return [[run[0], run[-1]] for run in names]


def reserve(
    folders: Sequence[str],
    labelled: np.ndarray,
    counts: dict[Split, int],
    margin: int,
    seed: int,
    size: int | None = None,
) -> tuple[dict[Split, list[int]], np.ndarray]:
    """Give each split blocks of consecutive images, spread over the pool.

    No block comes within a margin of a labelled image or of another block. At least a third of the
    pool stays.

    Args:
        folders: The video or folder of each image, in time order.
        labelled: Which images have a mask.
        counts: How many images each split needs.
        margin: The least number of images to drop on each side of a block. Long blocks get more.
        seed: Decides where the blocks lie.
        size: How many of the images the shares are taken of, if not all.

    Returns:
        The positions of each split's images, and which images leave the pool, margins included.
    """
    total, size = len(folders), len(folders) if size is None else size
    length = max(size // _BLOCKS, min(max(counts.values(), default=1), 10, size // 6), 1)
    margin = max(margin, _MIN_MARGIN_IMAGES, length // 4)
    numbers = np.cumsum([a != b for a, b in zip(folders, ["", *folders], strict=False)])

    def surroundings(block: range) -> np.ndarray:
        near = np.arange(max(block.start - margin, 0), min(block.stop + margin, total))
        # The next file may carry on where this one ended, so a short margin crosses over to it.
        close = (near >= block.start - _MIN_MARGIN_IMAGES) & (
            near < block.stop + _MIN_MARGIN_IMAGES
        )
        return near[close | np.isin(numbers[near], numbers[[block[0], block[-1]]])]

    free = np.ones(total, bool)
    for index in np.flatnonzero(labelled):
        free[surroundings(range(index, index + 1))] = False
    candidates = _cut(numbers, free, length)
    # Steps of the golden ratio spread any number of picks evenly.
    start = np.random.default_rng(seed).random()
    order = np.floor((start + _GOLDEN * np.arange(3 * len(candidates))) % 1 * len(candidates))
    blocks: dict[Split, list[int]] = {split: [] for split in counts}
    zone = np.zeros(total, bool)
    for number in dict.fromkeys(order.astype(int).tolist()):
        short = [s for s in counts if len(blocks[s]) < max(counts[s], int(_SHARE * size))]
        block = candidates[number]
        near = surroundings(block)
        if short and not zone[block].any() and zone.sum() + (~zone[near]).sum() <= 2 * size / 3:
            blocks[min(short, key=lambda split: len(blocks[split]))] += block
            zone[near] = True
    return {split: sorted(block) for split, block in blocks.items()}, zone


def _cut(folders: np.ndarray, free: np.ndarray, length: int) -> list[range]:
    """Blocks of free images. Long videos are cut, short ones stay whole, tiny folders join."""
    blocks: list[range] = []
    for (_, usable), group in groupby(range(len(free)), lambda i: (folders[i], free[i])):
        run = np.fromiter(group, int)
        for piece in np.array_split(run, max(1, round(len(run) / length))) if usable else ():
            joins = blocks and blocks[-1].stop == piece[0] and 2 * len(blocks[-1]) < length
            blocks.append(range(blocks.pop().start if joins else piece[0], piece[-1] + 1))
    return blocks
