"""A segment run's pictures: a frame with its mask tinted in, alone or as a video."""

import cv2
import numpy as np

from pilotfish.datasets.classes import Classes
from pilotfish.datasets.masks import tint_classes
from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.inspection.findings import Findings
from pilotfish.media.drawing import draw_label
from pilotfish.media.frames import size_within
from pilotfish.media.images import decode_image, write_image
from pilotfish.media.sources import read_frame
from pilotfish.media.video_writer import write_video
from pilotfish.runs.events import Event
from pilotfish.runs.segmentation import OVERLAYS, SegmentationRun
from pilotfish.utils.progress import progress

_OVERLAY_PX = 960


def stored_picture(findings: Findings, frame: int) -> np.ndarray:
    """A frame at a small size. It needs the footage only if the run has kept no picture of it."""
    if jpeg := findings.evidence.picture(frame):
        return decode_image(jpeg)
    source = findings.source
    return read_frame(source.footage, frame).rgb(size_within(source.width, source.height, 320))


def outlined(findings: Findings, event: Event, classes: Classes, pixels: np.ndarray) -> np.ndarray:
    """An event's best frame, with its class outlined within its box."""
    canvas, size = pixels.copy(), pixels.shape[1::-1]
    stored, class_id = findings.evidence.mask(event.best_frame), classes.find(event.class_name)
    box = Box(*np.multiply([event.box.x, event.box.y, event.box.width, event.box.height], size * 2))
    own = np.zeros(pixels.shape[:2], np.uint8)
    if stored and stored[0] == event.best_frame:
        ids = cv2.resize(
            decode_image(stored[1], ids=True), size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        within = box.padded(2).intersection(Box(0, 0, *size)).slices
        own[within] = ids[within] == class_id
    contours, _ = cv2.findContours(own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.polylines(canvas, contours, True, (255, 214, 0), 1, cv2.LINE_AA)
    return canvas


def write_overlay(run: SegmentationRun, findings: Findings) -> None:
    """The frames that have a mask, each at its own time, unless that has been drawn already."""
    source, classes, stem = findings.source, run.palette, run.stem_of(findings.evidence)
    path = run.folder / OVERLAYS / f"{stem}.{'jpg' if source.kind == 'photo' else 'mp4'}"
    if path.exists():
        return
    frames, reader = set(run.masked_frames(stem)), source.footage.reader
    size = size_within(source.width, source.height, _OVERLAY_PX)
    if not frames:
        raise InputError(f"{run.folder} has no mask of {source.name}.")
    pictures = (
        (frame, tint_classes(frame.rgb(size), run.stored_mask(stem, frame.index), classes))
        for frame in reader.frames(min(frames), max(frames) + 1)
        if frame.index in frames
    )
    if source.kind == "photo":
        write_image(path, next(pictures)[1])
        return
    with write_video(
        path, size, reader.frame_count / max(reader.duration_s, 1e-3), crf=27
    ) as video:
        for frame, canvas in progress(pictures, f"Drawing {source.name}", len(frames), "frame"):
            draw_label(canvas, f"frame {frame.index}  {frame.time_s:.1f} s", 0, 0, None)
            video.write(canvas, frame.time_s - source.times_s[0])
