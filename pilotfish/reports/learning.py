"""Plots of active learning: learning curves, the difference from random, and the study of T."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pilotfish.active_learning.clicks import HOW_COUNTED
from pilotfish.active_learning.comparison import LearningCurve, Spread
from pilotfish.reports.figures import new_figure, plain, save_figure


def plot_learning_curves(
    path: Path, curves: Sequence[LearningCurve], ceiling: LearningCurve | None
) -> None:
    """Test mIoU against masks, and beside that against points, with one deviation over seeds."""
    panels = _panels(curves, "test mIoU (%)")
    for number, curve in enumerate(curves):
        mious = [point.miou for point in curve.points]
        _band(panels[curve.on_points], curve.name, _labels(curve), mious, number)
    for axes in panels.values() if ceiling else ():
        assert ceiling is not None
        axes.axhline(100 * ceiling.final.miou.mean, color="black", ls="--", label=ceiling.name)
    _save(list(panels.values()), path)


def plot_differences(path: Path, curves: Sequence[LearningCurve]) -> None:
    """Each strategy's test mIoU minus that of its random control."""
    panels = _panels(curves, "test mIoU above random (points)")
    for axes in panels.values():
        axes.axhline(0, color="black", label="random")
    for number, curve in enumerate(curves):
        if gains := [point.gain for point in curve.points if point.gain]:
            _band(panels[curve.on_points], curve.name, _labels(curve), gains, number)
    _save(list(panels.values()), path)


def plot_clicks(path: Path, curves: Sequence[LearningCurve], ceiling: LearningCurve | None) -> None:
    """Test mIoU against what the labels cost, which puts masks and points on one scale."""
    axes = new_figure(7, 4.9).subplots()
    for number, curve in enumerate(curves):
        if known := [point for point in curve.points if point.clicks]:
            clicks, mious = [p.clicks or 0 for p in known], [p.miou for p in known]
            _band(axes, curve.name, clicks, mious, number, "o" if curve.on_points else "s")
    if ceiling:
        axes.axhline(100 * ceiling.final.miou.mean, color="black", ls="--", label=ceiling.name)
    axes.set_xscale("log")
    _finish(axes, path, f"clicks\n{fill(HOW_COUNTED, 80)}", "test mIoU (%)")


def plot_class_iou(path: Path, curves: Sequence[LearningCurve]) -> None:
    """The last round's IoU of each class."""
    names = list(curves[0].final.class_iou)
    axes = new_figure(min(max(7, 0.8 * len(names)), 60), 4.5).subplots()
    width = 0.8 / len(curves)
    for number, curve in enumerate(curves):
        heights = [100 * curve.final.class_iou[name] for name in names]
        axes.bar(np.arange(len(names)) + number * width, heights, width, label=curve.name)
    ticks = np.arange(len(names)) + 0.4 - width / 2
    axes.set_xticks(ticks, [plain(name) for name in names], rotation=30, ha="right")
    _finish(axes, path, "", "test IoU (%)")


def plot_passes(path: Path, passes: Sequence[int], scores: Sequence[Spread]) -> None:
    """The pool's mean score against T, with one standard deviation over repeats."""
    axes = new_figure(7, 4.5).subplots()
    means, spreads = [s.mean for s in scores], [s.std or 0 for s in scores]
    axes.errorbar(passes, means, spreads, marker="o", capsize=4, label="mean and deviation")
    axes.set_xscale("log", base=2)
    axes.set_xticks(passes, map(str, passes))
    _finish(axes, path, "dropout passes (T)", "mean mutual information of the pool")


def _panels(curves: Sequence[LearningCurve], up: str) -> dict[bool, Axes]:
    """One for masks and one for points, as far as there are any, by `on_points`."""
    kinds = sorted({curve.on_points for curve in curves})
    figure = new_figure(4 + 3 * len(kinds), 4.5)
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, on_points in zip(panels, kinds, strict=True):
        axes.set_xlabel("answered points" if on_points else "training masks")
    panels[0].set_ylabel(up)
    return dict(zip(kinds, panels, strict=True))


def _labels(curve: LearningCurve) -> list[float]:
    return [one.labelled_points or one.labelled_train for one in curve.points]


def _band(
    axes: Axes, name: str, across: list[float], values: list[Spread], number: int, marker: str = "o"
) -> None:
    mean, std = 100 * np.array([(value.mean, value.std or 0) for value in values]).T
    axes.plot(across, mean, marker=marker, color=f"C{number}", label=name)
    axes.fill_between(across, mean - std, mean + std, color=f"C{number}", alpha=0.15, linewidth=0)


def _finish(axes: Axes, path: Path, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    _save([axes], path)


def _save(panels: list[Axes], path: Path) -> None:
    keys: dict[str, Any] = {}
    for axes in panels:
        axes.set_axisbelow(True)
        axes.grid(alpha=0.3)
        keys |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure = panels[0].get_figure(root=True)
    assert figure is not None
    figure.legend(
        list(keys.values()), list(keys), loc="outside upper center", ncols=4, frameon=False
    )
    save_figure(figure, path)
