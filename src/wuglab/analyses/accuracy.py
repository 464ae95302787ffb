"""Accuracy in each condition, the differences between conditions, and whether words generalise."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses import accuracy_report
from wuglab.contract import FREQUENCY, KNOWN, REPETITION, Analysis, Sample, StoredResults, claims
from wuglab.contract.claims import INTERVAL, accuracy_row
from wuglab.contract.sections import Section
from wuglab.contract.statistics import ACCURACY, STARTS, gain_range, how_many, mean_of, numbered
from wuglab.contract.study import OwnColumns, Problem, Study


class Accuracy(Analysis):
    columns = {
        "summary": "condition accuracy ci_low ci_high chance n_seeds n_items seed_ci_low "
        "seed_ci_high n_draws",
        "categories": f"condition category {INTERVAL} n_items",
        "comparisons": f"condition baseline {claims.TESTED} outcome {claims.UNCERTAINTY} "
        f"margin_low {' '.join(claims.AT_BUDGETS)}",
        "units": "unit count",
    }
    families = {"comparisons": ("condition", "baseline")}

    def methods_in(self, results: StoredResults) -> str:
        return accuracy_report.methods(results)

    def check(self, study: Study) -> Iterator[Problem]:
        return OwnColumns(study).problems_with(study.settings.units, "units")

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        rows = {"summary": _summary, "categories": _categories, "comparisons": _comparisons}
        rows["units"] = _units
        return {name: pd.DataFrame(list(make(sample))) for name, make in rows.items()}

    def section(self, results: StoredResults) -> Section | None:
        return accuracy_report.section(results)


def _chance(sample: Sample) -> float:
    options = {"choice": len(sample.contrast.categories), "pair": 2}
    guess = np.array([1 / options.get(item.kind, np.nan) for item in sample.items])[sample.item_of]
    if (is_answer := np.array([item.is_answer for item in sample.items])[sample.item_of]).any():
        guess = np.where(is_answer, 1 / sample.forms.count, guess)
    return float(sample.estimator.by_run(guess[None])[0])


def _units(sample: Sample) -> Iterator[dict[str, Any]]:
    estimator = sample.estimator
    counts: dict[str, int] = {}
    for unit in estimator.units:  # Exposures may stand again for each category.
        counts.setdefault(unit.name, how_many(numbered(unit.labels)))
    yield from ({"unit": name, "count": count} for name, count in counts.items())
    if estimator.random_starts:
        yield {"unit": STARTS, "count": sample.settings.seeds}
    if any(map(sample.is_spelled, sample.conditions)):
        yield {"unit": "sets of spellings", "count": sample.settings.seeds}


def _summary(sample: Sample) -> Iterator[dict[str, Any]]:
    estimator = sample.estimator
    for name in sample.conditions:
        seeds, values = len(sample.seeds(name)), sample.values(name, sample.measures[0])
        row: dict[str, Any] = dict.fromkeys(Accuracy.columns["summary"].split(), np.nan)
        row |= {"condition": name, "n_seeds": seeds, "n_draws": seeds * sample.draws(name)}
        row["n_items"] = estimator.n_items(~np.isnan(values[0]))
        if "correct" in sample.measures:
            alone = mean_of(estimator.by_run(values), STARTS, sample.settings.confidence)
            row |= accuracy_row(estimator.accuracy(values, sample.runs(name)), seeds)
            row["seed_ci_low"], row["seed_ci_high"] = np.clip([alone.low, alone.high], 0, 1)
            row["chance"] = _chance(sample)
        yield row


def _categories(sample: Sample) -> Iterator[dict[str, Any]]:
    judged = [item.category if item.is_judged else None for item in sample.items]
    labels = np.array(judged, dtype=object)
    for name in sample.conditions if "correct" in sample.measures else ():
        correct = sample.values(name, "correct")
        for category in (c for c in sample.contrast.categories if c in judged):
            where = (labels == category)[sample.item_of]
            accuracy = sample.estimator.mean(correct, ACCURACY, where, sample.runs(name))
            row = {"condition": name, "category": category} | accuracy_row(accuracy, len(correct))
            yield row | {"n_items": sample.estimator.n_items(where)}


def _comparisons(sample: Sample) -> Iterator[dict[str, Any]]:
    """Each condition against chance, its baselines and the controls, paired by seed and item."""
    measure = sample.measures[0]
    if measure == "probability":  # One form's gain is another's loss. `tests` has the changes.
        return
    for name in sample.conditions if measure == "correct" else ():
        yield _gain(sample, name, "chance", np.full((1, 1), _chance(sample)))
    for name, condition in sample.conditions.items():
        for baseline in (rival for rival in condition.baselines if rival in sample.conditions):
            yield _gain(sample, name, baseline, sample.values(baseline, measure))
        is_judged = condition.question != "" or name == KNOWN
        if is_judged and (matched := sample.as_frequent(name, measure)) is not None:
            yield _gain(sample, name, FREQUENCY, matched)
        if condition.question != "" and (repeated := sample.by_repetition(name)) is not None:
            yield _gain(sample, name, REPETITION, repeated)


def _gain(sample: Sample, name: str, baseline: str, rival: np.ndarray) -> dict[str, Any]:
    estimator, measure, margin_low = sample.estimator, sample.measures[0], np.nan
    gains, scale = sample.values(name, measure) - rival, gain_range(measure, rival)
    is_condition = baseline in sample.conditions
    compared = [name, baseline] if is_condition else [name]
    runs = sample.runs(*compared)
    # These baselines have seeds, even if the words do not.
    if len(gains) > 1 or baseline in (FREQUENCY, REPETITION):
        runs = runs or None
    estimand = estimator.mean_of(gains, scale)
    gain = estimand.estimate(gains, scale, runs)
    if is_condition and sample.conditions[name].question != "":
        gain, margin_low = claims.with_luck(gain, sample, name, baseline, measure)

    def change(budget: float) -> float:
        beyond = baseline == FREQUENCY and not is_condition
        moved = estimand.where_known(sample.budget_change(name, measure, budget, beyond))
        # What repetition would score rises along with the real score, so no rise is credited.
        return float(np.minimum(moved, 0)) if baseline == REPETITION else moved

    smallest = claims.smallest_effect(measure, sample.settings.per_token)
    row = {"condition": name, "baseline": baseline, "outcome": claims.outcome_of(measure)}
    row |= claims.claim_row(gain, smallest, sample.contrasts)
    return row | {"margin_low": margin_low} | claims.at_budgets(gain.value, change)
