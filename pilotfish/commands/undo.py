"""Take back the last import, drawn mask, or change of classes or regions in a data set."""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.datasets.changes import undo_change


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="The data set: the folder with classes.txt.")


def run(args: Namespace) -> None:
    print(f"Took back {undo_change(args.root)}.")
