"""A tracking run for Python callers, whose tables never lag behind its edits."""

from pathlib import Path
from typing import TYPE_CHECKING

from pilotfish.runs import tracking

if TYPE_CHECKING:
    import pandas as pd


class TrackingRun(tracking.TrackingRun):
    """The tracks and measurements of a survey, with its review applied.

    The studio stores an edit first and measures a moment later. A table that is read in between,
    or after the studio was killed, is brought up to date first.
    """

    def _table(self, path: Path) -> "pd.DataFrame":
        if self.history.unmeasured:
            from pilotfish.reports.survey import measure_edits  # slow to import

            measure_edits(self)
        return super()._table(path)
