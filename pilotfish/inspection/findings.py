"""A segment run's results, source by source: events with their review and places, and doubts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from time import time_ns
from typing import Any

from pilotfish.errors import InputError
from pilotfish.inspection.doubts import Doubt, find_doubts
from pilotfish.inspection.events import find_events
from pilotfish.inspection.settings import Settings
from pilotfish.runs.events import Decision, Event, EventReview
from pilotfish.runs.evidence import Evidence, SegmentedSource
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.telemetry.navigation import PLACE_COLUMNS, Navigation, Route, read_navigation
from pilotfish.telemetry.placing import MisfitError
from pilotfish.utils.wording import counted

EVENT_COLUMNS = (
    *("source", "class", "start_s", "end_s", "best_frame", "area_share", "confidence"),
    *("event_id", "review", "best_s", *PLACE_COLUMNS, "kp_start", "kp_end", "position_note"),
)


@dataclass(frozen=True)
class ReviewedEvent:
    """`number` counts a source's events from 1, rejected ones too."""

    number: int
    event: Event
    decision: Decision | None

    @property
    def class_name(self) -> str:
        return self.decision.class_name if self.decision else self.event.class_name

    @property
    def review(self) -> str | None:
        if not self.decision:
            return None
        if not self.decision.is_confirmed:
            return "rejected"
        return "confirmed" if self.class_name == self.event.class_name else "relabelled"


@dataclass
class Findings:
    """One finished source. `problem` says why it has no `route`, if a log was given."""

    evidence: Evidence
    source: SegmentedSource
    events: list[Event]
    doubts: list[Doubt]
    route: Route | None = None
    problem: str = ""
    _places: dict[float, dict[str, Any]] = field(default_factory=dict)

    def reviewed(self, review: EventReview) -> list[ReviewedEvent]:
        """A decision goes to the nearest event of its class that overlaps it.

        So it outlasts another model or threshold. A confirmed event stays even if none does.
        """
        own = {one.event: one for one in review.decisions if one.content == self.source.content}
        decided, kept = dict[Event, Decision](), list[ReviewedEvent]()
        for decision in sorted(own.values(), key=lambda one: one.step):
            if event := _nearest(decision.event, self.events):
                decided[event] = decision
            elif decision.is_confirmed:
                kept.append(
                    ReviewedEvent(len(self.events) + len(kept) + 1, decision.event, decision)
                )
        return [ReviewedEvent(n, e, decided.get(e)) for n, e in enumerate(self.events, 1)] + kept

    def place(self, time_s: float | None) -> dict[str, Any]:
        if self.route is None:
            return {"position_note": "the log does not fit this source"} if self.problem else {}
        if (time_s := time_s or 0.0) not in self._places:
            self._places[time_s] = self.route.at(time_s)
        return self._places[time_s]

    def row(self, one: ReviewedEvent) -> dict[str, Any]:
        """Of `events.csv`. The place is the vehicle's in the best frame."""
        event = one.event
        known = {"source": self.source.name, "class": one.class_name, "event_id": one.number}
        row = {name: value for name, value in vars(event).items() if name in EVENT_COLUMNS}
        ends = {"kp_start": self.place(event.start_s), "kp_end": self.place(event.end_s)}
        row |= {name: place.get("kp") for name, place in ends.items()}
        return row | known | self.place(event.best_s) | {"review": one.review}

    @property
    def note(self) -> str:
        """Why places are missing, if any is."""
        if self.route is None:
            return self.problem
        reasons = [self.place(event.best_s).get("position_note") for event in self.events]
        if not (lacking := list(filter(None, reasons))):
            return ""
        where = "; ".join(list(dict.fromkeys(lacking))[:3])
        return f"{self.route.name} gives no position for {counted(len(lacking), 'event')}: {where}."


def _nearest(decided: Event, events: Iterable[Event]) -> Event | None:
    def is_same(one: Event) -> bool:
        holds = one.first_frame <= decided.best_frame <= one.last_frame
        is_held = decided.first_frame <= one.best_frame <= decided.last_frame
        return one.class_name == decided.class_name and holds and is_held

    def apart(one: Event) -> int:
        return abs(one.first_frame - decided.first_frame) + abs(one.last_frame - decided.last_frame)

    return min(filter(is_same, events), key=apart, default=None)


