"""A request for masks: a folder to hand to colleagues, and how much of it has come back."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from pilotfish.datasets.dataset import Dataset
from pilotfish.labelling.package import SHEET, RequestedImage, write_package
from pilotfish.runs.active_learning import REQUEST, REQUEST_FILE, ActiveLearningRun, RequestRecord
from pilotfish.utils.progress import progress
from pilotfish.utils.shell import quoted

HELD_OUT_REASONS = {"val": "Held out for validation.", "test": "Held out for the final test."}


@dataclass(frozen=True)
class RequestProgress:
    """The ids of a request's images, by what has become of them."""

    labelled: tuple[str, ...]
    skipped: tuple[str, ...]
    pending: tuple[str, ...]

    @property
    def ready(self) -> bool:
        """Whether training can go on: a pool image has come back, or none is awaited."""
        done, awaited = (
            [i for i in ids if i.startswith("train/")] for ids in (self.labelled, self.pending)
        )
        return bool(done) or not awaited


@dataclass(frozen=True)
class Request:
    """A request folder. `files` gives, for each image id, its name in the folder's `images/`."""

    folder: Path
    files: dict[str, str]

    def progress(self, dataset: Dataset) -> RequestProgress:
        """An image that has left the data set counts as skipped."""
        samples = [dataset.by_id[image_id] for image_id in self.files if image_id in dataset.by_id]
        return RequestProgress(
            labelled=tuple(sample.id for sample in samples if sample.labelled),
            skipped=tuple(image_id for image_id in self.files if image_id not in dataset.by_id),
            pending=tuple(sample.id for sample in samples if not sample.labelled),
        )

    def instructions(self, dataset: Dataset) -> str:
        """What to do next."""
        return (
            f"Waiting for {len(self.progress(dataset).pending)} of the {len(self.files)} masks "
            f"requested in {self.folder}\n"
            f"  1. Open {self.folder / SHEET} for the images and the steps in each tool.\n"
            "  2. Label them in CVAT, Label Studio or LabelMe. Part of the batch is enough.\n"
            f"  3. {_import_command(dataset)}\n"
            "  4. Run `lightning fit` again, with the same options."
        )


def write_request(
    run: Path, round_number: int, dataset: Dataset, images: Iterable[RequestedImage]
) -> Request:
    """Write the request for a round. Held-out images that still lack a mask are added to it."""
    held_out = [
        RequestedImage(s, HELD_OUT_REASONS[s.split])
        for s in dataset.asked_held_out
        if not s.labelled
    ]
    images = progress(chain(images, held_out), "Preparing images")
    title = f"Masks for round {round_number}"
    with (owner := ActiveLearningRun(run)).lock():
        return write_request_folder(owner.request_folder(round_number), title, dataset, images)


def write_request_folder(
    folder: Path, title: str, dataset: Dataset, images: Iterable[RequestedImage]
) -> Request:
    """Write a request folder, completely or not at all."""
    with _building(folder) as partial:
        files = write_package(partial, title, dataset, images, _import_command(dataset))
        REQUEST.write(partial / REQUEST_FILE, RequestRecord(files))
    return Request(folder, files)


def read_request(run: Path, round_number: int) -> Request | None:
    """The request for a round, if one was made."""
    path = ActiveLearningRun(run).request_folder(round_number) / REQUEST_FILE
    return Request(path.parent, REQUEST.read(path).files) if path.exists() else None


def _import_command(dataset: Dataset) -> str:
    return f"pilotfish import-labels EXPORT --root {quoted(dataset.root.resolve())}"


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    yield partial
    if folder.exists():  # people may have saved work in it
        earlier = (folder.with_name(f"{folder.name}.earlier-{number}") for number in count(1))
        folder.rename(next(path for path in earlier if not path.exists()))
    partial.rename(folder)
