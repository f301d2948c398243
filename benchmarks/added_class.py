"""Measure what masks that are older than a class do to that class.

    python benchmarks/added_class.py DATA_SET [--name fish] [--into water] [options of fit]

DATA_SET has masks for its pool and test images. In the older masks the class is painted as
another, as people would have done before it existed. Three models train on the same images.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

import pilotfish
from pilotfish.datasets.dataset import Dataset, Sample, open_dataset
from pilotfish.datasets.masks import write_mask
from pilotfish.jobs.launch import launch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--name", default="fish", help="The class that comes later.")
    parser.add_argument("--into", default="water", help="What older masks have in its place.")
    parser.add_argument("--older", type=int, default=40)
    parser.add_argument("--newer", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args, options = parser.parse_known_args()
    source = open_dataset(args.root)
    order = np.random.default_rng(args.seed).permutation(len(source.train))
    chosen = [source.train[at] for at in order[: args.older + args.newer]]
    names = [name for name in source.classes.names if name != args.name]
    for case in ("taught as absent", "unknown", "revisited"):
        with tempfile.TemporaryDirectory() as scratch:
            root, run = Path(scratch, "data"), Path(scratch, "run")
            root.mkdir()
            older = [] if case == "revisited" else chosen[: args.older]
            copy(source, older, root, [*names, args.into], args.name)
            (root / "classes.txt").write_text("\n".join(names), encoding="utf-8")
            copy(source, [s for s in chosen if s not in older], root, None, args.name)
            pilotfish.add_class(root, args.name)
            if case == "taught as absent":
                pilotfish.confirm_absent(root, args.name)
            newer = [*(s for s in chosen if s not in older), *source.test]
            copy(source, newer, root, [*names, args.name], args.name)
            once = "--data.simulate=false", "--active_learning.rounds=1"
            launch("fit", [f"--data.root={root}", f"--output={run}", *once, *options])
            (row,) = pilotfish.open_run(run).rounds.to_dict("records")
            iou = row[f"test_iou_{args.name}"]
            print(f"Older masks {case}: IoU of {args.name} {iou:.3f}, mIoU {row['test_miou']:.3f}")


def copy(
    source: Dataset, samples: list[Sample], root: Path, names: list[str] | None, late: str
) -> None:
    """Copy images, and with `names` their masks. The last name is what `late` is painted as."""
    for sample in samples:
        own = Sample(root, sample.split, sample.name)
        own.image.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.image, own.image)
        if names:
            table = np.full(256, 255, np.uint8)
            painted = (names[-1] if name == late else name for name in source.classes.names)
            table[: len(source.classes)] = [names.index(name) for name in painted]
            write_mask(own.mask, table[source.read_mask(sample)])


if __name__ == "__main__":
    main()
