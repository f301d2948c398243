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
from pilotfish.studio import exporting
from pilotfish.studio.app import Studio
from pilotfish.studio.survey import editing, watching
from pilotfish.studio.survey.keeper import Keeper
from pilotfish.studio.survey.overview import overview
from pilotfish.studio.survey.views import Json, SourceViews
from pilotfish.utils.files import stamp

_FORMATS = "coco", "morphometrix", "xcertainty", "dataset", "prelabels"


@contextmanager
def opened(folder: Path, studio: Studio) -> Iterator[APIRouter]:
    run, router = TrackingRun.open(folder), APIRouter()
    views = SourceViews(run)
    words = {"flags": FLAGS, "failures": FAILURES, "cameras": sorted(presets())}
    tables = dict.fromkeys(run.summaries) | {
        "tables.zip": lambda: _tables(run),
        "overlays.zip": lambda: [result.overlay_path for result in run.results()],
    }

    @router.get("/pulse")
    def pulse() -> Json:
        files = (stamp(folder / name) for name in (TRACKS_FILE, MEASURE_FILE, TEACHING_FILE))
        return {"version": str([run.history.changes, *files]), "jobs": studio.jobs.all()}

    @router.get("/survey")
    def survey(since: int = 0) -> JSONResponse:
        return JSONResponse(overview(run, views, since) | {"words": words})

    @router.post("/export/overlays")
    def overlays() -> None:
        studio.jobs.start("overlays", "Drawing overlays", "measure", folder)

    @router.post("/teach")
    def teach() -> None:
        studio.jobs.start("teach", "Teaching", "teach", folder)

    with closing(Keeper(run, views, studio.jobs)) as keeper:
        router.include_router(watching.routes(views, studio))
        router.include_router(editing.routes(run, views, keeper))
        router.include_router(exporting.routes(run, studio.jobs, _FORMATS, tables, keeper.measure))
        yield router


def _tables(run: TrackingRun) -> list[Path]:
    own = (path for result in run.results() for path in result.folder.glob("*.csv"))
    return [*(run.folder / name for name in run.summaries), *own]
