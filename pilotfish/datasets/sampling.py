"""Videos in a data set, sampled at a fixed rate into folders of JPEGs beside them."""

import logging
import re
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from pilotfish.datasets.transaction import dataset_lock
from pilotfish.errors import InputError
from pilotfish.media.images import write_image
from pilotfish.media.video import Video
from pilotfish.utils.files import fingerprint
from pilotfish.utils.progress import progress
from pilotfish.utils.stored import Format

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sampled:
    """The video that a folder of frames came from, and the frames taken at each rate.

    Those that people picked are listed as one more rate.
    """

    fingerprint: str
    rates: dict[str, list[int]]


_RECORD, _RECORD_FORMAT = ".sampled.json", Format(_Sampled, indent=None)
_PICKED = "picked"


def frame_folder(video: str) -> str:
    """The folder for a video's frames: `dives/one.mp4` has `dives/one_mp4`."""
    return "_".join(video.rsplit(".", 1))


def frame_name(video: str, index: int) -> str:
    """The image of one frame, named so that it stays unique when a tool drops the folder."""
    return f"{frame_folder(video)}/{PurePosixPath(video).stem}_{index:07d}.jpg"


def last_possible_frame(images: Path, name: str) -> str:
    """For a frame of a video, a name that no frame of it sorts after. A still keeps its name."""
    is_frame = (images / name).with_name(_RECORD).exists()
    return re.sub(r"_\d+\.jpg$", "_9999999.jpg", name) if is_frame else name


def sample_times(times_s: np.ndarray, frames_per_s: float) -> list[int]:
    """The index of the first frame in each period of `1 / frames_per_s`."""
    return np.unique(np.floor(times_s * frames_per_s + 1e-4), return_index=True)[1].tolist()


def check_not_renamed(images: Path, names: list[str], videos: list[str]) -> None:
    """Refuse a video whose frames lie under its former name: they would enter the pool twice."""
    folders = {name.rpartition("/")[0] for name in names} - set(map(frame_folder, videos))
    records = [path for folder in folders if (path := images / folder / _RECORD).exists()]
    former = {_RECORD_FORMAT.read(path).fingerprint: path.parent for path in records}
    for video in videos if former else ():
        if frames := former.get(fingerprint(images / video)):
            raise InputError(
                f"{images / video} had another name when its frames were written to {frames}. "
                "Masks and held-out images are known by those paths, so rename it back."
            )


def sample_video(root: Path, images: Path, video: str, frames_per_s: float) -> list[str]:
    """Write the frames of `images / video` that are not there yet, and return all their names."""
    rate = repr(float(frames_per_s))
    if rate not in (rates := _sampled(images, video).rates):
        with dataset_lock(root):
            if rate not in (rates := _sampled(images, video).rates):
                reader = Video(images / video)
                wanted = sample_times(reader.times_s, frames_per_s)
                log.info("Taking %d frames of %s, %g a second.", len(wanted), video, frames_per_s)
                rates = _take(reader, images, video, rate, wanted)
    return [frame_name(video, index) for index in (*rates[rate], *rates.get(_PICKED, ()))]


def pick_frame(root: Path, images: Path, video: str, reader: Video, index: int) -> None:
    """Make one frame of a video an image of the data set, at whatever rate that is sampled."""
    with dataset_lock(root):
        picked = {*_sampled(images, video).rates.get(_PICKED, ()), index}
        _take(reader, images, video, _PICKED, sorted(picked))


def _sampled(images: Path, video: str) -> _Sampled:
    record, identity = images / frame_folder(video) / _RECORD, fingerprint(images / video)
    stored = _RECORD_FORMAT.read(record) if record.exists() else _Sampled(identity, {})
    if stored.fingerprint != identity:
        raise InputError(
            f"{images / video} has changed since its frames were written to {record.parent}, "
            "so their masks would not fit. Restore the video, or give the new one another name."
        )
    return stored


def _take(
    reader: Video, images: Path, video: str, rate: str, wanted: list[int]
) -> dict[str, list[int]]:
    record, stored = images / frame_folder(video) / _RECORD, _sampled(images, video)
    _RECORD_FORMAT.write(record, stored)
    _write_frames(reader, {index: images / frame_name(video, index) for index in wanted})
    stored.rates[rate] = wanted
    _RECORD_FORMAT.write(record, stored)
    return stored.rates


def _write_frames(reader: Video, paths: dict[int, Path]) -> None:
    missing = {index: path for index, path in paths.items() if not path.exists()}
    if not missing:
        return
    start, stop = min(missing), max(missing) + 1
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(4) as pool:
        for frame in progress(reader.frames(start, stop), reader.path.name, stop - start, "frame"):
            if frame.index in missing:
                writing.append(pool.submit(write_image, missing[frame.index], frame.rgb()))
            if len(writing) > 8:
                writing.popleft().result()
        for future in writing:
            future.result()
