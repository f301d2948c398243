"""Labelling by points, with the default network and settings. Repeat a command to go on.

    python benchmarks/points.py SAMPLES OUTPUT [--parts ...] [--seeds 0 1 2] [--tuning] [options]

suim, camvid  Test mIoU from 1,000 and 2,000 chosen points, and from as many random ones.
wrong         SUIM with 5% of the answers wrong.
disputes      How many of 10 wrong masks among 100 are in the 15 most disputed.
interval      How often the interval from 500 test points covers the score on the whole masks.

--tuning leaves the test sets alone: a fifth of each pool takes their place.
"""

import argparse
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pilotfish.active_learning.comparison import Spread
from pilotfish.active_learning.estimates import draw_points, score_points
from pilotfish.active_learning.held_out import predict
from pilotfish.datasets.dataset import Dataset, Sample, open_dataset
from pilotfish.datasets.masks import present_ids, write_mask
from pilotfish.datasets.points import split_point_id
from pilotfish.jobs.launch import launch
from pilotfish.models.segmentation.cache import CACHE_GB
from pilotfish.models.segmentation.trained import load_segmenter
from pilotfish.runs.active_learning import ActiveLearningRun

PARTS = ("suim", "camvid", "wrong", "disputes", "interval")
POINTS = ("--active_learning.unit=points", "--active_learning.budget=2000")
TUNING_SEEDS = 100  # added to the seeds, so that no reported one is tuned on
MISTAKES = ("another image's mask", "largest object renamed", "any object renamed", "flipped")


