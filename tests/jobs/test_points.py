"""Active learning on points, through the real command line with a tiny network."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from pilotfish.active_learning.questions import Questions
from pilotfish.active_learning.similar import more_like_this
from pilotfish.active_learning.strategies.point_pool import cell_centres
from pilotfish.datasets.dataset import open_dataset
from pilotfish.datasets.points import PointStore, split_point_id
from pilotfish.errors import InputError
from pilotfish.models.segmentation.trained import load_segmenter
from pilotfish.runs.active_learning import ActiveLearningRun
from tests.jobs.test_active_learning import TINY, column, table

POINTS = [
    *TINY,
    "--active_learning.unit=points",
    "--active_learning.budget=60",
    "--active_learning.rounds=3",
]


class Leftmost:
    """A strategy of a user's own."""

    def select(self, pool, count):
        assert pool.score(pool.candidates).class_area.shape == (len(pool.candidates), 6)
        return np.argsort([spot.x for spot in pool.candidates])


@pytest.fixture
def fit(cli, root, run):
    def fit(*options, output=run, check=True):
        quiet = ["--trainer.logger=false"] * ("--trainer.logger=true" not in options)
        folders = "--data.root", root, "--output", output
        return cli("fit", *POINTS, *quiet, *folders, *options, check=check)

    return fit


@pytest.fixture
def answer(pool, root, run):
    """Takes the masks and the test set away, and answers questions from them."""
    truth = open_dataset(pool)
    shutil.rmtree(root / "train/masks")
    shutil.rmtree(root / "test")

    def answer(count):
        questions = Questions(run)
        for question in (asked := questions.open(count)):
            mask = truth.read_mask(truth.by_id[question.image.replace("test/", "train/", 1)])
            questions.answer(question.id, truth.classes.names[mask[question.y, question.x]])
        return asked

    return answer


def weights(run):
    return torch.cat([one.flatten() for one in load_segmenter(run).runner.network.parameters()])


@pytest.mark.parametrize("strategy", ["balanced", "top_k", "entropy", "random", "every_nth"])
def test_a_simulation_spends_its_budget_and_leaves_the_data_set_alone(fit, root, run, strategy):
    before = sorted(root.rglob("*"))
    assert "60 answers is spent" in fit(f"--active_learning.strategy={strategy}").stdout
    assert column(run, "labelled_points") == column(run, "clicks") == [20, 40, 60]
    assert column(run, "labelled_train") == [0, 0, 0]
    assert all(0 < miou < 1 for miou in column(run, "test_miou"))
    assert len({(r["image"], r["x"], r["y"]) for r in table(run / "selections.csv")}) == 60
    assert sorted(root.rglob("*")) == before


def test_the_papers_rule_and_a_users_own_choose_points(fit, run, tmp_path):
    fit("--active_learning.strategy=threshold", "--active_learning.label_above_std=-100")
    assert column(run, "labelled_points") == [20, 40, 60]
    fit(f"--active_learning.strategy={__name__}.Leftmost", output=tmp_path / "own")
    assert len({row["x"] for row in table(tmp_path / "own/selections.csv")[20:]}) == 1


@pytest.mark.parametrize(
    "network", [[], ["--model.architecture=unet", "--model.encoder=tu-test_resnet"]]
)
def test_a_simulation_sees_one_pixel_for_each_answer(fit, root, run, tmp_path, network):
    options = [*network, "--active_learning.rounds=2", "--data.batch_size=2"]
    fit(*options)
    dataset, asked = open_dataset(root), ActiveLearningRun(run).state.asked
    for sample in dataset.train:
        true = dataset.read_mask(sample)
        wrong = (true + 1) % 6
        for image, x, y in map(split_point_id, asked):
            wrong[y, x] = true[y, x] if image == sample.id else wrong[y, x]
        Image.fromarray(wrong).save(sample.mask)
    fit(*options, output=tmp_path / "other")
    assert ActiveLearningRun(tmp_path / "other").state.asked == asked
    assert torch.equal(weights(run), weights(tmp_path / "other"))


