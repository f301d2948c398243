"""A source's shapes with its review applied, without reading any mask."""

from collections.abc import Sequence

import numpy as np

from pilotfish.biometrics.shapes import load_shapes
from pilotfish.runs.edits import Edit, layers_of
from pilotfish.runs.replay import Reviewed, ReviewedTrack
from pilotfish.runs.results import SourceResult


class ReviewedShapes:
    """`shapes` are those of all `layers`, one after another, and the rows of `reviewed`.

    Given `edits`, those count in place of the stored ones.
    """

    def __init__(self, result: SourceResult, edits: Sequence[Edit] | None = None) -> None:
        self.result, self.edits = result, list(result.edits() if edits is None else edits)
        self.layers = [result.at(name) for name in layers_of(self.edits)]
        parts = [load_shapes(layer) for layer in self.layers]
        self.shapes = np.concatenate(parts) if len(parts) > 1 else parts[0]
        self._starts = np.cumsum([0, *map(len, parts)])
        numbers = np.repeat(np.arange(len(parts)), np.diff(self._starts))
        self.reviewed = Reviewed(self.shapes["frame"], self.shapes["track_id"], numbers)
        self.reviewed.replay(self.edits)

    def of_layer(self, number: int) -> np.ndarray:
        """One layer's shapes."""
        return self.shapes[self._starts[number] : self._starts[number + 1]]

    def of_track(self, track_id: int, track: ReviewedTrack) -> np.ndarray:
        """A copy of a track's shapes, in frame order and with its id."""
        shapes = self.shapes[track.rows]
        shapes["track_id"] = track_id
        return shapes

    def by_layer(self, track: ReviewedTrack) -> dict[int, np.ndarray]:
        """A track's rows in each layer's own shapes, the layer with the most first."""
        numbers = self.reviewed.layers[track.rows]
        own = {int(n): track.rows[numbers == n] - self._starts[n] for n in np.unique(numbers)}
        return dict(sorted(own.items(), key=lambda pair: -len(pair[1])))

    def identity(self, track: ReviewedTrack) -> tuple[str, float | None]:
        """A track's label and confidence."""
        return self.reviewed.identity(track, self.result.labels, self.result.source.confidences)
