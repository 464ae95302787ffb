"""Whether what is taught at one level of a column, such as a frame, carries over to its others."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses import carry_over_report
from wuglab.analyses.factor_contrasts import THESE_EXPOSURES, Hypothesis
from wuglab.analyses.hypotheses import Observed, row_of
from wuglab.contract import (
    MAIN,
    OTHER_BUDGETS,
    START,
    Analysis,
    Cell,
    Sample,
    StoredResults,
    claims,
)
from wuglab.contract.piece import run_setting
from wuglab.contract.sections import Section
from wuglab.contract.statistics import gain_range
from wuglab.contract.study import EXPOSURE

_MOST_LEVELS = 12


class CarryOver(Analysis):
    """The trained words' gain at each level of a column, by the level that they were taught at."""

    by: tuple[str, ...] = run_setting()

    uses_conditions = (MAIN,)
    columns = {
        "carry_over": f"outcome by taught tested kind {claims.TESTED} control {claims.BEYOND} "
        f"{claims.UNCERTAINTY} {' '.join(claims.AT_BUDGETS)} caveat"
    }
    families = {"carry_over": ("by", "kind")}

    def applies(self, cell: Cell) -> bool:
        return len(self.by) > 1

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        """A probe's similarity and a form's share have no better and worse."""
        factors = [sample.columns.factor(typed, "by") for typed in self.by]
        crossed = [name for name in dict.fromkeys(factors) if EXPOSURE + name in factors]
        if sample.measures[0] not in ("correct", "logprob"):
            return {}
        rows = [row for column in crossed for row in _gains(sample, column)]
        return {"carry_over": pd.DataFrame(rows)} if rows else {}

    def section(self, results: StoredResults) -> Section:
        return carry_over_report.section(results)

    def methods_in(self, results: StoredResults) -> str:
        columns = " and ".join(results.carry_over["by"].unique())
        text = (
            f"For each level of {columns} in the exposures and each other level in the tests, we "
            "tested the trained words' gain over their start, with Holm's correction."
        )
        if results.carry_over["control"].any():
            text += " To count as carrying over, it had also to exceed what frequency would give."
        return text


def _gains(sample: Sample, column: str) -> Iterator[dict[str, Any]]:
    measure, estimator = sample.measures[0], sample.estimator
    start, (values, beyond) = (
        sample.values(START, measure),
        sample.differences(MAIN, START, measure),
    )
    levels = sample.levels([EXPOSURE + column, column])
    cells = {
        tuple(named.values()): places[~np.isnan(values[0, places])] for named, places in levels
    }
    cells = {pair: places for pair, places in cells.items() if len(places)}
    taught, tested = ({pair[side] for pair in cells} for side in (0, 1))
    others = sum(first != second for first, second in cells)
    # Where no level is on both sides, the two columns are about different things.
    if not (others and taught & tested) or len(taught | tested) > _MOST_LEVELS:
        return
    scale, runs = gain_range(measure, start), sample.runs(MAIN, START)
    changes = {
        budget: sample.budget_change(MAIN, measure, budget, True) for budget in OTHER_BUDGETS
    }
    control = "" if beyond is None else "frequency"
    gain = Observed(values, scale, runs, control, beyond, runs or None, changes)
    smallest = claims.smallest_effect(measure, sample.settings.per_token)
    caveat = "" if estimator.starts_are_nested else THESE_EXPOSURES
    for (first, second), places in cells.items():
        where = np.isin(np.arange(values.shape[1]), places)
        estimand = estimator.mean_of(values, scale, where)
        plain = estimand.estimate(values, scale, runs)
        plain = claims.with_luck(plain, sample, MAIN, START, measure, where)[0]
        kind = carry_over_report.SAME if first == second else carry_over_report.OTHER
        hypothesis = Hypothesis(kind, column, second, first, estimand, caveat)
        row = row_of(hypothesis, gain, smallest, others * sample.contrasts, plain)
        row |= {"outcome": claims.outcome_of(measure)}
        row |= {"taught": row.pop("baseline"), "tested": row.pop("level")}
        yield {key: value for key, value in row.items() if key not in ("family", "form")}
