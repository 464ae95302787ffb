"""Accuracy in each condition, the differences between conditions, and whether words generalise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import verdicts
from wuglab.analyses.base import Analysis
from wuglab.analyses.intrusion import damage
from wuglab.analyses.verdicts import INTERVAL, accuracy_row, bounds
from wuglab.errors import first_few
from wuglab.report import drawing
from wuglab.report.numbers import accuracy_cell, interval, number
from wuglab.report.paper import TABLE_1
from wuglab.report.sections import Finding, Grid, Plot, Section, by_contrast
from wuglab.statistics import seed_estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

_SMALL_GAIN = 0.1  # An interval that stays under this refutes a gain.
_CEILING = 0.9


@dataclass(frozen=True)
class Accuracy(Analysis):
    confidence: float = 0.95
    resamples: int = 2000
    null_draws: int = 1
    has_learners: bool = False

    columns = {
        "summary": "condition accuracy ci_low ci_high chance n_seeds n_items seed_ci_low "
        "seed_ci_high n_draws",
        "categories": f"condition category {INTERVAL} n_items",
        "comparisons": "condition baseline difference ci_low ci_high p p_holm outcome",
    }
    families = {"comparisons": ("condition", "baseline")}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self:
        s = settings
        return cls(s.confidence, s.resamples, s.null_draws, bool(s.learners))

    def methods(self) -> str:
        how = (
            "cluster-robust over learners and items"
            if self.has_learners
            else "over both seeds and items: Student's t on the crossed-effects standard error, "
            f"shaped by {self.resamples} bootstrap resamples"
        )
        draws = f" Null conditions were drawn {self.null_draws} times for each seed."
        return (
            f"Intervals are {self.confidence * 100:g}%, {how}, with a binomial floor for "
            f"accuracies.{draws * (self.null_draws > 1)} Learning is tested as a gain over the "
            "untrained vectors, with Holm's correction across contrasts."
        )

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        rows = {"summary": _summary, "categories": _categories, "comparisons": _comparisons}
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
        return Section("Accuracy", "", list(_findings(results)), [plot], tables)


def _chance(sample: "Sample") -> float:
    options = {"choice": len(sample.contrast.categories), "pair": 2}
    guess = np.array([1 / options.get(item.kind, np.nan) for item in sample.items])
    return float(sample.estimator.by_seed(guess[None, sample.item_of])[0])


def _summary(sample: "Sample") -> Iterator[dict[str, Any]]:
    for name in sample.conditions:
        seeds = len(sample.seeds(name))
        row: dict[str, Any] = dict.fromkeys(Accuracy.columns["summary"].split(), np.nan)
        row |= {"condition": name, "n_seeds": seeds, "n_draws": seeds * sample.draws(name)}
        row["n_items"] = len(sample.items)
        if "correct" in sample.measures:
            correct = sample.values(name, "correct")
            alone = seed_estimate(sample.estimator.by_seed(correct), sample.settings.confidence)
            row |= accuracy_row(sample.estimator.accuracy(correct), seeds)
            row["seed_ci_low"], row["seed_ci_high"] = np.clip([alone.low, alone.high], 0, 1)
            row["n_items"] = sum(item.is_judged for item in sample.items)
            row["chance"] = _chance(sample)
        yield row


def _categories(sample: "Sample") -> Iterator[dict[str, Any]]:
    judged = [item.category if item.is_judged else None for item in sample.items]
    labels = np.array(judged, dtype=object)
    for name in sample.conditions if "correct" in sample.measures else ():
        correct = sample.values(name, "correct")
        for category in (c for c in sample.contrast.categories if c in judged):
            found = sample.estimator.accuracy(correct, (labels == category)[sample.item_of])
            row = {"condition": name, "category": category, "n_items": judged.count(category)}
            yield row | accuracy_row(found, len(correct))


def _comparisons(sample: "Sample") -> Iterator[dict[str, Any]]:
    """Each condition against chance, and against its baselines, paired by seed and item."""
    measure, estimator = sample.measures[0], sample.estimator
    outcome = "accuracy" if measure == "correct" else measure
    for name in sample.conditions if measure == "correct" else ():
        found, chance = estimator.accuracy(sample.values(name, measure)), _chance(sample)
        row = {"difference": found.value, **bounds(found)}
        row = {key: value - chance for key, value in row.items()} | {"p": found.p(chance)}
        yield {"condition": name, "baseline": "chance", "outcome": outcome, **row}
    for name, condition in sample.conditions.items():
        for baseline in (own for own in condition.baselines if own in sample.conditions):
            values = sample.values(name, measure), sample.values(baseline, measure)
            found = (
                estimator.gain(*values)
                if measure == "correct"
                else estimator.mean(values[0] - values[1])
            )
            row = {"difference": found.value, **bounds(found), "p": found.p(0)}
            yield {"condition": name, "baseline": baseline, "outcome": outcome, **row}


def _chance_is_baseline(results: "Results") -> bool:
    """A pair's known words can give it away, so that any vector scores far above a guess."""
    return not any(contrast["n_pairs"] for contrast in results.manifest["contrasts"])


