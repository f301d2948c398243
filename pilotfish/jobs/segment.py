"""Segment images and video with a trained checkpoint."""

from pathlib import Path

from lightning.pytorch import Callback

from pilotfish.active_learning.labels import find_segmenter
from pilotfish.callbacks.segment_writer import SegmentWriter
from pilotfish.datamodules.segment import SegmentData
from pilotfish.jobs.base import RunCLI
from pilotfish.lightning_modules.segment_predictor import SegmentPredictor
from pilotfish.runs.segmentation import SegmentationRun

_DEMO_RUN = "runs/al_pipeline"


class SegmentCLI(RunCLI):
    """A repeated command segments only what is new or has changed."""

    commands = ("predict",)
    run_class = SegmentationRun
    module_class = SegmentPredictor
    data_class = SegmentData
    free_settings = ("data.source",)

    def find_checkpoint(self) -> Path:
        return find_segmenter(self.options.ckpt_path or _DEMO_RUN)

    def own_callbacks(self) -> list[Callback]:
        return [SegmentWriter()]
