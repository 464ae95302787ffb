"""The main results as plain text."""

import io
import shutil
import textwrap
from itertools import islice

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wuglab.analyses import hypotheses_report, people
from wuglab.analyses.accuracy import accuracy_grid
from wuglab.analyses.effects import effect_grids
from wuglab.analyses.other_exposures import trend_finding
from wuglab.contract import gains
from wuglab.contract.sections import Finding, Grid
from wuglab.contract.verdicts import damage
from wuglab.report.sweep import comparison_findings, sweep_grids
from wuglab.results.stored import StoredResults


def main_grids(results: StoredResults) -> list[Grid]:
    if results.is_sweep:
        return [grid for grid in sweep_grids(results) if grid.rows]
    grids = [accuracy_grid(results), *effect_grids(results), people.correlation_grid(results)]
    if results.has("tests"):
        grids.append(hypotheses_report.tests_grid(results, hypotheses_report.main_tests(results)))
    return [grid for grid in grids if grid and grid.rows and not grid.folded]


def main_findings(results: StoredResults) -> list[Finding]:
    """The first finding, and those on the user's own questions."""
    if results.is_sweep:
        return list(comparison_findings(results))
    asked = [*islice(gains.findings(results), 1), *hypotheses_report.findings(results)]
    asked += trend_finding(results) if results.manifest["path"] == "full" else ()
    return [*asked, people.finding(results)] if results.has("correlations") else asked


def headline(results: StoredResults) -> str:
    warnings = [damage(results), results.caveat]
    answers = (f"{question} {answer}" for question, answer in main_findings(results))
    paragraphs = [*answers, *(f"Warning: {text}" for text in warnings if text)]
    width = min(shutil.get_terminal_size((160, 0)).columns, 100)
    wrapped = (textwrap.fill(_printable(p), width, break_on_hyphens=False) for p in paragraphs)
    return "\n\n".join([*map(to_text, main_grids(results)), *wrapped])


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def to_text(grid: Grid) -> str:
    """Columns that do not fit the terminal go on in a further table."""
    cells = [list(map(_printable, row)) for row in [grid.header, *grid.rows]]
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
