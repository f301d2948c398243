"""Every round of active learning inside one `Trainer.fit`: select, ask, train, evaluate."""

import logging
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer, __version__

from pilotfish.active_learning.findings import gather_findings
from pilotfish.active_learning.held_out import draw_questions, evaluate
from pilotfish.active_learning.learner import Learner
from pilotfish.active_learning.options import (
    DEFAULT_BUDGETS,
    DEFAULT_ROUNDS,
    Amount,
    LoopOptions,
    is_fraction,
)
from pilotfish.active_learning.oracle import ask_people, still_awaited
from pilotfish.active_learning.point_loop import PointLoop
from pilotfish.active_learning.resuming import NOTHING_SELECTED, begin_or_resume
from pilotfish.active_learning.strategies import build_strategy
from pilotfish.active_learning.strategies.base import Pool, query
from pilotfish.active_learning.strategies.point_pool import PointPool
from pilotfish.active_learning.uncertainty import has_dropout, no_dropout
from pilotfish.callbacks import previews
from pilotfish.callbacks.round_trainer import epochs_as_rounds
from pilotfish.errors import InputError, spelled
from pilotfish.lightning_modules.segmenter import Segmenter
from pilotfish.models.segmentation.runner import Runner
from pilotfish.runs.active_learning import ActiveLearningRun, Unit
from pilotfish.utils.options import Count, Interval, checked
from pilotfish.utils.parts import Part, describe_part
from pilotfish.utils.progress import progress
from pilotfish.utils.ranks import on_each_rank, on_rank_zero, rank, share_buffers

log = logging.getLogger(__name__)


