"""Accuracy in each condition, the differences between conditions, and whether words generalise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import claims, generalisation, verdicts
from wuglab.analyses.base import Analysis
from wuglab.analyses.verdicts import INTERVAL, accuracy_row
from wuglab.errors import NOWHERE, InputError, Problem
from wuglab.experiment.estimator import gain_range
from wuglab.inference.estimate import ACCURACY, STARTS, mean_of
from wuglab.inference.units import how_many, numbered
from wuglab.report import drawing
from wuglab.report.numbers import accuracy_cell, interval, number
from wuglab.report.paper import TABLE_1
from wuglab.report.sections import Grid, Plot, Section, by_contrast
from wuglab.study.columns import OwnColumns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.design import Study
    from wuglab.study.settings import Resolved


@dataclass(frozen=True)
class Accuracy(Analysis):
    confidence: float = 0.95
    null_draws: int = 1

    columns = {
        "summary": "condition accuracy ci_low ci_high chance n_seeds n_items seed_ci_low "
        "seed_ci_high n_draws",
        "categories": f"condition category {INTERVAL} n_items",
        "comparisons": f"condition baseline {claims.TESTED} outcome {claims.DOUBT} margin_low "
        f"{' '.join(claims.AT_BUDGETS)}",
        "units": "unit count",
    }
    families = {"comparisons": ("condition", "baseline")}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self:
        return cls(settings.confidence, settings.null_draws)

    def methods(self) -> str:
        draws = f" Null conditions were drawn {self.null_draws} times for each seed."
        return (
            f"Intervals are {self.confidence * 100:g}%, cluster-robust over each kind of sampled "
            "unit with a Student's t for each, and with a binomial floor for accuracies. Rows that "
            f"differ only in their novel words are one item.{draws * (self.null_draws > 1)} A gain "
            "is tested with Holm's correction across contrasts."
        )

    def check(self, study: "Study") -> Iterator[Problem]:
        columns = OwnColumns(study)
        for typed in study.settings.units:
            try:
                column = columns.factor(typed, "units")
            except InputError as error:
                yield Problem(NOWHERE, str(error))
                continue
            if not columns.is_filled(column):
                yield Problem(NOWHERE, f"units would have no effect: no row fills '{typed}'.")

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        rows = {"summary": _summary, "categories": _categories, "comparisons": _comparisons}
        rows["units"] = _units
        return {name: pd.DataFrame(list(make(sample))) for name, make in rows.items()}

    def section(self, results: "Results") -> Section | None:
        if (grid := accuracy_grid(results)) is None:
            return None
        conditions = list(results.summary["condition"].unique())
        caption = "Accuracy in each condition, with its interval."
        plot = Plot(
            "accuracy",
            caption + " The dotted line is chance." * _chance_is_baseline(results),
            lambda ax, rows: _draw(ax, rows, results, conditions),
            results.summary.dropna(subset="accuracy"),
            height=0.3 + 0.13 * len(conditions),
            overlays=True,
        )
        tables = [grid, *_category_grid(results), comparison_grid(results)]
        return Section("Accuracy", "", list(generalisation.findings(results)), [plot], tables)


def _chance(sample: "Sample") -> float:
    options = {"choice": len(sample.contrast.categories), "pair": 2}
    guess = np.array([1 / options.get(item.kind, np.nan) for item in sample.items])
    return float(sample.estimator.by_run(guess[None, sample.item_of])[0])


def _units(sample: "Sample") -> Iterator[dict[str, Any]]:
    estimator = sample.estimator
    counts: dict[str, int] = {}
    for unit in estimator.units:  # Exposures may stand again for each category.
        counts.setdefault(unit.name, how_many(numbered(unit.labels)))
    yield from ({"unit": name, "count": count} for name, count in counts.items())
    if estimator.random_starts:
        yield {"unit": STARTS, "count": sample.settings.seeds}


def _summary(sample: "Sample") -> Iterator[dict[str, Any]]:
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


def _categories(sample: "Sample") -> Iterator[dict[str, Any]]:
    judged = [item.category if item.is_judged else None for item in sample.items]
    labels = np.array(judged, dtype=object)
    for name in sample.conditions if "correct" in sample.measures else ():
        correct = sample.values(name, "correct")
        for category in (c for c in sample.contrast.categories if c in judged):
            where = (labels == category)[sample.item_of]
            found = sample.estimator.mean(correct, ACCURACY, where, sample.runs(name))
            row = {
                "condition": name,
                "category": category,
                "n_items": sample.estimator.n_items(where),
            }
            yield row | accuracy_row(found, len(correct))


def _comparisons(sample: "Sample") -> Iterator[dict[str, Any]]:
    """Each condition against chance, its baselines and frequency, paired by seed and item."""
    measure = sample.measures[0]
    for name in sample.conditions if measure == "correct" else ():
        yield _gain(sample, name, "chance", np.full((1, 1), _chance(sample)))
    for name, condition in sample.conditions.items():
        for baseline in (own for own in condition.baselines if own in sample.conditions):
            yield _gain(sample, name, baseline, sample.values(baseline, measure))
        if (as_frequent := sample.as_frequent(name, measure)) is not None:
            yield _gain(sample, name, claims.FREQUENCY, as_frequent)


def _gain(sample: "Sample", name: str, baseline: str, rival: np.ndarray) -> dict[str, Any]:
    estimator, measure, margin_low = sample.estimator, sample.measures[0], np.nan
    gains, scale = sample.values(name, measure) - rival, gain_range(measure, rival)
    is_condition = baseline in sample.conditions
    runs = (
        None
        if len(gains) > 1 or baseline == claims.FREQUENCY
        else sample.runs(name, *[baseline] * is_condition)
    )
    estimand = estimator.mean_of(gains, scale)
    found = estimand.estimate(gains, scale, runs)
    if measure == "correct" and is_condition and sample.conditions[name].question != "":
        margins = sample.values(name, "margin") - sample.values(baseline, "margin")
        in_margins = estimator.mean(margins, runs=runs)
        found, margin_low = claims.with_margins(found, in_margins), in_margins.low

    def change(budget: float) -> float:
        beyond = baseline == claims.FREQUENCY and not is_condition
        return estimand.where_known(sample.budget_change(name, measure, budget, beyond))

    smallest = claims.smallest_effect(measure, sample.settings.per_token)
    return (
        {"condition": name, "baseline": baseline, "outcome": claims.outcome_of(measure)}
        | claims.tested(found)
        | claims.doubt(found, smallest, sample.contrasts)
        | {"margin_low": margin_low}
        | claims.at_budgets(found.value, change)
    )


def _chance_is_baseline(results: "Results") -> bool:
    """A pair's known words can give it away, so that any vector scores far above a guess."""
    return not any(contrast["n_pairs"] for contrast in results.manifest["contrasts"])


