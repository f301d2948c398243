"""One animal to a mask, where shapes alone decide."""

from types import SimpleNamespace

import numpy as np
import pytest

from pilotfish.geometry import Patch
from pilotfish.synthetic.render import render
from pilotfish.synthetic.scene import Camera, Scene, Shark
from pilotfish.tracking.proposers.salient import _with_fins
from pilotfish.tracking.proposers.wholeness import part_at_necks


def drawn(*places_m):
    sharks = tuple(Shark(2.4, place, 90) for place in places_m)
    return list(
        next(render(Scene("pair", 640, 360, 1, 1, sharks, camera=Camera(8)))).masks.values()
    )


def test_two_animals_that_touch_by_their_fins_are_parted():
    first, second = drawn((0, 0), (0.5, 0.5))
    assert first.dilated(1).overlap(second)
    bodies = part_at_necks(first.union(second))
    assert [max(map(true.iou, bodies)) for true in (first, second)] == pytest.approx(
        [1, 1], abs=0.15
    )


def test_neither_one_animal_nor_a_body_with_a_waist_is_parted():
    waisted = np.ones((20, 100), bool)
    waisted[:8, 45:55] = waisted[12:, 45:55] = False
    assert part_at_necks(*drawn((0, 0))) == part_at_necks(Patch(waisted, 0, 0)) == []


def test_a_fin_joins_its_body_and_a_calf_does_not():
    body, fin, calf = (
        Patch(np.ones(shape, bool), *corner)
        for shape, corner in [((30, 200), (0, 50)), ((40, 10), (60, 9)), ((15, 80), (20, 80))]
    )
    scene = SimpleNamespace(redrawn=lambda _, better: better)
    joined = _with_fins(scene, [fin, body, calf])
    assert [one.area for one in joined] == [body.area + fin.area, calf.area]
