"""The routes of a `fit` run: those that every screen uses, and those of each screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response
from pydantic import PositiveInt

from pilotfish.annotations.base import hex_colour
from pilotfish.datasets.changes import last_change, undo_change
from pilotfish.datasets.class_files import read_classes
from pilotfish.datasets.ignored import read_regions
from pilotfish.studio.app import Studio
from pilotfish.studio.fit import classes, dives, masks, progress, questions
from pilotfish.studio.fit.session import Session, stamp
from pilotfish.studio.fit.training import Training
from pilotfish.studio.pictures import View, picture


@contextmanager
def opened(folder: Path, studio: Studio) -> Iterator[APIRouter]:
    session, api = Session(folder, studio), APIRouter()
    training = Training(session)

    @api.get("/pulse")
    def pulse() -> dict[str, Any]:
        training.start_if_due()
        model = stamp([session.run.checkpoint])
        version = hash((session.snapshot_stamp(), session.labels_stamp(), model))
        return {"version": str(version), "jobs": studio.jobs.all()}

    @api.get("/state")
    def state() -> dict[str, Any]:
        now = session.now()
        known, has_model = read_classes(session.root), session.run.checkpoint.is_file()
        return {
            "unit": now.state.unit,
            "isSimulation": now.state.simulation,
            "finished": now.state.finished,
            "model": str(stamp([session.run.checkpoint])) if has_model else None,
            "canTrain": training.is_possible and not now.state.simulation,
            "classes": [
                {"name": name, "colour": hex_colour(colour)}
                for name, colour in zip(known.names, known.colours, strict=True)
            ],
            "background": known.background,
            "regions": read_regions(session.root),
            "tally": session.questions.tally(),
            "lastChange": last_change(session.root),
        }

    @api.get("/picture")
    def picture_of(image: str, view: View) -> Response:
        return picture(session.frame(image), view)

    @api.post("/train")
    def train(budget: Annotated[PositiveInt | None, Body(embed=True)] = None) -> None:
        training.start(budget)

    @api.post("/undo")
    def undo(change: Annotated[str, Body(embed=True)]) -> None:
        session.check_writable()
        training.stop()
        undo_change(session.root, change)
        session.changed()

    for screen in (questions, masks, dives, progress):
        api.include_router(screen.routes(session))
    api.include_router(classes.routes(session, training))
    yield api
