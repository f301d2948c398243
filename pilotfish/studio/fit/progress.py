"""The learning curve, and what the last round showed."""

from typing import Any

from fastapi import APIRouter

from pilotfish.active_learning.labels import Labels
from pilotfish.datasets.points import point_id
from pilotfish.runs.active_learning import Dispute
from pilotfish.studio.fit.session import Session

_MOST_DISPUTES = 12  # of each kind


def routes(session: Session) -> APIRouter:
    api, store = APIRouter(), session.questions.store

    def is_open(one: Dispute) -> bool:
        """Whether nobody has looked at the label again."""
        dataset = session.now().dataset
        if (sample := dataset.by_id.get(one.image)) is None:
            return False
        if one.kind == "point":
            return len(store.history(point_id(one.image, one.x, one.y))) == 1
        trained_s = session.run.checkpoint.stat().st_mtime
        return sample.labelled and dataset.record(sample).made_s < trained_s

    @api.get("/progress")
    def progress() -> dict[str, Any]:
        now, findings = session.now(), session.run.findings
        disputes = list(filter(is_open, findings.disputes if findings else ()))
        shown = [
            one
            for kind in ("mask", "point")
            for one in [one for one in disputes if one.kind == kind][:_MOST_DISPUTES]
        ]
        labels = Labels(now.dataset, now.state, store.points())
        return {
            "rounds": now.state.rounds,
            "findings": findings,
            "disputes": [vars(one) | {"size": session.size(one.image)} for one in shown],
            "isStale": bool(now.state.rounds) and not now.state.simulation and labels.are_new,
        }

    return api
