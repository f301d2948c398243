"""Seeing to what edits leave undone: measuring them, and following the animals that they add."""

import threading

from pilotfish.runs.tracking import TrackingRun
from pilotfish.studio.jobs import Jobs
from pilotfish.studio.survey.views import SourceViews
from pilotfish.studio.worker import Worker

_LOOK_S = 1.0
_QUIET_S = 1.0  # without an edit, so that measuring does not compete with a run of key presses


class Keeper:
    """The run says what is undone, so that it is also finished after the studio was killed."""

    def __init__(self, run: TrackingRun, views: SourceViews, jobs: Jobs) -> None:
        self._run, self._views, self._jobs, self._worker = run, views, jobs, Worker()
        self._edited, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._thread.start()

    def edited(self) -> None:
        """Look soon, and try again what has failed."""
        for name in ("measure", "follow"):
            self._jobs.forget(name)
        self._edited.set()

    def measure(self) -> None:
        """Return when the tables have every edit."""
        if self._run.history.unmeasured:
            self._worker.call(f"{__name__}:_measure", self._run)

    def close(self) -> None:
        self._is_closed = True
        self._edited.set()
        self._thread.join()
        self.measure()

    def _keep(self) -> None:
        while not self._is_closed:
            self._edited.wait(_LOOK_S)
            while self._edited.is_set() and not self._is_closed:
                self._edited.clear()
                self._edited.wait(_QUIET_S)
            if not self._is_closed and self._jobs.state("measure") is None:
                with self._jobs.doing("measure", "Measuring"):
                    self._follow()
                    self.measure()

    def _follow(self) -> None:
        results = (view.result for view in self._views.known() if view.is_pending)
        if self._jobs.state("follow") in (None, "done") and any(
            result.finished and self._views.of(result).is_pending for result in results
        ):
            command = "review", self._run.folder, "follow"
            self._jobs.start("follow", "Tracking", *command, retries=True)


def _measure(run: TrackingRun) -> None:
    from pilotfish.reports.survey import measure_edits  # only the worker needs it

    measure_edits(run)
