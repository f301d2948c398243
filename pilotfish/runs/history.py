"""A tracking run's `review.json`: what to undo next, and which tables are behind their edits."""

from dataclasses import dataclass, field
from typing import Any

from pilotfish.utils.stored import Format


@dataclass(frozen=True)
class Step:
    """What was changed at once: edits with this `number` in some sources, or the run's settings.

    `settings` has the values that it replaced.
    """

    number: int
    title: str
    sources: list[str]
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class History:
    """`changes` counts steps and their undoing.

    `unmeasured` has the count at which each source that is behind last changed, and "" for all.
    """

    changes: int = 0
    steps: list[Step] = field(default_factory=list)
    unmeasured: dict[str, int] = field(default_factory=dict)


HISTORY = Format(History, indent=None, durable=True)
