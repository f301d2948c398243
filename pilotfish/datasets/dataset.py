"""A data set: `classes.txt` and `{train,val,test}/{images,masks}/`, where `train` is the pool."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.class_history import ClassHistory
from pilotfish.datasets.classes import IGNORE, Classes
from pilotfish.datasets.ignored import Region, read_regions, region_mask
from pilotfish.datasets.masks import MASK_SUFFIXES, present_ids, read_mask
from pilotfish.datasets.points import POINTS, Point, PointStore
from pilotfish.datasets.provenance import ANSWERS, MaskRecord, Provenance
from pilotfish.datasets.records import MODEL_LABELLED, SKIPPED, HoldOut, read_ids
from pilotfish.datasets.sampling import check_not_renamed, frame_folder, sample_video
from pilotfish.datasets.transaction import finish_transaction
from pilotfish.errors import InputError
from pilotfish.media.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES, unread_photos
from pilotfish.media.video import VIDEO_SUFFIXES
from pilotfish.utils.files import fingerprint, folded, list_files

log = logging.getLogger(__name__)

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Sample:
    """One image. `name` is its path below `images/`, and `mask_name` its mask's, if it had one."""

    root: Path
    split: Split
    name: str
    mask_name: str | None = None

    @property
    def id(self) -> str:
        """Stays the same when other images come and go, or the data set moves."""
        return f"{self.split}/{self.name}"

    @property
    def folder(self) -> str:
        """Its video's or its own folder below `images/`. Empty at the top."""
        return self.name.rpartition("/")[0]

    @property
    def labelled(self) -> bool:
        return self.mask_name is not None

    @property
    def image(self) -> Path:
        return self.root / self.split / "images" / self.name

    @property
    def new_mask(self) -> Path:
        """Where an imported mask goes. It takes precedence over a mask of any other name."""
        return self.root / self.split / "masks" / f"{_stem(self.name)}.png"

    @property
    def mask(self) -> Path:
        return (
            self.root / self.split / "masks" / self.mask_name if self.mask_name else self.new_mask
        )


