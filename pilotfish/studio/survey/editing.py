"""The routes that change a run. Each answers with the sources as they are on disk afterwards."""

from collections.abc import Iterable
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, FiniteFloat, StrictBool, StringConstraints

from pilotfish.geometry import Box
from pilotfish.review import actions, steps
from pilotfish.runs.edits import Edit
from pilotfish.runs.tracking import TrackingRun
from pilotfish.studio.clicks import Rectangle
from pilotfish.studio.pictures import Mask
from pilotfish.studio.survey.keeper import Keeper
from pilotfish.studio.survey.overview import last_step
from pilotfish.studio.survey.views import SourceViews

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Fact = Literal[
    "camera", "whole_frame", "focal_35mm", "height_m", "launch_height_m", "gimbal_pitch_deg",
    "depth_m",
]  # fmt: skip


class Change(BaseModel):
    """An `Edit` of a source. Keep, drop and label take a near miss's `box` in place of a track."""

    source: str
    action: Literal[
        "keep", "drop", "label", "individual", "merge", "split", "omit", "add", "mend", "count",
        "skip", "line", "beat", "check",
    ]  # fmt: skip
    track: int = 0
    other: int | None = None
    frames: tuple[int, int] = (0, 0)
    text: Name = ""
    points: Annotated[list[tuple[FiniteFloat, FiniteFloat]], Field(max_length=200)] = []
    box: Rectangle | None = None
    mask: Mask | None = None
    track_on: bool = True


class Facts(BaseModel):
    """`--biometrics.*` options, for one source or else for all. None clears one."""

    source: str | None = None
    values: dict[Fact, StrictBool | FiniteFloat | str | None]


def routes(run: TrackingRun, views: SourceViews, keeper: Keeper) -> APIRouter:
    router = APIRouter()

    def changed(names: Iterable[str], **more: object) -> JSONResponse:
        keeper.edited()
        sources = [views[name].json for name in dict.fromkeys(names) if run.find_result(name)]
        return JSONResponse({"sources": sources, **last_step(run), **more})

    @router.post("/edit")
    def edit(changes: list[Change]) -> JSONResponse:
        with steps.step(run) as draft:
            added = [_make(draft, change) for change in changes]
        return changed((change.source for change in changes), added=list(filter(None, added)))

    @router.post("/facts")
    def facts(given: Facts) -> JSONResponse:
        with steps.step(run) as draft:
            result = None if given.source is None else run.result(given.source)
            draft.state_facts({str(name): value for name, value in given.values.items()}, result)
        return changed(filter(None, [given.source]), settings=run.measure_settings.settings)

    @router.post("/undo")
    def undo() -> JSONResponse:
        step = steps.undo(run)
        return changed(step.sources, undone=step.title, settings=run.measure_settings.settings)

    return router


def _make(draft: steps.Draft, change: Change) -> int | None:
    """Add a change to the draft. If it adds a track, return its id."""
    result, track, frame = draft.run.result(change.source), change.track, change.frames[0]
    whole = Box(0, 0, result.source.width, result.source.height)
    match change:
        case Change(action="add", mask=Mask() as mask):
            return actions.add_animal(draft, result, frame, mask.patch(whole), change.text)
        case Change(action="add", box=box):
            return actions.add_animal(draft, result, frame, Box(*box or (0,) * 4), change.text)
        case Change(action="mend", mask=mask):
            patch = (mask or Mask(x=0, y=0, width=0, height=0, bits=b"")).patch(whole)
            actions.mend_mask(draft, result, track, frame, patch, change.track_on)
        case Change(action="keep" | "drop" | "label", box=tuple() as box):
            keep = change.action != "drop"
            actions.answer_offer(draft, result, frame, Box(*box), keep, change.text)
        case Change(action="line"):
            actions.draw_line(draft, result, track, frame, change.points)
        case Change(action="individual"):
            actions.name_individual(draft, result, track, change.text)
        case _:
            draft.add(result, Edit(change.action, track, change.other, change.frames, change.text))
    return None
