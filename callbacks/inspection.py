"""Turns a segment run's masks into events, coverage and a report."""

from dataclasses import asdict
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from pilotfish.inspection.findings import open_navigation
from pilotfish.inspection.settings import Settings
from pilotfish.reports.inspection import announce, write_inspection
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.utils.ranks import on_each_rank


class Inspection(Callback):
    """It takes the options of `Settings`."""

    options = Settings

    def __init__(self, **options: Any) -> None:
        self.settings = Settings(**options)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """A bad log stops the run before it starts."""
        open_navigation(self.settings, len(trainer.datamodule.sources))  # type: ignore[attr-defined]

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.run = SegmentationRun(trainer.default_root_dir)
        if trainer.is_global_zero:
            self.run.write_inspection_settings(asdict(self.settings))

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        on_each_rank(lambda: None)  # waits for all
        if trainer.is_global_zero:
            announce(self.run, write_inspection(self.run))
