"""A tracking run's `teaching.json`: the last time that it learnt from its own review."""

from dataclasses import dataclass

from pilotfish.utils.stored import Format


@dataclass(frozen=True)
class Outcome:
    """How many tracks of a search are new, were found again, and were no longer found."""

    new: int
    again: int
    withdrawn: int


@dataclass(frozen=True)
class Teaching:
    """`detector` is a folder in the run. `outcome` is None until the search has been taken in.

    `to_check` has the sources and frames that the detector would learn most from, best first.
    """

    detector: str
    to_check: list[tuple[str, int]]
    outcome: Outcome | None = None


TEACHING = Format(Teaching)
