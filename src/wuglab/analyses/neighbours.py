"""The known words nearest to each novel word, before and after training."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, START, Analysis, Cell, Run, StoredResults, Tables
from wuglab.contract.drawing import titled
from wuglab.contract.sections import Section

_NEIGHBOURS, _SEEDS = 8, 5
_PAGE_ROWS = 2000


class Neighbours(Analysis):
    columns = {"neighbours": "seed word side when rank neighbour cosine"}

    def is_wanted(self, run: Run) -> bool:
        return not (run.settings.paper_only or run.settings.learners)

    def applies(self, cell: Cell) -> bool:
        return bool(cell.names)

    def tables(self, cell: Cell) -> Tables:
        vocabulary, rows = cell.vocabulary, []
        labels = list(product(cell.seeds[:_SEEDS], cell.names, ("before", "after")))
        for number, side in enumerate(vocabulary.sides):
            ends = [cell.words(name).sides[number][:_SEEDS] for name in (START, MAIN)]
            vectors = np.stack(ends, 2).reshape(len(labels), -1)
            listed = vocabulary.nearest(vectors, number, _NEIGHBOURS)
            for label, nearest in zip(labels, listed, strict=True):
                rows += [(*label, side, rank, *pair) for rank, pair in enumerate(nearest, 1)]
        return pd.DataFrame(rows, columns="seed word when side rank neighbour cosine".split())

    def section(self, results: StoredResults) -> Section:
        text = "The known words whose vectors point most nearly like each made-up word's."
        explorer = ("neighbours", lambda: _explorer_data(results))
        return Section("Nearest known words", text, explorer=explorer)


def _explorer_data(results: StoredResults) -> dict[str, Any]:
    table = titled(results.neighbours)
    lists = table.groupby(["seed", "panel", "word", "when"], sort=False)["neighbour"].agg(", ".join)
    rows: dict[tuple[Any, ...], list[Any]] = {}
    for (*key, _), words in lists.items():  # "before" is stored first.
        rows.setdefault(tuple(key), key).append(words)
    shown = sorted(rows.values(), key=lambda row: row[0])[:_PAGE_ROWS]
    return {"rows": shown, "seeds": sorted({row[0] for row in shown})}
