"""A claim as a row of a table: its estimate, its test, and what would settle it.

`verdicts` reads these rows back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.contract.condition import OTHER_BUDGETS
from wuglab.contract.estimator import difference_range
from wuglab.contract.sample import Sample
from wuglab.errors import InputError
from wuglab.inference.estimate import Estimate
from wuglab.inference.verdict import SETTLING, SMALLEST, TOKENS, settling

AT_BUDGETS = dict(zip(("at_quarter", "at_four_times"), OTHER_BUDGETS, strict=True))
# Groups of columns.
INTERVAL = "accuracy ci_low ci_high n_seeds"
TESTED = "difference ci_low ci_high p p_holm"
UNCERTAINTY = f"se smallest {SETTLING}"
BEYOND = "beyond beyond_low beyond_high p_beyond p_beyond_holm"


@dataclass(frozen=True)
class Claim:
    """That some values are above zero on average. `Analysis.claims` gives these.

    Args:
        question: What the report asks.
        values: [seeds, scores], such as `sample.gain(...)` or a difference of two.
        outcome: What they are differences in: `accuracy`, `margin`, `logprob` or `similarity`.
        where: [scores]: true for those that it is about. Default: all.
        smallest: The least effect that matters, which a No must rule out. Default: the outcome's.
    """

    question: str
    values: np.ndarray
    outcome: str
    where: np.ndarray | None = None
    smallest: float | None = None

    def row(self, sample: Sample, family: int = 1) -> dict[str, Any]:
        """Estimated over the units of the `sample`, as one of a `family` of so many tests."""
        values = np.atleast_2d(np.asarray(self.values, float))
        measure = sample.measure_of(self.outcome)
        where = np.asarray(np.ones(values.shape[1]) if self.where is None else self.where, bool)
        shapes = {values.shape[1:], where.shape, sample.item_of.shape}
        if len(shapes) > 1 or np.isnan(values[0, where]).all():
            wanted = f"values [seeds, {len(sample.item_of)}], and some scores that it is about"
            raise InputError(f'"{self.question}" needs {wanted}.')
        smallest = self.smallest or smallest_effect(measure, sample.settings.per_token)
        estimate = sample.estimator.mean(values, difference_range(measure), where)
        labels = {"question": self.question, "outcome": outcome_of(measure)}
        return labels | claim_row(estimate, smallest, family * sample.contrasts)


def claim_row(
    estimate: Estimate, smallest: float, family: int = 1, either_way: bool = False
) -> dict[str, Any]:
    """The columns `TESTED` and `UNCERTAINTY`.

    Args:
        estimate: Of the effect.
        smallest: The least effect that matters.
        family: How many tests it is corrected with.
        either_way: Whether an effect below zero counts too.
    """
    tested = {"difference": estimate.value, **bounds(estimate), "p": estimate.p()}
    tested |= {"se": estimate.error, "smallest": smallest}
    return tested | settling(estimate, smallest, family, either_way)


def outcome_of(measure: str) -> str:
    return "accuracy" if measure == "correct" else measure


def smallest_effect(measure: str, per_token: bool) -> float:
    in_tokens = per_token and measure in ("margin", "logprob")
    return SMALLEST[outcome_of(measure)] / (TOKENS if in_tokens else 1)


def bounds(estimate: Estimate) -> dict[str, float]:
    return {"ci_low": estimate.low, "ci_high": estimate.high}


def accuracy_row(estimate: Estimate, seeds: int) -> dict[str, float]:
    return {"accuracy": estimate.value, **bounds(estimate), "n_seeds": seeds}


def with_margins(gain: Estimate, margins: Estimate) -> Estimate:
    """Two or three starts can each get every item right by luck, and so seem to agree. Their
    margins would not. A gain in accuracy that these do not bear out is given more doubt."""
    is_borne_out = margins.low > 0 if gain.value > 0 else margins.high < 0
    return gain if is_borne_out else gain.with_few_in_doubt()


def at_budgets(value: float, change: Callable[[float], float]) -> dict[str, float]:
    """An estimate, moved by the `change` that each other budget makes on the first seed."""
    return {column: value + change(budget) for column, budget in AT_BUDGETS.items()}
