"""An active-learning run: what it has asked for and measured, its tables and its model."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import yaml

from pilotfish.datasets.points import split_point_id
from pilotfish.errors import FileInUse
from pilotfish.runs.base import CONFIG_FILE, Run, settings_of
from pilotfish.utils.files import RUN_FILE, atomic_path, read_text
from pilotfish.utils.stored import Format
from pilotfish.utils.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

CHECKPOINT = "checkpoints/last.ckpt"
REQUEST_FILE = "request.json"

QUESTIONS_FILE = "questions.csv"
POOL_FILE = "pool.json"

Unit = Literal["images", "points"]

_IMAGES_FILE, _FINDINGS_FILE = "images.json", "findings.json"
_SELECTION_COLUMNS = ["round", "action", "image", "score", "reason"]
_ROUND_COLUMNS = ("labelled_train", "labelled_val", "val_miou", "test_miou", "labelled_test")
_LATER_COLUMNS = (
    *("labelled_points", "test_points", "clicks"),
    *("val_miou_low", "val_miou_high", "test_miou_low", "test_miou_high"),
)


@dataclass(frozen=True)
class Query:
    """An image or a point that was chosen, or an image that was set aside.

    Attributes:
        score: None where no model was involved.
        weight: For a held-out point, the inverse of the chance with which it was drawn.
    """

    id: str
    reason: str
    score: float | None = None
    weight: float | None = None


@dataclass(frozen=True)
class Selection:
    """What was decided before a round: the images to label, and those to leave out from then on."""

    chosen: tuple[Query, ...] = ()
    set_aside: tuple[Query, ...] = ()


@dataclass(frozen=True)
class RoundResult:
    """A trained round. An IoU runs from 0 to 1, and is None where there is no truth for it.

    Attributes:
        number: Counts from 1.
        labelled_test: Test masks that were asked for, and so count towards the budget.
        test_iou: For each class name.
        masks: A digest of the classes and of every image, mask and point that the round used.
        labelled_points: Answers about pool images, "cannot tell" among them.
        test_points: Answers about test images.
        points_seen: How many points the data set held, in use or not.
        clicks: What the training labels cost: one for a point, and a mask's polygon vertices.
        val_miou_low: With `val_miou_high`, the 95% interval. Likewise for test.
    """

    number: int
    labelled_train: int
    labelled_val: int
    labelled_test: int
    val_miou: float | None
    test_miou: float | None
    test_iou: dict[str, float | None]
    masks: str
    labelled_points: int = 0
    test_points: int = 0
    points_seen: int = 0
    clicks: int | None = None
    val_miou_low: float | None = None
    val_miou_high: float | None = None
    test_miou_low: float | None = None
    test_miou_high: float | None = None


@dataclass(frozen=True)
class PoolState:
    """The whole of a run's progress. Each change replaces the file, so a kill loses no decision.

    Attributes:
        root: The data set.
        budget: The most masks, or answers about points, that the run may ask for.
        inputs: A digest of the pool, and in a simulation of the whole data set.
        held_out: The validation and test images that the run asked for at its start.
        test_images: A digest of the test images that `leaks` was found for.
        leaks: Pool images that are kept out, each with the test image that it copies.
        selections: One for each round, made before it is trained.
        restored: How many of the selections have had their set-aside images put back.
        finished: Why the run has ended. Empty while it goes on.
        val_is_pool: Whether validation masks are asked for, like training masks.
        last_round: Beyond the option `rounds`, where a higher budget needed more.
        round_size: How many new answers about points make a round worth training.
    """

    root: str
    strategy: str
    simulation: bool
    budget: int
    inputs: str
    held_out: list[str]
    test_images: str
    leaks: dict[str, str]
    selections: tuple[Selection, ...] = ()
    rounds: tuple[RoundResult, ...] = ()
    restored: int = 0
    finished: str = ""
    val_is_pool: bool = False
    unit: Unit = "images"
    last_round: int = 0
    round_size: int = 0

    @property
    def asked(self) -> set[str]:
        """The ids of all chosen images or points."""
        return {query.id for selection in self.selections for query in selection.chosen}

    @property
    def set_aside(self) -> set[str]:
        """The ids of the images that are set aside now."""
        return {c.id for selection in self.selections[self.restored :] for c in selection.set_aside}


@dataclass(frozen=True)
class RequestRecord:
    """`request.json`. `files` gives, for each image id, its name in the request's `images/`."""

    files: dict[str, str]


@dataclass(frozen=True)
class ClassFindings:
    """A class's IoU on held-out labels, and the training masks and points that hold it."""

    name: str
    iou: float | None
    masks: int
    points: int


@dataclass(frozen=True)
class Dispute:
    """A training label that a model trained without its image disagrees with.

    Attributes:
        image: The id of the sample.
        kind: Whether the label is the image's mask, or the point at `x`, `y`.
        x: With `y`, a pixel where they disagree.
        label: The class that the label gives there.
        predicted: The class that the model gives.
        score: From 0 to 1. It compares labels of one kind.
    """

    image: str
    kind: Literal["mask", "point"]
    x: int
    y: int
    label: str
    predicted: str
    score: float


@dataclass(frozen=True)
class Findings:
    """`findings.json`: what the last round showed, beyond its row in `rounds.csv`.

    Attributes:
        round: Its number.
        split: Where the IoUs come from: `val` if that has a score, else `test`.
        classes: In the order of their ids.
        confusion: Shares of the held-out pixels, as `[true][predicted]`. Empty without labels.
        no_score: Why there is no mIoU, or an empty string.
        disputes: Masks, then points, the most disputed first. Empty in a simulation.
    """

    round: int
    split: str
    classes: tuple[ClassFindings, ...]
    confusion: list[list[float]]
    no_score: str
    disputes: tuple[Dispute, ...]


