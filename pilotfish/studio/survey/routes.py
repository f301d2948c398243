"""The survey as a whole, and putting its routes together."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from pilotfish.biometrics.animal import FLAGS
from pilotfish.biometrics.lens import presets
from pilotfish.biometrics.stroke import FAILURES
from pilotfish.runs.tracking import MEASURE_FILE, TEACHING_FILE, TRACKS_FILE, TrackingRun
from pilotfish.studio.app import Studio
from pilotfish.studio.survey import editing, exporting, watching
from pilotfish.studio.survey.keeper import Keeper
from pilotfish.studio.survey.overview import overview
from pilotfish.studio.survey.views import Json, SourceViews
from pilotfish.utils.files import stamp


@contextmanager
def opened(folder: Path, studio: Studio) -> Iterator[APIRouter]:
    run, router = TrackingRun.open(folder), APIRouter()
    views = SourceViews(run)

    @router.get("/pulse")
    def pulse() -> Json:
        files = (stamp(folder / name) for name in (TRACKS_FILE, MEASURE_FILE, TEACHING_FILE))
        return {"version": str([run.history.changes, *files]), "jobs": studio.jobs.all()}

    @router.get("/survey")
    def survey(since: int = 0) -> JSONResponse:
        return JSONResponse(overview(run, views, since))

    @router.get("/words")
    def words() -> Json:
        return {"flags": FLAGS, "failures": FAILURES, "cameras": sorted(presets())}

    @router.post("/teach")
    def teach() -> None:
        studio.jobs.start("teach", "Teaching", "teach", folder)

    with closing(Keeper(run, views, studio.jobs)) as keeper:
        router.include_router(watching.routes(views, studio))
        router.include_router(editing.routes(run, views, keeper))
        router.include_router(exporting.routes(run, studio.jobs, keeper))
        yield router
