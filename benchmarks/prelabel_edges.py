"""Score pre-labels with and without SAM 2's edges, against the masks of a data set's test split.

python benchmarks/prelabel_edges.py DATA_SET CHECKPOINT [--images 40]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from pilotfish.active_learning.oracle import draft_mask
from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.edges import load_refiner
from pilotfish.labelling.prelabels import tidy
from pilotfish.media.images import read_image
from pilotfish.models.segmentation.iou import class_iou, mean_iou
from pilotfish.models.segmentation.trained import load_segmenter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--images", type=int, default=40)
    args = parser.parse_args()
    torch.manual_seed(0)
    dataset = open_dataset(args.root)
    samples = dataset.test[:: max(len(dataset.test) // args.images, 1)][: args.images]
    runner, refine = load_segmenter(args.checkpoint).runner, load_refiner(torch.device("cpu"))
    drafts = [draft_mask(sample.image, runner, passes=8) for sample in samples]
    start = time.perf_counter()
    refined = [refine(read_image(s.image), *d) for s, d in zip(samples, drafts, strict=True)]
    print(f"{len(samples)} images, refined in {time.perf_counter() - start:.1f} s")
    count, wrong = len(dataset.classes), {}
    for name, masks in (("plain", [mask for mask, _ in drafts]), ("refined", refined)):
        confusions = []
        for sample, mask in zip(samples, masks, strict=True):
            truth = dataset.read_mask(sample)
            pairs = truth.astype(int) * count + tidy(mask, truth.shape[::-1])
            confusions.append(
                np.bincount(pairs[truth != 255], minlength=count**2).reshape(count, -1)
            )
        wrong[name] = np.array([1 - matrix.trace() / matrix.sum() for matrix in confusions])
        miou = mean_iou(class_iou(sum(confusions)))
        print(f"{name}: mIoU {miou:.3f}, wrong pixels {wrong[name].mean():.2%}")
    print(f"fewer wrong pixels in {(wrong['refined'] < wrong['plain']).mean():.0%} of the images")


if __name__ == "__main__":
    main()
