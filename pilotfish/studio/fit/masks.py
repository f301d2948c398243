"""The masks that wait for a person, and drawing one."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body
from pydantic import BaseModel

from pilotfish.datasets.changes import last_change
from pilotfish.errors import InputError
from pilotfish.labelling.drawn import Seen, finish_mask, read_draft, save_draft, skip_image
from pilotfish.labelling.prelabels import tidy
from pilotfish.labelling.worklist import Wanted, read_prelabel
from pilotfish.studio.clicks import Clicked
from pilotfish.studio.fit.class_maps import ClassMap, predicted
from pilotfish.studio.fit.session import Session

Image = Annotated[str, Body(embed=True)]


class _Draft(BaseModel):
    image: str
    seen: Seen
    mask: ClassMap | None


class _Finished(_Draft):
    mask: ClassMap


class _Clicked(Clicked):
    image: str
    may_be_ground: bool = True


def routes(session: Session) -> APIRouter:
    api = APIRouter(prefix="/masks")

    @api.get("")
    def wanted() -> list[Wanted]:
        return session.now().worklist

    @api.post("/open")
    def open_mask(image: Image) -> dict[str, Any]:
        session.check_writable()
        session.studio.clicks.prepare()
        sample, now = session.now().dataset.by_id.get(image) or session.take(image), session.now()
        dataset, size, others = now.dataset, session.size(image), []
        draft = read_draft(dataset, sample)
        if sample.labelled:
            mask, start = dataset.read_mask(sample), "stored"
            rivals = dataset.record(sample).rivals
            others = [ClassMap.of(dataset.read_answer(sample, one.version)) for one in rivals]
        elif (prelabel := read_prelabel(dataset, sample, now.request)) is not None:
            mask, start = prelabel, "prelabel"
        elif sample.split == "train" and session.run.checkpoint.is_file():
            mask, start = tidy(predicted(session, image), size), "prelabel"
        else:
            mask, start = np.full(size[::-1], dataset.classes.background, np.uint8), "blank"
        return {
            "image": image,
            "start": start,
            "mask": ClassMap.of(mask),
            "draft": None if draft is None else ClassMap.of(draft),
            "others": others,
            "seen": Seen.of(dataset, sample),
        }

    @api.post("/outline")
    def outline(clicked: _Clicked) -> dict[str, Any]:
        if not (clicked.box or any(inside for *_, inside in clicked.points)):
            raise InputError("Click on a thing first. A right click then takes parts away.")
        return session.studio.clicks.outline(clicked.image, session.frame(clicked.image), clicked)

    @api.post("/draft")
    def draft(given: _Draft) -> None:
        session.check_writable()
        dataset = session.now().dataset
        sample = dataset.sample(given.image)
        mask = given.mask.mask(session.size(given.image)) if given.mask else None
        save_draft(dataset, sample, mask, given.seen)
        if mask is None or all(one.image != given.image for one in session.now().worklist):
            session.changed()

    @api.post("/done")
    def done(given: _Finished) -> str | None:
        session.check_writable()
        mask = given.mask.mask(session.size(given.image))
        finish_mask(session.root, given.image, mask, given.seen)
        return last_change(session.root)

    @api.post("/skip")
    def skip(image: Image) -> str | None:
        session.check_writable()
        skip_image(session.root, image)
        return last_change(session.root)

    return api
