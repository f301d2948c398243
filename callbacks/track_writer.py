"""Stores each chunk as it is tracked, and a source's masks when it is complete."""

from dataclasses import replace
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer

from pilotfish.datamodules.survey import Chunk
from pilotfish.lightning_modules.flair import Tracked
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackedSource
from pilotfish.tracking import near_misses


class TrackWriter(Callback):
    """Writes `masks.jsonl` and `source.json`, by way of a journal that can be resumed."""

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Tracked,
        batch: Chunk,
        *_: Any,
    ) -> None:
        source, journal = batch.source, batch.journal
        batch.recorder.store(outputs.masks)
        if outputs.error:
            trainer.datamodule.fail(source, outputs.error)  # type: ignore[attr-defined]
        elif outputs.confidences is None:
            journal.add(outputs.masks, batch.stop, outputs.tracks.to_bytes())
        else:
            tracked = TrackedSource.of(source, outputs.confidences, journal.fingerprint)
            tracked = replace(tracked, labels=outputs.tracks.labels(), search=outputs.search)
            masks = outputs.tracks.final_masks(journal.masks(outputs.masks))
            outputs.finished = result = SourceResult(journal.folder)
            result.write_masks(tracked, masks)
            close = near_misses.of_source(outputs.tracks.near_misses, result, tracked.times_s[-1])
            result.write_near_misses(close)
            result.write(tracked)
            journal.discard()