@dataclass(frozen=True)
class _KnownImages:
    digests: dict[str, str]


POOL = Format(
    PoolState,
    [
        lambda old: old | {"val_is_pool": old["strategy"] == "threshold"},
        lambda old: old | {"unit": "images"},
    ],
)
_FINDINGS, _IMAGES = Format(Findings), Format(_KnownImages, indent=None)
REQUEST = Format(RequestRecord)


class ActiveLearningRun(Run):
    """A run that trains a segmenter by active learning."""

    job = "active_learning"

    @property
    def state(self) -> PoolState | None:
        """What `pool.json` says now, or None if the run has not begun."""
        return POOL.read(path) if (path := self.folder / POOL_FILE).exists() else None

    @property
    def config(self) -> dict[str, Any]:
        """All options of the last `lightning fit`, by their full names. Empty if Python ran it."""
        path = self.folder / CONFIG_FILE
        return settings_of(yaml.safe_load(read_text(path))) if path.exists() else {}

    @property
    def findings(self) -> Findings | None:
        """Each class's IoU and labels, the confusion matrix and the disputed labels, if known."""
        return _FINDINGS.read(path) if (path := self.folder / _FINDINGS_FILE).exists() else None

    @property
    def known_images(self) -> dict[str, str] | None:
        """A digest of each image that the run has had, by its id, if it has kept them."""
        path = self.folder / _IMAGES_FILE
        return _IMAGES.read(path).digests if path.exists() else None

    @property
    def complete(self) -> bool:
        """Whether the run has ended, and waits for neither masks nor training."""
        return bool((state := self.state) and state.finished)

    @property
    def checkpoint(self) -> Path:
        """The last round's model, which exists once a round is trained."""
        return self.folder / CHECKPOINT

    @property
    def rounds(self) -> "pd.DataFrame":
        """A row for each trained round, as in `rounds.csv`."""
        return _data_frame(*_round_table(self.state))

    @property
    def selections(self) -> "pd.DataFrame":
        """A row for each image or point that was chosen or left out, as in `selections.csv`."""
        return _data_frame(*_selection_table(self.state))

    def request_folder(self, round_number: int) -> Path:
        """Where the images go that people label for a round."""
        return self.folder / "requests" / f"round-{round_number:02d}"

    def claim(self, settings: dict[str, Any]) -> None:
        """Mark the folder as a run, unless it is one."""
        with self.lock():
            if not (self.folder / RUN_FILE).exists():
                self.record(settings)

    def write_state(self, state: PoolState) -> None:
        """Store the state, and then `rounds.csv` and `selections.csv`, which only repeat it.

        A table that is open in a spreadsheet does not stop a run that has rounds to go.
        """
        with self.lock():
            POOL.write(self.folder / POOL_FILE, state)
            for name, table in (("rounds.csv", _round_table), ("selections.csv", _selection_table)):
                try:
                    write_table(self.folder / name, *table(state))
                except FileInUse:
                    if state.finished:
                        raise
                    log.warning("%s is in use, and so not up to date.", self.folder / name)

    def write_findings(self, findings: Findings) -> None:
        """Replace `findings`."""
        with self.lock():
            _FINDINGS.write(self.folder / _FINDINGS_FILE, findings)

    def write_known_images(self, digests: dict[str, str]) -> None:
        """Replace `known_images`."""
        with self.lock():
            _IMAGES.write(self.folder / _IMAGES_FILE, _KnownImages(digests))

    def write_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Replace the model, atomically."""
        import torch

        with self.lock(), atomic_path(self.checkpoint) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)


def _round_table(state: PoolState | None) -> tuple[list[str], list[dict[str, Any]]]:
    rows = [
        {"round": one.number, "strategy": state and state.strategy}
        | {column: getattr(one, column) for column in _ROUND_COLUMNS}
        | {f"test_iou_{name}": iou for name, iou in one.test_iou.items()}
        | {column: getattr(one, column) for column in _LATER_COLUMNS}
        for one in (state.rounds if state else ())
    ]
    classes = dict.fromkeys(name for row in rows for name in row if name.startswith("test_iou_"))
    return ["round", "strategy", *_ROUND_COLUMNS, *classes, *_LATER_COLUMNS], rows


def _selection_table(state: PoolState | None) -> tuple[list[str], list[dict[str, Any]]]:
    if state is None:
        return _SELECTION_COLUMNS, []
    rows = [(0, "kept_out", Query(i, f"A copy of {test}.")) for i, test in state.leaks.items()]
    for number, selection in enumerate(state.selections, 1):
        aside = "restored" if number <= state.restored else "set_aside"
        rows += [(number, "label", query) for query in selection.chosen]
        rows += [(number, aside, query) for query in selection.set_aside]
    table = [
        {"round": number, "action": action, "image": one.id, **vars(one)}
        for number, action, one in rows
    ]
    if state.unit == "images":
        return _SELECTION_COLUMNS, table
    for row in table[len(state.leaks) :]:
        row["image"], row["x"], row["y"] = split_point_id(row["id"])
    return [*_SELECTION_COLUMNS, "x", "y"], table


def _data_frame(columns: list[str], rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd  # slow to import

    table = pd.DataFrame(rows, columns=columns)
    return table.astype({name: float for name in columns if "iou" in name or name == "score"})
