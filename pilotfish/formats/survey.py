"""What a tracking or detection run has left to do, given what it holds and its inputs now."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from pilotfish.errors import InputError
from pilotfish.formats.sources import Source
from pilotfish.formats.tracks import read_source, result_folders, write_source

log = logging.getLogger(__name__)

REPLACED_FOLDER = ".replaced"


def unfinished_sources(
    run: Path, sources: Sequence[Source], stamp: Callable[[Source], str]
) -> list[Source]:
    """List the sources without results. Results of inputs that have changed or gone are set aside.

    `stamp` identifies all the inputs of a source's results.
    """
    _check_apart(run, sources)
    by_folder = {run / source.stem: source for source in sources}
    stored = {folder: read_source(folder) for folder in result_folders(run)}
    if stored and not stored.keys() & by_folder.keys():
        name = next(iter(stored.values())).name
        raise InputError(f"{run} holds results of other footage ({name}). Give a new --output.")
    for folder, result in reversed(stored.items()):  # innermost first
        source = by_folder.get(folder)
        if not source or result.fingerprint != stamp(source):
            _set_aside(run, folder, f"{result.name} has {'changed' if source else 'gone'}")
        elif (result.name, result.path) != (source.name, str(source.path.resolve())):
            write_source(folder, replace(result, name=source.name, path=str(source.path.resolve())))
    done = set(result_folders(run))
    return [source for folder, source in by_folder.items() if folder not in done]


def _check_apart(run: Path, sources: Sequence[Source]) -> None:
    """Result folders get moved and overwritten, so none may hold an input."""
    tops, root = {Path(source.stem).parts[0] for source in sources}, run.resolve()
    for source in sources:
        path = source.path.resolve()
        if path.is_relative_to(root) and tops & set(path.relative_to(root).parts[:1]):
            raise InputError(
                f"--output {run} would put results among the footage in {source.path}. "
                "Give it a folder of its own."
            )


def _set_aside(run: Path, folder: Path, reason: str) -> None:
    (run / REPLACED_FOLDER).mkdir(exist_ok=True)
    shelter = Path(mkdtemp(prefix=f"{folder.name}-", dir=run / REPLACED_FOLDER))
    folder.rename(shelter / folder.name)
    log.warning("%s since it was tracked. Its old results are now in %s.", reason, shelter)
