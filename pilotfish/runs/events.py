"""An inspection's events, and a person's decisions about them."""

from dataclasses import dataclass, field

from pilotfish.geometry import Box
from pilotfish.utils.stored import Format


@dataclass(frozen=True)
class Event:
    """One appearance of a class. A photo's has no times.

    Attributes:
        best_frame: Where it is large and near the middle. `box` and `area_share` are of this frame.
        confidence: The network's mean over its pixels, with frames that missed it counting as 0.
    """

    class_name: str
    first_frame: int
    last_frame: int
    best_frame: int
    start_s: float | None
    end_s: float | None
    best_s: float | None
    box: Box
    area_share: float
    confidence: float


@dataclass(frozen=True)
class Decision:
    """About an event as the model gave it, in the footage that has the fingerprint `content`.

    Decisions with one `step` were made at once, and are undone at once.
    """

    content: str
    event: Event
    is_confirmed: bool
    class_name: str
    step: int


@dataclass(frozen=True)
class EventReview:
    """A segment run's `review.json`. Later decisions override earlier ones."""

    decisions: list[Decision] = field(default_factory=list)


EVENT_REVIEW = Format(EventReview, indent=None, durable=True)
