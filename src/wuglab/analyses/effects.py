"""Results by the user's own columns."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import (
    KNOWN,
    MAIN,
    START,
    Analysis,
    Cell,
    Sample,
    StoredResults,
    drawing,
    gains,
)
from wuglab.contract.claims import bounds, outcome_of
from wuglab.contract.gains import comparison_grid
from wuglab.contract.numbers import ALL, CROSSED, in_order, interval, listed
from wuglab.contract.piece import run_setting
from wuglab.contract.sections import Axes, Grid, Plot, Section
from wuglab.contract.statistics import RANGES, Estimand, gain_range
from wuglab.contract.study import OwnColumns, Problem, Study, dev_like_test
from wuglab.contract.verdicts import asked_about, outcome_label, with_intervals

_MOST_LEVELS = 48  # In a figure or a printed table. effects.csv has them all.
_SHOWN_CONDITIONS = 4
_MOST_ROWS_OPEN = 24  # A longer table is folded.
_GAIN = "gain from training"
Groups = list[tuple[dict[str, str], np.ndarray]]  # Each has its labels, and its scores' places.


class Effects(Analysis):
    """Each outcome's mean at each level of the study's columns `by`."""

    by: tuple[str, ...] = run_setting()

    columns = {
        "effects": "condition by level outcome mean ci_low ci_high n_items n_learners gain "
        "gain_low gain_high"
    }

    def methods(self) -> str:
        return ""

    def check(self, study: Study) -> Iterator[Problem]:
        columns = OwnColumns(study)
        if problems := list(columns.problems_with(self.by, "by")):
            yield from problems
            return
        factors = [columns.factor(typed, "by") for typed in self.by]
        typed_names = [typed for typed, name in columns.names.items() if name in factors]
        for contrast in study.contrasts if study.settings.selection != "last" else ():
            yield from dev_like_test(contrast, typed_names)

    def applies(self, cell: Cell) -> bool:
        return bool(self.by or cell.learner) or not all(i.is_judged for i in cell.items("test"))

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        factors = [sample.columns.factor(typed, "by") for typed in self.by]
        ours = self.columns["effects"].split()
        groups = [({"by": ALL, "level": ALL}, np.arange(len(sample.item_of)))]
        for crossed in [[factor] for factor in factors] + ([factors] if factors[1:] else []):
            for values, places in sample.levels(crossed):
                labels = {"by": CROSSED.join(crossed), "level": CROSSED.join(values.values())}
                factor_of = {f"user_{n}" if n in ours else n: level for n, level in values.items()}
                groups.append((labels | factor_of, places))
        rows = (_means(sample, m, _telling(sample, m, groups)) for m in sample.all_measures)
        table = pd.DataFrame(chain.from_iterable(rows))
        table = in_order(table, "condition", list(sample.conditions))
        return {"effects": table.fillna({name: "" for name in table if name not in ours})}

    def section(self, results: StoredResults) -> Section | None:
        if not (grids := effect_grids(results)):
            return None
        if results.has("preferences"):  # That section has said what matters.
            return Section("Outcomes", tables=grids)
        table = _capped(main_effects(results))
        outcome, several = table["outcome"].iloc[0], table["contrast"].nunique() > 1
        table = table[(table["by"] != ALL) | (table["by"].nunique() == 1)]
        names = table["level"] + (" (" + table["by"] + ")").where(_repeated_levels(table), "")
        table = table.assign(name=names.where(table["by"] != ALL, "all items"))
        label = outcome_label(outcome, results)

        def draw(ax: Axes, rows: pd.DataFrame) -> None:
            drawing.dot_rows(ax, rows, "mean", "name", list(table["name"].unique()), by="condition")
            ax.set_xlabel(label)

        height = 0.3 + min(0.24 * table["name"].nunique(), 8)
        levels = " at each level" if (table["by"] != ALL).any() else ""
        caption = f"{label}{levels}{with_intervals(results, table)}."
        panels, is_second = "contrast" if several else None, _is_second_to_another(results)
        plot = Plot("effects", caption, draw, table, panels, height, folded=is_second)
        tables = grids if outcome == "accuracy" else [*grids, comparison_grid(results)]
        by = results.manifest["settings"]["by"]
        title = f"By {listed(by)}" if by else "Outcomes"
        findings = [] if outcome == "accuracy" else list(gains.findings(results))
        return Section(title, "", findings, [plot], tables)


def _is_second_to_another(results: StoredResults) -> bool:
    """Whether the same scores have a figure that is nearer to the study's question."""
    return results.has("carry_over") or results.has("correlations")