@dataclass(frozen=True)
class Dataset:
    """The files of a data set as they were when it was opened. Samples are in natural name order.

    Attributes:
        train: The pool, labelled or not, without skipped and held-out images.
        unused: Skipped images, and pool images that are held out or lie next to those.
        skipped: The ids of images that people marked as unusable.
        model_labelled: The ids of masks that a model made and no person has checked.
        frames_per_s: The rate at which videos were sampled, or None if all frames are listed.
        regions: Parts of the picture that are left out of training, scoring and questions.
    """

    root: Path
    classes: Classes
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    unused: tuple[Sample, ...]
    skipped: frozenset[str]
    model_labelled: frozenset[str]
    hold_out: HoldOut
    frames_per_s: float | None
    class_history: ClassHistory
    provenance: Provenance
    regions: tuple[Region, ...]

    @cached_property
    def by_id(self) -> dict[str, Sample]:
        """The samples in use."""
        return {sample.id: sample for sample in (*self.train, *self.val, *self.test)}

    @property
    def asked_held_out(self) -> tuple[Sample, ...]:
        """The validation and test images that were chosen to be labelled."""
        ids = (image_id for ids in self.hold_out.asked.values() for image_id in ids)
        return tuple(self.by_id[image_id] for image_id in ids if image_id in self.by_id)

    @property
    def with_masks(self) -> list[Sample]:
        """Every sample that has a mask, in use or not."""
        return [sample for sample in (*self.by_id.values(), *self.unused) if sample.labelled]

    def sample(self, image_id: str) -> Sample:
        """The sample in use that has an id."""
        if image_id not in self.by_id:
            raise InputError(f"{image_id} is not among the images in use in {self.root}.")
        return self.by_id[image_id]

    def read_mask(self, sample: Sample) -> np.ndarray:
        """The class ids of a labelled sample as they are stored, aligned with its upright image."""
        return read_mask(sample.mask, self.classes, sample.image)

    def read_answer(self, sample: Sample, version: str) -> np.ndarray:
        """One of the masks that people have given for an image."""
        return read_mask(self.root / ANSWERS / sample.id / version, self.classes, sample.image)

    def read_truth(self, sample: Sample) -> np.ndarray:
        """The mask to train on and score by: no ignored region, nor what labellers dispute."""
        mask = self.read_mask(sample)
        for rival in self.record(sample).rivals:
            other = self.read_answer(sample, rival.version)
            mask[(mask != other) & (other != IGNORE)] = IGNORE
        if self.regions:
            mask[self.ignored(sample, *mask.shape[::-1])] = IGNORE
        return mask

    def unknown_classes(self, label: Sample | Point) -> np.ndarray:
        """For each class, whether a sample's mask or a point is older, and so silent about it."""
        if isinstance(label, Point):
            later = self.class_history.later_than(label.time, self.classes.names)
            unknown = tuple(later - {label.class_id(self.classes)})
        else:
            unknown = self.record(label).unknown if label.labelled else ()
        silent = np.zeros(len(self.classes), bool)
        silent[list(unknown)] = True
        return silent

    def ignored(self, sample: Sample, width: int, height: int) -> np.ndarray:
        """Which cells of a grid over an image touch an ignored region, ``(height, width)``."""
        return region_mask((r for r in self.regions if r.holds_for(sample.name)), width, height)

    def record(self, sample: Sample) -> MaskRecord:
        """What is known about a labelled sample's mask, such as the classes that it is older than.

        A mask that was edited in place has been revisited, and starts afresh.
        """
        file = fingerprint(sample.mask)
        record = self.provenance.masks.get(sample.id, MaskRecord(file))
        if record.file != file:
            return MaskRecord(file)
        if added := set(self.class_history.unrecorded(self.classes.names)):
            added -= set(present_ids(self.read_mask(sample)))
        unknown = sorted(n for n in {*record.unknown, *added} if n < len(self.classes))
        return replace(record, unknown=tuple(unknown))

    def caveats(self, samples: Iterable[Sample]) -> list[str]:
        """All else that decides what these samples' labels teach, as lines for a digest."""
        records = {sample.id: self.record(sample) for sample in samples if sample.labelled}
        return [
            *map(repr, self.regions),
            *filter(None, self.class_history.added.values()),
            *(f"{i} {r.unknown} {r.rivals}" for i, r in records.items() if r.unknown or r.rivals),
        ]

    def current_provenance(self) -> Provenance:
        """The records of all masks, brought up to date with the files and `classes.txt`."""
        return replace(self.provenance, masks={s.id: self.record(s) for s in self.with_masks})


