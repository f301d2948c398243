"""Training in the background: the run's own `lightning fit`, again whenever that is due."""

from pilotfish.errors import InputError
from pilotfish.runs.base import CONFIG_FILE
from pilotfish.studio.fit.session import Session

JOB = "fit"


class Training:
    """Labels that have had their `fit` get no other, so that none starts in a loop."""

    def __init__(self, session: Session) -> None:
        self._session, self._jobs = session, session.studio.jobs
        self._started_with: int | None = None

    @property
    def is_possible(self) -> bool:
        """A run that was started from Python has no config to repeat."""
        return (self._session.run.folder / CONFIG_FILE).is_file()

    def start(self, budget: int | None = None) -> None:
        """Train now, and with a higher budget ask for more."""
        session = self._session
        if not self.is_possible:
            raise InputError("This run was started from Python. Run that script again to train.")
        if self._jobs.state(JOB) != "running" and session.run.is_busy:
            raise InputError("A command is training this run already. Try again when it has ended.")
        if budget is not None:
            self.stop()
        folder, self._started_with = session.run.folder, session.labels_stamp()
        options = [f"--config={folder / CONFIG_FILE}", f"--output={folder}"]
        options += [f"--data.root={session.root}"]
        options += [] if budget is None else [f"--active_learning.budget={budget}"]
        self._jobs.start(JOB, "Training", "fit", *options, retries=True)

    def stop(self) -> None:
        """End a `fit` whose classes are about to change. It starts again by itself."""
        self._jobs.stop(JOB)

    def start_if_due(self) -> None:
        session, last = self._session, self._jobs.state(JOB)
        if last in ("running", "failed") or session.is_simulation or not self.is_possible:
            return
        was_cut_short = last != "done" and self._started_with is not None
        is_new = self._started_with != session.labels_stamp()
        if (was_cut_short or (is_new and self._is_due())) and not session.run.is_busy:
            self.start()

    def _is_due(self) -> bool:
        now = self._session.now()
        if now.state.unit == "points":
            tally = self._session.questions.tally()
            return tally.due or not (tally.open or now.state.finished)
        waits = now.request and now.request.progress(now.dataset).pending
        return not (waits or now.state.finished)
