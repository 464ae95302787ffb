"""Correlation with people's judgements."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from wuglab.analyses.agreement import WITHIN, Agreement
from wuglab.analyses.base import Analysis
from wuglab.analyses.effects import ALL, levels
from wuglab.analyses.hypotheses import BEYOND
from wuglab.analyses.verdicts import (
    alpha,
    intervals_over,
    main_condition,
    verdict,
    what_would_settle,
)
from wuglab.errors import NOWHERE, InputError, Problem
from wuglab.experiment.sampled_units import exact_rows
from wuglab.inference.verdict import NOT_SHOWN, SETTLING, SMALLEST, YES, judge
from wuglab.report import drawing
from wuglab.report.numbers import OUTCOMES, counted, interval
from wuglab.report.sections import Finding, Grid, Plot, Section
from wuglab.study.columns import EXPOSURE, OwnColumns, find_column
from wuglab.study.tables.values import ratings_in, without_missing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.design import Study
    from wuglab.study.settings import Resolved

_MOST_POINTS, _MOST_GROUPS = 3000, 24


@dataclass(frozen=True)
class People(Analysis):
    human: str = ""
    by: tuple[str, ...] = ()

    columns = {
        "correlations": f"condition group spearman ci_low ci_high n by outcome {BEYOND} {SETTLING} "
        "learned learned_low learned_high",
        "judgements": "condition learner item human outcome value",
    }
    families = {"correlations": ("condition", "by", "group")}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls(settings.human, settings.by) if settings.human else None

    def methods(self) -> str:
        return (
            f"Each item's outcome, averaged over seeds, was correlated with people's {self.human} "
            "by Spearman's rho, with Fieller's interval over the same units. Where the items "
            "differ in length, the test is of the partial correlation given length."
        )

    def check(self, study: "Study") -> Iterator[Problem]:
        try:
            column = find_column(self.human, study.items[0].extra, "human")
        except InputError as error:
            yield Problem(NOWHERE, str(error))
            return
        cells = without_missing(item.extra[column] for item in study.items)
        if ratings_in(cells) is None:
            odd = (
                i
                for i, cell in zip(study.items, cells, strict=True)
                if cell and not ratings_in([cell])
            )
            item = next(odd, None)
            text = f"human needs numbers in the column '{column}', all written in one way."
            yield (
                Problem(item.where, text, detail=f"'{item.extra[column]}'")
                if item
                else Problem(NOWHERE, text)
            )
        rated = [item for item, cell in zip(study.items, cells, strict=True) if cell]
        if len({_outcome(item.kind) for item in rated if item.split == "test"}) > 1:
            yield Problem(NOWHERE, "the rated rows have different outcomes. Rate rows of one kind.")
        if (
            OwnColumns(study).factor(self.human, "human").startswith(EXPOSURE)
            and not study.settings.learners
        ):
            yield Problem(NOWHERE, f"human would have no effect: no test row fills '{column}'.")

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        column = sample.columns.factor(self.human, "human")
        human = sample.rows[column].to_numpy(float, na_value=np.nan)
        if np.isnan(human).all():
            return {}
        outcome = _outcome(sample.items[sample.item_of[~np.isnan(human)][0]].kind)
        # A rating is of an item or of a learner, and the scores that share it are averaged.
        learners = np.array(sample.contrast.learners or [""], dtype=object)[sample.learner_of]
        own = np.array([item.learner for item in sample.items], dtype=object)[sample.item_of]
        of_learners = column.startswith(EXPOSURE)
        # A row may be written out again for each rater.
        same = [own, exact_rows(sample.items)[sample.item_of]]
        first_of_its_kind = sample.rows["item"].groupby(same).transform("min")
        rated = pd.DataFrame(
            {
                "learner": learners if of_learners else own,
                "item": 0 if of_learners else first_of_its_kind,
                "human": human,
            }
        )
        factors = [sample.columns.factor(typed, "by") for typed in self.by]
        groups = [("", ALL, np.arange(len(human)))]
        groups += [(f, named[f], some) for f in factors for named, some in levels(sample, [f])]
        rows, points = [], []
        for condition in sample.conditions:
            agreement = Agreement(sample, condition, outcome, rated)
            labels = {"condition": condition, "outcome": outcome}
            for by, group, places in groups:
                rows += [labels | {"by": by} | row for row in agreement.rows(group, places, not by)]
            points.append(agreement.points().assign(**labels))
        columns = [c for c in self.columns["correlations"].split() if not c.endswith("_holm")]
        return {
            "correlations": pd.DataFrame(rows, columns=columns).fillna({"limited_by": ""}),
            "judgements": pd.concat(points, ignore_index=True),
        }

    def section(self, results: "Results") -> Section | None:
        if (grid := correlation_grid(results)) is None:
            return None
        main = main_condition(results.correlations)
        points = results.judgements.query("condition == @main")
        outcome = OUTCOMES[points["outcome"].iloc[0]]

        def draw(ax: "Axes", rows: pd.DataFrame) -> None:
            shown = rows[:: len(rows) // _MOST_POINTS + 1]
            ax.plot(shown["human"], shown["value"], "o", color="C0", alpha=0.4, mew=0)
            ax.set(
                xlabel=f"People: {drawing.label(results.manifest['settings']['human'])}",
                ylabel=outcome,
            )

        plot = Plot(
            "people",
            f"Each rated item's outcome for '{main}', against people's.",
            draw,
            points,
            height=2,
        )
        return Section("Against people", "", [finding(results)], [plot], [grid])


def _outcome(kind: str) -> str:
    return {"probe": "similarity", "unpaired": "logprob"}.get(kind, "margin")


def finding(results: "Results") -> Finding:
    """Where each learner has items of its own, the claim is about the ranking within learners."""
    wanted = ["contrast", *People.columns["correlations"].split()]
    table = results.correlations.reindex(columns=wanted)
    main, group = main_condition(table), WITHIN if WITHIN in set(table["group"]) else ALL
    overall = table[(table["group"] == group) & (table["by"] == "")]
    own = overall[overall["condition"] == main]

    def said(rows: pd.DataFrame, columns: str = "spearman ci_low ci_high") -> str:
        return ", ".join(interval(*row) for row in rows[columns.split()].to_numpy()) or "undefined"

    shown = (own["p_beyond_holm"] < alpha(results)) & (own["beyond"] > 0)
    reach = own[["ci_high", "beyond_high"]].max(axis=1, skipna=False)
    found = judge(shown, reach, SMALLEST["spearman"])
    over = counted(int(own["n"].sum()), "learner" if group == WITHIN else "item")
    how = (
        "The mean of Spearman's correlation within"
        if group == WITHIN
        else "Spearman's correlation over"
    )
    opening = verdict(results, found)
    untaught = overall.loc[overall["condition"] == "untrained", "beyond_low"] > 0
    if (
        main == "trained"
        and opening == f"{YES}."
        and untaught.any()
        and not (own["learned_low"] > 0).all()
    ):
        opening = f"{YES}, but so do the untrained words."
    answer = f"{opening} {how} {over} is {said(own)}."
    if not results.has_older_intervals and (own["beyond"] != own["spearman"]).any():
        left = said(own.dropna(subset="beyond"), "beyond beyond_low beyond_high")
        answer += f" Without what length explains it is {left}, and the verdict is about that."
    for claim in own[found == NOT_SHOWN][:1].itertuples():
        answer += what_would_settle(claim)
    if main == "trained":
        start = overall[overall["condition"] == "untrained"]
        answer += f" For the untrained words it is {said(start)}."
        if (found == YES).any():
            adds = "adds" if (own["learned_low"] > 0)[found == YES].all() else "is not shown to add"
            left = said(own.dropna(subset="learned"), "learned learned_low learned_high")
            answer += (
                f" Learning {adds} to the agreement: for the change that it makes, it is {left}."
            )
    parts = table[(table["condition"] == main) & ~table["by"].isin(["", "learner"])]
    parts = parts[parts["group"].str.endswith(WITHIN) == (group == WITHIN)]
    if len(parts):
        answer += (
            " Within the levels of your columns its interval is above zero in "
            f"{(parts['ci_low'] > 0).sum()} of {len(parts)}."
        )
    return Finding("Do the outcomes go with people's judgements?", answer)


def correlation_grid(results: "Results") -> Grid | None:
    if not results.has("correlations"):
        return None
    table = results.correlations.query("by != 'learner'")
    table = table[table.groupby("by")["group"].transform("nunique") <= _MOST_GROUPS]
    conditions = list(table["condition"].unique())[:5]
    keys = ["contrast"] * (table["contrast"].nunique() > 1) + ["by", "group"]
    rows = []
    for labels, own in table.groupby(keys, sort=False):
        cells = {r.condition: interval(r.spearman, r.ci_low, r.ci_high) for r in own.itertuples()}
        rows.append(
            [*map(str, labels), *(cells.get(c, "") for c in conditions), str(own["n"].max())]
        )
    caption = f"Spearman's correlation with people, with {intervals_over(results)}."
    return Grid("correlations", caption, [*keys, *conditions, "n"], rows, len(keys))
