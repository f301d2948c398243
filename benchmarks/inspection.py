"""Events and speed of a segment run, on a generated dive with the demo's model.

    python benchmarks/inspection.py WORK [--only events speed] [--seed 1] [--before CHECKOUT]

`--before` is a checkout of an earlier pilotfish, whose `segment.yaml` is timed in the same run.
"""

import argparse
import os
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from commands import Cost, evaluate, pilotfish

from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.synthetic.dive import Dive, write_dive


def filmed(work: Path, dive: Dive) -> Path:
    folder = work / f"dive-{dive.seed}-{dive.seconds:g}s-{dive.size[1]}p"
    if not (folder / "events.csv").exists():
        write_dive(folder, dive)
    return next(folder.glob("*.mp4"))


def segment(config: str, model: Path, video: Path, run: Path, *options: object) -> Cost:
    given = "--ckpt_path", model, "--data.source", video, "--output", run
    return pilotfish("predict", "--config", config, *given, *options)


def in_first_format(model: Path, folder: Path) -> Path:
    """A copy of the checkpoint that release 0.1.0 reads."""
    checkpoint = torch.load(model / "checkpoints/last.ckpt", weights_only=True)
    record = checkpoint["segmenter"]
    del record["input_mean"], record["input_std"], record["network"]["init_args"]
    torch.save(checkpoint | {"segmenter": record | {"format": 1}}, path := folder / "first.ckpt")
    return path


def events(work: Path, model: Path, dive: Dive) -> None:
    video = filmed(work, dive)
    run = work / f"events-{video.parent.name}"
    segment(
        "inspect.yaml",
        model,
        video,
        run,
        "--inspection.navigation",
        video.with_name("navigation.csv"),
    )
    for name, value in evaluate(run, video.with_name("events.csv")).items():
        print(f"{name}: {value:.3f}")


def speed(work: Path, model: Path, dive: Dive, before: Path | None) -> None:
    video, short = (
        filmed(work, replace(dive, seconds=s)) for s in (dive.seconds, dive.seconds / 30)
    )
    shutil.rmtree(runs := work / "timed", ignore_errors=True)
    for share in (0.25, 1):
        seconds = share * dive.seconds
        cost = segment("inspect.yaml", model, video, runs / f"{share}", f"--data.stop_s={seconds}")
        print(f"inspect.yaml, {seconds:g} s: {seconds / cost.seconds:.2f} times playback; {cost}")
    now = segment("segment.yaml", model, short, runs / "now")
    print(f"segment.yaml, {dive.seconds / 30:g} s: {now}")
    if before:
        with chdir(before), patch.dict(os.environ, PYTHONPATH=str(before)):
            earlier = segment("segment.yaml", in_first_format(model, runs), short, runs / "before")
        ours, theirs = SegmentationRun(runs / "now"), SegmentationRun(runs / "before")
        frames = ours.masked_frames(short.stem)
        same = [(ours.mask(short.stem, n) == theirs.mask(short.stem, n)).mean() for n in frames]
        print(f"Before: {earlier}, which is {earlier.seconds / now.seconds:.1f} times as long")
        print(f"Pixels that agree: {np.mean(same):.2%}, and {min(same):.2%} in the worst frame")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=["events", "speed"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--before", type=Path)
    parser.add_argument("--model", type=Path, help="A fit run, in place of the demo's.")
    args = parser.parse_args()
    work = args.work.resolve()
    if not (model := args.model):
        pilotfish("fit", "--config=al_pipeline.yaml", "--output", model := work / "model")
    if "events" in args.only:
        events(work, model, Dive(60 * args.minutes, fps=8, seed=args.seed))
    if "speed" in args.only:
        dive = Dive(6 * args.minutes, fps=30, size=(1920, 1080), seed=args.seed)
        speed(work, model.resolve(), dive, args.before and args.before.resolve())


if __name__ == "__main__":
    main()
