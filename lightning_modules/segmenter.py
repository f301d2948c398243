"""The segmenter: any network of the factory, its loss, and IoU from one confusion matrix."""

from pathlib import Path
from typing import Annotated, Any

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from pilotfish.active_learning.learner import confusion_matrix
from pilotfish.datamodules.pool import PoolData
from pilotfish.datasets.dataset import Sample
from pilotfish.errors import InputError
from pilotfish.lightning_modules.stored_segmenter import StoredSegmenter
from pilotfish.models.segmentation.batches import TrainingBatch
from pilotfish.models.segmentation.cache import FeatureCache
from pilotfish.models.segmentation.factory import DEFAULT_ENCODERS, Architecture, build_network
from pilotfish.models.segmentation.iou import class_iou, mean_iou
from pilotfish.models.segmentation.loss import segmentation_loss
from pilotfish.models.weights import cache_folder
from pilotfish.runs.checkpoints import NetworkSpec
from pilotfish.utils.options import Interval, Positive, checked
from pilotfish.utils.ranks import on_each_rank

_WARM_UP_SHARE = 0.03
_LOG_EVERY_STEPS = 25


@checked("model")
class Segmenter(StoredSegmenter):
    """Trains on the pool's labelled images, under the `ActiveLearning` callback.

    Args:
        architecture: `frozen_vit` trains a light head on a frozen vision transformer. The others
            train whole: the paper's two, smp's, or the `class_path` of a `SegmentationNetwork`.
        encoder: A timm name, or for smp's architectures an smp name. Each has a default.
        pretrained: Start from the encoder's published weights.
        weights: A local file with those weights, in place of the download.
        dropout: The dropout rate, in training and in the stochastic passes.
        image_side_px: Larger images shrink to the area of this square, and keep their shape.
        learning_rate: AdamW's peak rate. By default 0.008 for `frozen_vit`, otherwise 0.0006.
        mixed_precision: Compute in bfloat16 where the hardware is fast at it.
        cache_gb: The most disk space for the features of frozen encoders. 0 turns the cache off.
    """

    def __init__(
        self,
        architecture: Architecture | dict[str, Any] = "frozen_vit",
        encoder: str | None = None,
        pretrained: bool = True,
        weights: Path | None = None,
        dropout: Annotated[float, Interval(ge=0, lt=1)] = 0.25,
        image_side_px: Annotated[int, Interval(ge=28, le=2048)] = 512,
        learning_rate: Positive | None = None,
        mixed_precision: bool = True,
        cache_gb: float = 8,
    ) -> None:
        super().__init__(mixed_precision)
        if isinstance(architecture, str):
            encoder = encoder or DEFAULT_ENCODERS[architecture]
            self.spec = NetworkSpec(architecture, encoder, dropout, image_side_px)
        elif architecture.keys() - {"init_args"} == {"class_path"}:
            path, arguments = architecture["class_path"], architecture.get("init_args") or {}
            self.spec = NetworkSpec(str(path), "", dropout, image_side_px, arguments)
        else:
            raise InputError("--model.architecture takes a name, or `class_path` and `init_args`.")
        self.pretrained, self.weights, self.cache_gb = pretrained, weights, cache_gb
        self.learning_rate = learning_rate or (8e-3 if architecture == "frozen_vit" else 6e-4)

    @property
    def data(self) -> PoolData:
        """The trainer's DataModule."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if stage != "fit":
            return
        self.classes = self.data.dataset.classes
        pretrained = self.pretrained or self.weights is not None
        self.attach(build_network(self.spec, len(self.classes), pretrained, self.weights))
        if self.network.frozen and self.cache_gb > 0:
            folder, encoder = cache_folder() / "features", self.network.get_submodule("encoder")
            self.runner.cache = FeatureCache(folder, encoder, self.cache_gb * 1e9)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, self.learning_rate, weight_decay=0.05, fused=True)
        steps = self.data.steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def loss(self, batch: TrainingBatch) -> Tensor:
        """The loss of a batch, which skips the trunk if it brings the trunk's features."""
        network, images = self.network, self.runner.normalise(batch.pixels)
        with self.runner.autocast():
            features = network.trunk(images) if batch.features is None else [batch.features]
            logits = network.refine(network.head(features), images)
        return segmentation_loss(logits, batch.masks, batch.unknown)

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        loss = self.loss(batch)
        if batch_idx % _LOG_EVERY_STEPS == 0 or batch_idx == self.data.steps - 1:
            if not loss.isfinite():
                raise InputError(
                    f"Training diverged at --model.learning_rate {self.learning_rate}. "
                    "Give a lower one, and a new --output."
                )
            for logger in self.loggers:
                step = (self.data.round - 1) * self.data.steps + batch_idx
                logger.log_metrics({"train/loss": loss.item()}, step)
        return loss

    def on_validation_start(self) -> None:
        if (names := self.data.dataset.classes.names) != self.classes.names:
            raise InputError(
                f"The checkpoint knows {', '.join(self.classes.names)}, but --data.root "
                f"{self.data.dataset.root} has {', '.join(names)}. Give the data set it is for."
            )
        self._confusion = confusion_matrix(self.runner, self.data.dataset, [])

    def validation_step(self, samples: list[Sample], batch_idx: int) -> None:
        self._confusion += confusion_matrix(self.runner, self.data.dataset, samples)

    def on_validation_epoch_end(self) -> None:
        split = "test" if self.trainer.testing else "val"
        ious = class_iou(torch.stack(on_each_rank(lambda: self._confusion)).sum(0))
        named = {f"iou/{name}": iou for name, iou in zip(self.classes.names, ious, strict=True)}
        scores = {"miou": mean_iou(ious), **named}
        self.log_dict({f"{split}_{key}": iou for key, iou in scores.items() if iou is not None})

    on_test_start = on_validation_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end
