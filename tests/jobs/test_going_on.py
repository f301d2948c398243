"""A run that goes on, a model that is older than its labels, and scores that can be trusted."""

import json
import shutil

import pytest
from PIL import Image

from pilotfish.datasets.dataset import open_dataset
from pilotfish.labelling.request import read_request
from pilotfish.runs.active_learning import ActiveLearningRun
from tests.jobs.test_active_learning import TINY, column, table

ONE_ROUND = "--active_learning.rounds=1", "--active_learning.held_out_share=0"


@pytest.fixture
def fit(cli, root, run):
    def fit(*options, check=True):
        folders = "--data.root", root, "--output", run, "--trainer.logger=false"
        return cli("fit", *TINY, *folders, "--active_learning.rounds=2", *options, check=check)

    return fit


@pytest.fixture
def label(pool, root, run):
    """Takes the pool's masks away, and gives back those that the last request asks for."""
    shutil.rmtree(root / "train/masks")

    def label(count=None):
        dataset, truth = open_dataset(root), open_dataset(pool)
        request = read_request(run, len(ActiveLearningRun(run).state.selections))
        samples = [dataset.by_id[image] for image in request.progress(dataset).pending[:count]]
        for sample in samples:
            sample.mask.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(truth.by_id[f"train/{sample.name.removeprefix('new/')}"].mask, sample.mask)
        return samples

    return label


def add_dive(pool, root, kinds=("images",)):
    for kind in kinds:
        shutil.copytree(pool / "train" / kind, root / "train" / kind / "new")


def test_a_higher_budget_and_more_rounds_lengthen_the_curve(fit, run):
    fit("--active_learning.budget=6")
    before = ActiveLearningRun(run).state.rounds
    assert "complete" in fit("--active_learning.budget=6", "--active_learning.rounds=3").stdout
    fit("--active_learning.budget=9")
    fit("--active_learning.budget=13", "--active_learning.rounds=5")
    assert column(run, "labelled_train") == [3, 6, 9, 11, 13]
    assert ActiveLearningRun(run).state.rounds[:2] == before


def test_a_simulation_takes_a_new_dive_with_masks(fit, pool, root, run):
    fit("--active_learning.budget=0.2")
    add_dive(pool, root)
    assert "train/new/" in fit("--active_learning.budget=0.2", check=False).stderr
    add_dive(pool, root, ["masks"])
    fit("--active_learning.budget=0.2")
    assert column(run, "labelled_train") == [3, 6, 12]


@pytest.mark.parametrize("released", [False, True])
def test_people_go_on_with_a_new_dive(fit, label, pool, root, run, released):
    options = "--active_learning.budget=0.1", *ONE_ROUND
    fit(*options)
    label()
    assert "complete" in fit(*options).stdout
    if released:
        (run / "images.json").unlink()
        state = json.loads((run / "pool.json").read_text())
        (run / "pool.json").write_text(json.dumps(state | {"format": 2}))
    add_dive(pool, root)
    assert "Waiting for 3" in fit(*options).stdout
    label()
    assert "complete" in fit(*options).stdout
    assert column(run, "labelled_train") == [3, 6]
    Image.new("RGB", (96, 64)).save((changed := open_dataset(root).train[-1]).image)
    assert changed.id in fit(*options, check=False).stderr


def test_a_model_older_than_its_labels_says_so_and_is_trained_again(fit, cli, label, run):
    fit()
    first = label()[0]
    fit()
    request, before = read_request(run, 2), ActiveLearningRun(run).state.rounds[0]
    assert "older than" not in cli("status", run).stdout
    Image.new("L", (96, 64), 2).save(first.mask)
    assert "older than its labels" in cli("status", run).stdout
    assert "older than its labels" in cli("test", "--output", run).stderr
    assert "trained again" in fit().stderr
    assert "older than" not in cli("status", run).stdout
    (after,) = ActiveLearningRun(run).state.rounds
    assert after.masks != before.masks
    assert read_request(run, 2) == request


def test_a_run_is_not_complete_while_masks_are_awaited(fit, cli, label, run):
    options = "--active_learning.budget=15", *ONE_ROUND
    fit(*options)
    label(1)
    assert "Waiting for 14 of the 15" in fit(*options).stdout
    assert not ActiveLearningRun(run).complete
    assert "Waiting for 14" in cli("status", run).stdout
    assert column(run, "labelled_train") == [1]
    label()
    assert "complete" in fit(*options).stdout
    assert column(run, "labelled_train") == [15]


def test_an_automatic_test_set_that_lacks_a_class_gives_no_score(fit, cli, label, root, run):
    shutil.rmtree(root / "test")
    fit("--active_learning.budget=12")
    label()
    assert "No mIoU: Fewer than 2 held-out masks show" in fit("--active_learning.budget=12").stderr
    (row,) = table(run / "rounds.csv")
    assert (row["test_miou"], row["test_miou_low"], row["val_miou"]) == ("", "", "")
    assert 0 <= float(row["test_iou_pipe"]) <= 1
    assert "test_miou" not in cli("test", "--output", run).stdout
