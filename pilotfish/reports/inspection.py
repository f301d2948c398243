"""The files that cover a whole segment run: events, coverage, doubts, the map and the report."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from pilotfish.errors import on_command_line, spelled
from pilotfish.inspection.findings import EVENT_COLUMNS, Findings, read_findings
from pilotfish.reports.inspection_report import write_report
from pilotfish.reports.segment_overlay import write_overlay
from pilotfish.runs import segmentation as segments
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.utils.files import write_text
from pilotfish.utils.shell import quoted
from pilotfish.utils.tables import column_key, write_table
from pilotfish.utils.wording import counted, some_of

log = logging.getLogger(__name__)

_DOUBT_COLUMNS = ("source", "reason", "start_s", "end_s", "worst_frame", "score")
_COVERAGE_COLUMNS = ("source", "frame", "time_s")


def write_inspection(run: SegmentationRun) -> list[Findings]:
    """Write all of them from the finished sources, with overlays if those were asked for."""
    findings = read_findings(run)
    _write_coverage(run, findings)
    doubts = (
        asdict(doubt)
        | {"source": one.source.name}
        | dict.fromkeys(("start_s", "end_s") * (one.source.kind == "photo"))
        for one in findings
        for doubt in one.doubts
    )
    write_table(run.folder / segments.DOUBTS_FILE, _DOUBT_COLUMNS, doubts)
    write_events(run, findings)
    write_report(run, findings)
    for one in findings if run.inspection_settings.get("overlay") else ():
        write_overlay(run, one)
    return findings


def write_events(run: SegmentationRun, findings: list[Findings]) -> None:
    """Write the table and the map, with the review as it is now. Rejected events are left out."""
    with run.review_lock():
        review = run.review
        rows = [
            one.row(event)
            for one in findings
            for event in one.reviewed(review)
            if event.review != "rejected"
        ]
        write_table(run.folder / segments.EVENTS_FILE, EVENT_COLUMNS, rows)
        path = run.folder / segments.MAP_FILE
        if features := list(_features(findings, rows)):
            write_text(path, json.dumps({"type": "FeatureCollection", "features": features}) + "\n")
        else:
            path.unlink(missing_ok=True)


def _features(findings: list[Findings], rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    things = [
        ("Point", [row["longitude"], row["latitude"]], {"kind": "event"} | row)
        for row in rows
        if "latitude" in row
    ]
    things += [
        ("MultiLineString", lines, {"kind": "route", "source": one.source.name})
        for one in findings
        if one.route and (lines := one.route.path(one.source.times_s))
    ]
    for kind, places, properties in things:
        geometry = {"type": kind, "coordinates": places}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _write_coverage(run: SegmentationRun, findings: list[Findings]) -> None:
    """A class's column has its name, unless that is one of ours."""
    taken = set(map(column_key, _COVERAGE_COLUMNS))
    names = [f"class {name}" if column_key(name) in taken else name for name in run.classes]
    rows = (
        {"source": one.source.name, "frame": reading.frame}
        | {"time_s": None if one.source.kind == "photo" else reading.time_s}
        | dict(zip(names, reading.shares, strict=True))
        for one in findings
        for reading in one.evidence.readings()
    )
    write_table(run.folder / segments.COVERAGE_FILE, (*_COVERAGE_COLUMNS, *names), rows)


def announce(run: SegmentationRun, findings: list[Findings]) -> None:
    """Say what is missing, and where the results are."""
    for one in [one for one in findings if one.note][:10]:
        log.warning("%s: %s", one.source.name, spelled(one.note))
    if earlier := run.without_evidence():
        log.warning(
            "An earlier release segmented %s, and kept nothing to find events in. For those, give "
            "a new output folder.",
            some_of(earlier),
        )
    studio = f" or with `{quoted('pilotfish', 'studio', run.folder)}`"
    log.info(
        "Found %s, and %s to look at. The table is %s; see them in %s%s",
        counted(len(run.events), "event"),
        counted(sum(len(one.doubts) for one in findings), "doubt"),
        run.folder / segments.EVENTS_FILE,
        run.folder / segments.REPORT_FILE,
        studio * on_command_line(),
    )
