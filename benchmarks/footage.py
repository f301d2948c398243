"""The cost of all that surrounds the networks: python benchmarks/footage.py [--seconds 30]

The real data module and callbacks run on generated clips, whose true masks take the place of the
tracker's. Times are CPU time of all threads, without start-up. `--survey` takes clips that
`pilotfish.synthetic` has written already.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.figure  # noqa: F401  (start-up is not a cost of each frame)
import scipy.signal  # noqa: F401
from lightning.pytorch import Callback, LightningModule, Trainer

from pilotfish.callbacks.biometrics import Biometrics
from pilotfish.callbacks.track_writer import TrackWriter
from pilotfish.datamodules.survey import Chunk, Survey
from pilotfish.lightning_modules.flair import Tracked
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun
from pilotfish.runs.tracks import TrackMask
from pilotfish.synthetic.survey import write_survey


class TrueTracks:
    """What the track writer asks of a `TrackSet`."""

    to_bytes, labels, final_masks = staticmethod(bytes), staticmethod(dict), staticmethod(iter)
    near_misses = ()


class Replay(LightningModule):
    """Reads every frame, and gives its true masks, of which each `every`th is the network's."""

    def __init__(self, truth: Path, every: int = 1) -> None:
        super().__init__()
        self.masks: dict[tuple[str, int], list[TrackMask]] = defaultdict(list)
        self.confidences = {}
        for result in SourceResult.below(truth):
            name, masks = result.source.name, list(result.masks())
            self.confidences[name] = result.source.confidences
            ends = [{m.track_id: m for m in ordered} for ordered in (masks, masks[::-1])]
            for mask in masks:
                is_end = any(end[mask.track_id] is mask for end in ends)
                between = mask.frame % every > 0 and not is_end
                self.masks[name, mask.frame].append(replace(mask, interpolated=between))

    def predict_step(self, chunk: Chunk) -> Tracked:
        name = chunk.source.name
        masks = [mask for frame in chunk.frames for mask in self.masks[name, frame.index]]
        tracks: Any = TrueTracks()
        return Tracked(masks, tracks, None, self.confidences[name] if chunk.is_last else None)


def predict(
    replay: Replay, data: Survey, run: Path, *more: Callback, **settings: Any
) -> TrackingRun:
    """Run the tracking job's callbacks, and then `more`, without its networks."""
    TrackingRun(run).record({"model.target": "shark"})
    callbacks = [TrackWriter(), Biometrics(**settings), *more]
    quiet: dict[str, Any] = {"logger": False, "enable_progress_bar": False}
    trainer = Trainer(accelerator="cpu", default_root_dir=run, callbacks=callbacks, **quiet)
    trainer.predict(replay, data, return_predictions=False)
    return TrackingRun(run)


def report(survey: Path, run: Path) -> None:
    (truth,) = SourceResult.below(survey / "truth")
    source, every = truth.source, 15 if len(truth.source.confidences) > 4 else 6
    replay, count = Replay(survey / "truth", every), len(source.times_s)
    times = [time.process_time()]
    sum(1 for _ in source.source.reader.frames())
    times.append(time.process_time())
    tracks = predict(replay, Survey(source.path), run).tracks
    decoding_ms, whole_ms = (times[1] - times[0]), (time.process_time() - times[1])
    print(
        f"{source.name}, {source.height}p: {len(tracks)} tracks, {whole_ms / count * 1000:.1f} ms "
        f"a frame, of which decoding is {decoding_ms / count * 1000:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--survey", type=Path, nargs="*", default=[])
    args = parser.parse_args()
    from speed_clips import scenes  # tests import this module from another folder

    with tempfile.TemporaryDirectory() as scratch:
        surveys = args.survey or [
            write_survey(Path(scratch, scene.name), scene).truth.parent
            for scene in scenes(args.seconds).values()
        ]
        for number, survey in enumerate(surveys):
            report(survey, Path(scratch, f"run{number}"))


if __name__ == "__main__":
    main()
