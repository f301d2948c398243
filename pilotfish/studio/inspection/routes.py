"""The routes of a segment run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from pilotfish.datasets.masks import present_ids
from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.inspection import findings
from pilotfish.media.images import decode_image, encode_jpeg
from pilotfish.reports.inspection import write_events
from pilotfish.reports.inspection_report import write_report
from pilotfish.reports.segment_overlay import outlined, stored_picture
from pilotfish.runs import segmentation as segments
from pilotfish.studio import clips, exporting
from pilotfish.studio.app import Studio
from pilotfish.studio.inspection.results import Json, Results
from pilotfish.studio.pictures import View, outlines, picture

_TABLES = (
    *(segments.EVENTS_FILE, segments.COVERAGE_FILE, segments.DOUBTS_FILE),
    *(segments.MAP_FILE, segments.REPORT_FILE),
)


class Verdict(BaseModel):
    """The gallery's words: to keep an event is to confirm it, and to drop it is to reject it."""

    source: str
    track: int
    action: Literal["keep", "drop", "label"]
    text: str = ""


@contextmanager
def opened(folder: Path, studio: Studio) -> Iterator[APIRouter]:
    run, router = segments.SegmentationRun.open(folder), APIRouter()
    results, has_edits = Results(run), threading.Event()

    def redraw_report() -> None:
        if has_edits.is_set():
            has_edits.clear()
            write_report(run, list(results.all.values()))

    def changed(names: list[str] | None, **more: object) -> JSONResponse:
        has_edits.set()
        with studio.jobs.doing("tables", "Writing the tables"):  # the edit is stored either way
            write_events(run, list(results.all.values()))
        return JSONResponse(results.json(names) | more)

    @router.get("/pulse")
    def pulse() -> Json:
        return {"version": results.version, "jobs": studio.jobs.all()}

    @router.get("/survey")
    def survey() -> JSONResponse:
        return JSONResponse(results.json())

    @router.post("/edit")
    def edit(verdicts: list[Verdict]) -> JSONResponse:
        findings.decide(
            run,
            [(results[v.source], v.track, v.action != "drop", v.text.strip()) for v in verdicts],
        )
        return changed(list(dict.fromkeys(one.source for one in verdicts)))

    @router.post("/undo")
    def undo() -> JSONResponse:
        return changed(None, undone=findings.undo(run))

    @router.post("/pool")
    def pool() -> None:
        studio.jobs.start("pool", "Adding to the pool", "export", folder, "--format=pool")

    router.include_router(_watching(results, studio))
    formats, tables = ("coco", "dataset", "prelabels"), dict.fromkeys(_TABLES)
    router.include_router(exporting.routes(run, studio.jobs, formats, tables, redraw_report))
    try:
        yield router
    finally:
        redraw_report()


def _watching(results: Results, studio: Studio) -> APIRouter:
    router, run, one_clip_at_a_time = APIRouter(), results.run, threading.Lock()

    @router.get("/times")
    def times(source: str) -> JSONResponse:
        return JSONResponse(results.footage(source).reader.times_s.round(6).tolist())

    @router.get("/frame")
    def frame(source: str, frame: int, view: View) -> Response:
        return picture(studio.seeker.frame(results.footage(source), frame), view)

    @router.get("/outlines")
    def classes(source: str, frame: int) -> JSONResponse:
        """The frame's mask, at the size that it is stored in. Null if it has none of its own."""
        evidence = results[source].evidence
        try:
            stored = evidence.mask(frame)
            is_read = stored and stored[0] == frame
            mask = (
                decode_image(stored[1], ids=True)
                if stored and is_read
                else run.stored_mask(run.stem_of(evidence), frame)
            )
        except InputError:
            return JSONResponse(None)
        known = run.palette
        ids = [number for number in present_ids(mask) if number != known.background]
        parts = {known.names[n]: outlines(Patch.from_mask(mask == n)) for n in ids}
        return JSONResponse({"width": mask.shape[1], "height": mask.shape[0], "parts": parts})

    @router.get("/masked")
    def masked(source: str) -> JSONResponse:
        return JSONResponse(run.masked_frames(run.stem_of(results[source].evidence)))

    @router.get("/still")
    def still(source: str, frame: int) -> Response:
        jpeg = encode_jpeg(stored_picture(results[source], frame))
        return Response(jpeg, headers=clips.KEPT, media_type="image/jpeg")

    @router.get("/thumbnail")
    def thumbnail(source: str, track: int) -> Response:
        one, event = results[source], results.event(source, track).event
        pixels = outlined(one, event, run.palette, stored_picture(one, event.best_frame))
        return Response(encode_jpeg(pixels), headers=clips.KEPT, media_type="image/jpeg")

    @router.get("/clip")
    def clip(source: str, track: int) -> Response:
        """From the best frame on, in which the event is outlined."""
        one, event = results[source], results.event(source, track).event

        def draw(canvas: np.ndarray, frame: int) -> None:
            if frame == event.best_frame:
                canvas[:] = outlined(one, event, run.palette, canvas)

        with one_clip_at_a_time:
            times_s = (footage := results.footage(source)).reader.times_s
            frames = clips.spaced(times_s, times_s[event.best_frame])
            whole = Box(0, 0, one.source.width, one.source.height)
            return clips.clip(footage, frames[frames <= event.last_frame].tolist(), whole, draw)

    return router
