"""The options that decide how many labels each round asks for."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

from pilotfish.runs.active_learning import PoolState, Unit


def _amount(value: float) -> float:
    if not (0 < value <= 1 or (value > 1 and float(value).is_integer())):
        raise ValueError("Give a fraction of the pool up to 1.0, or a whole number")
    return value


Amount = Annotated[int | float, AfterValidator(_amount)]

DEFAULT_BUDGETS: dict[Unit, int | float] = {"images": 0.125, "points": 2000}
DEFAULT_ROUNDS: dict[Unit, int] = {"images": 3, "points": 8}


@dataclass(frozen=True)
class LoopOptions:
    """As `ActiveLearning` takes them, with the strategy's name and the state of `match`."""

    strategy: str
    budget: int | float
    rounds: int
    start: int | float | None
    held_out_share: float
    set_aside: bool
    matched: PoolState | None
    val_is_pool: bool
    unit: Unit = "images"
    wrong_share: float = 0


def count_of(amount: int | float, total: int) -> int:
    """An amount is a count, or a fraction of `total` if it is a float of up to 1."""
    return math.floor(amount * total + 1e-6 if is_fraction(amount) else amount)


def is_fraction(amount: int | float | None) -> bool:
    """Whether an amount is a share of the pool."""
    return isinstance(amount, float) and amount <= 1
