"""Review: a person's edits of a source, which lie over its masks and never change them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pilotfish.geometry import Box
from pilotfish.utils.stored import Format

_WORDING = {
    "drop": "drop track {track}",
    "keep": "keep track {track}",
    "merge": "merge track {track} with {other}",
    "split": "split track {track} at frame {other}",
    "label": "label track {track} as {text}",
    "individual": "name track {track}'s individual {text}",
    "omit": "leave out {frames} of track {track}",
    "add": "add track {track} in {frames}",
    "mend": "mend track {track} in {frames}",
    "count": "count {frames} of track {track}",
    "skip": "do not count {frames} of track {track}",
    "line": "draw the length of track {track} in {frames}",
    "beat": "mark or unmark a tailbeat of track {track} in {frames}",
    "check": "mark {frames} as checked",
    "dismiss": "dismiss a near miss in {frames}",
    "facts": "state {values}",
    "search": "search again with the {text}",
    "find": "find track {track}",
    "withdraw": "withdraw track {track}",
}
Action = Literal[
    "drop", "keep", "merge", "split", "label", "individual", "omit", "add", "mend", "count", "skip",
    "line", "beat", "check", "dismiss", "facts", "search", "find", "withdraw",
]  # fmt: skip
OF_A_SEARCH = "find", "withdraw"
"""What a `search` did to single tracks. These are no decisions of a person."""


@dataclass(frozen=True)
class Edit:
    """One decision. `check`, `dismiss`, `facts` and `search` are of the source and of no track.

    Attributes:
        other: The track that a merge takes in, the frame at which to split, the frame that was
            outlined for `add` and `mend`, or for `find` the track's id in its layer.
        frames: The first and the last that it applies to.
        text: A label, an individual's name, or the name of a search.
        points: A line from the snout to the tail. With none, the frame's line is taken away.
        box: Of a near miss, or of an animal that is yet to be outlined.
        layer: The file of masks that `add`, `mend`, `search` or `find` brings in.
        confidence: Of a track that a search found.
        values: `--biometrics.*` options for this source.
        pending: Whether the animal is yet to be followed from `frames`.
        step: Shared by the edits that were made at once, and are undone at once.
    """

    action: Action
    track_id: int = 0
    other: int | None = None
    frames: tuple[int, int] = (0, 0)
    text: str = ""
    points: tuple[tuple[float, float], ...] = ()
    box: Box | None = None
    layer: str = ""
    confidence: float | None = None
    values: dict[str, Any] = field(default_factory=dict)
    pending: bool = False
    step: int = field(default=0, compare=False)

    @property
    def has_frames(self) -> bool:
        return "{frames}" in _WORDING[self.action]

    def __str__(self) -> str:
        first, last = self.frames
        return _WORDING[self.action].format(
            track=self.track_id,
            other=self.other,
            frames=f"frame {first}" if first == last else f"frames {first} to {last}",
            text=self.text or "nothing",
            values=", ".join(f"{name} {value}" for name, value in self.values.items()),
        )


@dataclass(frozen=True)
class Review:
    """`edits.json`. `masks` is the fingerprint of the masks that the edits were made for."""

    masks: str
    edits: list[Edit]


def _with_defaults(review: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had four actions and three fields, which mean the same."""
    return review


REVIEW = Format(Review, [_with_defaults], indent=None, durable=True)


def described(edits: Sequence[Edit]) -> list[str]:
    """The edits in words, with one line for a whole search."""
    return [str(edit) for edit in edits if edit.action not in OF_A_SEARCH]


def layers_of(edits: Sequence[Edit]) -> list[str]:
    """The layers that the edits bring in, after the masks as they were tracked, which are ""."""
    return list(dict.fromkeys(["", *(edit.layer for edit in edits)]))


def stated_facts(edits: Sequence[Edit]) -> list[dict[str, Any]]:
    """The changes of settings that were made for this source alone, in their order."""
    return [edit.values for edit in edits if edit.action == "facts"]
