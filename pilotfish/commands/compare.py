"""Compare selection strategies on a labelled data set, against random and against all labels."""

import json
import logging
from itertools import product
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentParser, Namespace
from jsonargparse.typing import NonNegativeInt

from pilotfish.active_learning.clicks import HOW_COUNTED
from pilotfish.active_learning.comparison import CurvePoint, LearningCurve, Spread, summarise
from pilotfish.datasets.dataset import open_dataset
from pilotfish.errors import InputError
from pilotfish.reports import learning
from pilotfish.runs.active_learning import ActiveLearningRun, PoolState
from pilotfish.utils.tables import write_table

log = logging.getLogger(__name__)

_GROUPS = ("data", "model", "active_learning", "trainer")
_OWN_OPTIONS = ("active_learning.strategy", "active_learning.match", "data.simulate")
_CONTROL, _MATCHED, _CEILING = "random", "random_matched", "all_labels"
_IMAGES = "--active_learning.unit=images"
_POINTS = ("--active_learning.unit=points", "--active_learning.start=null")
_ALL_MASKS = (_IMAGES, "--active_learning.wrong_share=0")
_CEILING_STEPS = 3  # times those of a round


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", action="append", help="As for `lightning fit`.")
    parser.add_argument("--output", default="runs/compare", help="Holds the runs and the results.")
    parser.add_argument(
        "--strategies",
        nargs="+",
        default=["balanced"],
        help="Names or class paths. Each gets a random control with as many labels in each round.",
    )
    parser.add_argument(
        "--points",
        type=NonNegativeInt,
        default=0,
        help="Also run each strategy on points, with this many answers, to compare by clicks.",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="One run each.")
    parser.add_argument("--ceiling", type=bool, default=True, help="Also train on all labels.")
    for group in _GROUPS:
        text = f"Any --{group}.NAME VALUE of `lightning fit`."
        parser.add_argument(f"--{group}", type=dict[str, Any], default={}, help=text)


def run(args: Namespace) -> None:
    from pilotfish.active_learning.strategies import build_strategy  # torch takes seconds to import
    from pilotfish.jobs.launch import launch

    for name in args.strategies:
        build_strategy(name)  # so that a typo does not wait for its turn
    output, options = Path(args.output), _fit_options(args)
    seeds = list(dict.fromkeys(args.seeds))
    if "root" in args.data and not any(
        s.labelled for s in open_dataset(str(args.data["root"])).test
    ):
        raise _no_test_set()
    states: dict[str, dict[int, PoolState]] = {}

    def fit(name: str, seed: int, strategy: str, *extra: str) -> ActiveLearningRun:
        folder = output / name / f"seed-{seed}"
        log.info("\n%s, seed %d", name, seed)
        own = [f"--output={folder}", f"--seed_everything={seed}", "--data.simulate=true"]
        launch("fit", [*options, *own, f"--active_learning.strategy={strategy}", *extra])
        fitted = ActiveLearningRun(folder)
        if not (state := fitted.state) or state.rounds[-1].test_miou is None:
            raise _no_test_set()
        states.setdefault(name, {})[seed] = state
        return fitted

    controls: dict[str, str] = {}
    units: dict[str, list[str]] = {"": []}  # by the ending of their runs' names
    if args.points:
        units = {"": [_IMAGES], "_points": [*_POINTS, f"--active_learning.budget={args.points}"]}
    for seed, (ending, unit) in product(seeds, units.items()):
        for name in (name for name in dict.fromkeys(args.strategies) if name != _CONTROL):
            last = fit(own := name + ending, seed, name, *unit)
            # A strategy that sets its own counts needs a control that copies them.
            if getattr(build_strategy(name), "val_is_pool", False):
                controls[own] = _MATCHED + ending
                fit(controls[own], seed, _CONTROL, *unit, f"--active_learning.match={last.folder}")
            else:
                controls[own] = _CONTROL + ending
        if _CONTROL in args.strategies or _CONTROL + ending in controls.values():
            last = fit(_CONTROL + ending, seed, _CONTROL, *unit)
    steps = _CEILING_STEPS * last.settings["active_learning.steps_per_round"]
    for seed in seeds if args.ceiling else ():
        longer = f"--active_learning.steps_per_round={steps}"
        fit(_CEILING, seed, _CONTROL, "--data.simulate=false", longer, *_ALL_MASKS)

    runs = {name: [state.rounds for state in own.values()] for name, own in states.items()}
    curves = [summarise(name, own, runs.get(controls.get(name, ""))) for name, own in runs.items()]
    _report(output, curves, {name for name, own in states.items() if own[seeds[0]].val_is_pool})


