"""The frames that a segment run has yet to do."""

import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from pilotfish.datamodules.footage import FootageData
from pilotfish.inspection.sampling import Sampling, Stretch
from pilotfish.media.sources import Source, find_sources
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.base import DEMO_FOLDER
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.synthetic.pipeline import write_survey_video
from pilotfish.utils.options import Interval, Positive, checked
from pilotfish.utils.progress import progress

log = logging.getLogger(__name__)

_BATCH_STRETCHES = 8
_DEMO = f"{DEMO_FOLDER}/inspection.mp4"


@checked("data")
class SegmentData(FootageData):
    """Streams images and videos.

    Args:
        source: An image, a video, or a folder of them. By default, a generated inspection clip.
        frames_per_s: How many frames of a video to segment. By default, all.
        closer_frames_per_s: The rate between two of those where something comes or goes.
        longest_step_s: Where all frames get a mask, the network runs this far apart, and optical
            flow fills the frames between. 0 runs it on every frame.
        start_s: Where to start in each video, in seconds since its first frame.
        stop_s: Where to stop. Frame numbers and times stay those of the whole file.
    """

    def __init__(
        self,
        source: Path | None = None,
        frames_per_s: Positive | None = None,
        closer_frames_per_s: Positive | None = None,
        longest_step_s: Annotated[float, Interval(ge=0, le=1)] = 0.12,
        start_s: float = 0.0,
        stop_s: float | None = None,
    ) -> None:
        super().__init__()
        self.source, self.start_s, self.stop_s = source, start_s, stop_s
        self.sampling = Sampling(frames_per_s, closer_frames_per_s, longest_step_s)

    def prepare_data(self) -> None:
        if self.source is None:
            log.info("No --data.source was given, so this uses a generated demo clip.")
            if not (clip := self.run / _DEMO).exists():
                write_survey_video(clip, seconds=8)

    def setup(self, stage: str) -> None:
        self.take(find_sources(self.source or self.run / _DEMO), self.start_s, self.stop_s)
        run, model = SegmentationRun(self.run), self.checkpoint_digest

        def unfinished() -> list[Source]:
            run.check_is_ours()
            return run.unfinished_sources(self.sources, lambda one: f"{model} {one.fingerprint}")

        self.plan(unfinished)

    def predict_dataloader(self) -> Iterator[list[Stretch]]:
        assert self.trainer is not None
        stretches = self._stretches(self.trainer.lightning_module.runner)  # type: ignore[arg-type]
        while batch := list(islice(stretches, _BATCH_STRETCHES)):
            yield batch

    def _stretches(self, runner: Runner) -> Iterator[Stretch]:
        total, run = sum(one.estimated_frames for one in self.pending), SegmentationRun(self.run)
        with progress(None, "Segmenting", total, "frame") as bar:
            for source in self.pending:
                with self.reading(source):
                    source.check_span()
                    first, done = run.next_frame(source) or 0, source.span.start - 1
                    for stretch in self.sampling.stretches(source, first, runner.size_for):
                        yield stretch
                        bar.update(stretch.key.index - done)
                        done = stretch.key.index
