"""Tests of the user's own hypotheses: the columns in `by`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.analyses import hypotheses_report
from wuglab.analyses.factor_contrasts import (
    CHANGE,
    CONDITION,
    THESE_EXPOSURES,
    Hypothesis,
    about,
    parts_of,
)
from wuglab.contract import OTHER_BUDGETS, Analysis, Cell, Condition, Sample, StoredResults, claims
from wuglab.contract.claims import BEYOND
from wuglab.contract.piece import run_setting
from wuglab.contract.run import START
from wuglab.contract.sections import Section
from wuglab.contract.statistics import RANGES, Range, Runs, difference_range, settling, smooth_basis


class Hypotheses(Analysis):
    """Tests of the study's columns `by`, and of each condition against its variants."""

    by: tuple[str, ...] = run_setting()

    columns = {
        "tests": f"condition outcome kind by level baseline {claims.TESTED} control {BEYOND} "
        f"{claims.UNCERTAINTY} {' '.join(claims.AT_BUDGETS)} family caveat form"
    }
    families = {"tests": ("condition", "outcome", "family")}

    def applies(self, cell: Cell) -> bool:
        return bool(self.by or _rival_pairs(cell.conditions, cell.settings.asks_for_a_preference))

    def methods_in(self, results: StoredResults) -> str:
        return hypotheses_report.methods(results)

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        asked = [name for name, entry in sample.conditions.items() if entry.question != ""]
        columns = [sample.columns.factor(typed, "by") for typed in self.by]
        rows: dict[str, list[dict[str, Any]]] = {name: [] for name in (START, *asked)}
        for measure in sample.measures:
            observed = {name: _observed(sample, name, measure) for name in rows}
            usable = ~np.isnan(observed[START].values[0])
            pending = list(about(measure, sample.estimator, columns, usable))
            smallest = claims.smallest_effect(measure, sample.settings.per_token)
            sizes = Counter(hypothesis.family for hypothesis in pending)
            while pending:  # Each is dropped in turn, with all that it has set up.
                hypothesis = pending.pop(0)
                family = sizes[hypothesis.family] * sample.contrasts
                for name, entry in observed.items():
                    labels = {"condition": name, "outcome": claims.outcome_of(measure)}
                    rows[name].append(labels | row_of(hypothesis, entry, smallest, family))
            for row in _between_conditions(sample, measure, smallest):
                rows[row["condition"]].append(row)
        return {"tests": pd.DataFrame([row for entry in rows.values() for row in entry])}

    def section(self, results: StoredResults) -> Section | None:
        return hypotheses_report.tests_section(results)


class Observed(NamedTuple):
    """Some values [seeds, scores], as they are and without what their controls would give."""

    values: np.ndarray
    scale: Range
    runs: Runs
    control: str
    beyond: np.ndarray
    beyond_runs: Runs
    budget_changes: Mapping[float, np.ndarray]


def _observed(sample: Sample, condition: str, measure: str) -> Observed:
    values = beyond = sample.values(condition, measure)
    scale, runs, controls = RANGES[measure], sample.runs(condition), []
    beyond_runs = runs
    if condition != START:
        beyond, beyond_runs = values - sample.start_for(condition, measure), runs or None
        is_matched = sample.as_frequent(condition, measure) is not None
        controls.append("frequency" if is_matched else "start")
    without_length = _without(sample.lengths(measure), ~np.isnan(values[0]))
    if without_length:
        beyond = without_length(beyond)
        controls.append("length")
    changes = {b: sample.budget_change(condition, measure, b, True) for b in OTHER_BUDGETS}
    return Observed(values, scale, runs, " and ".join(controls), beyond, beyond_runs, changes)


