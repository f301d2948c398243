"""Learn from a tracking run's review, and search its footage again with what was learnt.

Tracks that a person has judged, added or measured stay as they are. The others are replaced, and
those that are new have `new` in the review column. The studio's Teach button runs this.
"""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace
from jsonargparse.typing import PositiveInt

from pilotfish.runs.tracking import TrackingRun
from pilotfish.utils.shell import quoted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, help="The --output of `lightning predict`, reviewed.")
    parser.add_argument("--steps", type=PositiveInt, help="Of training, as teach.yaml's.")


def run(args: Namespace) -> None:
    tracking = TrackingRun.open(args.run)
    from pilotfish.jobs.teach_run import teach_run  # torch is slow to import

    teaching = teach_run(tracking, [f"--data.steps={args.steps}"] * bool(args.steps))
    for source, frame in teaching.to_check:
        print(f"Worth checking: {source}, frame {frame}")
    print(f"For other footage: --model.detector {quoted(tracking.folder / teaching.detector)}")
    if found := teaching.outcome:
        print(f"Tracks: {found.new} new, {found.again} found again, {found.withdrawn} withdrawn.")
