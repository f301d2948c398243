"""Summaries of runs that differ only in strategy and seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from pilotfish.runs.active_learning import RoundResult


@dataclass(frozen=True)
class Spread:
    """A mean over seeds, with the sample standard deviation if there are two or more."""

    mean: float
    std: float | None

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None)


@dataclass(frozen=True)
class CurvePoint:
    """One round of one strategy, over seeds.

    Attributes:
        gain: Test mIoU minus that of the same seed's control. None for the controls themselves.
        clicks: What the training labels cost, unless an earlier release made the run.
        class_iou: The mean test IoU of each class that occurs in the test masks.
    """

    seeds: int
    labelled_train: float
    labelled_val: float
    labelled_points: float
    clicks: float | None
    miou: Spread
    gain: Spread | None
    class_iou: dict[str, float]


@dataclass(frozen=True)
class LearningCurve:
    """A strategy's rounds. Seeds may end in different rounds: `final` joins the last of each."""

    name: str
    points: list[CurvePoint]
    final: CurvePoint

    @property
    def on_points(self) -> bool:
        """Whether its labels are points."""
        return self.final.labelled_points > 0


Runs = Sequence[Sequence[RoundResult]]  # the rounds of each seed


def summarise(name: str, runs: Runs, controls: Runs | None = None) -> LearningCurve:
    """Average the runs of a strategy, paired by seed with its controls if it has any."""
    pairs = [
        [(one, controls[seed][index] if controls else None) for index, one in enumerate(rounds)]
        for seed, rounds in enumerate(runs)
    ]
    points = [
        _point([rounds[index] for rounds in pairs if index < len(rounds)])
        for index in range(max(map(len, pairs)))
    ]
    return LearningCurve(name, points, _point([rounds[-1] for rounds in pairs]))


def _point(pairs: list[tuple[RoundResult, RoundResult | None]]) -> CurvePoint:
    rounds = [one for one, _ in pairs]
    gains = [_miou(one) - _miou(control) for one, control in pairs if control]
    present = [name for name, iou in rounds[0].test_iou.items() if iou is not None]
    clicks = [one.clicks for one in rounds if one.clicks is not None]
    return CurvePoint(
        seeds=len(rounds),
        labelled_train=fmean(one.labelled_train for one in rounds),
        labelled_val=fmean(one.labelled_val for one in rounds),
        labelled_points=fmean(one.labelled_points for one in rounds),
        clicks=fmean(clicks) if len(clicks) == len(rounds) else None,
        miou=Spread.of([_miou(one) for one in rounds]),
        gain=Spread.of(gains) if gains else None,
        class_iou={name: fmean(one.test_iou[name] or 0 for one in rounds) for name in present},
    )


def _miou(one: RoundResult) -> float:
    assert one.test_miou is not None
    return one.test_miou