def test_simulated_answers_can_be_wrong(fit, run, tmp_path):
    counts = []
    for share in (0, 0.5):
        options = "--active_learning.rounds=1", f"--active_learning.wrong_share={share}"
        fit(*options, output=tmp_path / str(share))
        counts.append([c.points for c in ActiveLearningRun(tmp_path / str(share)).findings.classes])
    assert sum(counts[0]) == sum(counts[1]) == 60
    assert counts[0] != counts[1]


@pytest.mark.parametrize("writes", [2, 3, 4])
def test_a_stop_changes_no_result(fit, run, tmp_path, monkeypatch, writes):
    write, calls = ActiveLearningRun.write_state, []
    fit(output=tmp_path / "whole")

    def interrupted(*arguments):
        write(*arguments)
        calls.append(1)
        if len(calls) == writes:
            raise OSError("power cut")

    monkeypatch.setattr(ActiveLearningRun, "write_state", interrupted)
    assert fit(check=False).returncode == 1
    fit()
    assert ActiveLearningRun(run).state == ActiveLearningRun(tmp_path / "whole").state


def test_two_processes_share_the_points(cli_process, root, run):
    two = ["--trainer.accelerator=cpu", "--trainer.devices=2", "--active_learning.rounds=2"]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    cli_process("fit", *POINTS, *two, f"--data.root={root}", f"--output={run}", env=env)
    assert column(run, "labelled_points") == [30, 60]


def test_people_answer_while_rounds_go_on(fit, cli, answer, root, run):
    options = ["--active_learning.budget=90", "--trainer.logger=true"]
    assert "Waiting for answers about 90 points" in fit(*options).stdout
    questions = Questions(run)
    assert "Round" not in fit(*options).stderr
    answer(29)
    assert not questions.tally().due
    left_over = questions.open(2)
    questions.answer(left_over[0].id, None)
    assert questions.tally().due
    fit(*options)
    assert (column(run, "labelled_points"), questions.tally().since_training) == ([30], 0)

    questions.answer(left_over[1].id, "Pipe")  # it was on the screen when the round ended
    questions.volunteer(left_over[1].image, 0, 0, "anode")
    assert (questions.tally().answered, questions.tally().open) == (31, 59)
    assert "older than its labels" in cli("status", run).stdout
    assert sum(one.image.startswith("test/") for one in answer(30)) == 5
    fit(*options)
    assert "older than" not in cli("status", run).stdout
    assert len(answer(None)) == 29
    assert "complete" in fit(*options).stdout
    assert column(run, "labelled_points") == [30, 57, 82]
    assert column(run, "test_points") == [0, 5, 9]
    findings = ActiveLearningRun(run).findings
    assert sum(one.points for one in findings.classes) == 81
    assert np.sum(findings.confusion) == pytest.approx(1, abs=1e-4)
    assert "No held-out point shows" in findings.no_score

    assert "Waiting for answers about 30" in fit("--active_learning.budget=120").stdout
    answer(None)
    fit("--active_learning.budget=120")
    assert column(run, "round") == [1, 2, 3, 4]


def test_answers_are_checked_and_can_be_undone(fit, answer, run, root):
    fit()
    questions = Questions(run)
    first, second, third = questions.open(3)
    for bad, cause in (
        ((first.image, 0, 0, "kelp"), "'kelp', which classes.txt does not list"),
        ((first.image, 96, 0, "pipe"), "outside"),
        (("train/../../classes.txt", 0, 0, "pipe"), "not an image"),
    ):
        with pytest.raises(InputError, match=cause):
            questions.volunteer(*bad)
    assert answer(2) == [first, second]
    assert questions.open(1) == [third]
    assert questions.undo() == second
    assert Questions(run).open(2) == [second, third]
    assert list(PointStore(root).points()) == [first.id]
    script = "from pilotfish.active_learning.questions import *; import sys\n"
    script += f"print(len(Questions({str(run)!r}).open()), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"59", b"False"]