def _findings(results: "Results") -> Iterator[Finding]:
    conditions = results.manifest["conditions"]
    nulls = {own["name"] for own in conditions if own["is_null"]}
    for own in (own for own in conditions if own["question"] != ""):
        found = {b: verdicts.gains(results, own["name"], b) for b in own["baselines"]}
        found = {baseline: gains for baseline, gains in found.items() if len(gains)}
        tested = {b: gains for b, gains in found.items() if b in nulls} or dict(
            list(found.items())[:1]
        )
        if tested:
            rivals = " and ".join(f"'{baseline}'" for baseline in tested)
            question = own["question"] or f"Does '{own['name']}' do better than {rivals}?"
            yield Finding(question, _answer(results, own["name"], tested))


def _answer(results: "Results", condition: str, tested: Mapping[str, pd.DataFrame]) -> str:
    stacked = pd.concat(tested.values())
    stacked["refuted"] = (stacked["ci_high"] < _SMALL_GAIN) | (stacked["difference"] <= 0)
    contrasts = stacked.groupby(level=0, sort=False)
    holds, refuted, fails = (
        contrasts["holds"].all(),
        contrasts["refuted"].any(),
        contrasts["fails"].any(),
    )
    means = {
        name: verdicts.mean_accuracy(results, name, holds.index) for name in (condition, *tested)
    }
    against = " and ".join(f"{number(means[name])} for '{name}'" for name in tested)
    answer = (
        f"{verdicts.verdict(holds, refuted)} '{condition}' scores {number(means[condition])}, "
        f"against {against}. The gain is reliable in {verdicts.share_of(holds)}."
    )
    if fails.any():
        answer += f" It is reliably worse in {first_few(list(fails.index[fails]))}."
    elif holds.any() and not holds.all():
        answer += f" It is not in {first_few(list(holds.index[~holds]))}."
    if means.get("untrained", 0) > _CEILING:
        answer += " These items can be got right without learning, so they cannot show it."
    if holds.any() and results.has("categories"):
        own = results.categories.query("condition == @condition")
        if len(own) > len(holds):
            worst = own.loc[own["accuracy"].idxmin()]
            where = f" in {worst['contrast']}" * (len(holds) > 1)
            answer += (
                f" The weakest category is {worst['category']}{where}, at "
                f"{number(worst['accuracy'])}."
            )
    if damage(results, [condition]):
        answer += " But these words have damaged the model (see below), so the scores may mislead."
    return answer


def accuracy_grid(results: "Results") -> Grid | None:
    summary = results.summary.dropna(subset="accuracy")
    if summary.empty:
        return None
    over = "learners" if results.manifest["settings"].get("learners") else "seeds"
    caption = f"Accuracy, with {verdicts.level(results)} intervals over {over} and items."
    grid = by_contrast("accuracy", caption, summary, ["condition"], accuracy_cell)
    contrasts = grid.header[1:]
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
        "after Holm's correction across contrasts.",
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
