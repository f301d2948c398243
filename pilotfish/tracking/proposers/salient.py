"""Proposals from what stands out in patch features or colour, at the scale that animals need."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from pilotfish.geometry import Box, Patch
from pilotfish.tracking.cues import weigh
from pilotfish.tracking.outline import refine_outline
from pilotfish.tracking.proposers.view_search import SMALL_PATCHES, ViewSearch
from pilotfish.tracking.scene import SceneEvidence
from pilotfish.tracking.search import Keyframe, suppress_masks
from pilotfish.tracking.tiles import TILE_OVERLAP, TILE_PX, inside, tiles
from pilotfish.tracking.views import View

MOST_VIEWS = {True: 400, False: 5}  # in a photo, and in a video's keyframe
_CRAMPED_PATCHES, _LENGTHS_A_VIEW = 2.8, 8
_SMALLEST_VIEW_PX = 200
_IN_ANY_TILE_PX = TILE_PX * TILE_OVERLAP  # an animal that is shorter lies whole in some tile
_SURE = 2.0  # above the threshold's logit


class SalientProposer:
    """Searches the whole frame, then closer around groups of small animals.

    A large photo is also searched in tiles, unless the whole of it clearly shows large animals.
    """

    name = "salient features"

    def glance(self, keyframe: Keyframe, boxes: Sequence[Box]) -> bool:
        view = keyframe.shared(SceneEvidence).views[0]
        return ViewSearch(keyframe, view).glance(boxes)

    def propose(self, keyframe: Keyframe) -> list[Patch]:
        scene, frame = keyframe.shared(SceneEvidence), keyframe.frame
        found: list[Patch] = []
        tiled = tiles(frame.box) if keyframe.is_photo else []
        if tiled:
            overview = ViewSearch(keyframe, scene.views[0], _IN_ANY_TILE_PX)
            found = overview.run()
            tiled = [] if _shows_large_animals(overview) else tiled
        scene.views += [View(scene.search.models, frame, region) for region in tiled]
        for view in islice(scene.views, bool(tiled), None):  # which grows
            search = ViewSearch(keyframe, view)
            own = search.run()
            found = _merged(scene, found, own)
            for region in _closer(search, own):
                has_room = len(scene.views) < MOST_VIEWS[keyframe.is_photo]
                if has_room and not _covered(region, scene.views):
                    scene.views.append(View(view.models, frame, region))
            if view is not scene.views[0]:
                view.release()
        return _with_fins(scene, [_refined(scene, patch) for patch in found])


def _with_fins(scene: SceneEvidence, found: list[Patch]) -> list[Patch]:
    """Join each fin that has a mask of its own to its body."""
    bodies = dict(enumerate(found))
    for index in sorted(bodies, key=lambda index: found[index].area):
        owners = (at for at, body in bodies.items() if _is_fin(bodies[index], body))
        if (owner := next(owners, None)) is not None:
            bodies[owner] = scene.redrawn(bodies[owner], bodies[owner].union(bodies.pop(index)))
    return list(bodies.values())


def _is_fin(part: Patch, body: Patch) -> bool:
    """Whether a mask touches a body, and is too small for its young."""
    if part.length_px > 0.3 * body.length_px or part.area > 0.15 * body.area:
        return False
    return part.dilated(2).overlap(body) > 0


def _merged(scene: SceneEvidence, found: list[Patch], own: list[Patch]) -> list[Patch]:
    patches = found + own
    merits = [weigh("rank", scene.of(patch).cues) for patch in patches]
    return [patches[index] for index in suppress_masks(patches, merits)]


def _closer(search: ViewSearch, found: Sequence[Patch]) -> list[Box]:
    """Views around animals that are small for the patches, where there are signs of several."""
    view, least = search.view, search.keyframe.search.least_logit
    likely = [one.patch for one in search.scored if one.logit > least - 1.5]
    small = [
        likely[index].box
        for index in suppress_masks(likely, [-patch.area for patch in likely])
        if likely[index].box.long_side < SMALL_PATCHES * view.features.patch_px
        if not any(p.area > 4 * likely[index].area and p.shares_body(likely[index]) for p in found)
    ]
    usual_px = np.median([patch.box.long_side for patch in found]) if found else math.inf
    if len(small) < 2 or usual_px > _CRAMPED_PATCHES * view.features.patch_px:
        return []
    width = math.sqrt(view.region.area)
    length_px = float(np.median([box.long_side for box in small]))
    if (side := max(_LENGTHS_A_VIEW * length_px, width / 3.5, _SMALLEST_VIEW_PX)) > width / 1.5:
        return []
    regions: list[Box] = []
    centres = np.array([box.centre for box in small])
    for box in small:
        if not any(region.padded(-box.long_side / 2).contains(box) for region in regions):
            near = centres[np.abs(centres - box.centre).max(1) < 0.6 * side]
            middle = np.clip(
                (near.min(0) + near.max(0)) / 2,
                *(np.add(box.centre, s * side / 3) for s in (-1, 1)),
            )
            regions.append(inside(Box.square(tuple(middle), side), view.frame.box))
    return regions


def _shows_large_animals(search: ViewSearch) -> bool:
    least, patch_px = search.keyframe.search.least_logit + _SURE, search.view.features.patch_px
    return any(o.logit > least and o.patch.box.long_side > 3 * patch_px for o in search.scored)


def _covered(region: Box, views: Sequence[View]) -> bool:
    return any(region.iou(view.region) > 0.55 for view in views)


def _refined(scene: SceneEvidence, patch: Patch) -> Patch:
    """The mask with sharp edges."""
    if "grown" in scene.of(patch).cues:
        return patch
    return scene.redrawn(patch, refine_outline(scene.search.models.sam, scene.frame, patch))