def _rival_pairs(conditions: Mapping[str, Condition], is_preference: bool) -> list[tuple[str, ...]]:
    """Each has the kind of test, the condition that it is listed under, and the two that it
    compares. In a preference, each condition is also set against its start."""
    kinds = {name: c.variant_of or name for name, c in conditions.items() if c.question != ""}
    alike = ((a, b) for a, b in combinations(kinds, 2) if kinds[a] == kinds[b] in kinds)
    changed = kinds if is_preference else ()
    starts = [(CHANGE, name, conditions[name].start_among(conditions), name) for name in changed]
    return [*starts, *(("difference", kinds[a], a, b) for a, b in alike)]


def _between_conditions(sample: Sample, measure: str, smallest: float) -> Iterator[dict[str, Any]]:
    """Paired by seed and score. Harder training makes a word more frequent, and that alone can
    move its scores, so each is also taken beyond its own equally frequent start."""
    pairs = _rival_pairs(sample.conditions, sample.settings.asks_for_a_preference)
    scale = difference_range(measure)
    caveat = "" if sample.estimator.starts_are_nested else THESE_EXPOSURES
    for kind, listed, baseline, level in pairs:
        values, beyond = sample.differences(level, baseline, measure)
        control = "" if beyond is None else "frequency"
        changes = {}
        for budget in OTHER_BUDGETS:
            own, other = (sample.budget_change(n, measure, budget, True) for n in (level, baseline))
            both = np.array([own, -other])
            changes[budget] = np.where(np.isnan(both).all(0), np.nan, np.nansum(both, 0))
        runs = sample.runs(level, baseline)
        difference = Observed(values, scale, runs, control, beyond, runs or None, changes)
        parts = parts_of(measure, sample.estimator, ~np.isnan(values[0]))
        family = sum(kind == pair[0] for pair in pairs) * len(parts) * sample.contrasts
        for form, where in parts:
            estimand = sample.estimator.mean_of(values, scale, where)
            hypothesis = Hypothesis(kind, CONDITION, level, baseline, estimand, caveat, form)
            labels = {"condition": listed, "outcome": claims.outcome_of(measure)}
            plain = estimand.estimate(values, scale, runs)
            plain = claims.with_luck(plain, sample, level, baseline, measure, where)[0]
            yield labels | row_of(hypothesis, difference, smallest, family, plain)


def _without(lengths: np.ndarray, usable: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """What takes the part that length predicts out of some values. None if lengths do not vary.

    Length is given all that it can explain, so levels that differ only in length differ no more.
    """
    basis = smooth_basis(lengths[usable, None])
    if basis is None:
        return None

    def residual(values: np.ndarray) -> np.ndarray:
        left = values.astype(np.float64)
        left[:, usable] -= basis @ np.linalg.lstsq(basis, left[:, usable].mean(0), rcond=None)[0]
        return left

    return residual


def row_of(
    hypothesis: Hypothesis, observed: Observed, smallest: float, family: int, plain: Any = None
) -> dict[str, Any]:
    labels = hypothesis._asdict()
    estimand = labels.pop("estimand")
    beyond = plain = plain or estimand.estimate(observed.values, observed.scale, observed.runs)
    if observed.control:
        # It needs no floor: a verdict on accuracy also needs the plain test, which has one.
        beyond = estimand.estimate(observed.beyond, runs=observed.beyond_runs)
    if estimand.x is not None:  # A slope matters by what it adds up to.
        smallest /= np.ptp(estimand.x[estimand.scores])
    # A share, or a test between variants, needs both tests, and is limited by the weaker.
    tested = {"difference": plain.value, **claims.bounds(plain), "p": plain.p()}
    tested |= claims.beyond_row(beyond)
    needs_both = observed.scale.is_share or bool(hypothesis.form) or hypothesis.by == CONDITION
    weaker = plain if needs_both and tested["p"] > tested["p_beyond"] else beyond
    changes = observed.budget_changes
    row = labels | tested | {"family": hypothesis.family, "se": plain.error, "smallest": smallest}
    row |= {"control": observed.control} | settling(weaker, smallest, family, either_way=True)
    return row | claims.at_budgets(
        beyond.value, lambda budget: estimand.where_known(changes[budget]) if changes else np.nan
    )
