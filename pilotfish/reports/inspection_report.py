"""A segment run's `report.html`: one page, with a timeline and a picture of each event."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from pilotfish import __version__
from pilotfish.annotations.base import hex_colour
from pilotfish.errors import InputError
from pilotfish.inspection.findings import Findings, ReviewedEvent
from pilotfish.inspection.settings import Settings
from pilotfish.media.images import encode_jpeg
from pilotfish.reports.segment_overlay import outlined, stored_picture
from pilotfish.runs.segmentation import REPORT_FILE, SegmentationRun
from pilotfish.utils.html import data_uri, write_page
from pilotfish.utils.shell import quoted


def write_report(run: SegmentationRun, findings: list[Findings]) -> None:
    """Write the page into the run folder, with the review as it is now."""
    classes, review, folder = run.palette, run.review, run.folder.resolve()

    def picture(one: Findings, frame: int, event: ReviewedEvent | None = None) -> str | None:
        with suppress(InputError):
            pixels = stored_picture(one, frame)
            return data_uri(
                encode_jpeg(outlined(one, event.event, classes, pixels) if event else pixels)
            )
        return None

    def section(one: Findings) -> dict[str, Any]:
        events = [event for event in one.reviewed(review) if event.review != "rejected"]
        rows = [one.row(e) | {"picture": picture(one, e.event.best_frame, e)} for e in events]
        start_s, span_s = one.source.times_s[0], max(float(np.ptp(one.source.times_s)), 1e-3)
        return {
            "findings": one,
            "events": rows,
            "lanes": sorted({row["class"] for row in rows}),
            "doubts": [(doubt, picture(one, doubt.worst_frame)) for doubt in one.doubts],
            "across": lambda time_s: round(100 * (time_s - start_s) / span_s, 3),
        }

    sections = list(map(section, findings))
    write_page(
        folder / REPORT_FILE,
        "reports/templates/inspection.html",
        run=folder.name,
        version=__version__,
        sections=sections,
        counts=Counter(row["class"] for one in sections for row in one["events"]).most_common(),
        colours=dict(zip(classes.names, map(hex_colour, classes.colours), strict=True)),
        settings=Settings(**run.inspection_settings),
        options=run.settings,
        studio=quoted("pilotfish", "studio", folder),
        to_pool=quoted("pilotfish", "export", folder, "--format", "pool", "--output", "DATA_SET"),
    )
