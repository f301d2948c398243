"""Bring masks from CVAT, COCO, Label Studio, LabelMe or mask images, or points from a CSV file."""

from collections import Counter
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser, Namespace

from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.labelling.importing import ImportReport, import_labels
from pilotfish.labelling.point_files import import_points
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import counted, listing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "exports",
        nargs="*",
        metavar="EXPORT",
        help="A file, folder or zip archive. A CSV file holds points.",
    )
    parser.add_argument("--root", required=True, help="The data set: the folder with classes.txt.")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument(
        "--rename",
        metavar="THEIRS=OURS",
        help="Take a name in the export for one of your classes. background=water fills what is "
        "outside every shape.",
        **many,
    )
    parser.add_argument(
        "--accept",
        metavar="IMAGE",
        help="Images that a person has finished, though they are not marked as done, or `all`.",
        **many,
    )
    parser.add_argument(
        "--prefer",
        metavar="IMAGE",
        help="Images for which this export overrules a later mask or another labeller's, or `all`.",
        **many,
    )
    parser.add_argument("--skip", metavar="IMAGE", help="Images that are unusable.", **many)
    parser.add_argument(
        "--partial", action="store_true", help="Import what is sound, even if the rest is not."
    )


def run(args: Namespace) -> None:
    if not args.exports and not args.skip:
        raise InputError("Give the file, folder or zip archive to import, or images to --skip.")
    if wrong := [pair for pair in args.rename if "=" not in pair]:
        raise InputError(f"--rename is {wrong[0]!r}. Give two names, such as Pipeline=pipe.")
    rename = dict(pair.rsplit("=", 1) for pair in args.rename)
    tables = [Path(path) for path in args.exports if path.lower().endswith(".csv")]
    exports = [path for path in map(Path, args.exports) if path not in tables]
    if tables and (exports or args.skip):
        raise InputError(f"{tables[0]} holds points. Import it in a command of its own.")
    if tables:
        print(import_points(tables, open_dataset(args.root), rename, args.partial))
        return
    report = import_labels(
        exports,
        Path(args.root),
        rename=rename,
        accept=args.accept,
        prefer=args.prefer,
        skip=args.skip,
        partial=args.partial,
    )
    _print(report)


def _print(report: ImportReport) -> None:
    written = report.outcomes["new"] + report.outcomes["replaced"]
    splits = ", ".join(f"{n} {split}" for split, n in Counter(s.split for s in written).items())
    print(f"Imported {counted(len(written), 'mask')}{f' ({splits})' * bool(splits)}.")
    if unchanged := report.outcomes["unchanged"]:
        print(f"Already there: {len(unchanged)}.")
    for samples, heading in (
        (report.outcomes["replaced"], f"Replaced, with the old masks kept in {report.history}"),
        (
            report.outcomes["outdated"],
            "Older than what the data set has, so not imported. To go back to them, import again "
            "with --prefer and their names",
        ),
        (
            report.outcomes["unfinished"],
            "Changed, but not marked as done, so not imported. If they are finished, mark them "
            "with __done__ in the tool, or import again with --accept and their names",
        ),
        (report.outcomes["skipped"], "Skipped as unusable"),
        (report.outcomes["unanswered"], "Came back untouched, with no annotation"),
        (report.withheld, "Stored, but kept out of training as neighbours of held-out images"),
        (
            report.outcomes["untouched"],
            "Came back untouched, as a pre-label or an empty frame, so not imported. If a person "
            "found them right as they are, import again with --accept and their names (or `all`, "
            "for those that have no mask yet)",
        ),
    ):
        if samples:
            print(f"{heading} ({len(samples)}):\n{listing([s.id for s in samples], 100)}")
    _print_caveats(report)
    if report.unpainted:
        rename = quoted(f"background={report.unpainted}")
        print(
            "No class is called background, so training ignores all that is outside the shapes. "
            f"If that is {report.unpainted}, import again with --rename {rename}"
        )
    if report.problems:
        print(f"Left out:\n{listing(report.problems, 100)}")


def _print_caveats(report: ImportReport) -> None:
    disputed = [
        f"{sample.id}: {' and '.join(rival.by for rival in record.rivals)} against {record.by}"
        for sample, record in report.records.items()
        if record.rivals
    ]
    if disputed:
        print(
            "Labellers disagree. Pixels on which they differ are left out of training and scores "
            "until you settle it: import the better export with --prefer and the names (or `all`), "
            f"or choose in the studio ({len(disputed)}):\n{listing(disputed, 100)}"
        )
    unknown = Counter(number for record in report.records.values() for number in record.unknown)
    for number, count in sorted(unknown.items()):
        name = report.classes.names[number]
        print(f"Made before {name!r} was on offer, so unknown for it: {counted(count, 'mask')}.")
