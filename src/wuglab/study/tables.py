"""Rows from a CSV, TSV or xlsx file, as people save them."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wuglab import files
from wuglab.errors import InputError, Problem
from wuglab.study.markup import tidy

MAX_MB = 50
MAX_ROWS = 200_000
_HEADER_WITHIN = 50
_UNPACKED_MB = 300

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]  # The known columns, by their lower-case names.
    extra: Mapping[str, str]  # The user's own columns, by their names as typed.


@dataclass(frozen=True)
class Layout:
    """The columns of a kind of table. Each group in `required` needs one of its names."""

    required: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...] = ()

    def missing(self, cells: Sequence[str]) -> list[str]:
        names = {tidy(cell).casefold() for cell in cells}
        return [group[0] for group in self.required if not names.intersection(group)]

    def knows(self, name: str) -> bool:
        return name in self.optional or any(name in group for group in self.required)


def read_table(path: Path, layout: Layout, problems: list[Problem]) -> list[Row]:
    """The rows under the header. A row that cannot be read is added to `problems`."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this format is not read. Save it as .xlsx or .csv.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        lines = _sheet_lines(path, layout)
    else:
        lines = _text_lines(path, files.read_text(path, MAX_MB, problems).split("\n"), layout)
    header = [files.from_cell(tidy(cell)) for cell in next(lines)[1]]
    names = _column_names(path, header, layout)
    rows: list[Row] = []
    for number, raw in lines:
        cells = [files.from_cell(tidy(cell)) for cell in raw]
        where = f"{path}, row {number}"
        if not any(cells) or not layout.missing(cells):  # Empty, or the header again.
            continue
        if any(cells[len(header) :]):
            text = "more cells than the header has. Put a sentence with a comma in double quotes."
            problems.append(Problem(where, text))
            continue
        if len(rows) == MAX_ROWS:
            raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows. Split the study.")
        cells += [""] * (len(header) - len(cells))
        columns = list(zip(header, names, cells, strict=False))
        known = {name: cell for _, name, cell in columns if layout.knows(name)}
        extra = {n: cell for typed, n, cell in columns if n not in known and (typed or cell)}
        rows.append(Row(where, known, extra))
    return rows


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV that a spreadsheet opens without running anything, and `read_table` reads back."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [files.as_cell(str(cell)) for cell in row] for row in [header, *rows]
    )
    return out.getvalue()


def _column_names(path: Path, header: list[str], layout: Layout) -> list[str]:
    names: list[str] = []
    for place, typed in enumerate(header, 1):
        name = typed.casefold() if layout.knows(typed.casefold()) else typed or f"column_{place}"
        if name in names and layout.knows(name):
            raise InputError(f"{path}: two columns are headed '{name}'. Rename or delete one.")
        names.append(f"{name}_{place}" if name in names else name)
    return names


def _header_at(top: Sequence[list[str]], layout: Layout) -> int | None:
    return next((n for n, cells in enumerate(top) if not layout.missing(cells)), None)


def _no_header(path: Path, seen: Iterable[list[str]], layout: Layout) -> InputError:
    missing = min((layout.missing(cells) for cells in seen), key=len, default=layout.missing([]))
    wanted = ", ".join(group[0] for group in layout.required)
    return InputError(
        f"{path}: no column headed {' or '.join(repr(m) for m in missing)}. The table needs a "
        f"header row with {wanted}, divided by commas, semicolons or tabs."
    )


def _text_lines(path: Path, lines: list[str], layout: Layout) -> Iterator[Line]:
    """The header and what follows. The delimiter is the one that reveals the header."""
    seen: list[list[str]] = []
    for delimiter in ",;\t|":
        top = [
            next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
            for line in lines[:_HEADER_WITHIN]
        ]
        if (start := _header_at(top, layout)) is not None:
            return _parse(path, lines, start, delimiter)
        seen += top
    raise _no_header(path, seen, layout)


def _parse(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[Line]:
    number, place = start, start
    while place < len(lines):
        number += 1
        reader = csv.reader(
            (lines[n].rstrip(" ") + "\n" for n in range(place, len(lines))),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            cells = next(reader)
            place += reader.line_num
        except csv.Error as error:
            if "limit" in str(error):
                raise InputError(
                    f"{path}, row {number}: a cell is far too long, or a double quote is left "
                    "open. Shorten the cell or close the quote."
                ) from None
            if delimiter != "\t":
                raise InputError(
                    f"{path}, row {number}: a double quote is left open, or text follows the "
                    'closing one. Put the whole cell in quotes, and double those inside ("").'
                ) from None
            # Tab-separated files often quote nothing, so here the quotation marks are text.
            cells = lines[place].split("\t")
            place += 1
        yield number, cells


def _sheet_lines(path: Path, layout: Layout) -> Iterator[Line]:
    """The header and what follows, from the one sheet that has the header."""
    import openpyxl

    files.require_file(path, MAX_MB)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _UNPACKED_MB * 2**20:
                raise InputError(f"{path}: unpacks to more than the limit of {_UNPACKED_MB} MB.")
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, TypeError, OSError):
        raise InputError(
            f"{path}: not a readable workbook. Save it again as .xlsx, with no password."
        ) from None
    found, seen = {}, []
    for sheet in book.worksheets:
        top = [
            [_shown(v) for v in row] for row in sheet.iter_rows(1, _HEADER_WITHIN, values_only=True)
        ]
        seen += top
        if (start := _header_at(top, layout)) is not None:
            found[sheet.title] = start
    if not found:
        raise _no_header(path, seen, layout)
    if len(found) > 1:
        raise InputError(
            f"{path}: the sheets {', '.join(found)} each hold such a table. Keep one in this file."
        )
    ((title, start),) = found.items()
    sheet = book[title]
    merged = {
        cell: area.start_cell.value
        for area in sheet.merged_cells.ranges
        for cell in area.left  # A label merged downwards belongs to each row that it spans.
    }
    for number, row in enumerate(sheet.iter_rows(start + 1, values_only=True), start + 1):
        yield number, [_shown(merged.get((number, c), v)) for c, v in enumerate(row, 1)]


def _shown(value: object) -> str:
    if isinstance(value, bool):  # A spreadsheet turns the words "true" and "false" into these.
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(" 00:00:00").replace("_x000D_", "")