@checked("active_learning")
class ActiveLearning(Callback):
    """Pool-based active learning, for any module that maps images to logits and has dropout.

    One epoch is one round, from the first weights and with a new optimiser. All ranks hold the same
    loop, and rank 0 stores it.

    Args:
        strategy: How to choose. `balanced` weighs uncertainty by class and spreads each
            batch; `threshold` is the paper's rule; `top_k`, `entropy`, `random` and `every_nth` are
            baselines. A `QueryStrategy` of your own is an object, or a `class_path`.
        budget: The most masks to ask for, as a fraction of the pool or a count: 0.125 by default.
            For points the most answers: 2000. Fitting again with a higher one goes on.
        rounds: How many times to train: by default 3, or 8 for points. They share the budget.
        steps_per_round: Training steps in each round.
        passes: T, the dropout passes that score an image.
        start: The size of the first batch, as a fraction or a count, if not an equal share.
        held_out_share: Where people label, the share of the budget that goes to each of
            validation and test if those have no masks. Points are held out for test only.
        refine_prelabels: Whether SAM 2 refines the edges of pre-labels.
        label_above_std: S of `threshold`, which labels images above mean + S deviations.
        set_aside: Whether `threshold` sets aside images below mean - 1.5 deviations. Fitting again
            with false puts them back.
        match: Another run. Each round takes as many images as it did there, as a control.
        output: The run folder. By default the Trainer's `default_root_dir`, or without one
            `runs/active_learning`.
        unit: What to ask for: the masks of whole `images`, or the class of single `points`.
        wrong_share: In a simulation on points, the share of answers that name a wrong class.
    """

    def __init__(
        self,
        strategy: Part = "balanced",
        budget: Amount | None = None,
        rounds: Count | None = None,
        steps_per_round: Count = 700,
        passes: Annotated[int, Interval(ge=2)] = 16,
        start: Amount | None = None,
        held_out_share: Annotated[float, Interval(ge=0, lt=0.5)] = 0.1,
        refine_prelabels: bool = True,
        label_above_std: float = 1.5,
        set_aside: bool = True,
        match: Path | None = None,
        output: Path | str | None = None,
        unit: Unit = "images",
        wrong_share: Annotated[float, Interval(ge=0, lt=1)] = 0,
    ) -> None:
        budget, rounds = budget or DEFAULT_BUDGETS[unit], rounds or DEFAULT_ROUNDS[unit]
        for option, amount in (("budget", budget), ("start", start)):
            if unit == "points" and is_fraction(amount):
                raise InputError(
                    f"--active_learning.{option} {amount} is a fraction, but points are counted. "
                    "Give a number of answers, such as 2000."
                )
        if wrong_share and unit != "points":
            raise InputError("--active_learning.wrong_share needs --active_learning.unit points.")
        self.strategy = build_strategy(strategy, label_above_std)
        name = strategy if isinstance(strategy, str) else type(self.strategy).__name__
        val_is_pool = unit == "images" and getattr(self.strategy, "val_is_pool", False)
        matched = ActiveLearningRun(match).state if match else None
        if match and (val_is_pool or not (matched and matched.finished and matched.unit == unit)):
            raise InputError(
                f"--active_learning.match {match} must be a complete run on {unit}, and the "
                "strategy one that takes a count, such as random."
            )
        val_is_pool = matched.val_is_pool if matched else val_is_pool
        self.options = LoopOptions(
            name,
            budget,
            rounds,
            start,
            held_out_share,
            set_aside,
            matched,
            val_is_pool,
            unit,
            wrong_share,
        )
        self.steps_per_round, self.passes = steps_per_round, passes
        self.refine_prelabels, self.output = refine_prelabels, output
        fixed = {"steps_per_round": steps_per_round, "wrong_share": wrong_share}
        fixed |= {"passes": passes, "label_above_std": label_above_std}
        self._fixed = fixed | {"start": start, "held_out_share": held_out_share}
        self._held = ExitStack()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        self.trainer, self.data = trainer, self._held.enter_context(epochs_as_rounds(trainer))
        self._needs_dropout = getattr(self.strategy, "uses_dropout", True)
        if self._needs_dropout and isinstance(pl_module, Segmenter) and not pl_module.spec.dropout:
            raise no_dropout()  # now, before the folder is claimed for these settings
        root = Path(trainer.default_root_dir)
        default = Path("runs", ActiveLearningRun.job) if root == Path.cwd() else root
        self.run = ActiveLearningRun(self.output or default)
        data, seed = self.data, int(os.environ.get("PL_GLOBAL_SEED", 0))
        self._settings = self._fixed_settings(pl_module, seed)
        on_rank_zero(lambda: self._held.enter_context(self.run.lock()))
        on_rank_zero(lambda: self.run.check_unchanged(self._settings))
        self.loop = on_rank_zero(
            lambda: begin_or_resume(self.run, self.options, seed, data.dataset, data.simulate)
        )
        data.dataset, data.steps = self.loop.dataset, self.steps_per_round
        data.unit = self.options.unit

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        built = (pl_module.spec, pl_module.runner) if isinstance(pl_module, Segmenter) else None
        self.learner = Learner(pl_module, built, self.run, self.loop.dataset)
        if self._needs_dropout and not has_dropout(pl_module):
            raise no_dropout()
        log.info(spelled(self.loop.describe()))
        on_rank_zero(lambda: self.run.claim(self._settings))
        self._store()
        previews.log_settings(trainer, self._hyperparameters())
        on_rank_zero(lambda: self.run.write_known_images(self.loop.known_images))
        self._advance()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.learner.start_over()
        trainer.strategy.setup_optimizers(trainer)
        self._reseed()
        title = f"Round {self.loop.number}: training"
        self._bar = progress(None, title, self.steps_per_round, "step")

    def on_train_batch_end(self, *_: object, **__: object) -> None:
        self._bar.update()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()
        share_buffers(pl_module)
        loop, learner = self.loop, self.learner
        val, test = (evaluate(learner.runner, loop, split) for split in ("val", "test"))
        findings, clicks = on_rank_zero(lambda: gather_findings(learner.runner, loop, val, test))
        on_rank_zero(lambda: learner.save({"pytorch-lightning_version": __version__}))
        on_rank_zero(lambda: self.run.write_findings(findings))
        loop.finish_round(val, test, self._digest, clicks)
        self._store()
        previews.log_round(trainer, loop, learner.runner, findings)
        self._advance()

    def teardown(self, *_: object, **__: object) -> None:
        self._held.close()

    on_exception = teardown

    def _advance(self) -> None:
        """Prepare the next round, or stop the fit because it is complete or waits for people."""
        loop, run = self.loop, self.run
        if not loop.state.finished and loop.needs_selection():
            reason = loop.reason_to_end()
            if reason and (instructions := on_rank_zero(lambda: still_awaited(run, loop))):
                self._stop(instructions)
                return
            loop.update(finished=reason or self._select())
            self._store()
        if loop.state.finished:
            if run.checkpoint.is_file():
                self._model()  # so that every fit leaves the module trained
            results = f"Scores: {run.folder / 'rounds.csv'}\nModel:  {run.checkpoint}"
            self._stop(f"The run is complete. {loop.state.finished}\n{results}")
        elif instructions := on_rank_zero(
            lambda: ask_people(run, loop, self._model, self.passes, self.refine_prelabels)
        ):
            self._stop(instructions)
        else:
            self._digest, self.data.round = on_rank_zero(loop.digest), loop.number
            labels, seed = (loop.labelled("train"), loop.points("train")), self._reseed()
            on_each_rank(lambda: self.data.grow(*labels, self.learner.runner, seed))

    def _select(self) -> str:
        """Have the strategy choose what to ask next. Returns why the run ends, if it does."""
        loop, runner = self.loop, self._model()
        pool = (PointPool if isinstance(loop, PointLoop) else Pool)(loop, runner, self.passes)
        seed = self._reseed()
        selection = query(self.strategy, pool)
        if not selection.chosen:
            return NOTHING_SELECTED
        if isinstance(loop, PointLoop) and (count := loop.held_out_count()):
            held_out = on_rank_zero(lambda: draw_questions(runner, loop, count, seed))
            selection = replace(selection, chosen=selection.chosen + held_out)
        loop.select(selection)
        previews.log_selection(self.trainer, pool, selection)
        return ""

    def _hyperparameters(self) -> dict[str, Any]:
        state, module = self.loop.state, self.learner.module
        plan = {"unit": state.unit, "budget": state.budget, "rounds": self.options.rounds}
        model = vars(self.learner.spec) | {"learning_rate": getattr(module, "learning_rate", None)}
        return (
            self._settings
            | {"strategy": state.strategy}
            | {f"active_learning.{name}": value for name, value in plan.items()}
            | {f"model.{name}": value for name, value in model.items()}
        )

    def _model(self) -> Runner:
        return self.learner.latest(len(self.loop.state.rounds))

    def _reseed(self) -> int:
        """Restart the random numbers, so that a round goes the same way after a resume."""
        seed = self.loop.round_seed(rank())
        torch.manual_seed(seed)
        return seed

    def _fixed_settings(self, module: LightningModule, seed: int) -> dict[str, Any]:
        """What must stay the same when a run goes on. The command line records more."""
        strategy = self.options.strategy, describe_part(self.strategy)["init_args"]
        data = "simulate", "frames_per_s", "batch_size", "crop_px"
        return (
            {"module": type(module).__name__, "strategy": list(strategy), "seed": seed}
            | {f"active_learning.{name}": value for name, value in self._fixed.items()}
            | {f"data.{name}": getattr(self.data, name) for name in data}
        )

    def _store(self) -> None:
        on_rank_zero(lambda: self.run.write_state(self.loop.state))

    def _stop(self, message: str) -> None:
        self.trainer.print(message)
        self.trainer.should_stop = True
