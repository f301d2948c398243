"""List a data set's classes, or add, rename or merge them. Masks and points keep their meaning."""

from collections import Counter
from pathlib import Path

from jsonargparse import ArgumentParser, Namespace

from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.labelling.class_changes import add_class, confirm_absent, merge_classes, rename_class
from pilotfish.utils.wording import counted

_USAGE = {
    "add": "add NAME",
    "rename": "rename OLD NEW",
    "merge": "merge NAME INTO",
    "absent": "absent NAME",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, help="The data set: the folder with classes.txt.")
    parser.add_argument(
        "action",
        nargs="?",
        choices=list(_USAGE),
        help=f"{' | '.join(_USAGE.values())}. The last says that older masks show none of a class.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="Quote a name that has spaces.")


def run(args: Namespace) -> None:
    match args.action, args.names or []:
        case None, []:
            pass
        case "add", [name]:
            add_class(args.root, name)
        case "rename", [old, new]:
            rename_class(args.root, old, new)
        case "merge", [name, into]:
            merge_classes(args.root, name, into)
        case "absent", [name]:
            confirm_absent(args.root, name)
        case _:
            raise InputError(f"Write that as: pilotfish classes DATA_SET {_USAGE[args.action]}")
    dataset = open_dataset(args.root)
    older = Counter(n for sample in dataset.with_masks for n in dataset.record(sample).unknown)
    for number, name in enumerate(dataset.classes.names):
        former = [old for old, own in dataset.classes.aliases.items() if own == number]
        notes = [f"was {', '.join(former)}"] * bool(former)
        notes += [f"unknown in {counted(older[number], 'older mask')}"] * (number in older)
        print(f"{number:3}  {name}" + f" ({'; '.join(notes)})" * bool(notes))
