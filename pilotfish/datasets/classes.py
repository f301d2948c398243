"""A data set's classes: their names, ids and colours."""

import colorsys
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pilotfish.errors import InputError
from pilotfish.utils.files import folded

Colour = tuple[int, int, int]

IGNORE = 255
IGNORE_NAME = "__ignore__"
IGNORE_COLOUR: Colour = (224, 224, 192)
BLACK: Colour = (0, 0, 0)

_IGNORE_KEYS = {"ignore", "ignored", "void"}


class UnknownClassError(InputError):
    """The annotation at `where` uses `names` that the data set does not declare."""

    names: tuple[str, ...] = ()
    where = ""


def class_key(name: str) -> str:
    """A name as it is compared: `Field_Joint` and `field joint` are one class."""
    return re.sub(r"[\s_]+", " ", folded(name)).strip()


@dataclass(frozen=True)
class Classes:
    """Class names in the order of their ids.

    Attributes:
        names: One name for each id.
        labelmap: The colours in `labelmap.txt`, by the names written there. May be empty.
        aliases: Other names for classes: earlier ones, and those given for one import.
    """

    names: tuple[str, ...]
    labelmap: dict[str, Colour] = field(default_factory=dict, hash=False)
    aliases: dict[str, int] = field(default_factory=dict, hash=False)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _ids(self) -> dict[str, int]:
        declared = {class_key(name): number for number, name in enumerate(self.names)}
        aliases = {class_key(name): number for name, number in self.aliases.items()}
        return dict.fromkeys({"background", *_IGNORE_KEYS}, IGNORE) | declared | aliases

    def find(self, name: str) -> int | None:
        """The id of a name, `IGNORE` for the tools' words for "no class", or None if unknown."""
        return self._ids.get(class_key(name))

    def ids(self, names: Iterable[str], where: object) -> list[int]:
        """The id of each name. `where` says in the error where the names were met."""
        found = [(name, self.find(name)) for name in names]
        if unknown := sorted({name for name, number in found if number is None}):
            error = UnknownClassError(
                f"{where} uses the class {', '.join(map(repr, unknown))}, which classes.txt does "
                "not list. Correct the name, or add it there."
            )
            error.names, error.where = tuple(unknown), str(where)
            raise error
        return [number for _, number in found if number is not None]

    @property
    def background(self) -> int:
        """The id of the class called `background`, or `IGNORE` if there is none."""
        return self._ids["background"]

    @cached_property
    def colours(self) -> tuple[Colour, ...]:
        """One colour for each id: the declared one, or else a generated one."""
        declared = {self.find(name): colour for name, colour in self.labelmap.items()}
        if BLACK not in declared.values():
            declared.setdefault(self.background, BLACK)
        return tuple(declared.get(number, _generated_colour(number)) for number in range(len(self)))


def _generated_colour(number: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(
        0.75 + 0.381966 * number, 0.88 - 0.13 * (number // 5 % 3), 0.98 - number / 600
    )
    return round(255 * red), round(255 * green), round(255 * blue)
