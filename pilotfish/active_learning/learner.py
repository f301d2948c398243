"""The model that the rounds train: its first weights and its checkpoint."""

from weakref import WeakKeyDictionary

from torch import Tensor, nn

from pilotfish.datasets.dataset import Dataset
from pilotfish.errors import InputError
from pilotfish.models.segmentation.base import evaluating
from pilotfish.models.segmentation.factory import network_record
from pilotfish.models.segmentation.own_module import OWN_MODULE, ModuleNetwork
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.checkpoints import NetworkSpec, read_checkpoint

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


def _adapt(module: nn.Module, dataset: Dataset) -> tuple[NetworkSpec, Runner]:
    side_px = getattr(module, "image_side_px", 512)
    runner = Runner(ModuleNetwork(module, len(dataset.classes)), side_px)
    with evaluating(module):  # logits of the wrong shape stop the run here
        next(runner.encode_files([dataset.train[0].image]))
    return NetworkSpec(OWN_MODULE, "", 0, side_px), runner
