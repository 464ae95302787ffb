"""How much of the minimal pairs' margins is only their difference in length."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.verdicts import main_condition
from wuglab.report.numbers import number
from wuglab.report.sections import Finding, Grid, Section
from wuglab.study.design import Item

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results


@dataclass(frozen=True)
class Length(Analysis):
    columns = {
        "length": "condition n_pairs n_shorter margin length_margin accuracy accuracy_per_token"
    }

    def applies(self, cell: "Cell") -> bool:
        pairs = [item for item in cell.items("test") if item.kind == "pair"]
        return bool(pairs) and cell.rules.scope(pairs[0]) == "sentence" and not cell.rules.per_token

    def tables(self, cell: "Cell") -> Tables:
        """Over the pairs of unequal length. Each extra token is taken to cost the pair's mean."""
        extra = np.array([_extra_tokens(cell, item) for item in cell.items("test")])
        rows = []
        for name in cell.conditions if extra.any() else ():
            found, more = cell.outcome(name)[:, extra != 0], extra[extra != 0]
            good, bad = found.n_tokens, found.n_tokens + more
            cost = -(found.logprob + found.logprob_other) / (good + bad)
            rows.append(
                {
                    "condition": name,
                    "n_pairs": len(more),
                    "n_shorter": int((more > 0).sum()),
                    "margin": found.margin.mean(),
                    "length_margin": (cost * more).mean(),
                    "accuracy": found.correct.mean(),
                    "accuracy_per_token": (found.logprob / good > found.logprob_other / bad).mean(),
                }
            )
        return pd.DataFrame(rows)

    def section(self, results: "Results") -> Section | None:
        if not results.has("length"):
            return None
        numbers = self.columns["length"].split()[1:]
        table = results.length.groupby(["contrast", "condition"], sort=False)[numbers].mean()
        table = table.astype({"n_pairs": int, "n_shorter": int}).reset_index()
        main = table[table["condition"] == main_condition(table)]
        pairs, means = main["n_pairs"].sum(), np.average(main[numbers], 0, main["n_pairs"])
        mean = dict(zip(numbers, means, strict=True))
        answer = (
            f"In {pairs} of the pairs the two sentences differ in tokens, and in "
            f"{main['n_shorter'].sum()} the good one is shorter. Their mean margin is "
            f"{number(mean['margin'], signed=True)} nats, of which length alone would give about "
            f"{number(mean['length_margin'], signed=True)}. Their accuracy is "
            f"{number(mean['accuracy'])}, and per token {number(mean['accuracy_per_token'])}."
        )
        caption = "The pairs of unequal length. Each extra token is taken to cost its pair's mean."
        grid = Grid.of("length", caption, table)
        return Section(
            "Length", "", [Finding("How much of the margins is length?", answer)], tables=[grid]
        )


def _extra_tokens(cell: "Cell", item: Item) -> int:
    """How many more tokens a pair's bad sentence has."""
    if item.kind != "pair":
        return 0
    good, bad = (cell.builder.in_context(item, line)[0].ids for line in cell.builder.options(item))
    return len(bad) - len(good)
