"""A source's `measured/` folder: what measuring again needs, without the video and quickly."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pilotfish.errors import InputError
from pilotfish.utils.files import atomic_path, read_text, write_text
from pilotfish.utils.stored import Format

if TYPE_CHECKING:
    from pilotfish.telemetry.log import Log

MEASURED_FOLDER, SUMMARY_FILE = "measured", "summary.json"

STATIONS = 21
"""Points of a centreline: one every 5% of the length."""

Pictures = list[tuple[int, str]]
"""Frame numbers with base64 JPEGs."""

SHAPE = np.dtype(
    [
        ("frame", "i4"),
        ("track_id", "i8"),
        ("box", "i4", 4),
        ("centreline", "c8", STATIONS),
        ("length_px", "f4"),
        ("widths_px", "f4", STATIONS),
        ("centre", "c8"),
        ("area_px", "i4"),
        ("stray_share", "f4"),
        ("taper", "f4"),
        ("interpolated", "?"),
    ]
)


@dataclass(frozen=True)
class Step:
    """How the background moved from one frame to a later one.

    Attributes:
        homography: Nine numbers that map pixels of `start` to pixels of `stop`.
        turn_deg: How far the picture has turned clockwise since the frame `since`.
    """

    start: int
    stop: int
    homography: list[float]
    since: int
    turn_deg: float


@dataclass(frozen=True)
class FootageNotes:
    """What was taken from the pictures. The dictionaries go by a shape's index.

    Attributes:
        thumbnails, contexts: Base64 JPEGs of an animal, close up and in its surroundings.
        edge_blurs: The share of its width over which an animal fades into the ground.
        glimpses: Of a video without tracks.
        outdated: Whether an earlier release, which looked for less, took them.
    """

    masks: str
    steps: list[Step] = field(default_factory=list)
    thumbnails: dict[int, str] = field(default_factory=dict)
    contexts: dict[int, str] = field(default_factory=dict)
    edge_blurs: dict[int, float] = field(default_factory=dict)
    glimpses: Pictures = field(default_factory=list)
    outdated: bool = False


@dataclass(frozen=True)
class Summary:
    """What the run's tables and report need of one source.

    Attributes:
        key: Identifies everything that the results came from.
        tracks: Rows of `tracks.csv`; unknown values are left out.
        thumbnails, contexts: For each of those, close up and in its surroundings.
        notes: What is withheld or unused, and how to settle it.
        facts: Where the scale came from.
        settings: Those that differ from the defaults.
        missing: The options that would supply the facts that metres lack.
        effort: The measured columns of `sources.csv`.
        count_changes: Each frame in which the number of masks changes, and that number.
        flight_path, track_paths: Longitudes and latitudes.
        glimpses: Of a video without tracks.
        outdated: Whether it is from a release that assumed facts and had no survey results.
    """

    key: str
    name: str
    tracks: list[dict[str, Any]]
    thumbnails: list[Pictures]
    edits: list[str]
    notes: list[str]
    facts: dict[str, str]
    settings: dict[str, Any]
    sensor_width_mm: float
    missing: list[str] = field(default_factory=list)
    effort: dict[str, Any] = field(default_factory=dict)
    count_changes: list[tuple[int, int]] = field(default_factory=list)
    flight_path: list[list[float]] = field(default_factory=list)
    track_paths: list[list[list[float]]] = field(default_factory=list)
    contexts: list[Pictures] = field(default_factory=list)
    glimpses: Pictures = field(default_factory=list)
    outdated: bool = False


@dataclass(frozen=True)
class FlightRecord:
    """The part of a `Summary` that depends on no track, kept so that an edit reads no telemetry.

    Attributes:
        pace: The real seconds in one of the video.
        clock_times: Of each second that was searched.
    """

    key: str
    notes: list[str]
    facts: dict[str, str]
    missing: list[str]
    sensor_width_mm: float
    pace: float
    effort: dict[str, Any]
    path: list[list[float]]
    clock_times: list[str | None]


@dataclass(frozen=True)
class TrackRecord:
    """One track's part of a `Summary`, of `tailbeat.csv` and, as `lines`, of `frames.csv`."""

    key: str
    row: dict[str, Any]
    notes: list[str]
    path: list[list[float]]
    beats: list[dict[str, Any]]
    lines: list[str]