def test_nothing_is_trained_until_somebody_can_tell(fit, answer, run):
    fit("--active_learning.rounds=20")
    questions = Questions(run)
    for question in questions.open():
        questions.answer(question.id, None)
    assert "Waiting for answers about 9" in fit("--active_learning.rounds=20").stdout
    assert not ActiveLearningRun(run).state.rounds


def test_questions_can_be_answered_in_a_spreadsheet(fit, cli, answer, root, run, tmp_path):
    fit()
    header, *rows = (run / "questions.csv").read_text().splitlines()
    filled = [row + label for row, label in zip(rows, ["pipe", "anode", ""], strict=False)]
    (sheet := tmp_path / "sheet.csv").write_text("\n".join([header, *filled]))
    assert "Imported 2 points" in cli("import-labels", sheet, "--root", root).stdout
    assert Questions(run).tally().answered == 2
    fit()
    assert column(run, "labelled_points") == [2]


def test_more_like_this_finds_the_same_spot_in_a_copy(fit, answer, root, run):
    original = (sample := open_dataset(root).train[5]).image
    shutil.copy(original, root / "train/images/copy.jpg")
    fit("--active_learning.held_out_share=0")
    questions = Questions(run)
    questions.volunteer(open_dataset(root).train[0].id, 0, 0, "pipe")
    fit("--active_learning.held_out_share=0")
    x, y = cell_centres(open_dataset(root), load_segmenter(run).runner, sample)[0][7]
    found = more_like_this(run, original, x, y, count=3)
    assert (len(found), found[0].id) == (3, f"train/copy.jpg#{x},{y}")
    questions.put_first(found)
    assert questions.open(3) == found
    with pytest.raises(InputError, match="outside"):
        more_like_this(run, original, -1, 0)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--active_learning.unit=images"],
        ["--model.architecture=unet", "--model.encoder=tu-test_resnet"],
    ],
)
def test_points_and_masks_train_together(fit, root, run, monkeypatch, options):
    from pilotfish.datasets.points import Point
    from pilotfish.lightning_modules.segmenter import Segmenter

    first, second, *others = open_dataset(root).train
    Image.new("L", (96, 64), 1).save(first.mask)
    for sample in (second, *others):
        sample.mask.unlink()
    PointStore(root).add(Point(second.id, 8 * at, 50, "anode") for at in range(6))
    seen, loss = set(), Segmenter.loss
    monkeypatch.setattr(
        Segmenter, "loss", lambda self, b: seen.update(b.masks.unique().tolist()) or loss(self, b)
    )
    fit("--active_learning.budget=3", *options)
    assert seen - {255} == {1, open_dataset(root).classes.find("anode")}
    assert (column(run, "labelled_train"), column(run, "labelled_points")) == ([1], [6])


def test_bad_options_are_named(fit):
    assert "points are counted" in fit("--active_learning.budget=0.5", check=False).stderr
    fit("--active_learning.rounds=1")
    assert "unit" in fit("--active_learning.unit=images", check=False).stderr


def test_compare_puts_points_and_masks_on_one_scale(cli, root, run):
    options = [*TINY, "--data.root", root, "--output", run, "--active_learning.rounds=2"]
    options += ["--seeds", 0, "--points", 40, "--trainer.logger=false"]
    printed = cli("compare", *options).stdout
    assert "A point is one click. A mask is the vertices" in printed
    last = {row["strategy"]: row for row in table(run / "compare.csv")}
    assert [last[name]["clicks"] for name in ("balanced_points", "random_points")] == ["40", "40"]
    assert 9 * 3 < float(last["balanced"]["clicks"]) < float(last["all_labels"]["clicks"])
    gain = float(last["balanced_points"]["test_miou"]) - float(last["random_points"]["test_miou"])
    assert float(last["balanced_points"]["above_random"]) == pytest.approx(gain)
    assert Image.open(run / "clicks.png").width == 700
