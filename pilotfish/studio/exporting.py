"""The routes that make exports and hand out files. The page names a file by the list given here."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from fastapi import APIRouter
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from pilotfish.errors import InputError
from pilotfish.runs.base import Run
from pilotfish.studio.jobs import Jobs

_SUFFIXES = {"coco": ".json", "xcertainty": ".csv"}


def routes(
    run: Run,
    jobs: Jobs,
    formats: Collection[str],
    tables: Mapping[str, Callable[[], Iterable[Path]] | None],
    bring_up_to_date: Callable[[], None],
) -> APIRouter:
    """`tables` are files of the run, or archives with a function that lists their files."""
    router, folder = APIRouter(), run.folder / "exports"

    def exports() -> list[Path]:
        made = (path for path in folder.glob("*") if not path.name.startswith("."))
        return sorted(made, key=lambda path: -path.lstat().st_mtime)

    @router.get("/exports")
    def listing() -> dict[str, Any]:
        present = [name for name, files in tables.items() if files or (run.folder / name).exists()]
        return {
            "folder": str(folder),
            "names": [path.name for path in exports()],
            "tables": present,
        }

    @router.post("/export/{kind}")
    def export(kind: str) -> None:
        if kind not in formats:
            raise InputError(f"This run has no format {kind}.")
        # Each has a new name, because an earlier one may have been worked on since.
        output = folder / f"{kind}-{datetime.now():%Y-%m-%d-%H%M%S}{_SUFFIXES.get(kind, '')}"
        jobs.start(
            kind, "Exporting", "export", run.folder, f"--format={kind}", f"--output={output}"
        )

    @router.get("/download")
    def download(name: str) -> FileResponse:
        bring_up_to_date()
        if files := tables.get(name):
            return _zipped(run, name, files())
        offered = {path.name: path for path in exports()} | {n: run.folder / n for n in tables}
        if (path := offered.get(name)) and path.is_dir():
            return _zipped(run, f"{name}.zip", sorted(path.rglob("*")), folder)
        if not (path and _is_own(run, path)):
            raise InputError(f"This run has no {name} to download.")
        return FileResponse(path, filename=name)

    return router


def _is_own(run: Run, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(run.folder)


def _zipped(run: Run, name: str, paths: Iterable[Path], top: Path | None = None) -> FileResponse:
    temporary = tempfile.TemporaryDirectory(prefix="pilotfish-")
    with ZipFile(archive := Path(temporary.name) / "files.zip", "w", compresslevel=1) as files:
        for path in (path for path in paths if _is_own(run, path)):
            method = ZIP_STORED if path.suffix in (".mp4", ".jpg", ".png") else ZIP_DEFLATED
            files.write(path, path.relative_to(top or run.folder), method)
    return FileResponse(archive, filename=name, background=BackgroundTask(temporary.cleanup))
