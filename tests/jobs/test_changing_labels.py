"""A run with people goes on while its classes, regions and footage change."""

import shutil

import numpy as np
import pytest

import pilotfish
from pilotfish.active_learning.questions import Questions
from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.drawn import Seen, finish_mask
from pilotfish.labelling.request import read_request
from pilotfish.labelling.worklist import read_prelabel
from pilotfish.synthetic.inspection import CLASS_NAMES
from pilotfish.synthetic.pipeline import write_survey_video
from tests.jobs.test_active_learning import TINY
from tests.labelling.tools import make_dataset


@pytest.fixture
def root(tmp_path):
    root = make_dataset(tmp_path / "data", [], CLASS_NAMES)
    write_survey_video(root / "train/images/a.mp4", seconds=40, fps=1, size=(96, 64))
    return root


@pytest.fixture
def fit(cli, root, tmp_path):
    folders = "--data.root", root, "--output", tmp_path / "run", "--trainer.logger=false"
    return lambda *options: cli("fit", *TINY, *folders, *options)


def test_masks_through_a_merge_a_new_dive_and_new_test_images(fit, root, tmp_path):
    def label(images):
        for image in images:
            dataset, mask = open_dataset(root), np.zeros((64, 96), np.uint8)
            mask[20:40] = 1
            finish_mask(root, image, mask, Seen.of(dataset, dataset.sample(image)))

    run, options = tmp_path / "run", ["--active_learning.budget=24"]
    fit(*options)
    label(read_request(run, 1).files)
    fit(*options)
    request, dataset = read_request(run, 2), open_dataset(root)
    sample = dataset.sample(next(iter(request.files)))
    before = np.array(CLASS_NAMES)[read_prelabel(dataset, sample, request)]

    pilotfish.merge_classes(root, CLASS_NAMES[1], CLASS_NAMES[2])
    dataset = open_dataset(root)
    after = np.array(dataset.classes.names)[read_prelabel(dataset, sample, request)]
    assert np.array_equal(after, np.where(before == CLASS_NAMES[1], CLASS_NAMES[2], before))
    assert pilotfish.load_segmenter(run).classes == list(CLASS_NAMES)

    write_survey_video(root / "train/images/b.mp4", seconds=40, fps=1, size=(96, 64), seed=1)
    shutil.copyfile(sample.image, root / "test/images/late.jpg")
    label(list(request.files)[1:])
    fit(*options)
    assert pilotfish.load_segmenter(run).classes == list(dataset.classes.names)
    third = read_request(run, 3).files
    assert "test/late.jpg" in third
    assert {image.partition("/")[0] for image in third if "b_mp4" in image} >= {"val", "test"}
    assert pilotfish.open_run(run).state.leaks[sample.id] == "test/late.jpg"


@pytest.mark.parametrize("network", ["frozen_vit", "densenet56"])
def test_points_through_a_new_class_and_an_ignored_region(fit, root, tmp_path, network):
    def answer(count, names):
        for number, question in enumerate(questions.open(count)):
            questions.answer(question.id, names[number % 2])

    options = ["--active_learning.unit=points", "--active_learning.budget=64"]
    if network != "frozen_vit":
        options += [f"--model.architecture={network}", "--active_learning.strategy=random"]
        options += ["--active_learning.steps_per_round=1", "--data.batch_size=2"]
    fit(*options)
    questions = Questions(tmp_path / "run")
    answer(6, CLASS_NAMES)
    pilotfish.ignore_region(root, (0, 0, 1, 0.5))
    assert min(question.y for question in questions.open()) >= 32
    pilotfish.add_class(root, "dent")
    pilotfish.rename_class(root, CLASS_NAMES[0], "rest")
    answer(4, ("dent", "rest"))
    fit(*options)
    assert pilotfish.load_segmenter(tmp_path / "run").classes == ["rest", *CLASS_NAMES[1:], "dent"]
    chosen = pilotfish.open_run(tmp_path / "run").selections
    assert chosen[chosen["round"] == 2].y.min() >= 32
