"""A claim as a row of a table: its estimate, its test, and what would settle it.

`verdicts` reads these rows back.
"""

from collections.abc import Callable
from typing import Any

from wuglab.conditions.base import OTHER_BUDGETS
from wuglab.inference.estimate import Estimate
from wuglab.inference.verdict import SETTLING, SMALLEST, TOKENS, settling

AT_BUDGETS = dict(zip(("at_quarter", "at_four_times"), OTHER_BUDGETS, strict=True))
TESTED = "difference ci_low ci_high p p_holm"
DOUBT = f"se smallest {SETTLING}"
FREQUENCY = "frequency"  # As a baseline: the start, made as frequent as the words in question.


def outcome_of(measure: str) -> str:
    return "accuracy" if measure == "correct" else measure


def smallest_effect(measure: str, per_token: bool) -> float:
    in_tokens = per_token and measure in ("margin", "logprob")
    return SMALLEST[outcome_of(measure)] / (TOKENS if in_tokens else 1)


def bounds(estimate: Estimate) -> dict[str, float]:
    return {"ci_low": estimate.low, "ci_high": estimate.high}


def with_margins(gain: Estimate, margins: Estimate) -> Estimate:
    """Two or three starts can each get every item right by luck, and so seem to agree. Their
    margins would not. A gain in accuracy that these do not bear out is given more doubt."""
    is_borne_out = margins.low > 0 if gain.value > 0 else margins.high < 0
    return gain if is_borne_out else gain.with_few_in_doubt()


def tested(estimate: Estimate) -> dict[str, float]:
    return {
        "difference": estimate.value,
        **bounds(estimate),
        "p": estimate.p(),
        "se": estimate.error,
    }


def doubt(
    estimate: Estimate, smallest: float, family: int, either_way: bool = False
) -> dict[str, Any]:
    return {"smallest": smallest, **settling(estimate, smallest, family, either_way)}


def at_budgets(value: float, change: Callable[[float], float]) -> dict[str, float]:
    """An estimate, moved by the `change` that each other budget makes on the first seed."""
    return {column: value + change(budget) for column, budget in AT_BUDGETS.items()}
