"""The main results as plain text."""

import io
import shutil

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wuglab.analyses.accuracy import accuracy_grid
from wuglab.analyses.effects import effect_grids
from wuglab.analyses.intrusion import damage
from wuglab.analyses.people import correlation_grid
from wuglab.report.sections import Grid
from wuglab.report.sweep import sweep_grids
from wuglab.results.stored import Results


def main_grids(results: Results) -> list[Grid]:
    if results.is_sweep:
        return [grid for grid in sweep_grids(results) if grid.rows]
    grids = [accuracy_grid(results), *effect_grids(results), correlation_grid(results)]
    return [grid for grid in grids if grid and grid.rows and not grid.folded]


def headline(results: Results) -> str:
    warning = [f"Warning: {text}" for text in filter(None, [damage(results)])]
    return "\n\n".join([*map(to_text, main_grids(results)), *warning])


def to_text(grid: Grid) -> str:
    """Columns that do not fit the terminal go on in a further table."""
    cells = [
        ["".join(filter(str.isprintable, c)) for c in row] for row in [grid.header, *grid.rows]
    ]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size((160, 0)).columns - sum(widths[: grid.labels])
    across = max(1, (room + 2) // max(widths[grid.labels :]))
    console = Console(file=(out := io.StringIO()), width=sum(widths), color_system=None)
    for first in range(grid.labels, len(widths), across):
        shown = [*range(grid.labels), *range(len(widths))[first : first + across]]
        header, *rows = ([Text(row[column]) for column in shown] for row in cells)
        table = Table(*map(Column, header), box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print(table, "")
    lines = [grid.caption, "", *out.getvalue().rstrip().split("\n")]
    return "\n".join(line.rstrip() for line in lines)
