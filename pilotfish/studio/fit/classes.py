"""Adding, renaming and merging classes."""

from collections import Counter
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from pilotfish.datasets.changes import last_change
from pilotfish.labelling.class_changes import add_class, confirm_absent, merge_classes, rename_class
from pilotfish.studio.fit.session import Session
from pilotfish.studio.fit.training import Training


class _Change(BaseModel):
    action: Literal["add", "rename", "merge", "absent"]
    name: str
    other: str = ""


def routes(session: Session, training: Training) -> APIRouter:
    api = APIRouter(prefix="/classes")

    @api.get("")
    def counts() -> list[dict[str, Any]]:
        dataset = session.now().dataset
        classes, answers = dataset.classes, session.questions.store.points().values()
        points = Counter(point.class_id(classes) for point in answers)
        older = Counter(n for sample in dataset.with_masks for n in dataset.record(sample).unknown)
        return [
            {
                "points": points[number],
                "older": older[number],
                "former": [name for name, own in classes.aliases.items() if own == number],
            }
            for number in range(len(classes))
        ]

    @api.post("")
    def change(given: _Change) -> str | None:
        session.check_writable()
        training.stop()
        match given.action:
            case "add":
                add_class(session.root, given.name)
            case "rename":
                rename_class(session.root, given.name, given.other)
            case "merge":
                merge_classes(session.root, given.name, given.other)
            case "absent":
                confirm_absent(session.root, given.name)
        return last_change(session.root)

    return api
