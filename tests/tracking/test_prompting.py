"""A person's clicks, with the real SAM 2."""

import pytest
import torch

from pilotfish.geometry import Box, Patch, spread_points
from pilotfish.media.frames import ArrayFrame
from pilotfish.synthetic.render import render
from pilotfish.synthetic.scene import Camera, Scene, Shark
from pilotfish.tracking.prompting import Prompt, PromptOutliner, sam_models

pytestmark = pytest.mark.weights


@pytest.fixture(scope="module")
def outliner():
    with torch.inference_mode():
        yield PromptOutliner(sam_models({}).sam)


def shown(outliner, height_m, *sharks):
    (frame,) = render(Scene("sea", 1280, 720, 1, 1, sharks, camera=Camera(height_m), glare=0.2))
    outliner.show(ArrayFrame(0, 0, frame.image))
    return list(frame.masks.values())


def on(patch, inside=True):
    row, column = spread_points(patch.mask)[0]
    return patch.x + column + 0.5, patch.y + row + 0.5, inside


@pytest.mark.parametrize("height_m", [4, 20, 90])
def test_one_click_outlines_an_animal_of_any_size(outliner, height_m):
    (shark,) = shown(outliner, height_m, Shark(heading_deg=70))
    assert outliner.outline(Prompt([on(shark)])).iou(shark) > 0.7


def test_a_negative_click_takes_a_neighbour_out_without_encoding_again(outliner, monkeypatch):
    own, other = shown(outliner, 15, Shark(start_m=(0, -0.4)), Shark(start_m=(1.5, 0.4)))
    whole = Box(0, 0, 1280, 720)
    both = Patch.from_mask(own.within(whole) | other.within(whole))
    outliner.outline(Prompt([on(other, False)], earlier=both))
    monkeypatch.setattr(outliner._sam, "encode", None)
    assert outliner.outline(Prompt([on(other, False), on(own)], earlier=both)).iou(own) > 0.75
