"""The search by name in single pictures, with the real models."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import pilotfish
from pilotfish.annotations.boxes import LabelledBox, write_boxes
from pilotfish.media.frames import ArrayFrame
from pilotfish.media.images import write_image
from pilotfish.models.clip import Clip
from pilotfish.models.foundation import FoundationModels
from pilotfish.runs.results import SourceResult
from pilotfish.synthetic.presets import DIVE, school
from pilotfish.synthetic.render import render
from pilotfish.synthetic.scene import Camera, Scene, Shark
from pilotfish.synthetic.survey import write_survey
from pilotfish.tracking.proposers import salient
from pilotfish.tracking.scorers import SceneScorer
from pilotfish.tracking.search import Search
from pilotfish.tracking.zero_shot import build_prompts

pytestmark = pytest.mark.weights

LONE = Scene("lone", 960, 540, 1, 1, (Shark(3.0, (0.3, 0), 70),), camera=Camera(8))


@pytest.fixture(scope="module")
def find():
    models = FoundationModels()

    @torch.inference_mode()
    def found(pixels, target="shark"):
        prompts = build_prompts(target, None, None)
        search = Search(models, prompts, salient.SalientProposer(), SceneScorer(), 0.55)
        return search.keyframe(ArrayFrame(0, 0, pixels), is_photo=True).find()

    return found


def best_ious(truth, found):
    return [max((true.iou(one.patch) for one in found), default=0) for true in truth.values()]


def test_an_animal_that_fills_the_frame_keeps_its_pale_head(find):
    frame = next(render(replace(LONE, camera=Camera(3.2))))
    (shark,), pixels = frame.masks.values(), frame.image.copy()
    head = shark.mask & (np.arange(shark.mask.shape[1]) > 0.8 * shark.mask.shape[1])
    pixels[shark.box.slices][head] = 205, 200, 195
    (found,) = find(cv2.GaussianBlur(pixels, (0, 0), 0.8))
    assert found.patch.length_px == pytest.approx(shark.length_px, rel=0.03)
    assert found.patch.iou(shark) > 0.85


def test_each_of_a_school_gets_a_mask_of_its_own_for_few_of_clip_s_crops(find, monkeypatch):
    frame = next(render(replace(school(12), width_px=1280, height_px=720, camera=Camera(18))))
    crops, embed = [], Clip.embed_images
    monkeypatch.setattr(
        Clip, "embed_images", lambda *given: crops.extend(given[1]) or embed(*given)
    )
    found = find(frame.image)
    assert len(crops) < 8 * 12
    assert abs(len(found) - 12) <= 1
    assert sum(iou > 0.5 for iou in best_ious(frame.masks, found)) >= 11


def test_an_animal_gets_its_own_label_and_is_not_reported_as_another_species(find):
    pixels = next(render(LONE)).image
    assert [one.label for one in find(pixels, ["dolphin", "shark", "ray"])] == ["shark"]
    assert find(pixels, "seal") == []


def test_a_large_photo_is_searched_in_tiles(find, monkeypatch):
    monkeypatch.setattr("pilotfish.tracking.tiles.LARGE_PHOTO_PX", 1500)
    sharks = Shark(3.0, (-30, 12), 40), Shark(3.0, (0, 0), 100), Shark(3.0, (28, -10), 200)
    frame = next(
        render(replace(LONE, width_px=1800, height_px=1000, sharks=sharks, camera=Camera(80)))
    )
    found = find(frame.image)
    assert len(found) == 3
    assert min(best_ious(frame.masks, found)) > 0.5


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 200)])
def test_a_blank_or_tiny_picture_has_no_animal(find, shape):
    assert find(np.zeros((*shape, 3), np.uint8)) == []


def test_several_targets_fill_the_label_column(cli, tmp_path):
    write_image(tmp_path / "a.png", next(render(LONE)).image)
    options = ["--data.source", tmp_path / "a.png", "--output", tmp_path / "run"]
    cli("predict", *options, "--model.target", "[dolphin, shark]")
    assert pilotfish.open_run(tmp_path / "run").tracks.label.tolist() == ["shark"]


def test_a_real_whale_is_whole(sample_data, tmp_path):
    run = pilotfish.track(sample_data / "aerial/whales/minke.jpg", tmp_path, "minke whale")
    assert run.tracks.length_px.tolist() == pytest.approx([2375], rel=0.03)


def test_a_lone_shark_is_one_mask_and_the_sea_without_it_is_none(find):
    shown, *_, dived = render(replace(DIVE, duration_s=4, fps=1))
    (found,) = find(shown.image)
    assert best_ious(shown.masks, [found])[0] > 0.85
    assert not dived.masks
    assert find(dived.image) == []


def test_touching_animals_keep_a_mask_each_from_their_boxes(tmp_path):
    pair = (
        Shark(2.4, (0, 0), 90, 0.9, tailbeat_hz=1),
        Shark(2.4, (0.5, 0.5), 90, 0.9, tailbeat_hz=1.2),
    )
    survey = write_survey(tmp_path, Scene("pair", 640, 360, 15, 2, pair, camera=Camera(8)))
    (truth,) = SourceResult.below(survey.truth)
    true = {(mask.frame, mask.track_id): mask.patch for mask in truth.masks()}
    write_boxes(survey.boxes, {"pair.mp4": [LabelledBox(0, true[0, n].box, n) for n in (1, 2)]})
    run = pilotfish.track(survey.videos[0], tmp_path / "run", boxes=survey.boxes)
    ious = [m.patch.iou(true[m.frame, m.track_id]) for m in run.result("pair.mp4").masks()]
    assert len(ious) == 60
    assert min(ious) > 0.7
