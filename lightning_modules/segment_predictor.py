"""A trained segmenter, applied to new frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from pilotfish.active_learning.uncertainty import has_dropout, no_dropout, sample_passes
from pilotfish.datasets.dataset import Sample
from pilotfish.datasets.ignored import read_regions
from pilotfish.inspection.events import has_changed
from pilotfish.inspection.flow import scores_between
from pilotfish.inspection.sampling import SourceFrame, Stretch
from pilotfish.inspection.sightings import read_frame
from pilotfish.lightning_modules.stored_segmenter import StoredSegmenter
from pilotfish.models import int8 as quantising
from pilotfish.models.segmentation.cache import CACHE_GB
from pilotfish.models.segmentation.familiarity import Familiarity
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.evidence import Reading
from pilotfish.utils.options import Count, Interval, checked


@dataclass(frozen=True)
class Segmentation:
    """A frame's class scores, and maps from 0 to 1, at the network's own resolution.

    One that optical flow has filled in has no `reading`.
    """

    frame: SourceFrame
    scores: Tensor
    reading: Reading | None = None
    maps: Sequence[np.ndarray] = ()


@checked("model")
class SegmentPredictor(StoredSegmenter):
    """Takes its network and classes from `--ckpt_path`.

    Args:
        passes: With 2 or more, average that many dropout passes, and add uncertainty maps.
        mixed_precision: Compute in bfloat16 where the hardware is fast at it.
        image_side_px: Shrink frames to the area of this square, if the model's own is larger.
        int8: Run a frozen encoder in 8-bit integers, on a processor where that is fastest.
    """

    _last_key: Segmentation

    def __init__(
        self,
        passes: Count = 1,
        mixed_precision: bool = True,
        image_side_px: Annotated[int, Interval(ge=28, le=2048)] | None = None,
        int8: bool = False,
    ) -> None:
        super().__init__(mixed_precision)
        self.passes, self.image_side_px, self.int8 = passes, image_side_px, int8
        self.training_images: list[Sample] = []
        self._familiarity: Familiarity | None = None

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self.passes > 1 and not has_dropout(self):
            raise no_dropout()
        self.runner.side_px = min(self.runner.side_px, self.image_side_px or self.runner.side_px)

    def on_predict_start(self) -> None:
        data, runner = self.trainer.datamodule, self.runner  # type: ignore[attr-defined]
        self._fills = data.sampling.frames_per_s is None
        regions = read_regions(self.training_images[0].root) if self.training_images else ()
        self._regions = [region for region in regions if not region.folder]
        if data.pending and len(self.training_images) > 2:
            as_trained = Runner(self.network, self.spec.image_side_px, runner.dtype)
            as_trained.cache_features(CACHE_GB)  # which has them from training
            batches = as_trained.encode_files(
                [one.image for one in self.training_images], with_pixels=False
            )
            self._familiarity = Familiarity(one for batch in batches for one in batch.features[-1])
        if self.int8 and self.network.frozen and quantising.is_fastest(self.device):
            quantising.quantise(self.network.get_submodule("encoder"))

    def predict_step(self, stretches: list[Stretch], batch_idx: int) -> list[list[Segmentation]]:
        """For each stretch, the frames that get a mask, in order."""
        keys, results = self._segment([one.key for one in stretches]), list[list[Segmentation]]()
        wanted = []
        for stretch, key in zip(stretches, keys, strict=True):
            filled: list[Segmentation] = []
            if not stretch.is_first:
                filled, looked_at = self._between(self._last_key, stretch, key)
                wanted += [(len(results), frame) for frame in looked_at]
            results.append([*filled, key])
            self._last_key = key
        for (at, _), one in zip(wanted, self._segment([frame for _, frame in wanted]), strict=True):
            results[at].append(one)
        return [_with_motion(sorted(own, key=lambda one: one.frame.index)) for own in results]

    def _between(
        self, before: Segmentation, stretch: Stretch, after: Segmentation
    ) -> tuple[list[Segmentation], list[SourceFrame]]:
        """The frames that flow fills in, and those that the network is to see."""
        if not self._fills:
            assert before.reading
            reading = _with_motion([after])[0].reading
            return [], stretch.between if reading and has_changed(before.reading, reading) else []
        filled, failed = [], []
        for frame in stretch.between:
            share = (frame.index - before.frame.index) / (after.frame.index - before.frame.index)
            keys = [
                (key.frame.grey, key.scores.numpy(), weight)
                for key, weight in ((before, 1 - share), (after, share))
            ]
            if self.passes == 1 and (scores := scores_between(frame.grey, keys)) is not None:
                filled.append(Segmentation(frame, torch.from_numpy(scores)))
            else:
                failed.append(frame)
        return filled, failed

    def _segment(self, frames: list[SourceFrame]) -> list[Segmentation]:
        results = {}
        for batch in self.runner.encode_pixels([frame.pixels for frame in frames]):
            one_pass, maps = partial(self.runner.logits, batch), []
            if self.passes == 1:
                chances = (scores := one_pass().float().cpu()).softmax(1)
            else:
                mean = sample_passes(self.network, one_pass, self.passes)
                chances = scores = mean.probabilities.cpu()
                maps = [one.cpu().numpy() for one in (mean.entropy, mean.mutual_information)]
            for row, position in enumerate(batch.positions):
                frame, blanks = frames[position], (self.classes.background, self._regions)
                reading = read_frame(frame.index, frame.time_s, chances[row].numpy(), *blanks)
                if self._familiarity and frame.is_pictured:
                    novelty = self._familiarity.novelty(batch.features[-1][row])
                    reading = replace(reading, novelty=round(novelty, 3))
                own = [one[row] for one in maps]
                results[position] = Segmentation(frame, scores[row].contiguous(), reading, own)
        return [results[position] for position in range(len(frames))]


def _with_motion(stretch: list[Segmentation]) -> list[Segmentation]:
    """Give each reading the scene's motion since the one before."""
    since, done = np.eye(3), []
    for one in stretch:
        if one.reading and (pose := one.frame.pose) is not None:
            motion = (pose @ np.linalg.inv(since))[:2].ravel().round(5).tolist()
            one, since = replace(one, reading=replace(one.reading, motion=motion)), pose
        done.append(one)
    return done
