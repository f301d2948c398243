"""The segmenter: any network of the factory, its loss, and IoU from one confusion matrix."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor

from pilotfish.active_learning.held_out import count_masks, score_counts
from pilotfish.datamodules.pool import PoolData
from pilotfish.datasets.classes import IGNORE
from pilotfish.datasets.dataset import Sample, Split
from pilotfish.errors import InputError
from pilotfish.lightning_modules.stored_segmenter import StoredSegmenter
from pilotfish.models.segmentation.batches import TrainingBatch
from pilotfish.models.segmentation.cache import CACHE_GB
from pilotfish.models.segmentation.factory import DEFAULT_ENCODERS, Architecture, build_network
from pilotfish.models.segmentation.loss import segmentation_loss
from pilotfish.models.segmentation.patch_batches import PatchBatch
from pilotfish.runs.checkpoints import NetworkSpec
from pilotfish.utils.options import Interval, Positive, checked

log = logging.getLogger(__name__)

_LEARNING_RATES = {"frozen_vit": 8e-3, "patch_vit": 1e-3}
_WHOLE_NETWORK_RATE = 6e-4
_WARM_UP_SHARE = 0.03
_LOG_EVERY_STEPS = 25


@checked("model")
class Segmenter(StoredSegmenter):
    """Trains on the pool's labelled images, under the `ActiveLearning` callback.

    Args:
        architecture: `frozen_vit` trains a light head on a frozen vision transformer. In a run on
            points it stands for `patch_vit`, whose head suits those. The others train whole: the
            paper's two, smp's, or the `class_path` of a `SegmentationNetwork`.
        encoder: A timm name, or for smp's architectures an smp name. Each has a default.
        pretrained: Start from the encoder's published weights.
        weights: A local file with those weights, in place of the download.
        dropout: The dropout rate, in training and in the stochastic passes.
        image_side_px: Larger images shrink to the area of this square, and keep their shape.
        learning_rate: AdamW's peak rate. By default 0.008 for `frozen_vit`, 0.001 for
            `patch_vit`, and otherwise 0.0006.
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
        cache_gb: float = CACHE_GB,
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
        self._given_rate = learning_rate

    @property
    def learning_rate(self) -> float:
        """AdamW's peak rate."""
        return self._given_rate or _LEARNING_RATES.get(self.spec.architecture, _WHOLE_NETWORK_RATE)

    @property
    def data(self) -> PoolData:
        """The trainer's DataModule."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if stage != "fit":
            return
        self.classes = self.data.dataset.classes
        if self.data.unit == "points" and self.spec.architecture == "frozen_vit":
            self.spec = replace(self.spec, architecture="patch_vit")
        pretrained = self.pretrained or self.weights is not None
        self.attach(build_network(self.spec, len(self.classes), pretrained, self.weights))
        self.runner.cache_features(self.cache_gb)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, self.learning_rate, weight_decay=0.05, fused=True)
        steps = self.data.steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (_WARM_UP_SHARE * steps), 1 - step / steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def loss(self, batch: TrainingBatch | PatchBatch) -> Tensor:
        """The loss of a batch, which skips the trunk if it brings the trunk's features."""
        leeway = None
        if batch.unknown is not None:
            leeway = batch.unknown * self.data.leeway.to(batch.unknown.device)
        if isinstance(batch, PatchBatch):
            with self.runner.autocast():
                logits = self.network.head([batch.features])
            return segmentation_loss(logits, batch.masks, leeway)
        network, images = self.network, self.runner.normalise(batch.pixels)
        with self.runner.autocast():
            features = network.trunk(images) if batch.features is None else [batch.features]
            logits = network.refine(network.head(features), images)
        if batch.sparse is None:
            return segmentation_loss(logits, batch.masks, leeway)
        # Apart, or a point's few pixels would count for nothing beside a mask's.
        points, masks = (
            segmentation_loss(logits, batch.masks.where(own[:, None, None], IGNORE), leeway)
            for own in (batch.sparse, ~batch.sparse)
        )
        return masks.lerp(points, batch.sparse.float().mean())

    def training_step(self, batch: TrainingBatch | PatchBatch, batch_idx: int) -> Tensor:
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
        self._counts = count_masks(self.runner, self.data.dataset, [])

    def validation_step(self, samples: list[Sample], batch_idx: int) -> None:
        self._counts += count_masks(self.runner, self.data.dataset, samples)

    def on_validation_epoch_end(self) -> None:
        split: Split = "test" if self.trainer.testing else "val"
        score = score_counts(self.data.dataset, split, self._counts)
        if score.no_score:
            log.warning("There is no mIoU. %s", score.no_score)
        named = zip(self.classes.names, score.ious, strict=True)
        scores = {"miou": score.miou, **{f"iou/{name}": iou for name, iou in named}}
        self.log_dict({f"{split}_{key}": iou for key, iou in scores.items() if iou is not None})

    on_test_start = on_validation_start
    test_step = validation_step
    on_test_epoch_end = on_validation_epoch_end
