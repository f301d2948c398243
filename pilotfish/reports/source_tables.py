"""One source's tables, plots and overlay, kept in step with its masks, review and settings."""

import hashlib
import logging
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from pilotfish.biometrics import effort
from pilotfish.biometrics.animal import Animal
from pilotfish.biometrics.frame_table import FRAME_COLUMNS
from pilotfish.biometrics.ground import path
from pilotfish.biometrics.overlay import redraw_overlay
from pilotfish.biometrics.per_video import SourceSetup
from pilotfish.biometrics.source import SourceMeasurer, decimals, rounded
from pilotfish.errors import InputError
from pilotfish.runs.edits import described
from pilotfish.runs.measurements import FlightRecord, Summary, TrackRecord
from pilotfish.runs.replay import ReviewedTrack
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import COUNTS_FILE
from pilotfish.utils.progress import progress
from pilotfish.utils.tables import table_lines, write_lines, write_table

log = logging.getLogger(__name__)

_TAILBEAT_COLUMNS = ("track_id", "time_s", "tailbeat_hz", "tail_amplitude_bl")


def update_source(result: SourceResult, setup: SourceSetup, redraw: bool = True) -> Summary:
    """Measure a source and write its results, unless they are current.

    With `redraw`, an overlay that is behind the review is drawn again, which decodes the video.
    """
    with result.measuring_lock():
        summary, measurer = stored_summary(result), SourceMeasurer(result, setup)
        if summary is None or summary.outdated or summary.key != measurer.key:
            result.measured.write_summary(None)
            result.measured.write_summary(summary := _measure(measurer))
        if redraw and measurer.setup.settings.overlay:
            _update_overlay(measurer)
    return summary


def stored_summary(result: SourceResult) -> Summary | None:
    """The last measurement, if it is whole and has the review as it is now."""
    summary, edits = result.measured.summary(), described(result.edits())
    return summary if summary and summary.edits == edits and result.frames_path.exists() else None


def _measure(measurer: SourceMeasurer) -> Summary:
    result, source, state = measurer.result, measurer.source, measurer.state
    glimpses, tracks = measurer.footage(0).glimpses, state.reviewed.shown
    if (flight := result.measured.flight()) is None or flight.key != measurer.flight_key:
        result.measured.write_flight(flight := measurer.flight())
    shown = progress(tracks.items(), f"Measuring {source.name}", unit="track")
    records = [_record(measurer, flight, *track) for track in shown]
    rows = [
        record.row | _identity(measurer, track)
        for record, track in zip(records, tracks.values(), strict=True)
    ]
    frames = [state.shapes["frame"][track.rows] for track in tracks.values()]
    counts = effort.frame_counts(
        [row.get("label", "") for row in rows], frames, len(source.times_s)
    )
    _write_tables(measurer, flight, records, frames, counts)

    total, searched = np.sum(list(counts.values()), axis=0), np.array(source.span)
    changes = searched[np.diff(total[searched], prepend=-1) != 0]
    searches = [edit.text for edit in measurer.edits if edit.action == "search"]
    found = {"tracks": len(rows), "search": [source.search, *searches][-1] or None}
    pictures = measurer.pictures(list(tracks.values()))
    return Summary(
        key=measurer.key,
        name=source.name,
        tracks=rows,
        thumbnails=[close for close, _ in pictures],
        edits=described(measurer.edits),
        notes=flight.notes + [note for record in records for note in record.notes],
        facts=flight.facts,
        settings=measurer.setup.settings.given(),
        sensor_width_mm=flight.sensor_width_mm,
        missing=flight.missing,
        effort=flight.effort | rounded(effort.count_columns(counts) | found),
        count_changes=list(zip(changes.tolist(), total[changes].tolist(), strict=True)),
        flight_path=flight.path,
        track_paths=[record.path for record in records],
        contexts=[wide for _, wide in pictures],
        glimpses=glimpses,
    )


def _identity(measurer: SourceMeasurer, track: ReviewedTrack) -> dict[str, Any]:
    """The columns that need no measuring."""
    label, confidence = measurer.state.identity(track)
    known = {"source": measurer.source.name, "review": track.decision, "confidence": confidence}
    return rounded(known | {"label": label or None, "individual": track.individual or None})


