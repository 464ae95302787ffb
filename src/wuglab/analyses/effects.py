"""Results by the user's own columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import generalisation
from wuglab.analyses.accuracy import comparison_grid
from wuglab.analyses.base import Analysis
from wuglab.analyses.claims import bounds, outcome_of
from wuglab.analyses.factor_contrasts import CROSSED, level_name
from wuglab.analyses.verdicts import intervals_over
from wuglab.errors import NOWHERE, InputError, Problem
from wuglab.experiment.estimator import RANGES, Estimand, gain_range
from wuglab.report import drawing
from wuglab.report.numbers import OUTCOMES, interval
from wuglab.report.sections import Grid, Plot, Section
from wuglab.study.columns import OwnColumns
from wuglab.study.overlap import dev_like_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.design import Study
    from wuglab.study.settings import Resolved

ALL = "all"
_MOST_LEVELS = 48  # In a figure or a printed table. effects.csv has them all.
_SHOWN_CONDITIONS = 4
_GAIN = "gain from training"


@dataclass(frozen=True)
class Effects(Analysis):
    by: tuple[str, ...] = ()

    columns = {
        "effects": (
            "condition by level outcome mean ci_low ci_high n_items n_learners gain gain_low "
            "gain_high"
        )
    }

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self:
        return cls(settings.by)

    def methods(self) -> str:
        return f"Results are also given for each level of {', '.join(self.by)}." * bool(self.by)

    def check(self, study: "Study") -> Iterator[Problem]:
        try:
            factors = [OwnColumns(study).factor(typed, "by") for typed in self.by]
        except InputError as error:
            yield Problem(NOWHERE, str(error))
            return
        for typed, factor in zip(self.by, factors, strict=True):
            if not OwnColumns(study).is_filled(factor):
                yield Problem(
                    NOWHERE, f"by would have no effect: no test or train row fills '{typed}'."
                )
        typed_names = [typed for typed, name in OwnColumns(study).names.items() if name in factors]
        for contrast in study.contrasts if study.settings.selection == "dev" else ():
            yield from dev_like_test(contrast, typed_names)

    def applies(self, cell: "Cell") -> bool:
        return bool(self.by or cell.learner) or any(
            i.kind in ("unpaired", "probe") for i in cell.items("test")
        )

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        factors = [sample.columns.factor(typed, "by") for typed in self.by]
        ours = self.columns["effects"].split()
        groups = [({"by": ALL, "level": ALL}, np.arange(len(sample.item_of)))]
        for crossed in [[factor] for factor in factors] + ([factors] if factors[1:] else []):
            for values, places in levels(sample, crossed):
                labels = {"by": CROSSED.join(crossed), "level": CROSSED.join(values.values())}
                own = {"user_" * (name in ours) + name: value for name, value in values.items()}
                groups.append((labels | own, places))
        measures = dict.fromkeys([*sample.measures, *["logprob"] * ("margin" in sample.measures)])
        table = pd.DataFrame(row for m in measures for row in _means(sample, m, groups))
        order = list(sample.conditions)
        table = table.sort_values("condition", key=lambda c: c.map(order.index), kind="stable")
        return {"effects": table.fillna({name: "" for name in table if name not in ours})}

    def section(self, results: "Results") -> Section | None:
        if not (grids := effect_grids(results)):
            return None
        table = _capped(main_effects(results))
        outcome, several = table["outcome"].iloc[0], table["contrast"].nunique() > 1
        table = table[(table["by"] != ALL) | (table["by"].nunique() == 1)]
        names = table["level"] + ("  (" + table["by"] + ")").where(_repeated_levels(table), "")
        table = table.assign(name=names.where(table["by"] != ALL, ALL))

        def draw(ax: "Axes", rows: pd.DataFrame) -> None:
            drawing.dot_rows(ax, rows, "mean", "name", list(table["name"].unique()), by="condition")
            ax.set_xlabel(OUTCOMES[outcome])

        height = 0.3 + min(0.24 * table["name"].nunique(), 8)
        caption = f"{OUTCOMES[outcome]} at each level, with its interval."
        plot = Plot("effects", caption, draw, table, "contrast" if several else None, height)
        tables = grids if outcome == "accuracy" else [*grids, comparison_grid(results)]
        title = "By your columns" if results.manifest["settings"]["by"] else "Outcomes"
        findings = [] if outcome == "accuracy" else list(generalisation.findings(results))
        return Section(title, "", findings, [plot], tables)


def _means(
    sample: "Sample", measure: str, groups: list[tuple[dict[str, str], np.ndarray]]
) -> Iterator[dict[str, Any]]:
    """Each group's mean in each condition, and its gain over the untrained words."""
    values = {condition: sample.values(condition, measure) for condition in sample.conditions}
    start, scale = values["untrained"], RANGES[measure]
    gains, gain_scale = (
        {name: own - start for name, own in values.items()},
        gain_range(measure, start),
    )
    runs = {condition: sample.runs(condition) for condition in values}
    strata = sample.estimator.strata(scale)
    for labels, places in groups:
        if not len(scored := places[~np.isnan(start[0, places])]):
            continue
        estimand = Estimand(sample.estimator, scored, strata)
        counts = {"n_items": sample.estimator.n_items(scored)}
        counts["n_learners"] = len(np.unique(sample.learner_of[scored]))
        for condition, own in values.items():
            found = estimand.estimate(own, scale, runs[condition])
            row: dict[str, Any] = {"condition": condition, "outcome": outcome_of(measure)}
            row |= {"mean": found.value, **bounds(found), **counts}
            row |= dict.fromkeys(["gain", "gain_low", "gain_high"], np.nan)
            if condition != "untrained":
                gain = estimand.estimate(gains[condition], gain_scale)
                row |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
            yield labels | row


