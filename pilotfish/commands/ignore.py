"""Leave a fixed region of the picture, such as overlay text, out of training, scores and questions.

With no region, those of the data set are listed.
"""

from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.labelling.regions import ignore_region, restore_region


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="The data set: the folder with classes.txt.")
    parser.add_argument(
        "box",
        type=float,
        nargs="*",
        help="Left, top, right and bottom, as shares of the picture. The top tenth is 0 0 1 0.1.",
    )
    parser.add_argument("--within", default="", help="Only in this video or folder below images/.")
    parser.add_argument("--remove", type=int, help="Use the region of this number again.")


def run(args: Namespace) -> None:
    if args.remove is not None and args.box:
        raise InputError("Give a region or --remove, not both.")
    if args.remove is not None:
        restore_region(args.root, args.remove)
    elif args.box or args.within:
        ignore_region(args.root, args.box or [], args.within)
    regions = open_dataset(args.root).regions
    print("\n".join(f"{n}: {one}" for n, one in enumerate(regions, 1)) or "No region is ignored.")
