"""How much of the minimal pairs' margins is only their difference in length."""

import numpy as np
import pandas as pd

from wuglab.contract import START, Analysis, Cell, StoredResults, Tables
from wuglab.contract.numbers import number
from wuglab.contract.sections import Grid, Section
from wuglab.contract.verdicts import main_condition


class Length(Analysis):
    columns = {
        "length": "condition n_pairs n_shorter margin length_margin accuracy accuracy_per_token"
    }

    def applies(self, cell: Cell) -> bool:
        sums_sentences = cell.settings.score != "words" and not cell.settings.per_token
        return sums_sentences and any(item.kind == "pair" for item in cell.items("test"))

    def tables(self, cell: Cell) -> Tables:
        """Over the pairs of unequal length. Each extra token is taken to cost the pair's mean."""
        is_pair = [item.kind == "pair" for item in cell.items("test")]
        extra = np.where(is_pair, cell.outcome(START).extra_tokens[0], 0).astype(int)
        rows = []
        for name in cell.conditions if extra.any() else ():
            outcome, more = cell.outcome(name)[:, extra != 0], extra[extra != 0]
            good, bad = outcome.n_tokens, outcome.n_tokens + more
            cost = -(outcome.logprob + outcome.logprob_other) / (good + bad)
            per_token = outcome.logprob / good > outcome.logprob_other / bad
            means = [
                values.mean()
                for values in (outcome.margin, cost * more, outcome.correct, per_token)
            ]
            rows.append((name, len(more), int((more > 0).sum()), *means))
        return pd.DataFrame(rows, columns=self.columns["length"].split())

    def section(self, results: StoredResults) -> Section:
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
        return Section("Length", "", [("How much of the margins is length?", answer)], [], [grid])
