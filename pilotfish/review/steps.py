"""Storing edits as steps that can be undone. Measuring them is left to `measure_edits`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import reduce
from time import time_ns
from typing import Any

from pilotfish.biometrics.flight import open_survey, survey_of
from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.settings import Settings
from pilotfish.errors import InputError
from pilotfish.runs.edits import Edit, described, stated_facts
from pilotfish.runs.history import Step
from pilotfish.runs.results import SourceResult
from pilotfish.runs.tracking import TrackingRun

_MOST_STEPS = 500  # that the run remembers; older edits are undone by their source


class Draft:
    """New edits by their step's number, each checked against the review with those before it."""

    def __init__(self, run: TrackingRun, each_alone: bool) -> None:
        self.run, self._each_alone = run, each_alone
        # By the clock, so that they differ from those of edits that came from another run.
        self._first = max([time_ns() // 1000, *(one.number + 1 for one in run.history.steps[-1:])])
        self.steps: dict[int, list[tuple[SourceResult, Edit]]] = {}
        self.states: dict[SourceResult, ReviewedShapes] = {}
        self.settings: dict[str, Any] = {}

    def state(self, result: SourceResult) -> ReviewedShapes:
        if result not in self.states:
            self.states[result] = ReviewedShapes(result)
        return self.states[result]

    def add(self, result: SourceResult, *edits: Edit) -> None:
        """Add edits, or refuse an impossible one."""
        for edit in edits:
            edit = replace(edit, step=self._next_number() if self._each_alone else self._first)
            state, span = self.state(result), result.source.span
            if edit.has_frames and not (span.start <= edit.frames[0] <= edit.frames[1] < span.stop):
                raise InputError(f"Cannot {edit}: give frames from {span[0]} to {span[-1]}.")
            state.reviewed.check(edit)
            if edit.layer and edit.layer not in state.reviewed.layer_names:
                self.states[result] = ReviewedShapes(result, [*state.edits, edit])
            else:
                state.edits.append(edit)
                state.reviewed.apply(edit)
            self.steps.setdefault(edit.step, []).append((result, edit))

    def state_facts(self, values: Mapping[str, Any], result: SourceResult | None = None) -> None:
        """Change `--biometrics.*` options, for one source or for the whole run."""
        survey = survey_of(self.run, {} if result else values, self.run.results())
        if result is None:
            self.settings = asdict(survey.settings)
            return
        changes = [*stated_facts(self.state(result).edits), values]
        own = reduce(Settings.changed, changes, survey.setup_for(result.source.name).settings)
        open_survey(own, {})
        self.add(result, Edit("facts", values=dict(values)))

    def store(self) -> None:
        before = asdict(Settings(**self.run.measure_settings.settings))
        replaced = {name: before[name] for name, v in self.settings.items() if v != before[name]}
        steps = [_step_of(number, edits) for number, edits in self.steps.items()]
        if replaced:
            steps.append(Step(self._next_number(), "state facts for all sources", [], replaced))
        if not steps:
            return
        changed = dict.fromkeys(result for edits in self.steps.values() for result, _ in edits)
        names = [result.source.name for result in changed] + [""] * bool(replaced)
        note_change(self.run, names, [*self.run.history.steps, *steps][-_MOST_STEPS:])
        for result in changed:
            result.write_edits(self.states[result].edits)
        if replaced:
            self.run.write_measure_settings(settings=self.settings)

    def _next_number(self) -> int:
        return self._first + len(self.steps)


def _step_of(number: int, edits: list[tuple[SourceResult, Edit]]) -> Step:
    words = described([edit for _, edit in edits])
    more = f", and {len(words) - 1} more" * (len(words) > 1 and edits[0][1].action != "search")
    return Step(number, words[0] + more, list(dict.fromkeys(one.source.name for one, _ in edits)))


@contextmanager
def step(run: TrackingRun, each_alone: bool = False) -> Iterator[Draft]:
    """Make edits that are stored together when the block ends, or not at all. Others wait.

    They are undone together too, or `each_alone`.
    """
    with run.review_lock():
        yield (draft := Draft(run, each_alone))
        draft.store()


def note_change(run: TrackingRun, sources: Sequence[str], steps: list[Step] | None = None) -> None:
    """Before edits are written, within the `review_lock`: mark their sources' tables as behind."""
    history = run.history
    steps = history.steps if steps is None else steps
    changes = history.changes + 1
    unmeasured = history.unmeasured | dict.fromkeys(sources, changes)
    run.write_history(replace(history, changes=changes, steps=steps, unmeasured=unmeasured))


def undo(run: TrackingRun) -> Step:
    """Take back the run's last step, in all its sources, and return it."""
    with run.review_lock():
        while steps := run.history.steps:
            last, stored = steps[-1], run.measure_settings.settings
            results = [one for one in map(run.find_result, last.sources) if one]
            kept = {one: [e for e in one.edits() if e.step != last.number] for one in results}
            changed = [one for one in results if kept[one] != one.edits()]
            note_change(run, [one.source.name for one in changed] + [""] * bool(last.settings))
            for result in changed:
                result.write_edits(kept[result])
            if last.settings:
                settings = Settings(**stored).changed(last.settings)
                run.write_measure_settings(settings=asdict(settings))
            note_change(run, [], steps[:-1])
            if changed or last.settings:  # or else it was undone in its sources already
                return last
    raise InputError("There is no edit to undo.")


def undo_in(run: TrackingRun, result: SourceResult) -> None:
    """Take back one source's last step."""
    with run.review_lock():
        if not (edits := result.edits()):
            raise InputError("There is no edit to undo.")
        number, name = edits[-1].step, result.source.name
        steps = [s for s in run.history.steps if (s.number, s.sources) != (number, [name])]
        note_change(run, [name], steps)
        result.write_edits([e for e in edits if e.step != number] if number else edits[:-1])
