"""The model that the rounds train: its first weights, its checkpoint and its IoU."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Dataset, Sample
from pilotfish.errors import InputError
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.factory import network_record
from pilotfish.models.segmentation.iou import class_iou
from pilotfish.models.segmentation.own_module import OWN_MODULE, ModuleNetwork
from pilotfish.models.segmentation.runner import Runner, to_mask
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.checkpoints import NetworkSpec, read_checkpoint
from pilotfish.utils.progress import progress
from pilotfish.utils.ranks import on_each_rank, own_share

# A module that is fitted again, once people have answered, no longer holds its first weights.
_FIRST_WEIGHTS: WeakKeyDictionary[nn.Module, dict[str, Tensor]] = WeakKeyDictionary()


class Learner:
    """A module in a run that may have trained before. `built` is None for a user's own module."""

    def __init__(
        self,
        module: nn.Module,
        built: tuple[NetworkSpec, Runner] | None,
        run: ActiveLearningRun,
        dataset: Dataset,
    ) -> None:
        self.module, self.run, self.dataset = module, run, dataset
        self.spec, self.runner = built or _adapt(module, dataset)
        network = self.runner.network
        if run.checkpoint.is_file():  # a run keeps the normalisation that it began with
            record = read_checkpoint(run.checkpoint, "segmenter")["segmenter"]
            network.input_mean, network.input_std = record.input_mean, record.input_std
        fixed = {name for name, p in module.named_parameters() if not p.requires_grad}
        weights = {
            name: tensor.to("cpu", copy=True)
            for name, tensor in module.state_dict().items()
            if isinstance(tensor, Tensor) and not (network.frozen and name in fixed)
        }
        self._first_weights = _FIRST_WEIGHTS.setdefault(network if built else module, weights)
        self._trained = False

    def start_over(self) -> None:
        """Go back to the first weights, to be trained from there."""
        self.module.load_state_dict(self._first_weights, strict=False)
        self._trained = True

    def latest(self, rounds: int) -> Runner:
        """The network after that many rounds. After a restart, its weights must be read."""
        if rounds and not self._trained:
            if not (path := self.run.checkpoint).is_file():
                raise InputError(f"{path} is missing. Put it back, or give a new --output.")
            checkpoint = read_checkpoint(path, "segmenter")
            if checkpoint["segmenter"].classes != self.dataset.classes.names:
                raise InputError(f"classes.txt has changed since {path}. Give a new --output.")
            self.runner.load(self.module, checkpoint["state_dict"], path)
            self._trained = True
        return self.runner

    def save(self, extra: dict[str, str]) -> None:
        """Replace the run's checkpoint."""
        record = network_record(self.spec, self.dataset.classes, self.runner.network)
        self.run.write_checkpoint(
            {"state_dict": self.module.state_dict(), "segmenter": record, **extra}
        )

    def evaluate(self, samples: list[Sample]) -> list[float | None]:
        """Each class's IoU on labelled samples, which the ranks share."""
        own = own_share(samples)
        counts = on_each_rank(lambda: confusion_matrix(self.runner, self.dataset, own))
        return class_iou(torch.stack(counts).sum(0))


def _adapt(module: nn.Module, dataset: Dataset) -> tuple[NetworkSpec, Runner]:
    side_px = getattr(module, "image_side_px", 512)
    runner = Runner(ModuleNetwork(module, len(dataset.classes)), side_px)
    with evaluating(module):  # logits of the wrong shape stop the run here
        next(runner.encode_files([dataset.train[0].image]))
    return NetworkSpec(OWN_MODULE, "", 0, side_px), runner


def confusion_matrix(runner: Runner, dataset: Dataset, samples: Sequence[Sample]) -> Tensor:
    """Pixel counts ``(true, predicted)`` at the masks' own size, without ignored pixels.

    They are counted on the CPU. On MPS and in deterministic mode, torchmetrics would take
    pixels × classes² × 8 bytes.
    """
    classes = len(dataset.classes)
    counts = np.zeros(classes**2, np.int64)
    with evaluating(runner.network), progress(None, "Evaluating", len(samples)) as bar:
        for batch in runner.encode_files([sample.image for sample in samples]):
            for position, logits in zip(batch.positions, runner.logits(batch), strict=True):
                truth = dataset.read_truth(samples[position])
                if (unknown := dataset.unknown_classes(samples[position])).any():
                    logits = logits.clone()
                    logits[torch.from_numpy(unknown)] = -torch.inf  # the mask cannot judge those
                predicted = to_mask(logits, truth.shape[1], truth.shape[0]).cpu().numpy()
                pairs = truth.astype(np.uint16) * classes + predicted
                counts += np.bincount(pairs[truth != IGNORE], minlength=classes**2)
                bar.update()
    return torch.from_numpy(counts).view(classes, classes)
