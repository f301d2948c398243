"""The search of one view: seeds prompt SAM 2, and each animal found is an example for more."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations, islice

import numpy as np

from pilotfish.geometry import Box, Patch, spread_points
from pilotfish.tracking.cues import is_ground, weigh
from pilotfish.tracking.outline import Candidate, grow_outline, outline_blob, outline_box
from pilotfish.tracking.proposers.blobs import find_blobs
from pilotfish.tracking.proposers.wholeness import complete, part_at_necks, part_pair
from pilotfish.tracking.scene import Evidence, SceneEvidence
from pilotfish.tracking.search import Detection, Keyframe, suppress, suppress_masks
from pilotfish.tracking.views import Point, View

SEEDS_A_ROUND, MASKS_A_ROUND, MOST_ROUNDS = 12, 8, 20
LARGE_PATCHES = 7
SMALL_PATCHES = 3.5  # an animal shorter than this needs a closer look than the view gives
_GATE, _NEAR_MISS, _WORTH_A_SEARCH = -3.0, 2.0, 1.0
_LIKE_EXAMPLE = 0.6


class ViewSearch:
    """Rounds of seeds go on for as long as they find new animals of `least_px` or more."""

    def __init__(self, keyframe: Keyframe, view: View, least_px: float = 0) -> None:
        self.keyframe, self.view, self.known = keyframe, view, keyframe.known
        self.least_px = least_px
        self.scene, self.sam = keyframe.shared(SceneEvidence), view.models.sam
        self.outlined: list[Evidence] = []  # all that SAM has offered
        self.shortlist: list[Evidence] = []  # those that are scored
        self.scored: list[Detection] = []
        self._seen: list[Evidence] = []
        self._tried: list[Point] = []

    def run(self) -> list[Patch]:
        """The masks that are one whole animal each, and are not among the known ones."""
        features, region = self.view.features, self.view.region
        peaks = features.peaks()
        points: Iterator[Point] = (features.centre(*peak) for peak in peaks)
        blobs = (blob.box.shifted(region.x, region.y) for blob in find_blobs(self.view.pixels))
        hints, regions = self.keyframe.hints, features.regions(peaks[:5])[:6]
        covers = [features.cover(hint) for hint in hints]
        if self.keyframe.focused:
            near = islice(blobs, 2 * SEEDS_A_ROUND + len(hints))
            points, blobs = iter(()), (b for b in near if any(b.iou(h.box) for h in hints))
            regions = [one for one in regions if any((one * cover).any() for cover in covers)]
        maps = regions + covers
        bodies = [[features.centre(*at) for at in spread_points(one)] for one in maps if one.any()]
        candidates, found, gain = self.view.segment(bodies), list[Patch](), 3
        for _ in range(MOST_ROUNDS):
            animals = [*self.known, *found]
            seeds = list(islice(self._like(animals), 2 * SEEDS_A_ROUND))
            if gain >= 2:  # only a group is worth a deeper search
                seeds += islice(self._untried(points, animals), SEEDS_A_ROUND)
                candidates += self._from_blobs(blobs, seeds, animals)
            self._consider(candidates + self.view.segment([[seed] for seed in seeds]))
            before, found, candidates = len(found), self._select(), []
            if (gain := len(found) - before) <= 0:
                break
        areas = [patch.area for patch in (*self.known, *found)]
        usual_px = float(np.median(areas)) if len(areas) > 4 else math.nan
        if members := [m for p in found if p.area > 2.5 * usual_px for m in self._members(p)]:
            self._consider(members)
            found = self._select()
        found = [body for patch in found for body in self._parted(patch, patch.area / usual_px)]
        for index, patch in enumerate(found):
            found[index] = self._completed(
                patch, [*self.known, *found[:index], *found[index + 1 :]]
            )
        return found

    def glance(self, boxes: Sequence[Box]) -> bool:
        """Whether one of a few boxes may hold an animal that is not known."""
        outlines = [outline_blob(self.sam, self.view.frame, box) for box in boxes]
        if not any(one.patch.area and not self._is_known(one.patch) for one in outlines):
            return False
        self._consider(outlines)
        return any(
            one.logit > self.keyframe.search.least_logit - _WORTH_A_SEARCH for one in self.scored
        )

    def _members(self, patch: Patch) -> list[Candidate]:
        """A close outline of what is like the group, in a large mask that as a whole is not."""
        features, examples = self.view.features, [one.patch for one in self.scene.examples]
        examples = [one for one in (*self.known, *examples) if not one.shares_body(patch)]
        if self.scene.group(self.scene.of(patch)) or not (covers := self._covers(examples)):
            return []
        likeness = np.median([features.likeness(cover) for cover in covers[:8]], axis=0)
        alike = features.mask((likeness > _LIKE_EXAMPLE) & (features.cover(patch) > 0.2))
        if not alike.area:
            return []
        own = outline_box(self.sam, self.view.frame, alike.box)
        return [replace(_candidate(self.scene.of(patch)), patch=own)]

    def _covers(self, masks: Sequence[Patch]) -> list[np.ndarray]:
        """Of those that lie in the view."""
        return [cover for cover in map(self.view.features.cover, masks) if cover.max() > 0.05]

    def _parted(self, patch: Patch, size: float) -> list[Patch]:
        """The animals in a mask, which SAM outlines as one if they are small and touch.

        `size` is its area over the usual one, in a group. A large one parts along its markings.
        """
        if size < 1.2 or self._is_large(patch):
            return [patch]
        whole, likely = self.scene.of(patch), size > 1.35
        if not likely and any(twin.is_single for twin in self.scene.twins(patch)):
            return [patch]
        whole.is_single = True
        pair = (likely and self._at_necks(whole)) or part_pair(
            self.sam, self.view.frame, patch, likely
        )
        if not (bodies := [self._evidence(one).patch for one in pair]):
            return [patch]
        logits = [one.logit for one in self.keyframe.scored(bodies)]
        # SAM also parts one animal along its back, and those halves look worse than the whole.
        least = self.keyframe.search.least_logit - _NEAR_MISS
        if min(logits) < (least if likely else max(least, weigh("score", whole.cues))):
            return [patch]
        whole.is_single = False
        return [self._heir(whole, body, grown=1) for body in bodies]

    def _at_necks(self, whole: Evidence) -> list[Candidate]:
        sharp = _candidate(whole) if "grown" in whole.cues else self._grown(whole)
        bodies = part_at_necks(sharp.patch) if sharp.patch.iou(whole.patch) > 0.5 else []
        return [replace(sharp, patch=body) for body in bodies]

    def _completed(self, patch: Patch, others: list[Patch]) -> Patch:
        """A large animal shows its parts, and SAM may stop at one of them."""
        others = [other for other in others if not other.shares_body(patch)]
        if not (self._is_large(patch) and (whole := complete(self.view, patch, others))):
            return patch
        self._evidence(whole)
        (scored,) = self.keyframe.scored([whole.patch])
        if scored.logit < self.keyframe.search.least_logit - _NEAR_MISS:
            return patch
        return self._heir(self.scene.of(patch), whole.patch)

    def _heir(self, earlier: Evidence, patch: Patch, **cues: float) -> Patch:
        """Let a better outline take the place of a chosen one."""
        evidence = self.scene.of(patch)
        evidence.vouched = earlier.vouched
        evidence.cues |= {"logit": earlier.cues["logit"], **cues}
        return patch

    def _untried(
        self, points: Iterator[Point], animals: Sequence[Patch], apart: float = 0.7
    ) -> Iterator[Point]:
        reach = apart * self.view.features.patch_px
        for point in points:
            fresh = all(math.dist(point, other) > reach for other in self._tried)
            if fresh and not any(animal.holds(*point) for animal in animals):
                self._tried.append(point)
                yield point

    def _like(self, animals: Sequence[Patch]) -> Iterator[Point]:
        """Places that look like the animals found so far, the most alike first."""
        features = self.view.features
        if not (covers := self._covers(animals)):
            return iter(())
        likeness = np.max([features.likeness(cover) for cover in covers[:8]], axis=0)
        likeness[np.max([*covers, *map(features.cover, self._around_known)], axis=0) > 0.25] = 0
        best = np.argsort(-likeness, axis=None)[: np.count_nonzero(likeness > _LIKE_EXAMPLE)]
        width = math.sqrt(np.median([cover.sum() for cover in covers])) / 2
        points = (features.centre(*divmod(int(at), likeness.shape[1])) for at in best)
        if self.keyframe.focused:
            rooms = [hint.box.padded(hint.box.long_side / 2) for hint in self.keyframe.hints]
            points = (at for at in points if any(room.contains(Box(*at, 1, 1)) for room in rooms))
        return self._untried(points, animals, max(width, 1.1))

    def _from_blobs(
        self, blobs: Iterator[Box], seeds: list[Point], animals: Sequence[Patch]
    ) -> list[Candidate]:
        """Outline the next small blobs in windows of their own, and add the others to `seeds`."""
        free = (blob for blob in blobs if not any(one.holds(*blob.centre) for one in animals))
        batch, least_px = list(islice(free, SEEDS_A_ROUND)), 2 * self.view.features.patch_px
        seeds += self._untried((blob.centre for blob in batch if blob.long_side >= least_px), ())
        small = [blob for blob in batch if self.least_px <= blob.long_side < least_px]
        return [outline_blob(self.sam, self.view.frame, blob) for blob in small]

    def _consider(self, candidates: list[Candidate]) -> None:
        """Put the most promising new masks on the shortlist, and score that."""
        for candidate in candidates:
            patch, others = candidate.patch, (one.patch for one in self.outlined)
            fits = patch.box.long_side > self.least_px and not self.view.cuts(patch.box)
            usable = fits and not self._is_known(patch)
            if usable and not any(patch.matches(other, 0.85) for other in others):
                self.outlined.append(self._evidence(candidate))
        promising = [
            one
            for one in self.outlined
            if weigh("gate", one.cues) > _GATE and not is_ground(one.cues)
        ]
        promising.sort(key=lambda one: -weigh("gate", one.cues))
        room = MASKS_A_ROUND + 2 * len(self._select())
        self._score(islice(self._new(promising, Patch.shares_body), room))
        # Other outlines of the same thing are worth CLIP's time only where it may be an animal.
        least = self.keyframe.search.least_logit - _NEAR_MISS
        hopeful = [one.patch for one in self.scored if one.logit > least]
        rivals = [one for one in promising if any(map(one.patch.shares_body, hopeful))]
        self._score(islice(self._new(rivals, partial(Patch.matches, iou=0.7)), room))
        self._grow_small()

    def _new(
        self, masks: Sequence[Evidence], repeats: Callable[[Patch, Patch], bool]
    ) -> Iterator[Evidence]:
        """The masks that repeat none on the shortlist. A far smaller one may lie on the other."""
        for one in masks:
            near = (o.patch for o in self._seen if 1 / 4 < o.patch.area / one.patch.area < 4)
            if not any(repeats(one.patch, other) for other in near):
                self._seen.append(one)
                yield one

    def _score(self, masks: Iterable[Evidence]) -> None:
        self.shortlist += masks
        self.scored = self.keyframe.scored(one.patch for one in self.shortlist)

    def _grow_small(self) -> None:
        """A small animal's first mask often lacks its tail, without which it scores lower."""
        least, grown = self.keyframe.search.least_logit - _NEAR_MISS, False
        small_px = SMALL_PATCHES * self.view.features.patch_px
        order = suppress_masks([one.patch for one in self.scored], [o.logit for o in self.scored])
        for index in order:
            one = self.shortlist[index]
            if (
                self.scored[index].logit > least
                and one.patch.box.long_side < small_px
                and "grown" not in one.cues
            ):
                self.shortlist[index] = new = self._evidence(self._grown(one))
                new.cues["grown"] = 1
                new.rough_logit, grown = weigh("score", one.cues), True
        if grown:
            self._score([])

    def _grown(self, rough: Evidence) -> Candidate:
        """A close outline, which another view may have made of nearly the same mask."""
        earlier = (twin.grown for twin in self.scene.twins(rough.patch) if twin.grown)
        if close := next(earlier, None):
            return replace(close, patch=replace(close.patch))  # a copy gets this view's cues
        rough.grown = grow_outline(self.sam, self.view.frame, _candidate(rough))
        return rough.grown

    def _select(self) -> list[Patch]:
        """For each animal, the outline that is likeliest to hold all of it and nothing else.

        That may be a near miss, for which a worse outline of the same animal vouches.
        """
        least = self.keyframe.search.least_logit
        options = [one for one in self.scored if one.logit > least - _NEAR_MISS]
        options = [one for one in options if not self._holds_member(one.patch, options)]
        passing, merits = [one for one in options if one.logit > least], []
        for one in options:
            cues = self.scene.of(one.patch).cues
            cues |= {
                "logit": min(one.logit, weigh("score", cues)) if "kin" in cues else one.logit,
                "holds_pair": self._holds_pair(one.patch),
            }
            merits.append(weigh("rank", cues))
        chosen = []
        for index in suppress_masks([one.patch for one in options], merits):
            patch = options[index].patch
            alike = [
                o for o in passing if patch.overlap(o.patch) > max(patch.area, o.patch.area) / 4
            ]
            if alike:
                self.scene.of(patch).vouched = max(one.logit for one in alike)
                chosen.append(patch)
        left = [one for one in passing if not any(map(one.patch.shares_body, chosen))]
        for one in (left := suppress(left)):
            self.scene.of(one.patch).vouched = one.logit
        return chosen + [one.patch for one in left]

    def _holds_member(self, patch: Patch, options: Sequence[Detection]) -> bool:
        """Whether a mask is one of a group together with something else, such as a rock."""
        least, scene = self.keyframe.search.least_logit, self.scene
        held = (
            one.patch
            for one in options
            if one.logit > least
            and 2 * one.patch.area < patch.area
            and one.patch.shares_body(patch)
        )
        return any(scene.group(scene.of(one)) for one in held) and not scene.group(scene.of(patch))

    def _holds_pair(self, patch: Patch) -> float:
        """How well two long, well-defined masks make up this one, from 0 to 1."""
        parts = [
            (
                one.patch,
                one.cues["quality"]
                * one.cues["stability"]
                * min(one.cues.get("elongation", 0) / 0.6, 1),
            )
            for one in self.outlined
            if 0.15 < one.patch.area / patch.area < 0.8
            if one.patch.overlap(patch) > 0.75 * one.patch.area
        ]
        fits = (
            min(first, second) * min((a.area + b.area) / patch.area / 0.7, 1)
            for (a, first), (b, second) in combinations(parts, 2)
            if a.overlap(b) < 0.25 * min(a.area, b.area)
        )
        return max(fits, default=0)

    def _is_large(self, patch: Patch) -> bool:
        return patch.length_px > LARGE_PATCHES * self.view.features.patch_px

    def _is_known(self, patch: Patch) -> bool:
        """Whether a mask adds little to the animals that are known, or to their surroundings."""
        return sum(known.overlap(patch) for known in self._around_known) > 0.7 * patch.area

    @cached_property
    def _around_known(self) -> list[Patch]:
        """As much wider as SAM's outlines in this view are rough."""
        return [known.dilated(round(self.view.cell_px / 2)) for known in self.known]

    def _evidence(self, candidate: Candidate) -> Evidence:
        evidence = self.scene.of(candidate.patch, self.view)
        evidence.cues |= {"quality": candidate.quality, "stability": candidate.stability}
        return evidence


def _candidate(one: Evidence) -> Candidate:
    return Candidate(one.patch, one.cues["quality"], one.cues["stability"])
