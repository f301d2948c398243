"""The names under which images go out to annotation tools, and matching what comes back."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pilotfish.datasets.dataset import SPLITS, Dataset, Sample
from pilotfish.datasets.masks import MASK_SUFFIXES
from pilotfish.datasets.transaction import RECORDS, dataset_lock
from pilotfish.errors import InputError
from pilotfish.media.names import Key, NameMatcher, path_key
from pilotfish.utils.files import fingerprint, folded
from pilotfish.utils.stored import Format

_SENT = f"{RECORDS}/sent.json"
_SAFE_STEM = re.compile(r"\w[\w.-]{0,79}", re.ASCII)  # what no tool renames or cuts short
_LAYOUT = {"images", "masks"}


@dataclass(frozen=True)
class _Sent:
    ids: dict[str, str] = field(default_factory=dict)  # by outgoing stem
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # on offer, by image id
    masks: dict[str, str] = field(default_factory=dict)  # the fingerprint of the mask that it had


_SENT_FORMAT = Format(_Sent, [lambda old: old | {"classes": {}, "masks": {}}], indent=None)


class Names:
    """Maps between a data set's samples and file names."""

    def __init__(self, dataset: Dataset) -> None:
        self._root, self._classes = dataset.root, dataset.classes.names
        self._before, self._now = _read_sent(dataset.root), _Sent()
        self._sent = dict(self._before.ids)
        everything = (*dataset.by_id.values(), *dataset.unused)
        copies = {f"train/{s.name}" for s in everything if s.split != "train"}
        originals = copies & {s.id for s in dataset.unused} - dataset.skipped
        self._by_id = {s.id: s for s in everything if s.id not in originals}
        known = [(_path_key(s.id, _own_stem(s)), s) for s in self._by_id.values()]
        self._matcher = NameMatcher(known)
        self._folders = {folder for key, _ in known for folder in key[:-1]}

    def outgoing(self, sample: Sample) -> str:
        """A file stem for a flat folder: the image's own if unique and safe, else tagged."""
        stem = _own_stem(sample)
        unique = len(self._matcher.matches((_key(stem),))) == 1
        free = self._sent.get(stem, sample.id) == sample.id
        if not (unique and free and _SAFE_STEM.fullmatch(stem)):
            readable = re.sub(r"[^\w-]+", "_", _key(stem), flags=re.ASCII).strip("_-")[:60]
            stem = f"{readable or 'image'}-{hashlib.sha256(sample.id.encode()).hexdigest()[:8]}"
        self._sent[stem] = self._now.ids[stem] = sample.id
        self._now.classes[sample.id] = self._classes
        if sample.labelled:
            self._now.masks[sample.id] = fingerprint(sample.mask)
        return stem

    def sent_classes(self, sample: Sample) -> tuple[str, ...] | None:
        """The classes that were on offer when the image last went out, if that is known."""
        return self._before.classes.get(sample.id)

    def sent_mask(self, sample: Sample) -> str | None:
        """The fingerprint of the mask that last went out with the image."""
        return self._before.masks.get(sample.id)

    def save(self) -> None:
        """Record the outgoing names, so that they still match when the data set has grown."""
        with dataset_lock(self._root):
            old, new = _read_sent(self._root), self._now
            sent = _Sent(old.ids | new.ids, old.classes | new.classes, old.masks | new.masks)
            _SENT_FORMAT.write(self._root / _SENT, sent)

    def find(self, name: str) -> Sample:
        """The image that a tool's name or path stands for."""
        for stem in _stems(name.replace("\\", "/").rpartition("/")[2]):
            sent = self._by_id.get(self._sent.get(stem, ""))
            found = self._matcher.matches(_path_key(name, stem), self._fits)
            if sent and (sent in found or not found):
                return sent
            best = [sample for sample in found if _own_stem(sample) == stem] or found
            if len(best) == 1:
                return best[0]
            if best:
                raise InputError(
                    f"{name} could be {best[0].id} or {best[1].id}. "
                    "Keep the image's folders in its name, as in the data set."
                )
        raise InputError(f"{name} matches no image in {self._root}. Name it like its image.")

    def _fits(self, given: Key, own: Key) -> bool:
        """Folders of an export's own do no harm, unlike those of another part of the data set."""
        if not own or given[-1] not in self._folders:
            return True
        if len(own) > 1:
            return given[-1] in SPLITS
        return own[0] != "train" or given[-1] not in SPLITS


def _path_key(path: str, stem: str) -> Key:
    folders = map(_key, path_key(path)[:-1])
    return *(folder for folder in folders if folder not in _LAYOUT), _key(stem)


def _own_stem(sample: Sample) -> str:
    return _stem(sample.name.rpartition("/")[2])


def _read_sent(root: Path) -> _Sent:
    return _SENT_FORMAT.read(root / _SENT) if (root / _SENT).exists() else _Sent()


def _stem(file: str) -> str:
    return file.rpartition(".")[0] if file.lower().endswith(MASK_SUFFIXES) else file


def _key(stem: str) -> str:
    """A stem as it is compared. Label Studio makes spaces underscores and drops other marks."""
    return re.sub(r"[^\w.-]", "", folded(stem).replace(" ", "_"))


def _stems(file: str) -> Iterator[str]:
    """The stem, and then without what tools add: a second suffix, an upload's tag, `_mask`."""
    yield (stem := _stem(file))
    yield (stem := _stem(stem))
    yield (stem := re.sub(r"^[0-9a-f]{8}-", "", stem))
    yield re.sub(r"[_.-](mask|label|seg|gt)$", "", stem, flags=re.IGNORECASE)
