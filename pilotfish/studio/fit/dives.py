"""Going through the pool's footage with the model's overlay, and ignoring regions of it."""

from typing import Annotated, Any

from fastapi import APIRouter, Body

from pilotfish.datasets.changes import last_change
from pilotfish.errors import InputError
from pilotfish.labelling.dives import held_out_stretches, why_closed
from pilotfish.labelling.regions import ignore_region, restore_region
from pilotfish.studio.fit.class_maps import ClassMap, predicted
from pilotfish.studio.fit.session import Session

_OVERLAY_PX = 1280


def routes(session: Session) -> APIRouter:
    api = APIRouter()

    @api.get("/dives")
    def dives() -> list[dict[str, Any]]:
        return [{"folder": one.folder, "name": one.name} for one in session.now().dives.values()]

    @api.get("/dive")
    def dive(folder: str = "") -> dict[str, Any]:
        """Its frames, and as positions among them the held-out stretches and the labels."""
        found, dataset = session.dive(folder), session.now().dataset
        images = found.images()
        position = {image: at for at, image in enumerate(images)}
        labelled = {point.image for point in session.questions.store.points().values()}
        labelled |= {s.id for s in dataset.train if s.labelled and not session.is_simulation}
        return {
            "images": images,
            "times": found.video.reader.times_s.round(3).tolist() if found.video else None,
            "heldOut": held_out_stretches(dataset, found.folder, images),
            "labelled": sorted(position[image] for image in labelled if image in position),
        }

    @api.get("/frame")
    def frame(image: str) -> dict[str, Any]:
        dataset, (width, height) = session.now().dataset, session.size(image)
        points = (one for one in session.questions.store.points().values() if one.image == image)
        return {
            "image": image,
            "width": width,
            "height": height,
            "closed": why_closed(dataset, image),
            "hasMask": image in dataset.by_id and dataset.by_id[image].labelled,
            "points": [[one.x, one.y, one.class_id(dataset.classes)] for one in points],
        }

    @api.get("/overlay")
    def overlay(image: str) -> ClassMap:
        # Whoever has seen the model's guess for a test image can no longer judge it afresh.
        if reason := why_closed(session.now().dataset, image):
            raise InputError(reason)
        return ClassMap.of(predicted(session, image, _OVERLAY_PX))

    @api.post("/regions")
    def add_region(box: list[float], within: Annotated[str, Body()] = "") -> str | None:
        session.check_writable()
        ignore_region(session.root, box, within)
        return last_change(session.root)

    @api.post("/regions/remove")
    def remove_region(number: Annotated[int, Body(embed=True)]) -> str | None:
        session.check_writable()
        restore_region(session.root, number)
        return last_change(session.root)

    return api