def accuracy_grid(results: "Results") -> Grid | None:
    summary = results.summary.dropna(subset="accuracy")
    if summary.empty:
        return None
    caption = f"Accuracy, with {verdicts.intervals_over(results)}."
    grid = by_contrast("accuracy", caption, summary, ["condition"], accuracy_cell)
    contrasts = grid.header[1:]
    if results.has("other_exposures"):
        others = results.other_exposures.query("outcome == 'accuracy'").itertuples()
        cells = {r.contrast: interval(r.mean, r.mean_low, r.mean_high) for r in others}
        after = [row[0] for row in grid.rows].index("trained") + 1
        grid.rows.insert(
            after, ["trained, other exposures", *(cells.get(c, "") for c in contrasts)]
        )
    regions = summary[summary["condition"] == "region"].set_index("contrast")
    if results.manifest["study"]["papers_stimuli"] and len(regions) == len(contrasts):
        halves = (regions["seed_ci_high"] - regions["seed_ci_low"]) / 2
        ours = [_plus_minus(regions["accuracy"][name], halves[name]) for name in contrasts]
        theirs = [_plus_minus(*TABLE_1[name]) for name in contrasts]
        after = [row[0] for row in grid.rows].index("region") + 1
        grid.rows[after:after] = [["region, seeds alone", *ours], ["paper's Table 1", *theirs]]
    if _chance_is_baseline(results):
        chance = summary.groupby("contrast")["chance"].first()
        grid.rows.append(["chance", *(number(chance[contrast]) for contrast in contrasts)])
    return grid


def _plus_minus(value: float, half: float) -> str:
    return number(value) + ("" if pd.isna(half) else f" ±{number(half)}")


def _category_grid(results: "Results") -> Iterator[Grid]:
    if results.has("categories") and results.categories["category"].nunique() > 1:
        asked = [own["name"] for own in results.manifest["conditions"] if own["question"] != ""]
        table = results.categories.query("condition in @asked") if asked else results.categories
        table = table.sort_values("category", kind="stable")
        table = table.sort_values(
            "condition", key=lambda c: c.map([*asked, "untrained"].index), kind="stable"
        )
        caption = "Accuracy in each category. A contrast's accuracy is the mean of these."
        yield by_contrast("categories", caption, table, ["condition", "category"], accuracy_cell)


def comparison_grid(results: "Results") -> Grid:
    table, alpha = results.comparisons, verdicts.alpha(results)
    what = table["outcome"].iloc[0] if "outcome" in table and len(table) else "accuracy"
    return by_contrast(
        "comparisons",
        f"Differences in {what}, paired by seed and item. A star marks those that are reliable "
        "after Holm's correction across contrasts. 'frequency' is the start, made as frequent in "
        "ordinary text as the condition's words.",
        table[table["baseline"] != "chance"],
        ["condition", "baseline"],
        lambda r: (
            interval(r.difference, r.ci_low, r.ci_high, signed=True) + "*" * (r.p_holm < alpha)
        ),
        folded=True,
    )


def _draw(ax: "Axes", rows: pd.DataFrame, results: "Results", conditions: list[str]) -> None:
    drawing.dot_rows(ax, rows, "accuracy", "condition", conditions, by="contrast")
    drawing.accuracy_axis(ax)
    if _chance_is_baseline(results):
        ax.axvline(rows["chance"].iloc[0], color=drawing.GREY, lw=0.6, ls=":")
    contrast, *others = rows["contrast"].unique()
    if results.manifest["study"]["papers_stimuli"] and "region" in conditions and not others:
        (value, half), place = TABLE_1[contrast], conditions.index("region") + 0.4
        name = "Misra & Kim (2023), Table 1"
        ax.errorbar(value, place, xerr=half, fmt="s", color="C1", ms=2.5, lw=0.8, label=name)
