"""Each test sentence's surprisal, word by word."""

import copy
from collections.abc import Iterator
from typing import Self

import pandas as pd

from wuglab.contract import (
    MAIN,
    START,
    Analysis,
    Cell,
    Run,
    StoredResults,
    Tables,
    drawing,
    verdicts,
)
from wuglab.contract.piece import Unused, Work
from wuglab.contract.sections import Plot, Section

# On the slot path a run has many seeds, since they cost nothing. Here each costs a full pass.
_SEEDS_ON_THE_SLOT_PATH = 3
_SHOWN_ITEMS = 4


class Surprisal(Analysis):
    """Each word's surprisal in the test sentences, in bits.

    Args:
        name: With a name of its own, it runs beside the usual one, and its table begins with it.
    """

    columns = {
        "surprisal": "condition seed item category context option sentence position word "
        "surprisal spellings"
    }
    switched_on_by = ("surprisal",)
    _is_causal = True

    def in_run(self, run: Run) -> Self:
        piece = copy.copy(super().in_run(run))
        piece._is_causal = run.causal
        return piece

    def methods(self) -> str:
        how = "its part of the pseudo-log-likelihood"
        if self._is_causal:
            how = "with the word-boundary correction (Oh & Schuler 2024; Pimentel & Meister 2024)"
        return f"A word's surprisal is in bits, {how}. A word is what stands between spaces."

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        if all(item.probe for item in run.study.items if item.split == "test"):
            yield Unused("surprisal", "every test row is a probe")

    def left_out(self, run: Run) -> Iterator[str]:
        is_cut = run.path == "slot" and run.settings.seeds > _SEEDS_ON_THE_SLOT_PATH
        if self.is_wanted(run) and is_cut:
            yield f"surprisal for all but {_SEEDS_ON_THE_SLOT_PATH} seeds. Live words give any."

    def _seeds(self, cell: Cell) -> int:
        is_cheap = cell.hides_words("train", "dev", "test")
        return min(len(cell.seeds), _SEEDS_ON_THE_SLOT_PATH) if is_cheap else len(cell.seeds)

    def model_work(self, cell: Cell) -> Iterator[Work]:
        conditions = (cell.conditions[name] for name in cell.main_conditions)
        runs = sum(self._seeds(cell) if condition.is_seeded else 1 for condition in conditions)
        yield Work("test", runs, every_word=True)

    def tables(self, cell: Cell) -> Tables:
        words = {n: cell.words(n).of_first_seeds(self._seeds(cell)) for n in cell.main_conditions}
        return pd.concat(cell.surprisal(words[name]).assign(condition=name) for name in words)

    def section(self, results: StoredResults) -> Section:
        rows = _first_items(results)
        labels = rows["contrast"] + ", " if rows["contrast"].nunique() > 1 else ""
        contexts = rows["context"].str.replace(r"(?s).+(.{16})\Z", r"…\1", regex=True)
        after = (", after " + contexts).where(contexts != "", "")
        rows = rows.assign(panel=labels + "item " + rows["item"].astype(str) + after)
        over = verdicts.averaged_over(results)
        caption = f"Surprisal along the first test sentences{over and ', as the mean over '}{over}."
        rows = rows if verdicts.learns(results) else rows.drop(columns="condition")
        if (rows["option"] != "good").any():
            hollow = ", and its marks are hollow" if "condition" in rows else ""
            caption += f" The other sentence's words follow a slash{hollow}."
        plot = Plot("surprisal", caption, drawing.along_sentence, rows, "panel", height=1.9)
        text = (
            "A word's surprisal is how unexpected the model finds it. One bit more is half as "
            "likely. surprisal.csv has every item."
        )
        return Section("Word by word", text, plots=[plot])


def _first_items(results: StoredResults) -> pd.DataFrame:
    """Each category's first, and then its second, whatever their scores."""
    keys, kept = ["contrast", "category", "item"], []
    for part in results.chunks("surprisal"):
        part = part[part["condition"].isin([START, MAIN])]
        kept.append(part[part.groupby(keys[:2])["item"].rank("dense") <= _SHOWN_ITEMS])
    rows = pd.concat(kept, ignore_index=True)
    items = rows[keys].drop_duplicates().sort_values("item", kind="stable")
    turn = items.groupby(keys[:2]).cumcount()
    return items.loc[turn.sort_values(kind="stable").index[:_SHOWN_ITEMS]].merge(rows)
