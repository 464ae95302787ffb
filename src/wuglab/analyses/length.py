"""How much of the margins is only a difference in length."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.contract import START, Analysis, Cell, StoredResults, Tables
from wuglab.contract.numbers import counted, number
from wuglab.contract.sections import Grid, Section
from wuglab.contract.study import Item, alternatives
from wuglab.contract.vectors import Outcome, judged_per_token
from wuglab.contract.verdicts import main_condition

_HEADERS = {
    "n_pairs": "items",
    "n_shorter": "with the first shorter",
    "length_margin": "margin from length",
    "accuracy_per_token": "accuracy per token",
}


class Length(Analysis):
    columns = {
        "length": "condition n_pairs n_shorter margin length_margin accuracy accuracy_per_token"
    }

    def applies(self, cell: Cell) -> bool:
        sums_sentences = cell.settings.score != "words" and not cell.settings.per_token
        return sums_sentences and any(item.bad or item.is_answer for item in cell.items("test"))

    def tables(self, cell: Cell) -> Tables:
        """Over the items of unequal length. Each extra token is taken to cost the item's mean."""
        items = cell.items("test")
        has_rivals = [bool(item.bad) or item.is_answer for item in items]
        extra = np.where(has_rivals, cell.outcome(START).extra_tokens[0], 0)
        rows = []
        for name in cell.conditions if extra.any() else ():
            whole = cell.outcome(name)
            outcome, more = whole[:, extra != 0], _more_in_best_rival(whole, items)[:, extra != 0]
            cost = -(outcome.logprob + outcome.logprob_other) / (2 * outcome.n_tokens + more)
            per_token = judged_per_token(whole, items, cell.settings.ties).correct[:, extra != 0]
            means = [v.mean() for v in (outcome.margin, cost * more, outcome.correct, per_token)]
            rows.append((name, int((extra != 0).sum()), int((extra > 0).sum()), *means))
        return pd.DataFrame(rows, columns=self.columns["length"].split())

    def section(self, results: StoredResults) -> Section:
        numbers = self.columns["length"].split()[1:]
        table = results.length.groupby(["contrast", "condition"], sort=False)[numbers].mean()
        table = table.astype({"n_pairs": int, "n_shorter": int}).reset_index()
        main = table[table["condition"] == main_condition(table)]
        count, means = main["n_pairs"].sum(), np.average(main[numbers], 0, main["n_pairs"])
        mean = dict(zip(numbers, means, strict=True))
        first = "the right one"
        if results.has("preferences"):
            first = f"'{results.preferences['form'].iloc[0]}'"
        answer = (
            f"In {counted(count, 'test row')} the sentences differ in tokens, and in "
            f"{main['n_shorter'].sum()} {first} is shorter. Its mean margin there is "
            f"{number(mean['margin'], signed=True)} nats, of which length alone would give about "
            f"{number(mean['length_margin'], signed=True)}."
        )
        if not np.isnan(mean["accuracy"]):
            answer += f" Their accuracy is {number(mean['accuracy'])}, and per token "
            answer += f"{number(mean['accuracy_per_token'])}."
        caption = "The items of unequal length. Each extra token is taken to cost its item's mean."
        idle = [key for key in ("contrast", "condition") if table[key].nunique() == 1]
        shown = table.dropna(axis=1).drop(columns=idle).rename(columns=_HEADERS)
        grid = Grid.of("length", caption, shown)
        return Section("Length", "", [("How much of the margins is length?", answer)], [], [grid])


def _more_in_best_rival(outcome: Outcome, items: Sequence[Item]) -> np.ndarray:
    """[seeds, items]: the extra tokens of the one sentence that a margin is over."""
    more, tokens = outcome.extra_tokens.copy(), outcome.n_tokens
    for right, *wrong in alternatives(items):
        best = outcome.logprob[:, wrong].argmax(1)
        more[:, right] = tokens[:, wrong][np.arange(len(best)), best] - tokens[:, right]
    return more
