"""FLAIR as a Lightning predict loop: each step takes the next few seconds of one source."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from lightning.pytorch import LightningModule

from pilotfish.datamodules.survey import Chunk, Survey
from pilotfish.errors import InputError
from pilotfish.media.frames import Frame
from pilotfish.models import int8
from pilotfish.models.detection.trained import StoredDetector
from pilotfish.models.foundation import FoundationModels
from pilotfish.models.sam2.weights import SamSize
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracks import TrackMask
from pilotfish.tracking.box_manager import BoxTrackManager
from pilotfish.tracking.manager import SearchTrackManager, TrackConfig
from pilotfish.tracking.mask_trackers import (
    EveryFrameTracker,
    FrameTracker,
    MaskTracker,
    WindowTracker,
)
from pilotfish.tracking.proposers.grid import GridProposer
from pilotfish.tracking.proposers.salient import SalientProposer
from pilotfish.tracking.scorers import ClipScorer, SceneScorer
from pilotfish.tracking.search import Proposer, Scorer, Search
from pilotfish.tracking.taught import DetectorSearch
from pilotfish.tracking.tracks import TrackSet
from pilotfish.tracking.zero_shot import build_prompts
from pilotfish.utils.options import Interval, Share, checked
from pilotfish.utils.parts import Part, build_part

THRESHOLD = 0.55
PROPOSERS = {"salient": SalientProposer, "grid": GridProposer}
SCORERS = {"scene": SceneScorer, "clip": ClipScorer}
TRACKERS = {"window": WindowTracker, "every_frame": EveryFrameTracker, "frame": FrameTracker}


@dataclass
class Tracked:
    """What a step hands to the callbacks.

    Attributes:
        masks: The new masks, by track key. Some may be of earlier frames.
        tracks: The tracks so far.
        frame: The chunk's last.
        confidences: By final track id, after a source's last chunk.
        search: The name of what found them.
        error: Why the source cannot be finished.
        finished: The source's results, set by the track writer once they are complete.
    """

    masks: list[TrackMask]
    tracks: TrackSet
    frame: Frame | None
    confidences: dict[int, float | None] | None = None
    search: str = ""
    error: InputError | None = None
    finished: SourceResult | None = None


@checked("model")
class Flair(LightningModule):
    """Finds and tracks animals with SAM 2 and CLIP, and no labels.

    Args:
        target: The animal to look for, such as "humpback whale", or a list of several.
        prompts: Whole sentences that describe the target, in place of those made from its name.
        background: Whole sentences about what else is in view, in place of the built-in ones.
        detector: The --output of `fit --config teach.yaml` or `detector.yaml`. It finds and scores
            the animals, in place of the search by name.
        threshold: The confidence, from 0 to 1, that a detection and a track must exceed.
        keyframe_s: The time between looks for new animals.
        search_every: The most keyframes between full searches by name, while nothing new appears.
        alignment_iou: How well a detection from another keyframe must match a track to confirm it.
        require_alignment: If false, three clear scores confirm a track too.
        proposals: `salient` (what stands out), `grid` (the paper's), or a `Proposer`.
        scorer: `scene` (CLIP with cues from the scene), `clip` (the paper's), or a `Scorer`.
        tracking: `window` (around each animal, with optical flow between steps), `every_frame`
            (the same without flow), `frame` (the paper's), or a `MaskTracker`.
        sam_size: Which SAM 2.1 model to use.
        sam_weights: A local file of that model. Without it, the weights are downloaded once.
        clip_model: An open_clip model.
        clip_weights: One of that model's pretrained tags, or a local file.
        encoder_weights: A local file of DINOv2-small, which describes the picture's patches.
    """

    def __init__(
        self,
        target: list[str] | str = "shark",
        prompts: list[str] | None = None,
        background: list[str] | None = None,
        detector: str | None = None,
        threshold: Share = THRESHOLD,
        keyframe_s: Annotated[float, Interval(ge=0.01)] = 1.0,
        search_every: Annotated[int, Interval(ge=1)] = 10,
        alignment_iou: Share = 0.5,
        require_alignment: bool = False,
        proposals: Part = "salient",
        scorer: Part = "scene",
        tracking: Part = "window",
        sam_size: SamSize = "tiny",
        sam_weights: str | None = None,
        clip_model: str = "ViT-B-32-quickgelu",
        clip_weights: str = "openai",
        encoder_weights: str | None = None,
    ) -> None:
        super().__init__()
        sam, encoder = (Path(path) if path else None for path in (sam_weights, encoder_weights))
        self.models = FoundationModels(sam_size, sam, clip_model, clip_weights, encoder)
        proposer = build_part("--model.proposals", proposals, Proposer, PROPOSERS)
        rater = build_part("--model.scorer", scorer, Scorer, SCORERS)
        self.detector = None
        if detector is not None:
            stored = StoredDetector(detector, "--model.detector")
            self.detector = proposer = rater = DetectorSearch(stored, THRESHOLD)
        self.tracker = build_part("--model.tracking", tracking, MaskTracker, TRACKERS)
        sentences = build_prompts(target, prompts, background)
        self.search = Search(self.models, sentences, proposer, rater, threshold)
        self.config = TrackConfig(keyframe_s, search_every, alignment_iou, require_alignment)

    def setup(self, stage: str) -> None:
        """Load the models that this rank's work needs, so that a bad one stops the run at once."""
        data: Survey = self.trainer.datamodule  # type: ignore[attr-defined]
        self.models.device = self.trainer.strategy.root_device
        self.models.int8 = int8.is_fastest(self.models.device)
        self.models.float_features = self.detector is not None
        if not data.pending:
            return
        _ = self.models.sam
        if self.detector:
            self.detector.load(self.models)
        elif not data.boxes:
            parts = self.search.proposer, self.search.scorer
            if any(isinstance(part, SalientProposer | SceneScorer) for part in parts):
                _ = self.models.encoder
            if any(isinstance(part, ClipScorer | SceneScorer) for part in parts):
                _ = self.search.classifier

    def predict_step(self, chunk: Chunk) -> Tracked:
        if chunk.is_first:
            self.tracks = (
                TrackSet.from_bytes(chunk.state, self.device) if chunk.state else TrackSet()
            )
            self.manager = (
                SearchTrackManager(self.search, self.tracker, self.config)
                if chunk.boxes is None
                else BoxTrackManager(self.models, self.tracker, chunk.boxes)
            )
        frame, self.search.considered = None, []
        try:
            for frame in chunk.frames:
                self.manager.advance(self.tracks, chunk.source, frame)
            self.manager.pacer.catch_up(self.tracks)  # so that the stored state needs no frames
        except InputError as error:
            return Tracked([], self.tracks, None, error=error)
        confidences = self.manager.conclude(self.tracks) if chunk.is_last else None
        self.tracks.note_near_misses(self.search.considered, len(chunk.source.span) == 1)
        return Tracked(self.tracks.take_masks(), self.tracks, frame, confidences, self.manager.name)
