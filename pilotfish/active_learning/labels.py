"""The masks and points that a run may use, and whether its model has seen them all."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pilotfish.active_learning import inputs
from pilotfish.datasets.dataset import Dataset, Sample, Split, open_dataset
from pilotfish.datasets.ignored import is_ignored
from pilotfish.datasets.points import Point, PointStore
from pilotfish.datasets.transaction import is_pending
from pilotfish.errors import InputError
from pilotfish.runs.active_learning import CHECKPOINT, ActiveLearningRun, PoolState
from pilotfish.runs.checkpoints import find_checkpoint
from pilotfish.utils.spacing import evenly

log = logging.getLogger(__name__)


@dataclass
class Labels:
    """A run's view of a data set. `answers` are all points by their ids, as read at one moment."""

    dataset: Dataset
    state: PoolState
    answers: dict[str, Point]

    def pool(self, split: Split) -> list[Sample]:
        """A split's images, without copies of test images."""
        return [s for s in getattr(self.dataset, split) if s.id not in self.state.leaks]

    def labelled(self, split: Split) -> list[Sample]:
        """The images whose masks may be used. A simulation hides those it has not asked for."""
        hidden = self.state.simulation and self.is_pool(split)
        asked = self.state.asked
        return [s for s in self.pool(split) if s.labelled and (s.id in asked or not hidden)]

    def points(self, split: Split) -> list[Point]:
        """The answers about a split's images, but for those in an ignored region."""
        images = {sample.id for sample in self.pool(split)}
        return [p for p in self.answers.values() if p.image in images and not self._ignored(p)]

    def is_pool(self, split: Split) -> bool:
        """Whether labels of this split are asked for."""
        return split == "train" or (split == "val" and self.state.val_is_pool)

    @property
    def can_train(self) -> bool:
        """Whether there is a mask, or a point with a class."""
        return bool(self.labelled("train")) or any(point.label for point in self.points("train"))

    def digest(self) -> str:
        """Changes when a round would see other classes, images, masks or points."""
        samples = [*self.labelled("train"), *self.labelled("val"), *self.labelled("test")]
        points = (*self.points("train"), *self.points("test"))
        extra = [*self.dataset.classes.names, *self.dataset.caveats(samples)]
        extra += sorted(f"{point.id} {point.class_id(self.dataset.classes)}" for point in points)
        return inputs.digest(inputs.identify(samples, masks=True), extra)

    @property
    def are_new(self) -> bool:
        """Whether they differ from those of the last round."""
        return not self.state.rounds or self.digest() != self.state.rounds[-1].masks

    def _ignored(self, point: Point) -> bool:
        sample = self.dataset.by_id[point.image]
        return is_ignored(self.dataset.regions, sample.name, sample.image, point.x, point.y)


def stale_notice(run: ActiveLearningRun) -> str:
    """A sentence if the run's model is older than its labels, else an empty string.

    It reads every mask in use. Nothing is said of a data set that has moved.
    """
    state = run.state
    if not (state and state.rounds) or state.simulation:
        return ""
    if not (root := Path(state.root)).is_dir() or is_pending(root):
        return ""
    if not Labels(open_dataset(root), state, PointStore(root).points()).are_new:
        return ""
    return (
        f"The model in {run.folder} is older than its labels, which have changed since round "
        f"{len(state.rounds)}. Run `lightning fit` again to train it on them."
    )


def find_segmenter(given: Path | str) -> Path:
    """Check `--ckpt_path`, and warn if it is a run's model that is older than its labels."""
    path = find_checkpoint(given, "segmenter", CHECKPOINT)
    run = ActiveLearningRun(path.parent.parent)
    with suppress(InputError, OSError):  # a fault in the data set does not stop the model's use
        if run.checkpoint == path and (notice := stale_notice(run)):
            log.warning("%s", notice)
    return path


def training_images(checkpoint: Path, most: int) -> list[Sample]:
    """Some images that a run's model has learnt from, or none if the run or data set is gone."""
    with suppress(InputError, OSError):
        run = ActiveLearningRun(checkpoint.parent.parent)
        if (
            run.checkpoint == checkpoint
            and (state := run.state)
            and not is_pending(Path(state.root))
        ):
            labels = Labels(open_dataset(state.root), state, {})
            ids = {sample.id for sample in labels.labelled("train")}
            ids |= {
                asked.partition("#")[0]
                for asked in (*state.asked, *PointStore(Path(state.root)).points())
            }
            images = [sample for sample in labels.pool("train") if sample.id in ids]
            return [images[at] for at in evenly(np.arange(len(images)), most)]
    return []
