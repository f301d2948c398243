"""All that the page holds of a survey."""

from dataclasses import asdict

from pilotfish.errors import InputError, message_of
from pilotfish.runs.tracking import TrackingRun
from pilotfish.studio.survey.views import Json, SourceViews
from pilotfish.utils.files import natural_key


def overview(run: TrackingRun, views: SourceViews, since: int) -> Json:
    """Every source by name, and in full those whose serial is above `since`."""
    stored, sources, done = run.measure_settings, [], set()
    for result in run.results():
        try:
            view = views.of(result)
            name = view.name
            sources += [view.json] * (view.serial > since)
        except (InputError, OSError) as error:  # which must not hide the other sources
            name = result.folder.relative_to(run.folder).as_posix()
            sources.append({"name": name, "status": "damaged", "error": message_of(error)})
        done.add(name)
    undone = [name for name in stored.sources if name not in done]
    waiting = [name for name in undone if name not in (*stored.failures, *stored.skipped)]
    is_running = bool(waiting) and run.is_busy
    for name in undone:
        status = "failed" if name in stored.failures else "skipped"
        status = ("waiting" if is_running else "unfinished") if name in waiting else status
        sources.append({"name": name, "status": status, "error": stored.failures.get(name)})
    return {
        "names": sorted([*done, *undone], key=natural_key),
        "sources": sources,
        "isRunning": is_running,
        "settings": stored.settings,
        "target": run.settings.get("model.target"),
        "teaching": asdict(teaching) if (teaching := run.teaching) else None,
        **last_step(run),
    }


def last_step(run: TrackingRun) -> Json:
    """What Undo would take back."""
    steps = run.history.steps
    return {"undo": steps[-1].title if steps else None}
