"""Lines from an xlsx workbook.

Rows are streamed, so formatting in far cells costs nothing. What that mode of openpyxl leaves
out (merged cells, and formulas with no value) is read from the sheet's XML.
"""

import re
import zipfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from wuglab import files
from wuglab.errors import InputError
from wuglab.study.tables.layout import HEADER_WITHIN, MAX_MB, Layout, Line, require_few_rows

_UNPACKED_MB = 300
_STRICT = b"purl.oclc.org/ooxml"
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A cell whose formula has no value after it. One of the type "str" has the empty text as its value.
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def sheet_lines(path: Path, layout: Layout) -> list[Line]:
    """The header and what follows, from the one sheet that has the header."""
    files.require_file(path, MAX_MB)
    try:
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            _check_archive(path, archive)
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheet, header_row = _find_sheet(path, book.worksheets, layout)
                return _lines(path, sheet, header_row, archive.read(sheet._worksheet_path))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, TypeError, OSError):
        raise InputError(
            f"{path}: not a readable workbook. Save it again as .xlsx, with no password."
        ) from None


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > _UNPACKED_MB * 2**20:
        raise InputError(f"{path}: unpacks to more than the limit of {_UNPACKED_MB} MB.")
    if _STRICT in archive.read("_rels/.rels"):
        raise InputError(f"{path}: saved as Strict Open XML. Save it as an Excel Workbook (.xlsx).")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            rows = archive.read(name).split(b"</row>")
            filled = sum(b"</v>" in row or b"</is>" in row for row in rows)
            require_few_rows(path, filled - 1)


def _find_sheet(path: Path, sheets: Iterable[Any], layout: Layout) -> tuple[Any, int]:
    matches, seen = [], []
    for sheet in sheets:
        sheet.reset_dimensions()  # The stated ones count formatted cells, and may be wrong.
        top = [[*map(_shown, row)] for row in sheet.iter_rows(1, HEADER_WITHIN, values_only=True)]
        seen += top
        if (start := layout.header_among(top)) is not None:
            matches.append((sheet, start + 1))
    matches = [(sheet, row) for sheet, row in matches if sheet.sheet_state == "visible"] or matches
    if not matches:
        raise layout.no_header(path, seen)
    if len(matches) > 1:
        titles = ", ".join(sheet.title for sheet, _ in matches)
        raise InputError(f"{path}: the sheets {titles} each hold such a table. Keep one of them.")
    return matches[0]


def _lines(path: Path, sheet: Any, header_row: int, xml: bytes) -> list[Line]:
    for column, number in _UNCOMPUTED.findall(xml) if b"<f" in xml else ():
        if int(number) >= header_row:
            raise InputError(
                f"{path}, row {int(number)}: the formula in column {column.decode()} has no stored "
                "value. Open the file in a spreadsheet and save it, or paste the values."
            )
    rows: dict[int, list[str]] = {}
    for number, row in enumerate(sheet.iter_rows(header_row, values_only=True), header_row):
        if row and (filled := [n for n, value in enumerate(row) if value is not None]):
            rows[number] = list(map(_shown, row[: filled[-1] + 1]))
    for area in _MERGED.findall(xml):  # A label merged downwards belongs to each row it spans.
        column, first, _, last = range_boundaries(area.decode())
        label = rows.get(first, [])[column - 1 : column]
        for number in range(first + 1, min(last, max(rows)) + 1):
            if label and (cells := rows.get(number)):
                cells += [""] * (column - len(cells))
                cells[column - 1] = label[0]
    return [Line(number, cells) for number, cells in rows.items()]


def _shown(value: object) -> str:
    if isinstance(value, bool):  # A spreadsheet turns the words "true" and "false" into these.
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(" 00:00:00").replace("_x000D_", "")
