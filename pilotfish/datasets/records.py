"""A data set's `labelling/` folder: what pilotfish knows about its images and masks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pilotfish.datasets.transaction import RECORDS
from pilotfish.errors import InputError
from pilotfish.utils.files import fingerprint, natural_key, read_text
from pilotfish.utils.stored import Format

SKIPPED = f"{RECORDS}/skipped.txt"
MODEL_LABELLED = f"{RECORDS}/model-labelled.txt"
HOLD_OUT = f"{RECORDS}/holdout.json"


@dataclass(frozen=True)
class HoldOut:
    """What was taken out of the pool for validation and test.

    Attributes:
        spans: The first and last name of each stretch of one folder, margins included.
        asked: The ids of the images to label, for each split that has been served.
        seen: The names in each of those splits that have had their chance to be chosen.
        served: The stretches of the pool that have had theirs. Other footage came later.
    """

    spans: list[list[str]] = field(default_factory=list)
    asked: dict[str, list[str]] = field(default_factory=dict)
    seen: dict[str, list[str]] = field(default_factory=dict)
    served: list[list[str]] | None = None

    @classmethod
    def read(cls, root: Path) -> "HoldOut":
        return _HOLD_OUT_FORMAT.read(root / HOLD_OUT) if (root / HOLD_OUT).exists() else cls()

    def write(self, root: Path) -> None:
        _HOLD_OUT_FORMAT.write(root / HOLD_OUT, self)

    def covered(self, names: Iterable[str]) -> set[str]:
        """The names inside a span, among them frames that a higher sampling rate has added."""
        return within(self.spans, names)

    def check_in_place(self, root: Path, names: Sequence[str]) -> None:
        """Refuse a pool, given by its names, in which a held-out image has another path now."""
        present = set(names)
        asked = (image_id.split("/", 1) for ids in self.asked.values() for image_id in ids)
        gone = {Path(name).name: (split, name) for split, name in asked if name not in present}
        for name in names if gone and self.spans else ():
            if found := gone.get(name.rpartition("/")[2]):
                image, copy = root / "train/images" / name, root / found[0] / "images" / found[1]
                if copy.is_file() and fingerprint(copy) == fingerprint(image):
                    raise InputError(
                        f"{image} was train/images/{found[1]} when it was held out. Masks and "
                        "held-out images are known by their paths, so rename it back."
                    )


_HOLD_OUT_FORMAT = Format(HoldOut, [lambda old: old | {"seen": {}, "served": None}])


def within(spans: Iterable[Sequence[str]], names: Iterable[str]) -> set[str]:
    """The names that lie between the first and last name of a span, in its folder."""
    bounds = defaultdict(list)
    for first, last in spans:
        bounds[first.rpartition("/")[0]].append((natural_key(first), natural_key(last)))
    keyed = ((name, natural_key(name), bounds.get(name.rpartition("/")[0], ())) for name in names)
    return {name for name, key, own in keyed if any(low <= key <= high for low, high in own)}


def read_ids(path: Path) -> frozenset[str]:
    """A list of image ids, one a line. A missing file is an empty list."""
    lines = map(str.strip, read_text(path).splitlines()) if path.exists() else ()
    return frozenset(line for line in lines if line and not line.startswith("#"))


def ids_text(ids: Iterable[str]) -> str:
    """The contents of a list of image ids."""
    return "".join(f"{image_id}\n" for image_id in sorted(ids, key=natural_key))
