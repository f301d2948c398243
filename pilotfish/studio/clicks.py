"""SAM 2 for a person's clicks, in a process of its own that keeps the last frame's features."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat

from pilotfish.errors import InputError
from pilotfish.geometry import Box, Patch
from pilotfish.media.frames import Frame
from pilotfish.studio.pictures import Mask, outlines
from pilotfish.studio.worker import Worker

Rectangle = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
"""The x, y, width and height of a `Box`."""

_MODULE = "pilotfish.studio.outliner"


class Clicked(BaseModel):
    """What a person has given so far. `view` is the part of the frame that they see."""

    points: Annotated[list[tuple[FiniteFloat, FiniteFloat, bool]], Field(max_length=64)] = []
    box: Rectangle | None = None
    view: Rectangle | None = None
    may_be_ground: bool = False


class Clicks:
    """`settings` are a run's, of which those of SAM are used."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self._worker = settings, Worker()
        self._lock = threading.Lock()
        self._shown: Hashable = None

    def prepare(self) -> None:
        """Load the model in the background. If that fails, the first click says why."""

        def load() -> None:
            with suppress(InputError, OSError, RuntimeError):
                self._worker.call(f"{_MODULE}:load", self._settings)

        threading.Thread(target=load, daemon=True).start()

    def outline(
        self, name: Hashable, frame: Frame, clicked: Clicked, earlier: Patch | None = None
    ) -> dict[str, Any]:
        """The `mask` and its `outlines`. `name` identifies the frame; `earlier` is to be mended."""
        boxes = [Box(*one) if one else None for one in (clicked.box, clicked.view)]
        with self._lock:
            shown, self._shown = self._shown, None
            if shown != name:
                self._worker.call(f"{_MODULE}:show", self._settings, frame.rgb())
            prompt = clicked.points, *boxes, earlier, clicked.may_be_ground
            patch = self._worker.call(f"{_MODULE}:outline", *prompt)
            self._shown = name
        return {"mask": Mask.of(patch), "outlines": outlines(patch)}
