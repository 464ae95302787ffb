"""The one way from an estimate to Yes, No or Not shown."""

import math
from typing import Any

import numpy as np
import pandas as pd

from wuglab.inference.estimate import ABOVE, BELOW, Estimate

YES, NO, NOT_SHOWN, IN_PART = "Yes", "No", "Not shown", "In part"
# The smallest effect that matters, by outcome. No needs an interval that rules it out.
SMALLEST = {"accuracy": 0.05, "margin": 0.1, "logprob": 0.1, "similarity": 0.01, "spearman": 0.1}
SMALLEST |= {"probability": 0.02, "lead": 0.1}  # A lead is in the share of items that a form wins.
TOKENS = 10  # An effect per token matters at this much less.

SETTLING = "limited_by n_units more_needed"
_TIMES = (1.25, 1.5, 2, 3, 4, 6, 10, 20, 50, 100)


def judge(shown: pd.Series, reach: pd.Series, smallest: Any) -> pd.Series:
    """`shown` says where the effect is reliable, and `reach` is the most that it could be."""
    return pd.Series(np.select([shown, reach < smallest], [YES, NO], NOT_SHOWN), shown.index)


def overall(verdicts: pd.Series) -> str:
    """Of one claim in several contrasts."""
    if (verdicts == YES).all():
        return YES
    if verdicts.isin([YES, IN_PART]).any():
        return "Mostly not" if (verdicts == NO).mean() > 0.5 else IN_PART
    return NO if (verdicts == NO).all() else NOT_SHOWN


def holm(p: np.ndarray) -> np.ndarray:
    """A missing p-value stays missing, and is not counted in the family."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def settling(estimate: Estimate, smallest: float, family: int, either_way: bool) -> dict[str, Any]:
    """The columns `SETTLING`: the unit that limits an estimate, how many there are, and about how
    many more would give a Yes or a No if the estimate stayed as it is.

    Where more of that unit cannot do it alone, every unit is named, and all must grow alike.
    `family` is the number of tests that it is corrected for.
    """
    limiting = estimate.limiting
    columns = {"limited_by": limiting.unit, "n_units": limiting.number, "more_needed": math.nan}
    effect = abs(estimate.value) if either_way else estimate.value
    inward, outward = (BELOW, ABOVE) if effect == estimate.value else (ABOVE, BELOW)
    alpha = 1 - estimate.confidence

    def is_settled(units: list[str], times: float) -> bool:
        larger = estimate.with_more(units, times)
        shown = effect > larger.reach(inward, alpha / family)
        return shown or effect + larger.reach(outward, alpha) < smallest

    if is_settled([], 1):
        return columns | {"more_needed": 0.0}
    others = [s.unit for s in estimate.sources if s.unit != limiting.unit]
    for units in ([limiting.unit], list(dict.fromkeys([limiting.unit, *others]))):
        if is_settled(units, _TIMES[-1]):
            times = next(times for times in _TIMES if is_settled(units, times))
            more = float(f"{math.ceil(limiting.number * (times - 1)):.2g}")
            return columns | {"limited_by": " & ".join(units), "more_needed": more}
    return columns
