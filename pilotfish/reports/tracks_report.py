"""A tracking run's `report.html`: one page, with no links out, for checking every track."""

from pilotfish import __version__
from pilotfish.biometrics.animal import FLAGS
from pilotfish.biometrics.missing import missing_facts
from pilotfish.biometrics.settings import Settings
from pilotfish.biometrics.stroke import FAILURES
from pilotfish.reports import sketches
from pilotfish.reports.survey_tables import SurveyTables
from pilotfish.runs.base import RUN_FILE
from pilotfish.runs.measurements import Summary
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import REPORT_FILE, TrackingRun
from pilotfish.utils.html import data_uri, write_page
from pilotfish.utils.shell import quoted


def write_report(
    run: TrackingRun,
    summaries: dict[SourceResult, Summary],
    tables: SurveyTables,
    settings: Settings,
) -> None:
    """Write the page into the run folder."""
    folder = run.folder.resolve()

    def plot(result: SourceResult, track_id: int) -> str | None:
        file = result.plot_path(track_id)
        return data_uri(file.read_bytes(), "png") if file.exists() else None

    def review(source: str, track_id: int) -> str:
        words = ["pilotfish", "review", str(folder), "drop", str(track_id)]
        return quoted(*words, *[f"--source={source}"] * (len(summaries) > 1))

    lacking = {summary.name: summary.missing for summary in summaries.values()}
    write_page(
        folder / REPORT_FILE,
        "reports/templates/tracks.html",
        run=folder.name,
        version=__version__,
        summaries=summaries,
        numbers={summary.name: number for number, summary in enumerate(summaries.values())},
        tables=tables,
        tracks=sum(len(summary.tracks) for summary in summaries.values()),
        missing=missing_facts(lacking, ["pilotfish", "measure", str(folder)]),
        tracking=run.settings if (folder / RUN_FILE).exists() else {},
        settings=settings,
        flags=FLAGS,
        failures=FAILURES,
        sketches=sketches,
        plot=plot,
        review=review,
        studio=quoted("pilotfish", "studio", str(folder)),
    )
