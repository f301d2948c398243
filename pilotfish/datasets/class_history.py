"""What a data set's classes were when labels were made, so that those keep their meaning."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pilotfish.datasets.classes import Classes, class_key
from pilotfish.datasets.transaction import RECORDS
from pilotfish.errors import InputError
from pilotfish.utils.stored import Format

CLASS_HISTORY = f"{RECORDS}/classes.json"


def timestamp() -> str:
    """The present time, in ISO 8601 and UTC, so that such texts sort by age."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class ClassHistory:
    """The classes as pilotfish last saw them.

    Attributes:
        names: In the order of their ids. Empty if nothing is recorded yet.
        former: The id for each name that a class once had, or that was merged into it.
        added: For each class that came after the first labels, its `timestamp`. That is empty
            once a person has said that older labels hold none of it.
    """

    names: tuple[str, ...] = ()
    former: dict[str, int] = field(default_factory=dict)
    added: dict[int, str] = field(default_factory=dict)

    @classmethod
    def read(cls, root: Path) -> "ClassHistory":
        return _FORMAT.read(path) if (path := root / CLASS_HISTORY).exists() else cls()

    def write(self, root: Path) -> None:
        _FORMAT.write(root / CLASS_HISTORY, self)

    def unrecorded(self, names: tuple[str, ...]) -> range:
        """The ids that have been added to `classes.txt` since."""
        return range(len(self.names) or len(names), len(names))

    def later_than(self, time: str, names: tuple[str, ...]) -> set[int]:
        """The ids of the classes that were not yet on offer at a `timestamp`, if that is known."""
        added = {n for n, when in self.added.items() if time < when and n < len(names)}
        return added | set(self.unrecorded(names)) if time else set()

    def aliases(self, names: tuple[str, ...]) -> dict[str, int]:
        """The id for each earlier name, now that the classes are called `names`."""
        taken = set(map(class_key, names))
        earlier = self.former | {name: number for number, name in enumerate(self.names)}
        return {
            name: number
            for name, number in earlier.items()
            if class_key(name) not in taken and number < len(names)
        }

    def now(self, names: tuple[str, ...]) -> "ClassHistory":
        """The history once the classes are called `names`."""
        added = {number: when for number, when in self.added.items() if number < len(names)}
        added |= dict.fromkeys(self.unrecorded(names), timestamp())
        return ClassHistory(names, self.aliases(names), added)

    def check(self, root: Path, classes: Classes) -> None:
        """Classes may be renamed, or added at the end. A name with another id now is refused."""
        now = {class_key(name): number for number, name in enumerate(classes.names)}
        for number, name in enumerate(self.names):
            if now.get(class_key(name), number) != number:
                raise InputError(
                    f"{root / 'classes.txt'} has moved {name!r} from line {number + 1}, which "
                    "would change the meaning of the masks. Restore the order "
                    f"({', '.join(self.names)}), and add new classes at the end. If you "
                    f"renumbered the masks too, delete {root / CLASS_HISTORY}."
                )
        for name, number in self.former.items():
            if now.get(class_key(name), number) != number:
                raise InputError(
                    f"{name!r} is an earlier name of {self.names[number]!r}, and still means that "
                    "in older points and exports. Choose another name."
                )


_FORMAT = Format(ClassHistory, [lambda old: old | {"former": {}, "added": {}}])
