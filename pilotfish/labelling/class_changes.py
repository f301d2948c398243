"""Adding, renaming and merging a data set's classes, so that all labels keep their meaning.

Points and older exports name their classes, and an earlier name goes on finding its class. Masks
hold ids, which only a merge changes.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from pilotfish.datasets.class_files import labelmap_text, read_classes
from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.classes import IGNORE, Classes, Colour, class_key
from pilotfish.datasets.masks import encode_mask
from pilotfish.datasets.provenance import ANSWERS, DRAFTS, PRELABELS
from pilotfish.datasets.transaction import discard, stage
from pilotfish.errors import InputError
from pilotfish.labelling.storing import HISTORY, LabelWriter, editing
from pilotfish.utils.progress import progress

_RESERVED = ("__ignore__", "__unusable__", "__done__")


def add_class(root: Path | str, name: str) -> int:
    """Add a class. Returns how many masks are older, and so count as unknown for it."""
    name = _cleaned(name)
    with editing(Path(root), f"adding the class {name!r}") as writer:
        classes = writer.dataset.classes
        _check_free(classes, name)
        colours = dict(classes.labelmap)
        if colours:
            colours[name] = _free_colour(classes)
        _write(writer, writer.class_history.now((*classes.names, name)), colours)
        for sample in writer.dataset.with_masks:
            writer.amend(sample, unknown=(*writer.records[sample.id].unknown, len(classes)))
    return len(writer.records)


def rename_class(root: Path | str, old: str, new: str) -> None:
    """Give a class another name."""
    new = _cleaned(new)
    with editing(Path(root), f"renaming {old!r} to {new!r}") as writer:
        classes = writer.dataset.classes
        number = class_id(classes, old)
        _check_free(classes, new, number)
        names = tuple(new if at == number else name for at, name in enumerate(classes.names))
        colours = {new if classes.find(n) == number else n: c for n, c in classes.labelmap.items()}
        _write(writer, writer.class_history.now(names), colours)


def merge_classes(root: Path | str, name: str, into: str) -> int:
    """Make one class part of another. Returns how many masks were renumbered."""
    with editing(Path(root), f"merging {name!r} into {into!r}") as writer:
        dataset, classes = writer.dataset, writer.dataset.classes
        gone, kept = class_id(classes, name), class_id(classes, into)
        if gone == kept:
            raise InputError(f"{name!r} and {into!r} are the same class. Give two.")
        if len(classes) == 2:
            raise InputError("That would leave one class, and so nothing to tell apart.")
        table = np.arange(256, dtype=np.uint8)
        table[gone] = kept
        table[(table > gone) & (table != IGNORE)] -= 1
        ids: list[int] = table.tolist()

        for folder in (dataset.root / HISTORY).glob("*/"):
            if not (folder / "classes.txt").exists():
                writer.keep_legend(folder.relative_to(dataset.root))
        for sample in progress(dataset.with_masks, "Renumbering masks"):
            record = writer.records[sample.id]
            # Whoever was offered one of the two has drawn the class that they become.
            either = {gone, kept} if not {gone, kept} <= set(record.unknown) else {gone}
            unknown = tuple(ids[number] for number in record.unknown if number not in either)
            png = encode_mask(table[dataset.read_mask(sample)])
            writer.write_mask(sample, png, replace(record, unknown=unknown))
            if sample.mask != sample.new_mask and sample.mask.suffix.lower() != ".png":
                discard(writer.staging, sample.mask.relative_to(dataset.root))
        for store in (ANSWERS, DRAFTS, PRELABELS):
            for path in (dataset.root / store).rglob("[!.]*.png"):
                if path.is_file():
                    with Image.open(path) as picture:
                        png = encode_mask(table[np.asarray(picture)])
                    stage(writer.staging, path.relative_to(dataset.root)).write_bytes(png)

        before = writer.class_history
        names = tuple(one for at, one in enumerate(classes.names) if at != gone)
        former = {old: ids[n] for old, n in (before.former | {classes.names[gone]: gone}).items()}
        added = {ids[n]: time for n, time in before.added.items() if n not in (gone, kept)}
        if gone in before.added and kept in before.added:
            added[ids[kept]] = min(before.added[gone], before.added[kept])
        colours = {n: colour for n, colour in classes.labelmap.items() if classes.find(n) != gone}
        _write(writer, ClassHistory(names, former, added), colours)
    return len(writer.records)


def confirm_absent(root: Path | str, name: str) -> int:
    """Say that labels which are older than a class hold none of it. Returns how many masks are."""
    with editing(Path(root), f"confirming older masks for {name!r}") as writer:
        number = class_id(writer.dataset.classes, name)
        older = [s for s in writer.dataset.with_masks if number in writer.records[s.id].unknown]
        for sample in older:
            unknown = writer.records[sample.id].unknown
            writer.amend(sample, unknown=tuple(one for one in unknown if one != number))
        if number in (history := writer.class_history).added:
            writer.class_history = replace(history, added=history.added | {number: ""})
    return len(older)


def class_id(classes: Classes, name: str) -> int:
    """The id of a class that a person names."""
    if (number := classes.find(name)) is None or number == IGNORE:
        raise InputError(f"There is no class {name!r}. The classes are {', '.join(classes.names)}.")
    return number


def _cleaned(name: str) -> str:
    name = " ".join(name.split())
    if not name or name.startswith("#") or name != name.strip(',"') or set(name) & {":", ";"}:
        raise InputError(
            f"{name!r} cannot name a class. Give a word or two, without colons or semicolons."
        )
    if name.lower() in _RESERVED:
        raise InputError(
            f"{name} has a meaning of its own in annotation tools. Choose another name."
        )
    return name


def _check_free(classes: Classes, name: str, own: int | None = None) -> None:
    if (number := classes.find(name)) is None or number in (IGNORE, own):
        return
    if class_key(classes.names[number]) == class_key(name):
        raise InputError(
            f"There is a class {classes.names[number]!r} already. Choose another name."
        )
    raise InputError(
        f"{name!r} is an earlier name of {classes.names[number]!r}, and still means that in older "
        "points and exports. Choose another name."
    )


def _free_colour(classes: Classes) -> Colour:
    generated = Classes(tuple(map(str, range(IGNORE)))).colours
    taken = {*classes.colours, *classes.labelmap.values()}
    return next(c for c in (*generated[len(classes) :], *generated) if c not in taken)


def _write(writer: LabelWriter, history: ClassHistory, colours: dict[str, Colour]) -> None:
    """Stage the class files, and refuse them unless they read back as they are meant."""
    staging, writer.class_history = writer.staging, history
    (staging / "classes.txt").write_text("".join(f"{n}\n" for n in history.names), encoding="utf-8")
    if writer.dataset.classes.labelmap:
        (staging / "labelmap.txt").write_text(labelmap_text(colours), encoding="utf-8")
    try:
        read_classes(staging)
    except InputError as error:
        cause = str(error).replace(str(staging / "classes.txt"), "classes.txt")
        raise InputError(f"Nothing was changed, as the new {cause}") from error
