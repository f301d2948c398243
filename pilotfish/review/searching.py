"""Taking a later search into a run. It replaces only the tracks that nobody has judged."""

import shutil
from collections import Counter, defaultdict
from uuid import uuid4

import numpy as np

from pilotfish.biometrics.reviewed import ReviewedShapes
from pilotfish.biometrics.shapes import load_shapes
from pilotfish.geometry import Box
from pilotfish.review.steps import step
from pilotfish.runs.edits import Edit
from pilotfish.runs.results import SourceResult
from pilotfish.runs.teaching import Outcome
from pilotfish.runs.tracking import TrackingRun

_SAME_BOX_IOU = 0.35


def adopt_search(run: TrackingRun, search: TrackingRun) -> Outcome:
    """Lay another run's tracks of the same footage over this one's, as one step."""
    by_path = {one.source.path: one for one in run.results()}
    pairs = [(by_path.get(one.source.path), one) for one in search.results()]
    layers = [
        (result, found, _copied(found, result))
        for result, found in pairs
        if result and result.source.content in ("", found.source.content)
    ]
    counts = Counter[str]()
    with step(run) as draft:
        for result, found, layer in layers:
            state = draft.state(result)
            edits, last_id = _edits(state, found, layer), state.reviewed.last_id
            counts.update("new" if edit.track_id > last_id else edit.action for edit in edits)
            draft.add(result, Edit("search", text=found.source.search, layer=layer), *edits)
    return Outcome(counts["new"], counts["find"], counts["withdraw"])


def _copied(found: SourceResult, result: SourceResult) -> str:
    """Make a source's masks a layer of another's, with what was measured of them."""
    layer = result.at(uuid4().hex[:12])
    shutil.copyfile(found.masks_path, layer.masks_path)
    layer.write_near_misses(found.near_misses())
    layer.measured.write_shapes(load_shapes(found))
    if notes := found.measured.footage():
        layer.measured.write_footage(notes)
    return layer.layer


def _edits(state: ReviewedShapes, found: SourceResult, layer: str) -> list[Edit]:
    reviewed, shapes, tracks = state.reviewed, load_shapes(found), state.reviewed.tracks
    given = {n for n, confidence in state.result.source.confidences.items() if confidence is None}
    settled = given | {
        number
        for number, track in tracks.items()
        if track.is_judged or (track.is_shown and reviewed.checked & {*reviewed.frames[track.rows]})
    }
    boxes = _boxes_by_frame(state)
    dismissed = [(e.frames[0], e.box) for e in state.edits if e.action == "dismiss" and e.box]
    edits, free, last_id = [], tracks.keys() - settled, reviewed.last_id
    for own_id in np.unique(shapes["track_id"]).tolist():
        own = shapes[shapes["track_id"] == own_id]
        places = {
            int(frame): Box(*box)
            for frame, box in zip(own["frame"], own["box"].tolist(), strict=True)
        }
        shared = Counter(
            number
            for frame, box in places.items()
            for number, other in boxes.get(frame, ())
            if box.iou(other) > _SAME_BOX_IOU
        )
        same = [
            n
            for n, frames in shared.most_common()
            if frames > min(len(own), len(tracks[n].rows)) / 2
        ]
        refused = any(at in places and places[at].iou(box) > _SAME_BOX_IOU for at, box in dismissed)
        if refused or settled & {*same} or reviewed.checked & places.keys():
            continue
        if (track_id := next((n for n in same if n in free), None)) is None:
            track_id = last_id = last_id + 1
        free.discard(track_id)
        label, confidence = found.labels.get(own_id, ""), found.source.confidences[own_id]
        edits.append(Edit("find", track_id, own_id, text=label, layer=layer, confidence=confidence))
    return edits + [Edit("withdraw", number) for number in sorted(free) if tracks[number].is_shown]


def _boxes_by_frame(state: ReviewedShapes) -> dict[int, list[tuple[int, Box]]]:
    ids, boxes = state.reviewed.ids_among(state.reviewed.tracks), defaultdict(list)
    shapes = state.shapes[ids >= 0]
    rows = zip(
        shapes["frame"].tolist(), ids[ids >= 0].tolist(), shapes["box"].tolist(), strict=True
    )
    for frame, number, box in rows:
        boxes[frame].append((number, Box(*box)))
    return boxes
