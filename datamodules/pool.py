"""The pool: a data set whose labelled part grows from round to round."""

import logging
import multiprocessing
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader, DistributedSampler

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample, Split, open_dataset
from pilotfish.datasets.points import Point
from pilotfish.errors import InputError, on_command_line
from pilotfish.models.segmentation.batches import TrainingBatch, TrainingBatches
from pilotfish.models.segmentation.late_classes import leeway_logits
from pilotfish.models.segmentation.own_module import ModuleNetwork
from pilotfish.models.segmentation.patch_batches import PatchBatch, PatchBatches
from pilotfish.models.segmentation.runner import Runner
from pilotfish.models.segmentation.spots import group_points
from pilotfish.runs.active_learning import Unit
from pilotfish.runs.base import DEMO_FOLDER
from pilotfish.synthetic.pipeline import write_pipeline_set
from pilotfish.utils.options import Count, Positive, checked

log = logging.getLogger(__name__)

_EVALUATION_IMAGES = 16  # for each rank and step
_ACCELERATOR_WORKERS = 4


def demo_data_set(run: Path) -> Path:
    """Generate the demo data set inside a run folder, unless it is there."""
    log.info("No --data.root was given, so this uses the generated pipeline demo data.")
    root = run / DEMO_FOLDER
    if not root.exists():
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        write_pipeline_set(partial).rename(root)
    return root


@checked("data")
class PoolData(LightningDataModule):
    """Serves the images that the active-learning callback has had labelled.

    A module of your own gets `images, masks`: normalised floats ``(N, 3, H, W)`` and int64 class
    ids ``(N, H, W)``. Each round has `steps` of them. A point is a small disc of its class, amid
    255, which means ignore.

    Args:
        root: The data set: `classes.txt` and `{train,val,test}/{images,masks}/`. By default, a
            generated pipeline inspection.
        simulate: Hide the pool's masks until they are asked for. By default, true if every pool
            image has a mask that a person made.
        frames_per_s: The rate at which videos among the images are sampled.
        batch_size: Crops in a training step, on each device.
        crop_px: The side of those crops.
    """

    dataset: Dataset

    def __init__(
        self,
        root: Path | None = None,
        simulate: bool | None = None,
        frames_per_s: Positive = 1.0,
        batch_size: Count = 8,
        crop_px: Count = 224,
    ) -> None:
        super().__init__()
        self.root, self.simulate, self.frames_per_s = root, simulate, frames_per_s
        self.batch_size, self.crop_px = batch_size, crop_px
        self.round, self.steps = 1, 1
        self.unit: Unit = "images"
        self.batches: TrainingBatches | PatchBatches | None = None

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None
        return self.trainer

    def prepare_data(self) -> None:
        if self.root is None:
            demo_data_set(Path(self._trainer.default_root_dir))

    def setup(self, stage: str) -> None:
        root = self.root or Path(self._trainer.default_root_dir) / DEMO_FOLDER
        self.dataset = open_dataset(root, self.frames_per_s)

    def grow(self, masked: list[Sample], points: list[Point], runner: Runner, seed: int) -> None:
        """Make these masks and points the training set of the next epoch."""
        shape, self._runner, dataset = (self.steps, self.batch_size), runner, self.dataset
        groups = group_points(dataset, points)
        self.leeway = leeway_logits(dataset, masked, groups)
        if runner.network.per_patch:
            self.batches = PatchBatches(dataset, masked, groups, runner, shape, seed)
            return
        unknown = np.array([dataset.unknown_classes(sample) for sample in masked])
        self.batches = TrainingBatches(
            masked, dataset.read_truth, runner, shape, self.crop_px, seed, unknown, groups
        )
        self.batches.preload()

    def train_dataloader(self) -> DataLoader[Any]:
        if self.batches is None:
            if not self._trainer.should_stop:
                raise InputError("PoolData needs the Trainer to have an ActiveLearning callback.")
            return _loader([None])  # Lightning asks even when the fit has nothing to train
        # Only augmentation on the CPU can keep an accelerator waiting.
        waits = not self.batches.frozen and self._trainer.strategy.root_device.type == "cuda"
        # Where workers are not forked, each would run a user's script again from its top.
        may_start = on_command_line() or multiprocessing.get_all_start_methods()[0] == "fork"
        return _loader(self.batches, _ACCELERATOR_WORKERS if waits and may_start else 0)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._evaluation_loader("test")

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        if isinstance(batch, PatchBatch):
            return batch.to(device)
        if not (self.batches and isinstance(batch, TrainingBatch)):
            return batch
        batch, runner = batch.to(device), self._runner
        if isinstance(runner.network, ModuleNetwork):
            masks = batch.masks.long()
            if batch.unknown is not None:  # a later class most likely hides in the background
                background = self.dataset.classes.background
                hiding = masks == (0 if background == IGNORE else background)
                masks[hiding & batch.unknown.any(1)[:, None, None]] = IGNORE
            return runner.network.as_input(runner.normalise(batch.pixels)), masks
        return batch

    def _evaluation_loader(self, split: Split) -> DataLoader[Any]:
        """Lists of samples. All ranks get equally many lists, some empty, so none is padded."""
        if not hasattr(self._trainer.lightning_module, "runner"):
            raise InputError("PoolData serves your module in fit only. rounds.csv has its scores.")
        samples = [sample for sample in getattr(self.dataset, split) if sample.labelled]
        if not samples:
            raise InputError(
                f"{self.dataset.root / split} holds no image with a mask. Add some, or give "
                "another --data.root."
            )
        rank, ranks = self._trainer.global_rank, self._trainer.world_size
        size = _EVALUATION_IMAGES * ranks
        return _loader(
            [samples[at + rank : at + size : ranks] for at in range(0, len(samples), size)]
        )


def _loader(batches: Any, workers: int = 0) -> DataLoader[Any]:
    return DataLoader(
        batches,
        None,
        # Each rank has batches of its own already, which Lightning must not share out again.
        sampler=DistributedSampler(batches, num_replicas=1, rank=0, shuffle=False),
        num_workers=workers,
        collate_fn=_unchanged,
        generator=torch.Generator(),  # leaves dropout's random numbers alone
    )


def _unchanged(batch: Any) -> Any:
    return batch