def _record(
    measurer: SourceMeasurer, flight: FlightRecord, track_id: int, track: ReviewedTrack
) -> TrackRecord:
    """A track's results as they were stored, or else measured, plotted and stored."""
    result, key, is_moving = (
        measurer.result,
        measurer.track_key(track_id, track),
        len(track.rows) > 1,
    )
    stored = result.measured.track(track_id)
    if stored and stored.key == key and result.plot_path(track_id).exists():
        return stored
    animal, source = measurer.animal(track_id, track), {"source": measurer.source.name}
    windows = ((track_id, w.centre_s / flight.pace, w.hertz, w.swing) for w in animal.windows)
    record = TrackRecord(
        key=key,
        row=rounded(animal.row),
        notes=animal.notes,
        path=path(*(animal.frames[name] for name in ("latitude", "longitude", "time_s"))),
        beats=[rounded(dict(zip(_TAILBEAT_COLUMNS, one, strict=True))) for one in windows],
        lines=table_lines(FRAME_COLUMNS, (row | source for row in _rows(animal))),
    )
    result.plot_path(track_id).unlink(missing_ok=True)
    if is_moving:  # one frame is quicker to measure again than to store
        from pilotfish.reports.track_plot import plot_track  # matplotlib is slow to import

        result.measured.write_track(track_id, record)
        plot_track(animal, flight.pace, result.plot_path(track_id))
    return record


def _write_tables(
    measurer: SourceMeasurer,
    flight: FlightRecord,
    records: list[TrackRecord],
    frames: list[np.ndarray],
    counts: dict[str, np.ndarray],
) -> None:
    result, source = measurer.result, measurer.source
    lines = list(chain.from_iterable(record.lines for record in records))
    order = np.argsort(np.concatenate([[], *frames]), kind="stable").tolist()
    write_lines(result.frames_path, FRAME_COLUMNS, (lines[at] for at in order))
    plots = {result.plot_path(record.row["track_id"]) for record in records}
    for outdated in set(result.folder.glob("track_*.png")) - plots:
        outdated.unlink()
    if source.kind != "photo":
        rows = effort.count_rows(flight.clock_times, measurer.times_s, source.span, counts)
        named = (row | {"source": source.name} for row in rows)
        write_table(result.folder / COUNTS_FILE, effort.COUNT_COLUMNS, named)
        beats = (beat for record in records for beat in record.beats)
        write_table(result.folder / "tailbeat.csv", _TAILBEAT_COLUMNS, beats)


def _rows(animal: Animal) -> Iterator[dict[str, Any]]:
    """Rounded rows, converted a few at a time because an hour has over 100,000."""
    for start in range(0, animal.row["frames"], 2000):
        part = {name: cells[start : start + 2000] for name, cells in animal.frames.items()}
        columns = [
            (
                cells.astype(float).round(decimals(name)) if cells.dtype.kind == "f" else cells
            ).tolist()
            for name, cells in part.items()
        ]
        yield from (dict(zip(part, row, strict=True)) for row in zip(*columns, strict=True))


def _update_overlay(measurer: SourceMeasurer) -> None:
    result, footage, drawn = (
        measurer.result,
        measurer.source.footage,
        measurer.result.measured.drawn,
    )
    if not footage or not (measurer.edits or drawn() or _lacks_overlay(result)):
        return
    ids, shapes = measurer.state.reviewed.track_ids, measurer.state.shapes
    as_tracked = (
        len(shapes) == len(measurer.state.of_layer(0)) and (ids == shapes["track_id"]).all()
    )
    layers = repr(measurer.state.reviewed.layer_names).encode()
    wanted = "" if as_tracked else hashlib.sha256(ids.tobytes() + layers).hexdigest()
    if wanted != drawn() or not result.overlay_path.exists():
        try:
            redraw_overlay(measurer.state, footage)
            result.measured.write_drawn(wanted)
        except InputError as error:
            log.warning("%s gets no overlay: %s", footage.name, error)


def _lacks_overlay(result: SourceResult) -> bool:
    return bool(result.source.confidences) and not result.overlay_path.exists()
