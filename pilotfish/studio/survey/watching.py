"""The routes that show a source: its frames, what lies over them, and a track's signals."""

import base64
import threading
from dataclasses import astuple

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from pilotfish.errors import InputError
from pilotfish.geometry import Box
from pilotfish.studio.app import Studio
from pilotfish.studio.clicks import Clicked
from pilotfish.studio.clips import KEPT
from pilotfish.studio.pictures import View, outlines, picture
from pilotfish.studio.survey.clips import near_miss_clip, track_clip
from pilotfish.studio.survey.views import Json, SourceViews


class ClickedFrame(Clicked):
    """With a `track`, the clicks mend its mask."""

    source: str
    frame: int
    track: int | None = None


def routes(views: SourceViews, studio: Studio) -> APIRouter:
    router, one_clip_at_a_time = APIRouter(), threading.Lock()

    @router.get("/times")
    def times(source: str) -> JSONResponse:
        return JSONResponse(views[source].result.source.times_s)

    @router.get("/frame")
    def frame(source: str, frame: int, view: View) -> Response:
        return picture(studio.seeker.frame(views[source].footage, frame), view)

    @router.get("/outlines")
    def animals(source: str, frame: int) -> JSONResponse:
        view = views[source]
        masks = view.result.reviewed_frame(frame, view.edits, hidden=True)
        return JSONResponse(
            [
                {
                    **{"id": mask.track_id, "box": astuple(mask.patch.box)},
                    **{"outlines": outlines(mask.patch), "interpolated": mask.interpolated},
                    "centreline": view.centreline(mask.track_id, frame),
                    "line": view.track(mask.track_id).marks.lines.get(frame),
                }
                for mask in masks
                if mask.patch.area
            ]
        )

    @router.get("/series")
    def series(source: str, track: int) -> JSONResponse:
        """A track's columns of `frames.csv`, as it was last measured."""
        table = views[source].frames
        own = table[table["track_id"] == track]
        return JSONResponse(own.astype(object).where(own.notna(), None).to_dict("list"))

    @router.get("/thumbnail")
    def thumbnail(source: str, track: int) -> Response:
        """The picture that the run has stored, which needs no footage."""
        if summary := views[source].summary:
            for row, pictures in zip(summary.tracks, summary.thumbnails, strict=True):
                if row["track_id"] == track and pictures:
                    jpeg = base64.b64decode(pictures[len(pictures) // 2][1])
                    return Response(jpeg, headers=KEPT, media_type="image/jpeg")
        raise InputError(f"Track {track} has no stored picture.")

    @router.get("/clip")
    def clip(source: str, track: int) -> Response:
        with one_clip_at_a_time:
            return track_clip(views[source], track)

    @router.get("/clip-around")
    def clip_around(source: str, frame: int, x: int, y: int, width: int, height: int) -> Response:
        with one_clip_at_a_time:
            return near_miss_clip(views[source], frame, Box(x, y, width, height))

    @router.post("/prepare-clicks")
    def prepare() -> None:
        studio.clicks.prepare()

    @router.post("/outline")
    def outline(clicked: ClickedFrame) -> Json:
        view, index = views[clicked.source], clicked.frame
        masks = view.result.reviewed_frame(index, view.edits)
        earlier = next((m.patch for m in masks if m.track_id == clicked.track), None)
        shown = studio.seeker.frame(view.footage, index)
        return studio.clicks.outline((view.footage, index), shown, clicked, earlier)

    return router
