"""The main results as plain text. A stored headline is shown without loading any analysis."""

import io
import json
import shutil
import textwrap

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from wuglab.results.report_files import HEADLINE, is_as_written
from wuglab.results.stored import StoredResults


def headline(results: StoredResults) -> str:
    if is_as_written(results.path, HEADLINE):
        parts = json.loads((results.path / HEADLINE).read_bytes())
    else:
        from wuglab.report.headline import Headline

        parts = Headline(results).as_plain_data()
    width = min(shutil.get_terminal_size((160, 0)).columns, 100)
    paragraphs = map(_printable, parts["paragraphs"])
    wrapped = (_wrapped(text, width) for text in paragraphs)
    return "\n\n".join([*wrapped, *(_table(**grid) for grid in parts["grids"])])


def _wrapped(text: str, width: int) -> str:
    indent = "  " if text.startswith("- ") else ""
    return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))


def _table(caption: str, lines: list[list[str]], labels: int) -> str:
    """Columns that do not fit the terminal go on in a further table."""
    cells = [list(map(_printable, row)) for row in lines]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size((160, 0)).columns - sum(widths[:labels])
    across = max(1, (room + 2) // max(widths[labels:]))
    console = Console(file=(out := io.StringIO()), width=sum(widths), color_system=None)
    for first in range(labels, len(widths), across):
        shown = [*range(labels), *range(len(widths))[first : first + across]]
        header, *rows = ([Text(row[column]) for column in shown] for row in cells)
        table = Table(*map(Column, header), box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print(table, "")
    text = [caption, "", *out.getvalue().rstrip().split("\n")]
    return "\n".join(line.rstrip() for line in text)
