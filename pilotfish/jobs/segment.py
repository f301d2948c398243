"""Segment images and video with a trained checkpoint, and find their events."""

from pathlib import Path
from typing import Any, ClassVar

from pilotfish.active_learning.labels import find_segmenter, training_images
from pilotfish.callbacks.inspection import Inspection
from pilotfish.callbacks.segment_writer import SegmentWriter
from pilotfish.datamodules.segment import SegmentData
from pilotfish.jobs.base import RunCLI
from pilotfish.lightning_modules.segment_predictor import SegmentPredictor
from pilotfish.runs.segmentation import SegmentationRun

_DEMO_RUN = "runs/al_pipeline"
_FAMILIAR_IMAGES = 24


class SegmentCLI(RunCLI):
    """A repeated command segments only what is new or has changed."""

    commands = ("predict",)
    run_class = SegmentationRun
    module_class = SegmentPredictor
    data_class = SegmentData
    callback_classes: ClassVar = {"masks": SegmentWriter, "inspection": Inspection}
    free_settings = ("data.source", "inspection")

    @property
    def quantises(self) -> bool:
        return self.options.model.int8

    def find_checkpoint(self) -> Path:
        return find_segmenter(self.options.ckpt_path or _DEMO_RUN)

    def predict(self, **arguments: Any) -> None:
        assert self.checkpoint
        self.model.training_images = training_images(self.checkpoint, _FAMILIAR_IMAGES)
        super().predict(**arguments)
