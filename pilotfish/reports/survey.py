"""Measuring a whole tracking run: its settings, its tables and the report."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from pilotfish.biometrics.flight import survey_of
from pilotfish.biometrics.missing import missing_facts
from pilotfish.biometrics.per_video import SurveySettings
from pilotfish.biometrics.settings import Settings
from pilotfish.errors import on_command_line, spelled
from pilotfish.reports.source_tables import stored_summary, update_source
from pilotfish.reports.survey_tables import SurveyTables
from pilotfish.reports.tracks_report import write_report
from pilotfish.runs.measurements import Summary
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import REPORT_FILE, TRACKS_FILE, TrackingRun
from pilotfish.utils.progress import progress
from pilotfish.utils.shell import quoted
from pilotfish.utils.wording import some_of

logger = logging.getLogger(__name__)

Summaries = dict[SourceResult, Summary]


def measure_run(run: TrackingRun, **changes: Any) -> Summaries:
    """Bring every source's results up to date, and write the run's tables and report.

    `changes` are `Settings` that replace those of the last measurement, and stay with the run.
    """
    summaries = update_run(run, **changes)
    _warn_of_the_rest(run, summaries)
    return summaries


def update_run(run: TrackingRun, **changes: Any) -> Summaries:
    """As `measure_run`, without naming the sources that have no results."""
    with run.lock():
        return _update(run, changes, everything=True)


def measure_edits(run: TrackingRun) -> Summaries:
    """Bring the tables and report, but no overlay, up to the review. `predict` may be running."""
    return _update(run, {}, everything=False)


def _update(run: TrackingRun, changes: Mapping[str, Any], everything: bool) -> Summaries:
    with run.tables_lock():
        with run.review_lock():  # so that all the edits which it counts are on disk
            behind, stored = run.history.unmeasured, run.measure_settings
        survey, summaries = survey_of(run, changes, results := run.results()), {}
        for result in progress(results, "Measuring", unit="source"):
            is_due = everything or not behind.keys().isdisjoint(["", result.source.name])
            summary = None if is_due else stored_summary(result)
            if summary is None or summary.outdated:
                setup = survey.setup_for(result.source.name)
                summary = update_source(result, setup, redraw=everything)
            summaries[result] = summary
        with run.review_lock():
            if changes or not stored.settings:
                settings = Settings(**run.measure_settings.settings).changed(changes)
                run.write_measure_settings(settings=asdict(settings))
        _write_tables(run, summaries, survey)
        with run.review_lock():
            if behind:
                history = run.history
                left = {
                    name: at for name, at in history.unmeasured.items() if behind.get(name) != at
                }
                run.write_history(replace(history, unmeasured=left))
    return summaries


def publish(run: TrackingRun, survey: SurveySettings, failures: Mapping[str, str]) -> Summaries:
    """Write the tables and report of a run that is going on, from the sources that are measured.

    Any of its ranks may do so, with the `failures` that it has met.
    """
    with run.tables_lock():
        if failures:
            run.write_measure_settings(failures=run.measure_settings.failures | dict(failures))
        if run.history.unmeasured:
            return measure_edits(run)
        _write_tables(run, summaries := _measured(run.results()), survey)
    return summaries


def _write_tables(run: TrackingRun, summaries: Summaries, survey: SurveySettings) -> None:
    stored, done = run.measure_settings, {summary.name for summary in summaries.values()}
    unfinished = {name: stored.failures.get(name) for name in stored.sources if name not in done}
    tables = SurveyTables.of(list(summaries.values()), unfinished, stored.skipped, survey)
    tables.write(run)
    write_report(run, summaries, tables, survey.settings)


def _warn_of_the_rest(run: TrackingRun, summaries: Summaries) -> None:
    stored = run.measure_settings
    settled = {*stored.skipped, *(summary.name for summary in summaries.values())}
    if names := [name for name in stored.sources if name not in settled]:
        logger.warning("Not tracked to the end, and so not in the table: %s", some_of(names))


def _measured(results: list[SourceResult]) -> Summaries:
    return {result: summary for result in results if (summary := stored_summary(result))}


def stored_measurements(run: TrackingRun) -> Summaries | None:
    """Each source's last measurement, unless one was never completed."""
    summaries = _measured(results := run.results())
    return summaries if len(summaries) == len(results) else None


def read_measurements(run: TrackingRun) -> Summaries:
    """Each source's last measurement. Any that is missing is made, unless the run is going on."""
    is_behind, results = run.history.unmeasured, run.results()
    summaries = measure_edits(run) if is_behind else _measured(results)
    if len(summaries) < len(results) and not run.is_busy:
        return measure_run(run)
    _warn_of_the_rest(run, summaries)
    return summaries


def announce(run: TrackingRun, summaries: Summaries) -> None:
    """Say what is missing, each thing once, and where the results are."""
    concerned = defaultdict(list)
    for summary in summaries.values():
        for note in summary.notes:
            concerned[note].append(summary.name)
    for note, names in list(concerned.items())[:10]:
        logger.warning("%s: %s", some_of(names, 1), spelled(note))
    if len(concerned) > 10:
        logger.warning("The report has %d more notes.", len(concerned) - 10)
    missing = {summary.name: summary.missing for summary in summaries.values()}
    if message := missing_facts(
        missing, ["pilotfish", "measure", str(run.folder)], str(run.folder)
    ):
        logger.warning("%s", message)
    if any(summary.outdated for summary in summaries.values()):
        logger.warning(
            "This run keeps the table of an earlier release, which assumed a launch height, pitch "
            "or depth that was not given. Measure it again to replace that."
        )
    tracks = [row for summary in summaries.values() for row in summary.tracks]
    logger.info(
        "Tracks: %d, with a length in metres: %d. The table is %s; check it in %s%s",
        len(tracks),
        sum("length_m" in row for row in tracks),
        run.folder / TRACKS_FILE,
        run.folder / REPORT_FILE,
        f" or with `{quoted('pilotfish', 'studio', run.folder)}`" * on_command_line(),
    )
