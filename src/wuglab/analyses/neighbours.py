"""The known words nearest to each novel word, before and after training."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.plane import titled
from wuglab.report.sections import Section

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

_NEIGHBOURS, _SEEDS = 8, 5
_PAGE_ROWS = 2000


@dataclass(frozen=True)
class Neighbours(Analysis):
    columns = {"neighbours": "seed word side when rank neighbour cosine"}

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return None if settings.paper_only or settings.learners else cls()

    def applies(self, cell: "Cell") -> bool:
        return bool(cell.names)

    def tables(self, cell: "Cell") -> Tables:
        vocabulary, rows = cell.model.vocabulary, []
        labels = list(product(cell.seeds[:_SEEDS], cell.names, ("before", "after")))
        for number, side in enumerate(vocabulary.sides):
            ends = [cell.words(name).sides[number][:_SEEDS] for name in ("untrained", "trained")]
            found = vocabulary.nearest(
                np.stack(ends, 2).reshape(len(labels), -1), number, _NEIGHBOURS
            )
            for label, nearest in zip(labels, found, strict=True):
                rows += [(*label, side, rank, *pair) for rank, pair in enumerate(nearest, 1)]
        return pd.DataFrame(
            rows, columns=["seed", "word", "when", "side", "rank", "neighbour", "cosine"]
        )

    def section(self, results: "Results") -> Section | None:
        if not results.has("neighbours"):
            return None
        text = (
            "The known words whose vectors point most nearly the same way as each made-up word's."
        )
        return Section(
            "Nearest known words", text, explorer=("neighbours", lambda: _explorer_data(results))
        )


def _explorer_data(results: "Results") -> dict[str, Any]:
    table = titled(results.neighbours)
    lists = table.groupby(["seed", "panel", "word", "when"], sort=False)["neighbour"].agg(", ".join)
    rows: dict[tuple[Any, ...], list[Any]] = {}
    for (*key, _), words in lists.items():  # "before" is stored first.
        rows.setdefault(tuple(key), key).append(words)
    shown = sorted(rows.values(), key=lambda row: row[0])[:_PAGE_ROWS]
    return {"rows": shown, "seeds": sorted({row[0] for row in shown})}
