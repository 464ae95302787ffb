"""What an analysis hands to the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from wuglab.contract.numbers import ALL, interval, number

Axes = Any  # Of matplotlib, which is loaded only where figures are drawn.
MOST_ROWS = 60


class Finding(NamedTuple):
    """A `question` and its `answer`."""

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
        columns = [
            [number(v, 3) if c.dtype.kind == "f" else str(v) for v in c[:MOST_ROWS]]
            for _, c in table.items()
        ]
        rows = list(map(list, zip(*columns, strict=True)))
        labels = max((n for n, kind in enumerate(kinds, 1) if kind not in "fiu"), default=0)
        return Grid(name, caption, list(map(str, table.columns)), rows, labels)


@dataclass(frozen=True)
class Plot:
    """A figure of the report.

    Args:
        name: Of its files, and under `results.plot`.
        caption: What stands under it.
        draw: `draw(ax, rows)` draws one panel. A labelled artist goes into the legend.
        rows: What it shows.
        by: There is a panel for each value of this column, if `rows` has it.
        height: Of a panel, in inches.
        shared_y: Whether the panels have one vertical scale.
        overlays: Whether `draw` can take the rows of several panels at once.
        folded: Whether the page hides it until it is opened.
    """

    name: str
    caption: str
    draw: Callable[[Axes, pd.DataFrame], Any]
    rows: pd.DataFrame
    by: str | None = "contrast"
    height: float = 1.5
    shared_y: bool = True
    overlays: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """An analysis's part of the report.

    Args:
        title: Its heading.
        text: A paragraph under that.
        findings: Pairs of a question and its answer. The top of the report has room for five, and
            the rest stand in their sections.
        plots: Its figures.
        tables: DataFrames, of which the first rows are shown, or grids.
        explorer: For one of the page's own explorers: its template, and what gives its data.
    """

    title: str
    text: str = ""
    findings: Sequence[Finding | tuple[str, str]] = ()
    plots: Sequence[Plot] = ()
    tables: Sequence[Grid | pd.DataFrame] = ()
    explorer: tuple[str, Callable[[], Any]] | None = field(default=None, repr=False)


def by_contrast(
    name: str,
    caption: str,
    table: pd.DataFrame,
    keys: Sequence[str],
    text_of: Callable[[Any], str] | str = "accuracy",
    folded: bool = False,
) -> Grid:
    """One column for each contrast, and one row for each combination of `keys`. `text_of` gives
    the text for a row of the `table`, or names a column to show with its interval."""
    contrasts = sorted(table["contrast"].unique(), key=str.casefold)
    if isinstance(text_of, str):
        texts = map(interval, table[text_of], table["ci_low"], table["ci_high"])
    else:
        texts = map(text_of, table.itertuples())
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    labelled = table[["contrast", *keys]].to_numpy(object)
    for (contrast, *labels), text in zip(labelled, texts, strict=True):
        rows.setdefault(tuple(map(str, labels)), {})[contrast] = text
    body = [[*labels, *(cells.get(c, "") for c in contrasts)] for labels, cells in rows.items()]
    if contrasts == [ALL]:  # The study has no categories to name a contrast by.
        contrasts = [text_of if isinstance(text_of, str) else "value"]
    return Grid(name, caption, [*keys, *contrasts], body, len(keys), folded)
