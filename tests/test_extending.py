"""The examples of docs/extending.md, taken from the page, and what the page promises of them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping
from PIL import Image
from torch import nn

from pilotfish.callbacks.active_learning import ActiveLearning
from pilotfish.datamodules.pool import PoolData
from pilotfish.errors import InputError
from pilotfish.models.segmentation.trained import load_segmenter
from pilotfish.runs.active_learning import ActiveLearningRun
from pilotfish.runs.segmentation import SegmentationRun
from pilotfish.synthetic.pipeline import write_pipeline_set

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
SHORT = ["--active_learning.steps_per_round=4", "--active_learning.budget=6"]
QUIET = {"logger": False, "enable_progress_bar": False, "accelerator": "cpu"}


def block(heading, language):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


EXAMPLE = block("Your own LightningModule", "python")
exec(EXAMPLE.partition("\nloop = ")[0], defined := {"__name__": __name__})
MyModule = defined["MyModule"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    write_pipeline_set(tmp_path / "data", train=16, val=2, test=3, size=(48, 32))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("PL_GLOBAL_SEED", raising=False)
    yield
    for name in ("my_strategy", "my_network"):
        sys.modules.pop(name, None)


def fit(module, trainer=None, **options):
    options = {"budget": 6, "steps_per_round": 4, "passes": 2, "refine_prelabels": False} | options
    loop = ActiveLearning(**options)
    Trainer(callbacks=[loop], **QUIET | (trainer or {})).fit(module, datamodule=PoolData("data"))
    return loop.run


class Watched(MyModule):
    """Notes what each round starts from and trains on. Its loss knows of no ignored pixels."""

    def __init__(self, fail_in_epoch=None):
        torch.manual_seed(0)
        super().__init__()
        self.starts, self.seen, self.fail_in_epoch = [], [], fail_in_epoch

    def on_train_epoch_start(self):
        if self.current_epoch == self.fail_in_epoch:
            raise OSError("power cut")
        self.starts.append((self.head.weight.sum().item(), len(self.optimizers().state)))
        self.seen.append(set())

    def training_step(self, batch, batch_idx):
        images, masks = batch
        self.seen[-1] |= set(masks.unique().tolist())
        return nn.functional.cross_entropy(self(images), masks)

    def validation_step(self, batch, batch_idx):
        raise AssertionError


def test_the_module_example_makes_an_ordinary_run(cli):
    assert len(EXAMPLE.splitlines()) <= 30
    exec(EXAMPLE, {"__name__": __name__})
    run = ActiveLearningRun.open("runs/mine")
    assert run.complete
    assert run.rounds.labelled_train.tolist() == [3, 6, 9]
    assert run.rounds.test_iou_background.iloc[-1] > 0.5
    assert run.selections.score.notna().sum() == 6
    assert "Complete" in cli("status", "runs/mine").stdout
    image = np.asarray(Image.open(next(Path("data/test/images").iterdir())))
    assert load_segmenter("runs/mine", module=MyModule()).predict(image).shape == (32, 48)
    with pytest.raises(InputError, match="module=YourModule"):
        load_segmenter("runs/mine")
    with pytest.raises(InputError, match="another network's weights"):
        load_segmenter("runs/mine", module=MyModule(classes=3))


def test_each_round_trains_afresh_on_all_labels_so_far():
    Path("data/classes.txt").write_text("".join(f"class {n}\n" for n in range(16)))
    masks = sorted(Path("data/train/masks").iterdir())
    for number, mask in enumerate(masks):  # so that a batch shows which images it holds
        Image.new("L", (48, 32), number).save(mask)
    module = Watched()
    module.head = nn.Conv2d(16, 16, 1)
    first = module.head.weight.sum().item()
    run = fit(module)
    assert run.folder == Path("runs/active_learning")
    numbers = {mask.stem: number for number, mask in enumerate(masks)}
    asked = [numbers[Path(image).stem] for image in run.selections.image]
    assert module.seen == [set(asked[:count]) for count in (2, 4, 6)]
    assert module.starts == [(first, 0)] * 3


@pytest.mark.python
def test_a_fit_resumes_to_the_same_result_and_refuses_other_settings():
    whole = fit(trained := Watched(), {"default_root_dir": "whole"})
    with pytest.raises(OSError, match="power cut"):
        fit(module := Watched(fail_in_epoch=1))
    assert len(ActiveLearningRun("runs/active_learning").rounds) == 1
    module.fail_in_epoch = None
    assert fit(module).state == ActiveLearningRun("whole").state == whole.state
    fit(later := Watched())
    assert not later.starts
    assert torch.equal(later.head.weight, trained.head.weight)
    with pytest.raises(InputError, match=r"`passes` was \d+ and is now 7"):
        fit(Watched(), passes=7)


def test_people_are_asked_with_the_modules_own_prelabels():
    for mask in sorted(Path("data/train/masks").iterdir())[3:]:
        mask.unlink()
    run = fit(Watched(), rounds=2)
    assert not run.complete
    assert len(list((run.request_folder(2) / "prelabels").iterdir())) == 6


def test_two_processes_each_train_every_step():
    script = EXAMPLE.replace("Trainer(", "trainer = Trainer(accelerator='cpu', devices=2, ")
    script = script.replace(").fit(", ")\ntrainer.fit(").replace("round=20", "round=4")
    ending = "assert trainer.global_step == 12\nfrom pilotfish.utils.ranks import leave\nleave()"
    Path("script.py").write_text(script + ending)
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "script.py"], check=True, timeout=600, env=env)
    assert ActiveLearningRun("runs/mine").rounds.labelled_train.tolist() == [3, 6, 9]


@pytest.mark.python
@pytest.mark.parametrize(
    "option",
    [{"max_epochs": 5}, {"max_steps": 5}, {"limit_train_batches": 1}, {"max_time": {"days": 1}}],
)
def test_a_trainer_that_would_cut_rounds_short_is_refused(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}` would upset the rounds"):
        fit(MyModule(), option)


@pytest.mark.python
def test_what_cannot_work_is_refused_before_any_training():
    functional = MyModule()
    functional.body[2] = nn.Identity()
    with pytest.raises(InputError, match="functional dropout"):
        fit(functional)
    with pytest.raises(InputError, match=r"must return logits \(N, 6, h, w\)"):
        fit(MyModule(classes=2))
    with pytest.raises(InputError, match="datamodule=PoolData"):
        Trainer(callbacks=[ActiveLearning()], **QUIET).fit(MyModule(), [0])
    with pytest.raises(InputError, match="ActiveLearning callback"):
        Trainer(**QUIET).fit(MyModule(), PoolData("data"))
    with pytest.raises(InputError, match="EarlyStopping"):
        Trainer(callbacks=[ActiveLearning(), EarlyStopping("x")]).fit(MyModule(), PoolData("data"))
    with pytest.raises(InputError, match="`rounds` is 0"):
        ActiveLearning(rounds=0)
    assert not Path("runs/active_learning").exists()
    assert fit(functional, strategy="random").complete


def test_the_strategy_example_decides_the_selection(cli):
    Path("my_strategy.py").write_text(block("Your own strategy", "python"))
    Path("mine.yaml").write_text(block("Your own strategy", "yaml"))
    tiny = ["--model.encoder=test_vit", "--model.pretrained=false", *SHORT]
    command = [*shlex.split(block("Your own strategy", "shell"))[1:], *tiny]
    strategy, tops = __import__("my_strategy").MostOf, []
    select = strategy.select

    def watched(self, pool, count):
        ranking = select(self, pool, count)
        tops.extend(pool.candidates[position].id for position in ranking[:count])
        return ranking

    strategy.select = watched
    cli(*command)
    run = ActiveLearningRun("runs/most")
    assert run.selections.image.tolist()[2:] == tops
    assert run.selections.reason.tolist() == ["Chosen at random."] * 2 + ["Chosen by MostOf."] * 4
    assert "complete" in cli("fit", "--config=runs/most/config.yaml").stdout
    Path("mine.yaml").write_text(Path("mine.yaml").read_text().replace("anode", "pipe"))
    assert "other settings" in cli(*command, check=False).stderr


@pytest.mark.parametrize("positions", [[0, 0], [0, 99]])
def test_a_strategy_must_choose_different_candidates(positions):
    class Careless:
        def select(self, pool, count):
            return positions

    with pytest.raises(InputError, match="Careless chose an image twice, or one that is no"):
        fit(MyModule(), strategy=Careless())


def test_the_network_example_is_fitted_tested_and_applied(cli):
    Path("my_network.py").write_text(block("Your own network", "python"))
    Path("net.yaml").write_text(block("Your own network", "yaml"))
    cli("fit", "--config=net.yaml", "--data.root=data", "--output=run", *SHORT)
    run = ActiveLearningRun("run")
    assert "complete" in cli("fit", "--config=run/config.yaml").stdout
    assert f"{run.rounds.test_miou.iloc[-1]:.6f}"[:-1] in cli("test", "--output=run").stdout
    source = ["--data.source=data/test/images", "--output=new"]
    cli("predict", "--config=segment.yaml", "--ckpt_path=run", *source)
    segmenter, image = load_segmenter("run"), next(Path("data/test/images").iterdir())
    assert segmenter.runner.network.features[0].out_channels == 16
    predicted = segmenter.predict(np.asarray(Image.open(image)))
    assert np.array_equal(predicted, SegmentationRun("new").mask(image.name))

    checkpoint = torch.load(run.checkpoint)
    for name, message in (("pathlib.Path", "must be a subclass"), ("gone.Net", "be imported")):
        checkpoint["segmenter"]["network"]["architecture"] = name
        torch.save(checkpoint, "other.ckpt")
        with pytest.raises(InputError, match=message):
            load_segmenter("other.ckpt")
