"""Video through PyAV: streamed, upright, with real timestamps, and never silently short."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from pilotfish.errors import InputError
from pilotfish.media.frames import Frame
from pilotfish.media.hardware import find_decoder
from pilotfish.media.read_ahead import read_ahead
from pilotfish.media.video_frame import VideoFrame, converted

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm"),
    *(".avi", ".mts", ".m2ts", ".ts", ".wmv", ".asf", ".mpg", ".mpeg"),
)
MAX_SIDE_PX = 8192
_END_S = 0.25  # by which a whole video's frames may fall short of its header's duration
_AHEAD_BYTES, _AHEAD_FRAMES = 80_000_000, 30
_HARDWARE_PIXELS = 200_000_000  # for less, starting a device takes longer than it saves


@contextmanager
def open_video(
    path: Path, hardware: HWAccel | None = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open a file and its pictures' stream. A failure, also in the block, names the file."""
    try:
        # The prefix keeps a colon in the name from being read as a network protocol.
        with av.open(f"file:{path}", metadata_errors="replace", hwaccel=hardware) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise _broken(path, "it has no video stream")
            yield container, stream
    except av.FFmpegError as error:
        raise _broken(path, str(error.strerror).lower()) from error


def _towards(
    container: InputContainer, stream: av.VideoStream, target: int
) -> Iterator[av.VideoFrame]:
    """Decode, without the pictures before a timestamp that no other is predicted from."""
    for packet in container.demux(stream):
        is_early = packet.pts is not None and packet.pts < target
        stream.codec_context.skip_frame = "NONREF" if is_early else "DEFAULT"
        yield from packet.decode()


def _broken(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} cannot be read as a video: {cause}. Copy it from the camera again, or if it "
        "plays, convert it to MP4."
    )


class Video:
    """A video file. Opening reads the header and one frame; `times_s` reads through the file.

    Attributes:
        width, height: Of the upright frame.
        declared_frames: The header's count, or an estimate where it has none.
        duration_s: The header's duration.
        pixel_aspect: The width of a pixel over its height.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_video(self.path) as (container, stream):
            if max(stream.width, stream.height) > MAX_SIDE_PX:
                raise InputError(
                    f"{path} is {stream.width}×{stream.height}, and the limit is {MAX_SIDE_PX} "
                    "pixels a side. Scale it down."
                )
            first = next(container.decode(stream), None)
            if first is None or first.pts is None or stream.time_base is None:
                raise _broken(self.path, "it has no frames")
            self._first_pts, self._time_base = first.pts, stream.time_base
            self._codec, self._format = stream.codec_context.name, first.format.name
            self._frame_bytes = VideoFrame(0, 0.0, first, 0).nbytes
            self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
            self._turns = round(first.rotation / 90) % 4
            size = first.width, first.height
            self.width, self.height = size[::-1] if self._turns % 2 else size
            self.duration_s = (
                float(stream.duration * stream.time_base)
                if stream.duration
                else (container.duration or 0) / av.time_base
            )
            self.declared_frames = stream.frames or round(
                self.duration_s * (stream.average_rate or 30)
            )

    @property
    def frame_count(self) -> int:
        return len(self._pts)

    @cached_property
    def times_s(self) -> np.ndarray:
        """Each frame's time since the first."""
        return (self._pts - self._pts[0]) * float(self._time_base)

    def assume_times(self, times_s: Sequence[float]) -> None:
        """Spare the pass through the file, given its `times_s` from before, to the microsecond."""
        if self._time_base > 2e-6:
            ticks = np.rint(np.divide(times_s, float(self._time_base))).astype(np.int64)
            self._pts = self._first_pts + ticks

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        """Yield the frames from `start` up to, and without, `stop`, or raise if one is missing.

        A thread decodes a few frames ahead, until the iterator ends or is dropped.
        """
        wanted = range(self.frame_count)[start:stop]
        ahead = min(_AHEAD_BYTES // self._frame_bytes, _AHEAD_FRAMES, len(wanted) - 1)
        yield from read_ahead(self._frames(wanted), ahead)

    def check_end(self) -> None:
        """Raise unless the last key frame decodes and the frames after it are there."""
        with open_video(self.path) as (container, stream):
            end = self._first_pts + round(self.duration_s / self._time_base)
            # A transport stream seeks to a place, and not to the key frame before it.
            container.seek(max(end - round(2 / self._time_base), 0), stream=stream)
            packets = [packet for packet in container.demux(stream) if packet.size]
            reached = max(((p.pts or 0) + (p.duration or 0) for p in packets), default=0)
            keys = [packet for packet in packets if packet.is_keyframe]
            whole = keys and (end - reached) * self._time_base < _END_S
            if (
                not whole
                or packets[-1].is_corrupt
                or not (keys[-1].decode() or stream.decode(None))
            ):
                raise _broken(self.path, "it is cut short or damaged at its end")

    def _frames(self, wanted: range) -> Generator[Frame, None, None]:
        """In hardware where that pays and works. Software goes on from a frame that it fails at."""
        is_long = len(wanted) * self.width * self.height >= _HARDWARE_PIXELS
        if is_long and (hardware := find_decoder(self._codec)):
            with suppress(InputError):
                for frame in self._decoded(wanted, hardware):
                    yield frame
                    wanted = wanted[1:]
        yield from self._decoded(wanted, None)

    def _decoded(self, wanted: range, hardware: HWAccel | None) -> Iterator[Frame]:
        for index, picture in zip(wanted, self._pictures(wanted.start, hardware), strict=False):
            if picture is None or picture.pts != self._pts[index] or picture.is_corrupt:
                raise _broken(self.path, f"frame {index} of {self.frame_count} does not decode")
            if hardware:  # which lays out the same samples in another way
                picture = converted(picture, self._format)
            yield VideoFrame(index, float(self.times_s[index]), picture, self._turns)

    def _pictures(self, start: int, hardware: HWAccel | None) -> Iterator[av.VideoFrame | None]:
        """Yield decoded pictures from frame `start` on, and None when they run out."""
        target, back = self._pts[start], 0
        while True:
            with open_video(self.path, hardware) as (container, stream):
                stream.thread_type = "NONE" if stream.codec_context.is_hwaccel else "AUTO"
                if start > back:
                    container.seek(int(self._pts[start - back]), stream=stream)
                pictures = (
                    p for p in _towards(container, stream, target) if (p.pts or 0) >= target
                )
                first = next(pictures, None)
                # With open groups of pictures a seek can land just past its target.
                if start <= back or (first is not None and first.pts == target):
                    yield first
                    yield from pictures
                    yield None
                    return
            back = back * 4 + 8

    @cached_property
    def _pts(self) -> np.ndarray:
        with open_video(self.path) as (container, stream):
            packets = [(p.pts, p.is_discard) for p in container.demux(stream) if p.size]
            shown = [pts for pts, discard in packets if pts is not None and not discard]
            pts = np.unique([value for value in shown if value >= self._first_pts])
            length_s = float((pts[-1] - pts[0]) * self._time_base)
            # An edit list can hide frames that the header counts, so the time must be short too.
            missing_s = self.duration_s - length_s * (1 + 1.5 / max(len(pts) - 1, 1))
            if len(packets) < self.declared_frames and missing_s > (0 if stream.frames else 1):
                raise _broken(
                    self.path, f"it ends after {len(pts)} of {self.declared_frames} frames"
                )
        return pts
