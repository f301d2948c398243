"""A pool's footage as people know it: whole videos, and folders of stills."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pilotfish.datasets.dataset import Dataset
from pilotfish.datasets.sampling import frame_folder, frame_name, pick_frame
from pilotfish.errors import InputError
from pilotfish.media.sources import Source
from pilotfish.media.video import VIDEO_SUFFIXES, Video
from pilotfish.utils.files import list_files, natural_key


@dataclass(frozen=True)
class Dive:
    """A folder below `train/images/`, with the video that its frames came from, if any."""

    folder: str
    stills: tuple[str, ...]
    video: Source | None

    @property
    def name(self) -> str:
        return self.video.name if self.video else self.folder

    def images(self) -> list[str]:
        """The id of every frame, whether or not it has been taken from the video."""
        if not self.video:
            return list(self.stills)
        frames = range(self.video.reader.frame_count)
        return [f"train/{frame_name(self.video.name, index)}" for index in frames]

    def frame_of(self, image: str) -> int | None:
        """The index in the video of an image's id."""
        if self.video and (number := re.search(r"_(\d+)\.jpg$", image)):
            index = int(number[1])
            is_own = image == f"train/{frame_name(self.video.name, index)}"
            return index if is_own and index < self.video.reader.frame_count else None
        return None


def find_dives(dataset: Dataset) -> dict[str, Dive]:
    """The pool's dives by their folders, held-out stretches and skipped images included."""
    images = dataset.root / "train" / "images"
    videos = {frame_folder(name): name for name in list_files(images, VIDEO_SUFFIXES)}
    stills = defaultdict(list)
    for sample in (*dataset.train, *dataset.unused):
        if sample.split == "train":
            stills[sample.folder].append(sample.id)
    return {
        folder: Dive(
            folder,
            tuple(sorted(stills[folder], key=natural_key)),
            _source(images, videos[folder]) if folder in videos else None,
        )
        for folder in sorted(stills, key=natural_key)
    }


def held_out_stretches(dataset: Dataset, folder: str, images: list[str]) -> list[tuple[int, int]]:
    """The first and last position of each, among the `images` of the dive in a folder."""

    def position(search: Callable[..., int], name: str) -> int:
        return search(images, natural_key(f"train/{name}"), key=natural_key)

    own = (span for span in dataset.hold_out.spans if span[0].rpartition("/")[0] == folder)
    return [(position(bisect_left, a), position(bisect_right, b) - 1) for a, b in own]


def why_closed(dataset: Dataset, image: str) -> str:
    """Why a frame of the pool takes no label, or an empty string."""
    if image in dataset.skipped:
        return "This image is marked as unusable."
    if image.startswith("train/") and dataset.hold_out.covered([image.removeprefix("train/")]):
        return "This stretch is held out to test the model, so it takes no labels."
    return ""


def take_frame(dataset: Dataset, dive: Dive, image: str) -> None:
    """Make a frame of a video an image of the pool, so that it can be labelled."""
    if reason := why_closed(dataset, image):
        raise InputError(reason)
    if dive.video is None or (index := dive.frame_of(image)) is None:
        raise InputError(f"{image} is not an image of {dataset.root}.")
    reader = cast(Video, dive.video.reader)
    pick_frame(dataset.root, dataset.root / "train" / "images", dive.video.name, reader, index)


def _source(images: Path, video: str) -> Source:
    return Source(video, frame_folder(video), images / video, "video")
