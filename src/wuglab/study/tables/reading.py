"""A table's columns, whatever format it came in."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab import files
from wuglab.csvs import from_cell
from wuglab.errors import InputError, Place, Problem
from wuglab.study.markup import as_written, garbled, tidy
from wuglab.study.tables.delimited import text_lines
from wuglab.study.tables.layout import MAX_MB, Layout, Line, require_few_rows
from wuglab.study.tables.values import MISSING

FRAME = Path("the DataFrame")
WORKBOOKS = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class Table:
    places: list[Place]
    known: dict[str, list[str]]  # The layout's columns, by their lower-case names.
    own: dict[str, list[str]]  # The user's columns, by their names as typed.
    cut: dict[tuple[int, str], str]  # What follows a row's cell after a comma and a space.
    written: dict[str, list[str]]  # Every column untidied, with its line breaks.

    def column(self, name: str) -> list[str]:
        """One of the layout's columns, which is empty if the table lacks it."""
        return self.known.get(name, [""] * len(self.places))

    def text(self, name: str) -> list[str]:
        """Any column as a model will read it. A cell with nothing or `NA` in it is tidy."""
        typed = self.written.get(name, [""] * len(self.places))
        cells = [from_cell(as_written(cell)) for cell in typed]
        return [MISSING if cell.strip() == MISSING else cell for cell in cells]


def read_table(
    source: Path | pd.DataFrame, layout: Layout, encoding: str | None, problems: list[Problem]
) -> Table:
    """A row that cannot be read is added to `problems`."""
    if not isinstance(source, Path):
        return _table(FRAME, _frame_lines(source, layout), layout, problems)
    if source.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{source}: this format is not read. Save it as .xlsx or .csv.")
    if source.suffix.lower() in WORKBOOKS:
        from wuglab.study.tables.workbooks import sheet_lines

        lines = sheet_lines(source, layout)
    else:
        lines = text_lines(source, files.read_text(source, MAX_MB, encoding, problems), layout)
    return _table(source, lines, layout, problems)


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name is one of the user's columns."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame


def _frame_lines(frame: pd.DataFrame, layout: Layout) -> list[Line]:
    frame = with_named_index(frame)
    header = list(map(str, frame.columns))
    if missing := layout.missing(header):
        raise InputError(f"{FRAME} has no column {' or '.join(map(repr, missing))}. Add it.")
    require_few_rows(FRAME, len(frame))
    # Whole numbers that pandas made floats of, to hold a gap, are whole again.
    columns = (column.array for _, column in frame.items())
    plain = pd.DataFrame(dict(enumerate(map(_uncategorised, columns)))).convert_dtypes()
    cells = plain.astype(object).where(frame.notna().to_numpy(), "").to_numpy()
    return [Line(n, list(map(str, row))) for n, row in enumerate([header, *cells])]


def _uncategorised(column: Any) -> Any:
    return pd.Series(list(column)).array if isinstance(column, pd.Categorical) else column


def _table(path: Path, lines: list[Line], layout: Layout, problems: list[Problem]) -> Table:
    header = [from_cell(tidy(cell)) for cell in lines[0].cells]
    names = _column_names(path, header, layout)
    places: list[Place] = []
    rows: list[list[str]] = []
    texts: list[list[str]] = []
    cut: dict[tuple[int, str], str] = {}
    for line, cells in _body(lines, header):
        place = Place(path, line.number)
        if any(cells[len(header) :]):
            text = "more cells than the header has. Put a sentence with a comma in double quotes."
            problems.append(Problem(place, text))
            continue
        if detail := next(filter(None, map(garbled, cells)), ""):
            text = (
                "text that was encoded twice, as when a spreadsheet opens UTF-8 as another "
                "encoding and saves it. Go back to the original file, or type it again."
            )
            problems.append(Problem(place, text, detail=detail))
        cut |= {(len(rows), names[n]): cells[n + 1] for n in line.cut if n < len(names)}
        places.append(place)
        rows.append(cells + [""] * (len(header) - len(cells)))
        texts.append([*line.cells, *[""] * len(header)])
    known, own, written = {}, {}, {}
    for n, (typed, name) in enumerate(zip(header, names, strict=True)):
        column = [row[n] for row in rows]
        written[name] = [row[n] for row in texts]
        if layout.knows(name):
            known[name] = column
        elif typed or any(column):
            own[name] = column
    return Table(places, known, own, cut, written)


def _body(lines: list[Line], header: list[str]) -> Iterator[tuple[Line, list[str]]]:
    """Without empty rows and repeats of the header."""
    folded = [name.casefold() for name in header if name]
    for line in lines[1:]:
        cells = [from_cell(tidy(cell)) for cell in line.cells]
        if any(cells) and [cell.casefold() for cell in cells if cell] != folded:
            yield line, cells


def _column_names(path: Path, header: list[str], layout: Layout) -> list[str]:
    names: list[str] = []
    for place, typed in enumerate(header, 1):
        name = typed.casefold() if layout.knows(typed.casefold()) else typed or f"column_{place}"
        if name in names and layout.knows(name):
            raise InputError(f"{path}: two columns are headed '{name}'. Rename or delete one.")
        names.append(f"{name}_{place}" if name in names else name)
    return names
