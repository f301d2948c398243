"""Writes what a segment run predicts."""

import logging
from dataclasses import replace

import cv2
import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from pilotfish.datasets.masks import encode_mask, tint_classes, write_mask
from pilotfish.inspection.sampling import Stretch
from pilotfish.lightning_modules.segment_predictor import Segmentation, SegmentPredictor
from pilotfish.media.frames import resize, size_within
from pilotfish.media.images import encode_jpeg, write_image
from pilotfish.media.sources import Source
from pilotfish.models.segmentation.runner import to_mask
from pilotfish.runs import segmentation as segments
from pilotfish.runs.evidence import Reading, SegmentedSource
from pilotfish.telemetry.starts import start_times
from pilotfish.utils.ranks import on_each_rank
from pilotfish.utils.wording import counted

log = logging.getLogger(__name__)

_PICTURE_PX = 320


class SegmentWriter(Callback):
    """Stores full-size index PNGs, and uncertainty maps as grey PNGs in which 255 means 1.

    Args:
        compact: Write no PNG for a video's masks. They stay in its one file of evidence, at the
            network's working size.
    """

    def __init__(self, compact: bool = False) -> None:
        self.compact = compact

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, SegmentPredictor)
        self._run = segments.SegmentationRun(trainer.default_root_dir)
        self._classes, self._written = pl_module.classes, 0
        self._every_frame = trainer.datamodule.sampling.frames_per_s is None  # type: ignore[attr-defined]
        if trainer.is_global_zero:
            learnt = pl_module.training_images
            self._run.write_model(self._classes, learnt[0].root.resolve() if learnt else None)

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: list[list[Segmentation]],
        batch: list[Stretch],
        *_: object,
    ) -> None:
        if not self._written and isinstance(trainer.logger, TensorBoardLogger):
            first = outputs[0][0]
            preview = tint_classes(first.frame.pixels, _small_mask(first), self._classes)
            trainer.logger.experiment.add_image("preview", preview, dataformats="HWC")
        rows = []
        for stretch, results in zip(batch, outputs, strict=True):
            if stretch.is_first:
                self._source = self._described(stretch.source)
                self._run.evidence(stretch.source.stem).add(self._source)
            for result in () if stretch.is_stored else results:
                self._write_pngs(stretch.source, result)
                rows += [_row(result, result.reading)] if result.reading else []
                self._written += 1
            following = batch[batch.index(stretch) + 1 :][:1]
            if not following or following[0].is_first:
                source = replace(self._source, is_done=stretch.is_last)
                self._run.evidence(stretch.source.stem).add(source, rows)
                rows = []

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        written = sum(on_each_rank(lambda: self._written))
        done = f"Segmented {counted(written, 'frame')}. " if written else ""
        folder = segments.EVIDENCE if self.compact else segments.MASKS
        log.info("%sThe masks are in %s", done, self._run.folder / folder)

    def _described(self, source: Source) -> SegmentedSource:
        reader, span = source.reader, source.span
        has_pngs = source.kind == "photo" or not self.compact
        return SegmentedSource(
            *(source.name, str(source.path.resolve()), source.kind, source.fingerprint),
            width=reader.width,
            height=reader.height,
            frames=(span.start, span.stop),
            times_s=(float(reader.times_s[span[0]]), float(reader.times_s[span[-1]])),
            pngs=("every" if self._every_frame else "read") if has_pngs else "none",
            clock=[start.isoformat() for start in start_times(source)],
        )

    def _write_pngs(self, source: Source, result: Segmentation) -> None:
        size, index = (self._source.width, self._source.height), result.frame.index
        for kind, values in zip(segments.MAPS, result.maps, strict=False):
            levels = (cv2.resize(values, size) * 255 + 0.5).clip(0, 255).astype(np.uint8)
            write_image(self._run.result_path(kind, source, index), levels)
        if self._source.pngs != "none":
            mask = to_mask(result.scores, *size).numpy()
            write_mask(self._run.result_path(segments.MASKS, source, index), mask, self._classes)


def _small_mask(result: Segmentation) -> np.ndarray:
    return to_mask(result.scores, *result.frame.pixels.shape[1::-1]).numpy()


def _row(result: Segmentation, reading: Reading) -> tuple[Reading, bytes, bytes | None]:
    pixels, jpeg = result.frame.pixels, None
    if result.frame.is_pictured:
        jpeg = encode_jpeg(resize(pixels, size_within(pixels.shape[1], len(pixels), _PICTURE_PX)))
    return reading, encode_mask(_small_mask(result)), jpeg
