"""What an analysis hands to the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from wuglab.report.numbers import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 60


class Finding(NamedTuple):
    question: str
    answer: str


@dataclass(frozen=True)
class Grid:
    """A table for reading. The terminal, the page and LaTeX all show the same one."""

    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1  # How many leading columns are words, not numbers.
    folded: bool = False

    @staticmethod
    def of(name: str, caption: str, table: pd.DataFrame) -> "Grid":
        """Any DataFrame. Of a long one, the first rows."""
        table = table.reset_index(drop=not any(table.index.names))
        if len(table) > MOST_ROWS:
            caption = f"{caption} The first {MOST_ROWS} of {len(table):,} rows.".strip()
        kinds = [column.dtype.kind for _, column in table.items()]
        rows = [
            [
                number(cell, 3) if kind == "f" else str(cell)
                for cell, kind in zip(row, kinds, strict=True)
            ]
            for row in table[:MOST_ROWS].itertuples(index=False)
        ]
        labels = max(
            (place + 1 for place, kind in enumerate(kinds) if kind not in "fiu"), default=0
        )
        return Grid(name, caption, list(map(str, table.columns)), rows, labels)


@dataclass(frozen=True)
class Plot:
    """`draw(ax, rows)` draws one panel. There is one for each value of the column `by`, if `rows`
    has it. A labelled artist goes into the legend."""

    name: str
    caption: str
    draw: Callable[["Axes", pd.DataFrame], Any]
    rows: pd.DataFrame
    by: str | None = "contrast"
    height: float = 1.5  # Of a panel, in inches.
    shared_y: bool = True
    overlays: bool = False  # Whether `draw` can take the rows of several panels at once.
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """The findings go to the top of the report. A table may be a DataFrame."""

    title: str
    text: str = ""
    findings: Sequence[Finding | tuple[str, str]] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence[Grid | pd.DataFrame] = ()
    # A built-in explorer: the name of its template, and a function that gives its data.
    explorer: tuple[str, Callable[[], Any]] | None = field(default=None, repr=False)


def by_contrast(
    name: str,
    caption: str,
    table: pd.DataFrame,
    keys: Sequence[str],
    cell: Callable[[Any], str],
    folded: bool = False,
) -> Grid:
    """One column for each contrast, and one row for each combination of `keys`."""
    contrasts = sorted(table["contrast"].unique(), key=str.casefold)
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for labels, row in zip(
        table[list(keys)].itertuples(index=False), table.itertuples(), strict=True
    ):
        rows.setdefault(tuple(map(str, labels)), {})[row.contrast] = cell(row)
    body = [[*labels, *(cells.get(c, "") for c in contrasts)] for labels, cells in rows.items()]
    return Grid(name, caption, [*keys, *contrasts], body, len(keys), folded)
