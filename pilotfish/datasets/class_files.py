"""`classes.txt` for the names and ids of classes, and CVAT's `labelmap.txt` for their colours."""

import re
from pathlib import Path

from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.classes import IGNORE, Classes, Colour, class_key
from pilotfish.errors import InputError
from pilotfish.utils.files import RUN_FILE, read_text

_HEADING = re.compile(
    r"#.*|.*:|(the |list of )?(class|label|categor[yi]|name)(e?s)?([ _]?(list|names?))?",
    re.IGNORECASE,
)

_LABELMAP_LINE = re.compile(r"(.+?)\s*:\s*(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})\s*(?::.*)?")


def read_classes(root: Path) -> Classes:
    """Read `classes.txt` in a data set's folder, and `labelmap.txt` if it is there.

    Earlier names of a class still find it.
    """
    path = root / "classes.txt"
    if not path.is_file():
        nearby = [root.parent, *(path.parent for path in sorted(root.glob("*/classes.txt")))]
        found = next((folder for folder in nearby if (folder / path.name).is_file()), None)
        if (root / RUN_FILE).is_file():
            remedy = "That folder is a run. Give the data set's folder."
        elif found:
            remedy = f"There is one in {found}: give that folder, if it is the data set."
        else:
            remedy = "Write the class names in it, one a line; the first line is class 0."
        raise InputError(f"{path} is missing. {remedy}")
    names, labelmap = read_class_names(path), root / "labelmap.txt"
    colours = read_labelmap(labelmap) if labelmap.is_file() else {}
    return Classes(names, colours, ClassHistory.read(root).aliases(names))


def read_class_names(path: Path) -> tuple[str, ...]:
    """The names in a `classes.txt`. Anything that could shift their ids is refused."""
    # A spreadsheet pads a single column with separators and may quote it.
    names = [
        " ".join(line.strip(",;\t \xa0").strip('"').split())
        for line in read_text(path).splitlines()
    ]
    while names and not names[-1]:
        names.pop()
    if not 0 < len(names) <= IGNORE:
        raise InputError(
            f"{path} lists {len(names)} classes. Give from 1 to {IGNORE} names, one a line."
        )
    numbered = _are_numbered(names)
    seen: dict[str, int] = {}
    for line, name in enumerate(names, 1):
        if not name:
            problem = "is blank, which would shift the ids of the classes below it. Delete the line"
        elif name.startswith("#") or (
            line == 1 and (_HEADING.fullmatch(name) or name.startswith("sep="))
        ):
            problem = f"looks like a heading ({name!r}), and would take a class id. Delete the line"
        elif numbered or re.search("[;:]" if len(names) > 1 else "[,;:]", name):
            problem = f"holds more than a name ({name!r}). Leave out ids, colons and semicolons"
        elif seen.setdefault(class_key(name), line) != line:
            problem = (
                f"repeats {name!r} from line {seen[class_key(name)]}. Give each class its own name"
            )
        else:
            continue
        raise InputError(f"{path}, line {line}, {problem}.")
    return tuple(names)


def _are_numbered(names: list[str]) -> bool:
    """Whether the lines carry ids, as in `0 water` or `water,0`, perhaps below a heading."""
    found = [re.search(r"^\d+(?=[\s,;:.)])|(?<=[,;:])\s*\d+$", name) for name in names]
    ids = [int(match[0]) for match in found if match]
    return all(found[1:]) and len(ids) > 1 and ids[0] <= 1 and ids == sorted(set(ids))


def read_labelmap(path: Path) -> dict[str, Colour]:
    """Colours by name, from lines such as `pipe:255,0,0::`."""
    colours: dict[str, Colour] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (line := line.replace('"', "").strip().strip(",;")) or line.startswith("#"):
            continue
        if line.endswith(":::"):  # Datumaro leaves out the colours where they are Pascal VOC's
            line = f"{line[:-2]}{','.join(map(str, _voc_colour(len(colours))))}"
        match = _LABELMAP_LINE.fullmatch(line)
        if not match or max(colour := (int(match[2]), int(match[3]), int(match[4]))) > 255:
            raise InputError(
                f"{path}, line {number}: {line!r} should read name:red,green,blue:: with values up "
                "to 255."
            )
        for name, taken in colours.items():
            if (taken == colour) != (class_key(name) == class_key(match[1])):
                raise InputError(
                    f"{path}, line {number}: {line!r} clashes with the line for {name!r}. "
                    "Each name needs one colour of its own."
                )
        colours[match[1]] = colour
    return colours


def labelmap_text(colours: dict[str, Colour]) -> str:
    """The contents of a `labelmap.txt`."""
    lines = [f"{name}:{red},{green},{blue}::\n" for name, (red, green, blue) in colours.items()]
    return "# label:color_rgb:parts:actions\n" + "".join(lines)


def _voc_colour(number: int) -> list[int]:
    """The number's bits are dealt to red, green and blue in turn, highest place first."""
    return [sum((number >> 3 * i + part & 1) << 7 - i for i in range(3)) for part in range(3)]
