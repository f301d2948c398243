"""The routes that make exports and hand out files. The page names a file by the list given here."""

import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from fastapi import APIRouter
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from pilotfish.errors import InputError
from pilotfish.runs.tracking import TrackingRun
from pilotfish.studio.jobs import Jobs
from pilotfish.studio.survey.keeper import Keeper
from pilotfish.studio.survey.views import Json

Format = Literal["coco", "morphometrix", "xcertainty", "dataset", "prelabels", "overlays"]
_SUFFIXES = {"coco": ".json", "xcertainty": ".csv"}


def routes(run: TrackingRun, jobs: Jobs, keeper: Keeper) -> APIRouter:
    router, folder = APIRouter(), run.folder / "exports"

    def exports() -> list[Path]:
        made = (path for path in folder.glob("*") if not path.name.startswith("."))
        return sorted(made, key=lambda path: -path.lstat().st_mtime)

    @router.get("/exports")
    def listing() -> Json:
        return {"folder": str(folder), "names": [path.name for path in exports()]}

    @router.post("/export/{kind}")
    def export(kind: Format) -> None:
        if kind == "overlays":
            jobs.start(kind, "Drawing overlays", "measure", run.folder)
            return
        # Each has a new name, because an earlier one may have been worked on since.
        output = folder / f"{kind}-{datetime.now():%Y-%m-%d-%H%M%S}{_SUFFIXES.get(kind, '')}"
        jobs.start(
            kind, "Exporting", "export", run.folder, f"--format={kind}", f"--output={output}"
        )

    @router.get("/download")
    def download(name: str) -> FileResponse:
        keeper.measure()
        if name == "tables.zip":
            own = (path for result in run.results() for path in result.folder.glob("*.csv"))
            return _zipped(run, name, [*(run.folder / one for one in run.summaries), *own])
        if name == "overlays.zip":
            return _zipped(run, name, (result.overlay_path for result in run.results()))
        offered = {path.name: path for path in exports()} | {
            n: run.folder / n for n in run.summaries
        }
        if (path := offered.get(name)) and path.is_dir():
            return _zipped(run, f"{name}.zip", sorted(path.rglob("*")), folder)
        if not (path and _is_own(run, path)):
            raise InputError(f"This run has no {name} to download.")
        return FileResponse(path, filename=name)

    return router


def _is_own(run: TrackingRun, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(run.folder)


def _zipped(
    run: TrackingRun, name: str, paths: Iterable[Path], top: Path | None = None
) -> FileResponse:
    temporary = tempfile.TemporaryDirectory(prefix="pilotfish-")
    with ZipFile(archive := Path(temporary.name) / "files.zip", "w", compresslevel=1) as files:
        for path in (path for path in paths if _is_own(run, path)):
            method = ZIP_STORED if path.suffix in (".mp4", ".jpg", ".png") else ZIP_DEFLATED
            files.write(path, path.relative_to(top or run.folder), method)
    return FileResponse(archive, filename=name, background=BackgroundTask(temporary.cleanup))
