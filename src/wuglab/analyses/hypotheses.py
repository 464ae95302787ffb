"""Tests of the user's own hypotheses: the columns in `by`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from wuglab.analyses import claims
from wuglab.analyses.base import Analysis
from wuglab.analyses.factor_contrasts import Hypothesis, hypotheses
from wuglab.analyses.hypotheses_report import tests_section
from wuglab.experiment.estimator import RANGES, Runs
from wuglab.inference.correlation import smooth_basis
from wuglab.inference.estimate import Range
from wuglab.report.sections import Section

if TYPE_CHECKING:
    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

BEYOND = "beyond beyond_low beyond_high p_beyond p_beyond_holm"


@dataclass(frozen=True)
class Hypotheses(Analysis):
    by: tuple[str, ...] = ()

    columns = {
        "tests": f"condition outcome kind by level baseline {claims.TESTED} control {BEYOND} "
        f"{claims.DOUBT} {' '.join(claims.AT_BUDGETS)} family caveat"
    }
    families = {"tests": ("condition", "outcome", "family")}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls(settings.by) if settings.by else None

    def methods(self) -> str:
        return (
            f"For {', '.join(self.by)} we tested the differences between levels, their "
            "interactions and any numeric column's slope, with Holm's correction within each "
            "question. Each was tested again without what sentence length and, for "
            "learned words, an equally frequent untrained word would give."
        )

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        asked = [name for name, own in sample.conditions.items() if own.question != ""]
        columns = [sample.columns.factor(typed, "by") for typed in self.by]
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in ("untrained", *asked)}
        for measure in sample.measures:
            observed = {name: _observed(sample, name, measure) for name in rows}
            usable, strata = (
                ~np.isnan(observed["untrained"].values[0]),
                sample.estimator.strata(RANGES[measure]),
            )
            found = list(hypotheses(sample.estimator, columns, usable, strata))
            smallest = claims.smallest_effect(measure, sample.settings.per_token)
            sizes = Counter(hypothesis.family for hypothesis in found)
            while found:  # Each is dropped in turn, with all that it has set up.
                hypothesis = found.pop(0)
                family = sizes[hypothesis.family] * sample.contrasts
                for name, own in observed.items():
                    labels = {"condition": name, "outcome": claims.outcome_of(measure)}
                    rows[name].append(labels | row_of(hypothesis, own, smallest, family))
        return {"tests": pd.DataFrame([row for own in rows.values() for row in own])}

    def section(self, results: "Results") -> Section | None:
        return tests_section(results)


class Observed(NamedTuple):
    """Some values [seeds, scores], as they are and without what their controls would give."""

    values: np.ndarray
    scale: Range
    runs: Runs
    control: str
    beyond: np.ndarray
    beyond_runs: Runs
    budget_changes: Mapping[float, np.ndarray]


def _observed(sample: "Sample", condition: str, measure: str) -> Observed:
    values = beyond = sample.values(condition, measure)
    scale, runs, controls = RANGES[measure], sample.runs(condition), []
    beyond_runs = runs
    if condition != "untrained":
        start = sample.start_for(condition, measure)
        beyond, beyond_runs = values - start, None
        controls.append(
            "frequency" if sample.as_frequent(condition, measure) is not None else "start"
        )
    without_length = _without(sample.lengths(measure), ~np.isnan(values[0]))
    if without_length:
        beyond = without_length(beyond)
        controls.append("length")
    changes = {
        budget: sample.budget_change(condition, measure, budget, beyond_frequency=True)
        for budget in claims.AT_BUDGETS.values()
    }
    return Observed(values, scale, runs, " and ".join(controls), beyond, beyond_runs, changes)


def _without(lengths: np.ndarray, usable: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """What takes the part that length predicts out of some values. None if lengths do not vary.

    Length is given all that it can explain, so levels that differ only in length differ no more.
    """
    basis = smooth_basis(lengths[usable, None])
    if basis is None:
        return None

    def residual(values: np.ndarray) -> np.ndarray:
        found = values.astype(np.float64)
        found[:, usable] -= basis @ np.linalg.lstsq(basis, found[:, usable].mean(0), rcond=None)[0]
        return found

    return residual


def row_of(
    hypothesis: Hypothesis, observed: Observed, smallest: float, family: int
) -> dict[str, Any]:
    labels = hypothesis._asdict()
    estimand = labels.pop("estimand")
    plain = estimand.estimate(observed.values, observed.scale, observed.runs)
    beyond = plain
    if observed.control:
        # It needs no floor: a verdict on accuracy also needs the plain test, which has one.
        beyond = estimand.estimate(observed.beyond, runs=observed.beyond_runs)
    if estimand.x is not None:  # A slope matters by what it adds up to.
        smallest /= np.ptp(estimand.x[estimand.scores])
    # An accuracy needs both tests, and so is limited by the weaker.
    tested, p_beyond = claims.tested(plain), beyond.p()
    weaker = plain if observed.scale.is_share and tested["p"] > p_beyond else beyond
    change = partial(_change, hypothesis, observed.budget_changes)
    return (
        labels
        | {"family": hypothesis.family}
        | tested
        | {"control": observed.control, "beyond": beyond.value, "p_beyond": p_beyond}
        | {"beyond_low": beyond.low, "beyond_high": beyond.high}
        | claims.doubt(weaker, smallest, family, either_way=True)
        | claims.at_budgets(beyond.value, change)
    )


def _change(hypothesis: Hypothesis, changes: Mapping[float, np.ndarray], budget: float) -> float:
    return hypothesis.estimand.where_known(changes[budget]) if budget in changes else np.nan