def open_dataset(root: Path | str, frames_per_s: float | None = None) -> Dataset:
    """List a data set, without opening its images.

    With `frames_per_s`, videos below `images/` are sampled first. Frames taken earlier at another
    rate are then left out, unless they have a mask or a point.
    """
    root = Path(root)
    if not root.is_dir():
        raise InputError(
            f"{root} is not a folder. Give the one with classes.txt and train/images/."
        )
    if frames_per_s is not None and not 0 < frames_per_s < np.inf:
        raise InputError(f"frames_per_s is {frames_per_s}. Give a rate above 0, such as 1.")
    finish_transaction(root)
    classes = read_classes(root)
    listed = {split: _list_split(root, split, frames_per_s) for split in SPLITS}
    if not any(listed.values()):
        raise InputError(
            f"{root / 'train' / 'images'} holds no images. Put images or videos in it; videos are "
            "sampled by `lightning fit`."
        )
    hold_out = HoldOut.read(root)
    hold_out.check_in_place(root, [sample.name for sample in listed["train"]])
    history = ClassHistory.read(root)
    if (root / POINTS).exists() or any(s.labelled for split in listed.values() for s in split):
        history.check(root, classes)
    elif history.names != classes.names:  # until the first label, the list may change freely
        history, classes = ClassHistory(), replace(classes, aliases={})
    skipped = read_ids(root / SKIPPED)
    out = skipped | {f"train/{name}" for name in hold_out.covered(s.name for s in listed["train"])}
    train, val, test = (tuple(s for s in listed[split] if s.id not in out) for split in SPLITS)
    unused = tuple(s for samples in listed.values() for s in samples if s.id in out)
    return Dataset(
        root,
        classes,
        train,
        val,
        test,
        unused,
        skipped,
        read_ids(root / MODEL_LABELLED),
        hold_out,
        frames_per_s,
        history,
        Provenance.read(root),
        read_regions(root),
    )


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _list_split(root: Path, split: Split, frames_per_s: float | None) -> list[Sample]:
    folder = root / split / "images"
    files = list_files(folder, IMAGE_SUFFIXES + VIDEO_SUFFIXES + UNREAD_SUFFIXES)
    if unread := unread_photos(files):
        raise InputError(
            f"{folder / unread[0]} is in a format that cannot be read. Convert it to one of "
            f"{' '.join(IMAGE_SUFFIXES)}, or move it out of the data set."
        )
    names = [name for name in files if name.lower().endswith(IMAGE_SUFFIXES)]
    videos = [name for name in files if name.lower().endswith(VIDEO_SUFFIXES) and frames_per_s]
    check_not_renamed(folder, names, videos)
    frames = {f for video in videos for f in sample_video(root, folder, video, frames_per_s or 0)}
    if not frames.issubset(names):
        names = list_files(folder, IMAGE_SUFFIXES)
    masks = _pair_masks(root / split, names)
    sampled = {frame_folder(video) for video in videos}
    stale = {n for n in names if n.rpartition("/")[0] in sampled} - frames - masks.keys()
    pointed = {point.image for point in PointStore(root).points().values()} if stale else set()
    return [
        Sample(root, split, name, masks.get(name))
        for name in names
        if name not in stale or f"{split}/{name}" in pointed
    ]


def _pair_masks(folder: Path, images: list[str]) -> dict[str, str]:
    """The mask of each image that has one: `a.jpg` takes `a.png`, `a.bmp` or `a.jpg.png`."""
    owners: dict[str, str] = {}
    for name in images:
        if (other := owners.setdefault(folded(_stem(name)), name)) != name:
            raise InputError(
                f"{other} and {name} in {folder / 'images'} would share one mask. Rename one."
            )
    owners = {folded(name): name for name in images} | owners
    masks: dict[str, str] = {}
    strays = []
    names = list_files(folder / "masks", MASK_SUFFIXES)
    for name in sorted(
        names, key=lambda name: MASK_SUFFIXES.index(f".{name.lower().split('.')[-1]}")
    ):
        if (image := owners.get(folded(_stem(name)))) is None:
            strays.append(name)
        elif image not in masks or name == f"{_stem(image)}.png":
            masks[image] = name
    if strays and not masks and images:
        raise InputError(
            f"No mask in {folder / 'masks'}, such as {strays[0]}, is named like an image, such as "
            f"{images[0]}. Give each its image's path and name, or move them out and bring them in "
            "with `pilotfish import-labels`."
        )
    _check_folders_in_place(folder, strays, images, masks)
    if strays:
        log.warning("%d masks in %s have no image, such as %s.", len(strays), folder, strays[0])
    return masks


def _check_folders_in_place(
    split: Path, strays: list[str], images: list[str], masks: dict[str, str]
) -> None:
    """Refuse masks whose images seem to have moved to another folder without them."""
    folders = {name.rpartition("/")[0] for name in images}
    if left := [name for name in strays if name.rpartition("/")[0] not in folders]:
        unlabelled = {Path(name).stem: name for name in images if name not in masks}
        for mask in left:
            if image := unlabelled.get(Path(mask).stem):
                raise InputError(
                    f"{split / 'masks' / mask} has no image, and one of that name, such as "
                    f"images/{image}, has no mask. If a folder was renamed, rename it back. If "
                    "not, move out the masks with no image."
                )
