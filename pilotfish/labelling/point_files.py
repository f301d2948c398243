"""Points as a CSV file, with the columns of CoralNet: `Name, Row, Column, Label`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pilotfish.datasets.classes import IGNORE, IGNORE_NAME
from pilotfish.datasets.dataset import Dataset
from pilotfish.datasets.points import Point, PointStore
from pilotfish.errors import InputError
from pilotfish.labelling.names import Names
from pilotfish.media.images import image_size
from pilotfish.utils.tables import Table, read_table, write_table
from pilotfish.utils.wording import counted, listing

_NAME, _ROW, _COLUMN = ("Name", "image"), ("Row", "y"), ("Column", "x")
_LABEL = ("Label", "Label code", "class", "Label ID")
_HEADER = [names[0] for names in (_NAME, _ROW, _COLUMN, _LABEL)]


@dataclass(frozen=True)
class PointImport:
    """What became of the rows of point files.

    Attributes:
        new: Points that were stored, among them the `corrected` ones.
        unchanged: How many were there already.
        outdated: How many have had a later answer since, which stays.
        unanswered: How many have no label, or only a machine's.
        problems: The rows that were left out, with `partial`.
    """

    new: list[Point]
    corrected: int
    unchanged: int
    outdated: int
    unanswered: int
    problems: list[str]

    def __str__(self) -> str:
        counts = {
            "Of those, in place of another answer": self.corrected,
            "Already there": self.unchanged,
            "Answered differently since, so not imported": self.outdated,
            "With no label, or only a machine's": self.unanswered,
        }
        lines = [f"Imported {counted(len(self.new), 'point')}."]
        lines += [f"{what}: {count}." for what, count in counts.items() if count]
        return "\n".join(
            lines + [f"Left out:\n{listing(self.problems, 100)}"] * bool(self.problems)
        )


def write_points(path: Path, points: Iterable[Point], labels: bool = True) -> None:
    """Write points, or without `labels` questions. "Cannot tell" is written as `__ignore__`."""
    rows = ((p.image, p.y, p.x, (p.label or IGNORE_NAME) * labels) for p in points)
    write_table(path, _HEADER, (dict(zip(_HEADER, row, strict=True)) for row in rows))


def export_points(dataset: Dataset, path: Path) -> int:
    """Write all points of a data set, under their classes' present names. Returns how many."""
    if not (points := PointStore(dataset.root).points().values()):
        raise InputError(f"{dataset.root} has no points. Choose another --format.")
    write_points(
        path, (replace(p, label=_name(dataset, p.class_id(dataset.classes))) for p in points)
    )
    return len(points)


def import_points(
    paths: Iterable[Path], dataset: Dataset, rename: Mapping[str, str] = {}, partial: bool = False
) -> PointImport:
    """Store the points of CSV files, all or none, unless `partial`.

    Args:
        paths: The files. Rows and columns count from 0, in the upright image.
        dataset: Where they go.
        rename: Our class for a label of theirs.
        partial: Leave out the rows that are unsound, in place of refusing everything.
    """
    classes = dataset.classes
    ours = dict(zip(rename, classes.ids(rename.values(), "--rename"), strict=True))
    dataset = replace(dataset, classes=replace(classes, aliases=classes.aliases | ours))
    points: dict[str, Point] = {}
    problems, rows = [], 0
    for path in paths:
        table = read_table(path, [_NAME, _ROW, _COLUMN, _LABEL])
        rows += len(table)
        for row, one in _read(table, dataset):
            if isinstance(one, Point) and points.setdefault(one.id, one) != one:
                one = f"{one.id} is both {points[one.id].label!r} and {one.label!r}. Keep one."
            if isinstance(one, str):
                problems.append(str(table.error(row, one)))
            rows -= 1
    if problems and not partial:
        raise InputError(
            f"Nothing was imported. Correct these, or give --partial:\n{listing(problems)}"
        )
    store, new, counts = PointStore(dataset.root), [], {"corrected": 0, "same": 0, "old": 0}
    for point in points.values():
        given = [one.class_id(classes) for one in store.history(point.id)]
        if (number := point.class_id(classes)) in given:
            counts["same" if given[-1] == number else "old"] += 1
        else:
            new.append(point)
            counts["corrected"] += bool(given)
    store.add(new)
    return PointImport(new, counts["corrected"], counts["same"], counts["old"], rows, problems)


def _read(table: Table, dataset: Dataset) -> Iterable[tuple[int, Point | str]]:
    """Each answered row's point, or what is wrong with it."""
    find, size_of = cache(Names(dataset).find), cache(image_size)
    names, labels = (table.texts(table.first_of(column)) for column in (_NAME, _LABEL))
    xs, ys = (table.integers(table.first_of(column)).tolist() for column in (_COLUMN, _ROW))
    annotators, states = table.texts("Annotator"), table.texts("Status")
    for row, (name, x, y, label) in enumerate(zip(names, xs, ys, labels, strict=True)):
        if not label or annotators[row].lower() == "robot" or states[row].lower() == "unconfirmed":
            continue
        try:
            sample = find(name)
            width, height = size_of(sample.image)
        except InputError as error:
            yield row, str(error)
            continue
        if (number := dataset.classes.find(label)) is None:
            yield row, f"classes.txt does not list {label!r}. Add it, or give --rename THEIRS=OURS."
        elif not (0 <= x < width and 0 <= y < height):
            yield row, f"row {y}, column {x} is outside {name}, which is {width}x{height}."
        else:
            yield row, Point(sample.id, x, y, _name(dataset, number), "imported")


def _name(dataset: Dataset, number: int) -> str | None:
    return None if number == IGNORE else dataset.classes.names[number]