def levels(sample: "Sample", factors: list[str]) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    """Each combination of the factors' values that some score has, and those scores' places."""
    rows = sample.rows[factors]
    for values, places in rows.groupby(factors, observed=True).indices.items():
        values = values if isinstance(values, tuple) else (values,)
        texts = list(map(level_name, values))
        if not {"", "NA"} & set(texts):
            yield dict(zip(factors, texts, strict=True)), places


def _repeated_levels(table: pd.DataFrame) -> pd.Series:
    """A level needs its column's name where there are several columns."""
    return pd.Series(table["by"].nunique() > 1, table.index) & ~table["by"].str.contains(CROSSED)


def main_effects(results: "Results") -> pd.DataFrame:
    """The rows of the study's main outcome, in its main conditions."""
    table = results.effects
    table = table[table["outcome"] == table["outcome"].iloc[0]]
    if "conditions" not in results.manifest:
        return table
    asked = [own["name"] for own in results.manifest["conditions"] if own["question"] != ""]
    return table[table["condition"].isin(["untrained", *asked[: _SHOWN_CONDITIONS - 1]])]


def _capped(table: pd.DataFrame) -> pd.DataFrame:
    counts = table.groupby("by")["level"].transform("nunique")
    return table[counts <= _MOST_LEVELS]


def effect_grids(results: "Results") -> list[Grid]:
    if not results.has("effects"):
        return []
    grids, conditions = [], list(main_effects(results)["condition"].unique())
    shown = [*conditions[:2], *[_GAIN] * ("trained" in conditions), *conditions[2:]]
    table = results.effects[results.effects["condition"].isin(conditions)]
    keys = ["contrast"] * (table["contrast"].nunique() > 1) + ["by", "level"]
    for place, (outcome, own) in enumerate(table.groupby("outcome", sort=False)):
        if outcome == "accuracy" and (own["by"] == ALL).all():
            return []  # The table of accuracy has said it.
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        digits = 3 if outcome == "similarity" else 2
        for row in _capped(own).itertuples():
            cells = rows.setdefault(tuple(getattr(row, key) for key in keys), {})
            cells[row.condition] = interval(row.mean, row.ci_low, row.ci_high, digits=digits)
            if row.condition == "trained":
                cells[_GAIN] = interval(row.gain, row.gain_low, row.gain_high, True, digits)
        body = [[*labels, *(cells.get(c, "") for c in shown)] for labels, cells in rows.items()]
        per_token = " per token" * (
            results.manifest["settings"]["per_token"] and outcome in ("logprob", "margin")
        )
        caption = f"{OUTCOMES[str(outcome)]}{per_token}, with {intervals_over(results)}."
        if len(_capped(own)) < len(own):
            caption += f" Columns with more than {_MOST_LEVELS} levels are in effects.csv alone."
        name = "effects" if not place else f"effects_{outcome}"
        grids.append(Grid(name, caption, [*keys, *shown], body, len(keys), folded=place > 0))
    return grids