def _fit_options(args: Namespace) -> list[str]:
    given = {f"{group}.{key}": value for group in _GROUPS for key, value in args[group].items()}
    if taken := [option for option in _OWN_OPTIONS if option in given]:
        raise InputError(f"compare sets --{taken[0]} itself. Name strategies with --strategies.")
    if args.points and given.get("active_learning.unit") == "points":
        raise InputError("--points compares both units. Leave out --active_learning.unit.")
    if given.setdefault("trainer.devices", 1) != 1:
        raise InputError("compare uses one device. Leave out --trainer.devices.")
    return [
        *(f"--config={name}" for name in args.config or ["al_pipeline.yaml"]),
        *(f"--{key}={v if isinstance(v, str) else json.dumps(v)}" for key, v in given.items()),
    ]


def _no_test_set() -> InputError:
    return InputError("compare needs test scores. Add test/images and test/masks to --data.root.")


def _report(output: Path, curves: list[LearningCurve], asking_for_val: set[str]) -> None:
    rows = [
        {"strategy": curve.name, "round": number, **_columns(point)}
        for curve in curves
        for number, point in enumerate(curve.points, 1)
    ]
    write_table(output / "compare.csv", list(rows[0]), rows)
    ceiling = next((curve for curve in curves if curve.name == _CEILING), None)
    strategies = [curve for curve in curves if curve is not ceiling]
    learning.plot_learning_curves(output / "learning_curves.png", strategies, ceiling)
    learning.plot_differences(output / "difference_from_random.png", strategies)
    learning.plot_clicks(output / "clicks.png", strategies, ceiling)
    learning.plot_class_iou(output / "class_iou.png", curves)

    counts = "".join(f"{name:>8}" for name in ("masks", "points", "clicks"))
    print(f"\n{'last round':22}{counts}{'test mIoU':>14}{'above random':>14}")
    for curve in curves:
        final = curve.final
        masks = final.labelled_train + (final.labelled_val if curve.name in asking_for_val else 0)
        clicks = "" if final.clicks is None else round(final.clicks)
        print(
            f"{curve.name:22}{masks:8.0f}{final.labelled_points:8.0f}{clicks:>8}"
            f"{_percent(final.miou):>14}{_percent(final.gain):>14}"
        )
    print(HOW_COUNTED)
    print(f"Means and standard deviations over seeds. The table and plots are in {output}")


def _columns(point: CurvePoint) -> dict[str, float | None]:
    return {
        "seeds": point.seeds,
        "labelled_train": point.labelled_train,
        "labelled_val": point.labelled_val,
        "test_miou": point.miou.mean,
        "test_miou_std": point.miou.std,
        "above_random": point.gain.mean if point.gain else None,
        "above_random_std": point.gain.std if point.gain else None,
        **{f"test_iou_{name}": iou for name, iou in point.class_iou.items()},
        "labelled_points": point.labelled_points,
        "clicks": point.clicks,
    }


def _percent(value: Spread | None) -> str:
    if value is None:
        return ""
    return f"{100 * value.mean:.1f}" + ("" if value.std is None else f" ± {100 * value.std:.1f}")
