"""Lines from text divided by commas, semicolons or tabs."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from wuglab.errors import InputError
from wuglab.study.tables.layout import HEADER_WITHIN, MAX_ROWS, Layout, Line, require_few_rows

_DELIMITERS = ",;\t| "  # The last is that of R's write.table.


def text_lines(path: Path, text: str, layout: Layout) -> list[Line]:
    """The header and what follows. The delimiter is the one that reveals the header."""
    rows = text.split("\n")
    seen: list[list[str]] = []
    for delimiter in _DELIMITERS:
        top = [_cells(row[:20_000], delimiter) for row in rows[:HEADER_WITHIN]]
        start = layout.header_among(top)
        if start is not None and (delimiter != " " or rows[start].startswith('"')):
            filled = (line for line in _parse(path, rows, start, delimiter) if any(line.cells))
            lines = list(islice(filled, MAX_ROWS + 2))
            require_few_rows(path, len(lines) - 1)
            return _without_row_names(lines)
        seen += top if start is None else []
    raise layout.no_header(path, seen)


def _cells(row: str, delimiter: str, **dialect: Any) -> list[str]:
    return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True, **dialect), [])


def _parse(path: Path, rows: list[str], start: int, delimiter: str) -> Iterator[Line]:
    number, place = start, start
    while place < len(rows):
        number += 1
        row = rows[place]
        reader = csv.reader(
            _from(rows, place), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            cells = next(reader)
            place += reader.line_num
        except csv.Error as error:
            cells = _oddly_quoted(f"{path}, row {number}", row, delimiter, error)
            place += 1
        yield Line(number, cells, _cuts(row, cells, delimiter))


def _from(rows: list[str], place: int) -> Iterator[str]:
    """Without spaces after a cell's closing quote. Those inside a cell of several lines stay."""
    quotes = 0
    for row in (rows[n] for n in range(place, len(rows))):
        quotes += row.count('"')
        yield (row if quotes % 2 else row.rstrip(" ")) + "\n"


def _oddly_quoted(where: str, row: str, delimiter: str, error: csv.Error) -> list[str]:
    if "limit" in str(error):
        raise InputError(
            f"{where}: a cell is far too long, or a double quote is left open. Shorten the cell "
            "or close the quote."
        )
    if '\\"' in row:  # As R's write.table has it.
        return _cells(row, delimiter, escapechar="\\", doublequote=False)
    if delimiter == "\t":  # Such files often quote nothing, so the quotation marks are text.
        return row.split("\t")
    raise InputError(
        f"{where}: a double quote is left open, or text follows the closing one. Put the whole "
        'cell in quotes, and double those inside ("").'
    )


def _cuts(row: str, cells: list[str], delimiter: str) -> tuple[int, ...]:
    if delimiter not in ",;" or f"{delimiter} " not in row:
        return ()
    joints = [n for n in range(len(cells) - 1) if cells[n] and cells[n + 1]]
    spaced = tuple(n for n in joints if f"{cells[n]}{delimiter} {cells[n + 1]}" in row)
    tight = any(f"{cells[n]}{delimiter}{cells[n + 1]}" in row for n in joints)
    return spaced if tight else ()


def _without_row_names(lines: list[Line]) -> list[Line]:
    """R's write.table starts each row with a name that has no cell in the header."""
    header, *body = lines
    names = {line.cells[0] for line in body}
    named = (
        all(len(line.cells) == len(header.cells) + 1 for line in body)
        and any(line.cells[-1] for line in body)
        and len(names) == len(body)
        and (len(names) > 4 or all(name.isdecimal() for name in names))
    )
    return [header, *(Line(line.number, line.cells[1:]) for line in body)] if named else lines