def _mark_outdated(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"outdated": True}


_FOOTAGE = Format(FootageNotes, [_mark_outdated], indent=None)
_SUMMARY = Format(Summary, [_mark_outdated], indent=None)
_FLIGHT, _TRACK = Format(FlightRecord, indent=None), Format(TrackRecord, indent=None)


@dataclass(frozen=True)
class Measured:
    """The folder, for masks with the fingerprint `masks`. Readers give None for other masks."""

    folder: Path
    masks: str

    def shapes(self) -> np.ndarray | None:
        """One `SHAPE` for each mask that is not empty, in frame order."""
        return np.load(self._shapes, allow_pickle=False) if self._shapes.exists() else None

    def write_shapes(self, shapes: np.ndarray) -> None:
        for outdated in self.folder.glob("shapes-*.npy"):
            outdated.unlink()
        with atomic_path(self._shapes) as partial:
            np.save(partial, shapes, allow_pickle=False)

    def footage(self) -> FootageNotes | None:
        stored = _FOOTAGE.read(path) if (path := self.folder / "footage.json").exists() else None
        return stored if stored and stored.masks == self.masks else None

    def write_footage(self, notes: FootageNotes) -> None:
        _FOOTAGE.write(self.folder / "footage.json", notes)

    def summary(self) -> Summary | None:
        path = self.folder / SUMMARY_FILE
        try:
            return _SUMMARY.read(path) if path.exists() else None
        except InputError as error:
            if isinstance(error.__cause__, FileNotFoundError):  # it is being measured again
                return None
            raise

    def write_summary(self, summary: Summary | None) -> None:
        """It is written last, and removed first, so that it vouches for the source's tables."""
        if summary:
            _SUMMARY.write(self.folder / SUMMARY_FILE, summary)
        else:
            (self.folder / SUMMARY_FILE).unlink(missing_ok=True)

    def flight(self) -> FlightRecord | None:
        return _FLIGHT.read(path) if (path := self.folder / "flight.json").exists() else None

    def write_flight(self, record: FlightRecord) -> None:
        _FLIGHT.write(self.folder / "flight.json", record)

    def track(self, track_id: int) -> TrackRecord | None:
        path = self.folder / f"track-{track_id}.json"
        return _TRACK.read(path) if path.exists() else None

    def write_track(self, track_id: int, record: TrackRecord) -> None:
        _TRACK.write(self.folder / f"track-{track_id}.json", record)

    def drawn(self) -> str:
        """What identifies the tracks in the overlay; nothing if they are as they were tracked."""
        return read_text(path) if (path := self.folder / "overlay.txt").exists() else ""

    def write_drawn(self, tracks: str) -> None:
        write_text(self.folder / "overlay.txt", tracks)

    def telemetry(self) -> "list[Log]":
        """The copy of the source's own logs."""
        from pilotfish.telemetry.log import Log  # pandas is slow to import

        if not (path := self.folder / "telemetry.npz").exists():
            return []
        with np.load(path, allow_pickle=False) as stored:
            columns = stored["columns"].tolist()
            return [
                Log.of(name, kind, dict(zip(columns, stored[f"records_{n}"].T, strict=True)))
                for n, (name, kind) in enumerate(stored["labels"].tolist())
            ]

    def write_telemetry(self, logs: "list[Log]") -> None:
        """Columns go by name, so a copy from a release that knew fewer of them still opens."""
        arrays: dict[str, Any] = {
            f"records_{n}": np.column_stack(list(log.columns.values()))
            for n, log in enumerate(logs)
        }
        arrays["labels"] = np.array([(log.name, log.kind) for log in logs], str)
        arrays["columns"] = np.array(list(logs[0].columns) if logs else [], str)
        with atomic_path(self.folder / "telemetry.npz") as partial:
            np.savez_compressed(partial, format=1, **arrays)

    @property
    def _shapes(self) -> Path:
        return self.folder / f"shapes-3-{self.masks}.npy"