@dataclass(frozen=True)
class Bench:
    samples: Path
    output: Path
    seeds: Sequence[int]
    tuning: bool
    options: Sequence[str]

    def data(self, name: str) -> Dataset:
        """The pool and test set of a sample. Validation steers nothing, and is left out."""
        root = self.output / "data" / name
        if not (root / "classes.txt").exists():
            source = open_dataset(self.samples / name)
            pool, test = source.train, source.test
            if self.tuning:
                # Whole blocks, since CamVid's neighbouring frames are alike.
                held = np.arange(len(pool)) // 12 % 5 == 2
                pool, test = ([pool[i] for i in np.flatnonzero(held == own)] for own in (0, 1))
            copy(source, root, train=pool, test=test)
        return open_dataset(root)

    def fit(self, name: str, root: Path, seed: int, *options: str) -> ActiveLearningRun:
        run, began = ActiveLearningRun(self.output / name / f"seed-{seed}"), time.process_time()
        if not run.complete:
            folders = f"--data.root={root}", f"--output={run.folder}", f"--seed_everything={seed}"
            launch("fit", ["--config=al_pipeline.yaml", *folders, *options, *self.options])
            print(f"{name}, seed {seed}: {time.process_time() - began:.0f} CPU seconds", flush=True)
        return run

    def curves(self, name: str, data: str, *options: str) -> np.ndarray:
        """For each seed, the test mIoU in percent halfway and at the end."""
        root = self.data(data).root
        runs = [self.fit(name, root, seed, *POINTS, *options).rounds for seed in self.seeds]
        mious = 100 * np.array([run.test_miou.iloc[[len(run) // 2 - 1, -1]] for run in runs])
        show(name, mious)
        return mious


def copy(source: Dataset, root: Path, **splits: Sequence[Sample]) -> None:
    for split, samples in splits.items():
        for sample in samples:
            for kind, path in (("images", sample.image), ("masks", sample.mask)):
                (root / split / kind).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, root / split / kind / path.name)
    shutil.copyfile(source.root / "classes.txt", root / "classes.txt")


def show(name: str, mious: np.ndarray) -> None:
    for when, values in zip(("half the budget", "the whole budget"), mious.T, strict=True):
        spread = Spread.of(values.tolist())
        print(f"{name}, {when}: {spread.mean:.1f} ± {spread.std or 0:.1f} {values.round(1)}")


def efficiency(bench: Bench, data: str) -> None:
    chosen = bench.curves(f"{data}-balanced", data)
    # Each round trains from fresh weights, so random points need no more rounds than are reported.
    control = "--active_learning.strategy=random", "--active_learning.rounds=2"
    show(f"{data} above random", chosen - bench.curves(f"{data}-random", data, *control))
    for name in (f"{data}-balanced", f"{data}-random"):
        share = on_edges(bench.data(data), bench.output / name / f"seed-{bench.seeds[0]}")
        print(f"{name}: {share:.0%} of the first seed's points are within 1 px of another class")


def on_edges(dataset: Dataset, run: Path) -> float:
    unclear = []
    for image, x, y in map(split_point_id, ActiveLearningRun(run).state.asked):
        near = dataset.read_mask(dataset.by_id[image])[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        unclear.append(near.min() != near.max())
    return float(np.mean(unclear))


def wrong(bench: Bench) -> None:
    slips = bench.curves("suim-wrong", "suim", "--active_learning.wrong_share=0.05")
    show("lost to wrong answers", bench.curves("suim-balanced", "suim") - slips)


def spoil(dataset: Dataset, sample: Sample, mistake: str, rng: np.random.Generator) -> np.ndarray:
    """A wrong mask. An object is a class other than the first, with 2% of the image or more."""
    mask = dataset.read_mask(sample)
    if mistake == "another image's mask":
        return dataset.read_mask(dataset.test[rng.integers(len(dataset.test))])
    if mistake == "flipped":
        return mask[::-1]
    shares = np.bincount(mask.ravel(), minlength=256)[1 : len(dataset.classes)] / mask.size
    objects = np.flatnonzero(shares >= 0.02) if mistake == "any object renamed" else []
    old = 1 + (rng.choice(objects) if len(objects) else shares.argmax())
    new = rng.choice(np.setdiff1d(np.arange(1, len(dataset.classes)), [old]))
    return np.where(mask == old, new, mask)


def disputes(bench: Bench) -> None:
    source, found = bench.data("suim"), []
    for seed in bench.seeds:
        rng, root = np.random.default_rng(seed), bench.output / "data" / f"planted-{seed}"
        chosen = [source.train[at] for at in rng.permutation(len(source.train))[:100]]
        copy(source, root, train=chosen)
        varied = [sample for sample in chosen if len(present_ids(source.read_mask(sample))) > 1]
        planted = {one: MISTAKES[at % len(MISTAKES)] for at, one in enumerate(varied[:10])}
        for sample, mistake in planted.items():
            write_mask(root / "train/masks" / sample.mask.name, spoil(source, sample, mistake, rng))
        findings = bench.fit("disputes", root, seed, *POINTS, "--data.simulate=false").findings
        top = {one.image for one in findings.disputes[:15]}
        missed = [mistake for sample, mistake in planted.items() if sample.id not in top]
        found.append(len(planted) - len(missed))
        print(f"seed {seed}: {found[-1]} of {len(planted)} found; missed: {missed}")
    print(f"wrong masks among the 15 most disputed: {np.mean(found):.1f}")


def interval(bench: Bench, draws: int = 50, count: int = 500) -> None:
    dataset = bench.data("suim")
    truth, names = [dataset.read_mask(sample) for sample in dataset.test], dataset.classes.names
    for seed in bench.seeds:
        run = bench.fit("suim-balanced", dataset.root, seed, *POINTS)
        (runner := load_segmenter(run.folder).runner).cache_features(CACHE_GB)
        masks = dict(predict(runner, dataset, dataset.test))
        areas = np.array(
            [np.bincount(masks[at].ravel(), minlength=len(names)) for at in range(len(truth))]
        )
        whole, rng, scores = run.state.rounds[-1].test_miou, np.random.default_rng(seed), []
        for _ in range(draws):
            rows = [
                (truth[image][masks[image] == number][within], number, weight)
                for image, number, within, weight in draw_points(areas, count, rng)
            ]
            scores.append(
                score_points(*map(np.array, zip(*rows, strict=True)), areas.sum(0), names)
            )
        given = 100 * np.array([(s.low, s.miou, s.high) for s in scores], float)
        covered = ((given[:, 0] <= 100 * whole) & (100 * whole <= given[:, 2])).sum()
        low, estimate, high = np.ma.masked_invalid(given).mean(0).filled(np.nan)
        print(
            f"seed {seed}: {covered} of {draws} intervals cover {100 * whole:.1f}. "
            f"On average {estimate:.1f}, from {low:.1f} to {high:.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true")
    args, options = parser.parse_known_args()
    output = args.output / "tuning" if args.tuning else args.output
    seeds = [seed + TUNING_SEEDS * args.tuning for seed in args.seeds]
    bench = Bench(args.samples, output, seeds, args.tuning, options)
    for part in args.parts:
        if part in ("suim", "camvid"):
            efficiency(bench, part)
        else:
            {one.__name__: one for one in (wrong, disputes, interval)}[part](bench)


if __name__ == "__main__":
    main()
