"""A survey's videos and photos, shared out among the ranks and served a few seconds at a time."""

import json
import logging
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from hashlib import sha256
from itertools import islice
from pathlib import Path

from pilotfish.annotations.boxes import BOXES_FILE, LabelledBox, read_boxes
from pilotfish.biometrics.proxy import ProxyRecorder
from pilotfish.datamodules.footage import FootageData
from pilotfish.media.frames import Frame
from pilotfish.media.sources import Source, find_sources
from pilotfish.runs.base import DEMO_FOLDER
from pilotfish.runs.journal import Journal
from pilotfish.runs.proxies import Proxies
from pilotfish.runs.tracking import TrackingRun
from pilotfish.synthetic.presets import DEMO
from pilotfish.synthetic.survey import write_survey
from pilotfish.utils.ranks import on_rank_zero

log = logging.getLogger(__name__)

CHUNK_FRAMES = 60


@dataclass(frozen=True)
class Chunk:
    """The next frames of a source, from `start` up to `stop`, decoded as they are iterated.

    Attributes:
        boxes: The source's, if they take the place of the search.
        journal: Where its unfinished work is kept, inside its result folder.
        recorder: Sees the frames go by, and keeps what measuring will need of them.
        state: The tracker's stored state, given with the first chunk after a restart.
    """

    source: Source
    boxes: list[LabelledBox] | None
    journal: Journal
    recorder: ProxyRecorder
    frames: Iterator[Frame]
    start: int
    stop: int
    is_first: bool
    state: bytes | None

    @property
    def is_last(self) -> bool:
        return self.stop == self.source.span.stop


class Survey(FootageData):
    """Drone footage to track.

    Args:
        source: A video, a photo, or a folder of them. Without it, a generated demo clip is used.
        fps: Treat each folder of images as one video with this frame rate.
        boxes: A person's or a detector's boxes, used in place of CLIP: a CSV with
            frame,track_id,x,y,width,height, a COCO or CVAT XML file, or a YOLO folder.
        box_label: The class to take from `boxes`, if they have several.
        start_s: Where to start in each video, in seconds since its first frame.
        stop_s: Where to stop. Frame numbers and times stay those of the whole file.
    """

    def __init__(
        self,
        source: str | None = None,
        fps: float | None = None,
        boxes: str | None = None,
        box_label: str | None = None,
        start_s: float = 0.0,
        stop_s: float | None = None,
    ) -> None:
        super().__init__()
        self.source, self.fps, self.boxes, self.box_label = source, fps, boxes, box_label
        self.start_s, self.stop_s = start_s, stop_s

    def prepare_data(self) -> None:
        if self.source is None:
            log.info("No --data.source was given, so this run uses a generated demo clip.")
            if not (self._demo / BOXES_FILE).is_file():  # the last file to be written
                write_survey(self._demo, DEMO)

    def setup(self, stage: str) -> None:
        folder = self._demo / "videos" if self.source is None else Path(self.source)
        self.take(find_sources(folder, self.fps), self.start_s, self.stop_s)
        self._boxes = on_rank_zero(self._read_boxes)
        self.plan(lambda: TrackingRun(self.run).unfinished_sources(self.sources, self._stamp))

    def predict_dataloader(self) -> Iterator[Chunk]:
        for source in self.pending:
            with self.reading(source):
                yield from self._chunks(source)

    def _chunks(self, source: Source) -> Iterator[Chunk]:
        source.check_square_pixels()
        source.check_span()
        span, boxes = source.span, self._boxes.get(source.name)
        boxes = boxes and [box for box in boxes if box.frame in span]
        journal = Journal(self.run / source.stem, self._stamp(source))
        first, state = journal.resume()
        if first:
            log.info("Continuing %s from frame %d.", source.name, first)
        first = max(first, span.start)
        frames = source.reader.frames(first, span.stop)
        for start in range(first, span.stop, CHUNK_FRAMES):
            if source.name in self.failures:
                return
            stop = min(start + CHUNK_FRAMES, span.stop)
            recorder = ProxyRecorder(source, Proxies(journal.folder, journal.fingerprint))
            chunk = map(recorder.add, islice(frames, stop - start))
            yield Chunk(source, boxes, journal, recorder, chunk, start, stop, start == first, state)

    def _read_boxes(self) -> dict[str, list[LabelledBox]]:
        if self.boxes is None:
            return {}
        return read_boxes(Path(self.boxes), self.sources, self.box_label)

    def _stamp(self, source: Source) -> str:
        """Of all the inputs of a source's masks. It is stored, so its parts must not change."""
        boxes = self._boxes.get(source.name, [])
        rows = [(one.frame, one.track_id, one.confidence, *astuple(one.box)) for one in boxes]
        detector = [self.checkpoint_digest] if self.checkpoint_digest else []
        limits = [[source.start_s, source.stop_s]] if source.has_range else []
        inputs = [source.fingerprint, source.fps, rows, *detector, *limits]
        return sha256(json.dumps(inputs).encode()).hexdigest()[:24]

    @property
    def _demo(self) -> Path:
        return self.run / DEMO_FOLDER
