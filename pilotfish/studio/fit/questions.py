"""Questions about points, answers to them, and more like one of them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, NonNegativeInt

from pilotfish.active_learning.questions import Question
from pilotfish.datasets.points import split_point_id
from pilotfish.studio.fit.class_maps import call_model
from pilotfish.studio.fit.session import Session

_AHEAD = 8


class _Spot(BaseModel):
    image: str
    x: NonNegativeInt
    y: NonNegativeInt


class _Answer(_Spot):
    label: str | None


def routes(session: Session) -> APIRouter:
    api, questions = APIRouter(), session.questions

    def shown(one: Question) -> dict[str, Any]:
        width, height = session.size(one.image)
        place = {"id": one.id, "image": one.image, "x": one.x, "y": one.y}
        return place | {"width": width, "height": height, "reason": one.reason}

    @api.get("/questions")
    def upcoming() -> dict[str, Any]:
        return {"questions": list(map(shown, questions.open(_AHEAD))), "tally": questions.tally()}

    @api.get("/question")
    def again(point: str) -> dict[str, Any]:
        image, x, y = split_point_id(point)
        return shown(Question(image, questions.path_of(image), x, y, "Look at this one again."))

    @api.post("/answer")
    def answer(given: _Answer) -> dict[str, str]:
        return {"point": questions.volunteer(given.image, given.x, given.y, given.label).id}

    @api.post("/spot")
    def label_spot(given: _Answer) -> dict[str, str]:
        session.take(given.image)
        return answer(given)

    @api.post("/answer/undo")
    def undo(point: Annotated[str | None, Body(embed=True)] = None) -> dict[str, Any] | None:
        session.check_writable()
        return shown(undone) if (undone := questions.undo(point)) else None

    @api.post("/similar")
    def similar(spot: _Spot) -> list[dict[str, Any]]:
        is_there = questions.has_image(spot.image)
        picture = questions.path_of(spot.image) if is_there else session.take(spot.image).image
        questions.put_first(found := call_model(session, "similar", picture, spot.x, spot.y))
        return list(map(shown, found))

    return api
