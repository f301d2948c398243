"""A run and its data set as the routes see them: read again only when their files have changed."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from pilotfish.active_learning.questions import Questions
from pilotfish.datasets.dataset import Dataset, Sample, open_dataset
from pilotfish.datasets.points import POINTS
from pilotfish.datasets.transaction import RECORDS
from pilotfish.errors import InputError
from pilotfish.labelling.dives import Dive, find_dives, take_frame, why_closed
from pilotfish.labelling.request import Request, read_request
from pilotfish.labelling.worklist import Wanted, worklist
from pilotfish.media.frames import ArrayFrame, Frame
from pilotfish.media.images import image_size, read_image
from pilotfish.media.sources import Source
from pilotfish.runs.active_learning import POOL_FILE, REQUEST_FILE, ActiveLearningRun, PoolState
from pilotfish.studio.app import Studio
from pilotfish.studio.worker import Worker
from pilotfish.utils import files


def stamp(paths: Iterable[Path]) -> int:
    """Changes when one of the files or folders does, or comes or goes."""
    return hash(tuple(map(files.stamp, paths)))


@dataclass(frozen=True)
class Snapshot:
    """The run and the data set at one moment, but for the points."""

    run: ActiveLearningRun
    state: PoolState

    @cached_property
    def dataset(self) -> Dataset:
        """Listing a large pool takes long enough to delay an answer, so questions do without."""
        return open_dataset(self.state.root)

    @cached_property
    def request(self) -> Request | None:
        return read_request(self.run.folder, len(self.state.selections))

    @cached_property
    def worklist(self) -> list[Wanted]:
        return [] if self.state.simulation else worklist(self.dataset, self.state, self.request)

    @cached_property
    def dives(self) -> dict[str, Dive]:
        return find_dives(self.dataset)


class Session:
    """`model` is the process that holds the run's network."""

    def __init__(self, folder: Path, studio: Studio) -> None:
        self.studio, self.questions, self.model = studio, Questions(folder), Worker()
        self.run, self.root = self.questions.run, self.questions.root
        if not self.root.is_dir():
            raise InputError(
                f"The run's data set, {self.root}, is not there. If it has moved, run "
                "`lightning fit` once with the new --data.root."
            )
        self._lock, self._edits = threading.Lock(), 0
        self._held: tuple[int, Snapshot] | None = None
        self._dives: dict[str, Dive] = {}
        self.is_simulation = self.now().state.simulation

    def masks_stamp(self) -> int:
        """Changes with the classes, masks and regions."""
        records = self.root / RECORDS
        lists = ("classes.json", "masks.json", "ignored.json", "holdout.json", "skipped.txt")
        classes = self.root / "classes.txt", self.root / "labelmap.txt"
        return stamp((*classes, *(records / name for name in lists)))

    def labels_stamp(self) -> int:
        """Changes with those and the points."""
        return hash((self.masks_stamp(), stamp([self.root / POINTS])))

    def snapshot_stamp(self) -> int:
        """Changes whenever `now` would."""
        requests = self.run.folder.glob(f"requests/round-*/{REQUEST_FILE}")
        run = stamp([self.run.folder / POOL_FILE, *sorted(requests)])
        return hash((self.masks_stamp(), run, self._edits))

    def now(self) -> Snapshot:
        with self._lock:
            at = self.snapshot_stamp()
            if not self._held or self._held[0] != at:
                state = self.run.state
                assert state is not None
                self._held = at, Snapshot(self.run, state)
            return self._held[1]

    def changed(self) -> None:
        """Say that this process has changed something that the stamps do not show."""
        self._edits += 1

    def check_writable(self) -> None:
        if self.is_simulation:
            raise InputError("This run is a simulation, so its labels cannot be changed here.")

    def dive(self, folder: str) -> Dive:
        """A video's reader is kept, as it has gone through the whole file."""
        if (found := self.now().dives.get(folder)) is None:
            raise InputError(f"There is no dive {folder!r} in {self.root}.")
        return self._dives.setdefault(folder, found) if found.video else found

    def size(self, image: str) -> tuple[int, int]:
        """The width and height of an image, or of a frame that is still in its video."""
        if in_video := self._in_video(image):
            return in_video[0].reader.width, in_video[0].reader.height
        return image_size(self.questions.path_of(image))

    def frame(self, image: str) -> Frame:
        """The pixels of either."""
        if in_video := self._in_video(image):
            return self.studio.seeker.frame(*in_video)
        return _read(path := self.questions.path_of(image), stamp([path]))

    def take(self, image: str) -> Sample:
        """The sample that is about to get a label. A frame is first taken from its video."""
        self.check_writable()
        now = self.now()
        if reason := why_closed(now.dataset, image):
            raise InputError(reason)
        if image.startswith("train/") and _folder(image) in now.dives:
            dive = self.dive(_folder(image))
            if dive.frame_of(image) is not None:
                take_frame(now.dataset, dive, image)
            if image not in now.dataset.by_id:
                self.changed()
        return self.now().dataset.sample(image)

    def _in_video(self, image: str) -> tuple[Source, int] | None:
        if not image.startswith("train/") or self.questions.has_image(image):
            return None
        index = (dive := self.dive(_folder(image))).frame_of(image)
        return (dive.video, index) if dive.video and index is not None else None


def _folder(image: str) -> str:
    return image.partition("/")[2].rpartition("/")[0]


@lru_cache(8)
def _read(path: Path, _: int) -> Frame:
    return ArrayFrame(0, 0.0, read_image(path))