def _telling(sample: Sample, measure: str, groups: Groups) -> Groups:
    """Over all of an item's alternatives, the mean share is the same whatever the model does."""
    if measure != "probability" or sample.forms.count.max() == 1:
        return groups
    named = {name for labels, _ in groups for name in labels["by"].split(CROSSED)} & {*sample.rows}
    within = {name for name in named if sample.forms.varies_within_items(sample.rows[name])}
    return [group for group in groups if within & {*group[0]["by"].split(CROSSED)}]


def _means(sample: Sample, measure: str, groups: Groups) -> Iterator[dict[str, Any]]:
    """Each group's mean in each condition, and its gain over the untrained words."""
    values = {condition: sample.values(condition, measure) for condition in sample.conditions}
    start, scale = values[START], RANGES[measure]
    gains = {name: scores - start for name, scores in values.items()}
    gain_scale = gain_range(measure, start)
    runs = {condition: sample.runs(condition) for condition in values}
    strata = sample.estimator.strata(scale)
    for labels, places in groups:
        if not len(scored := places[~np.isnan(start[0, places])]):
            continue
        estimand = Estimand(sample.estimator, scored, strata)
        counts = {"n_items": sample.estimator.n_items(scored)}
        counts["n_learners"] = len(np.unique(sample.learner_of[scored]))
        for condition, scores in values.items():
            mean = estimand.estimate(scores, scale, runs[condition])
            row: dict[str, Any] = {"condition": condition, "outcome": outcome_of(measure)}
            row |= {"mean": mean.value, **bounds(mean), **counts}
            row |= dict.fromkeys(["gain", "gain_low", "gain_high"], np.nan)
            if condition != START:
                gain = estimand.estimate(gains[condition], gain_scale, runs[condition] or None)
                row |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
            yield labels | row


def _repeated_levels(table: pd.DataFrame) -> pd.Series:
    """A level needs its column's name where there are several columns."""
    return pd.Series(table["by"].nunique() > 1, table.index) & ~table["by"].str.contains(CROSSED)


def main_effects(results: StoredResults) -> pd.DataFrame:
    """The rows of the study's main outcome, in its main conditions."""
    table = results.effects
    table = table[table["outcome"] == table["outcome"].iloc[0]]
    asked = asked_about(results)[: None if results.is_sweep else _SHOWN_CONDITIONS - 1]
    starts = [c["start"] for c in results.manifest["conditions"] if c["name"] in asked]
    return table[table["condition"].isin([START, KNOWN, *asked, *starts])]


def _capped(table: pd.DataFrame) -> pd.DataFrame:
    counts = table.groupby("by")["level"].transform("nunique")
    return table[counts <= _MOST_LEVELS]


def effect_grids(results: StoredResults) -> list[Grid]:
    if not results.has("effects"):
        return []
    grids, conditions = [], list(main_effects(results)["condition"].unique())
    shown = [*conditions[:2], _GAIN, *conditions[2:]] if MAIN in conditions else conditions
    table = results.effects[results.effects["condition"].isin(conditions)]
    keys = ["contrast", "by", "level"] if table["contrast"].nunique() > 1 else ["by", "level"]
    for place, (outcome, means) in enumerate(table.groupby("outcome", sort=False)):
        if outcome == "accuracy" and (means["by"] == ALL).all():
            return []  # The table of accuracy has said it.
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        digits = 3 if outcome == "similarity" else 2
        for row in _capped(means).itertuples():
            cells = rows.setdefault(tuple(getattr(row, key) for key in keys), {})
            cells[row.condition] = interval(row.mean, row.ci_low, row.ci_high, digits=digits)
            if row.condition == MAIN:
                cells[_GAIN] = interval(row.gain, row.gain_low, row.gain_high, True, digits)
        body = [[*labels, *(cells.get(c, "") for c in shown)] for labels, cells in rows.items()]
        caption = f"{outcome_label(str(outcome), results)}{with_intervals(results, means)}."
        if len(_capped(means)) < len(means):
            caption += f" Columns with more than {_MOST_LEVELS} levels are in effects.csv alone."
        if results.has("preferences") and not results.manifest["settings"]["options"]:
            caption += f" It is that of '{results.preferences['form'].iloc[0]}'."
        is_folded = place > 0 or results.has("preferences") or len(body) > _MOST_ROWS_OPEN
        name = "effects" if not place else f"effects_{outcome}"
        grids.append(Grid(name, caption, [*keys, *shown], body, len(keys), is_folded))
    return grids
