"""Train a segmenter by active learning, and score its checkpoint."""

from pathlib import Path
from typing import Any, ClassVar

from lightning.pytorch import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from pilotfish.active_learning.labels import find_segmenter
from pilotfish.callbacks.active_learning import ActiveLearning
from pilotfish.datamodules.pool import PoolData
from pilotfish.errors import InputError
from pilotfish.jobs.base import RunCLI
from pilotfish.lightning_modules.segmenter import Segmenter
from pilotfish.runs.active_learning import ActiveLearningRun

# The callback saves each round and shows its progress.
_FIT_OPTIONS = dict.fromkeys(
    ("enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
)


class ActiveLearningCLI(RunCLI):
    """`fit` resumes from its run folder. `validate` and `test` default to that run's model."""

    commands = ("fit", "validate", "test")
    run_class = ActiveLearningRun
    module_class = Segmenter
    data_class = PoolData
    callback_classes: ClassVar = {"active_learning": ActiveLearning}
    # The data set is known by its content, so it may move.
    free_settings = (
        "data.root",
        "model.cache_gb",
        "active_learning.budget",
        "active_learning.rounds",
        "active_learning.refine_prelabels",
        "active_learning.set_aside",
        "active_learning.match",
    )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        super().add_arguments_to_parser(parser)
        parser.link_arguments("output", "active_learning.output")

    def find_checkpoint(self) -> Path | None:
        if self.command != "fit":
            return find_segmenter(self.options.ckpt_path or self.output)
        if self.options.ckpt_path:
            raise InputError("Leave out --ckpt_path: `fit` continues from its --output.")
        return None

    def before_instantiate_classes(self) -> None:
        if self.checkpoint and self.options.data.root is None:
            state = ActiveLearningRun(self.checkpoint.parent.parent).state
            if state is None:
                raise InputError("Give --data.root, the data set to score the checkpoint on.")
            self.options.data.root = Path(state.root)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        kwargs |= _FIT_OPTIONS if self.command == "fit" else {}
        return super().instantiate_trainer(**kwargs)