def open_navigation(settings: Settings, sources: int) -> Navigation | None:
    """Check the settings against the number of sources, and read their log."""
    given = [
        name
        for name in ("navigation_offset_s", "start_time")
        if getattr(settings, name) is not None
    ]
    if given and not settings.navigation:
        raise InputError(f"--inspection.{given[0]} needs --inspection.navigation.")
    if len(given) > 1:
        raise InputError(
            "Give --inspection.start_time or --inspection.navigation_offset_s, and not both."
        )
    _stated_start(settings)
    navigation = read_navigation(settings.navigation) if settings.navigation else None
    if sources > 1 and (given or (navigation and navigation.clock == "video")):
        what = (
            f"--inspection.{given[0]}" if given else f"{settings.navigation}, which has no clock,"
        )
        raise InputError(
            f"{what} fits one video, and there are {sources}. Give the log clock times, and name "
            "each video by its start, as in dive_20240517_083000.mp4. Or give each its own run."
        )
    return navigation


def _stated_start(settings: Settings) -> list[datetime]:
    try:
        return [datetime.fromisoformat(settings.start_time)] if settings.start_time else []
    except ValueError as error:
        raise InputError(
            f"--inspection.start_time is {settings.start_time!r}. Give it as 2024-05-17T08:30:00."
        ) from error


def findings_of(
    evidence: Evidence, classes: Sequence[str], settings: Settings, navigation: Navigation | None
) -> Findings:
    """Those of a finished source."""
    source, readings = evidence.source, list(evidence.readings())
    assert source
    limits_s = None if source.kind == "photo" else source.times_s
    events = find_events(readings, limits_s, classes, settings)
    findings = Findings(evidence, source, events, find_doubts(readings))
    if navigation:
        starts = _stated_start(settings) or list(map(datetime.fromisoformat, source.clock))
        try:
            findings.route = navigation.on_video(
                source.times_s, starts, settings.navigation_offset_s
            )
        except MisfitError as error:
            findings.problem = f"{navigation.name} gives no positions: {error}"
    return findings


def read_findings(run: SegmentationRun) -> list[Findings]:
    """Of every finished source, by the run's last settings."""
    settings, finished = Settings(**run.inspection_settings), run.finished()
    navigation, classes = open_navigation(settings, len(finished)), run.classes
    return [findings_of(evidence, classes, settings, navigation) for evidence in finished]


def decide(run: SegmentationRun, verdicts: Iterable[tuple[Findings, int, bool, str]]) -> None:
    """Confirm or reject events, given by their numbers, as one step. A class name relabels one."""
    with run.review_lock():
        review = run.review
        step = max([time_ns() // 1000, *(one.step + 1 for one in review.decisions[-1:])])
        made = []
        for findings, number, is_confirmed, name in verdicts:
            events = findings.reviewed(review)
            if number not in range(1, len(events) + 1):
                raise InputError(f"{findings.source.name} has no event {number}.")
            one = events[number - 1]
            content = findings.source.content
            made.append(Decision(content, one.event, is_confirmed, name or one.class_name, step))
        run.write_review(EventReview(review.decisions + made))


def last_step(review: EventReview) -> str | None:
    """In words, what `undo` would take back."""
    if not (own := [one for one in review.decisions if one.step == review.decisions[-1].step]):
        return None
    what = own[0].class_name if len(own) == 1 else counted(len(own), "event")
    return f"{'confirm' if own[0].is_confirmed else 'reject'} {what}"


def undo(run: SegmentationRun) -> str:
    """Take back the last step, and return it in words."""
    with run.review_lock():
        if not (words := last_step(review := run.review)):
            raise InputError("There is no edit to undo.")
        last = review.decisions[-1].step
        run.write_review(EventReview([one for one in review.decisions if one.step != last]))
    return words
