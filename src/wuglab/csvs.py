"""Writing CSV that a spreadsheet opens without running anything."""

import re
from pathlib import Path
from typing import IO

import pandas as pd

from wuglab import files

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. `from_cell` is the exact inverse."""
    return "'" + text if _FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_cell(cell[1:]) == cell else cell


def write_rows(table: pd.DataFrame, file: IO[str], header: bool = True) -> None:
    # As categories, a long table's few distinct texts are each guarded once.
    guarded = {
        name: column.astype("category").cat.rename_categories(lambda text: as_cell(str(text)))
        for name, column in table.items()
        if column.dtype.kind not in "biuf" and len(column)
    }
    names = [as_cell(str(name)) for name in table.columns]
    table = table.copy(deep=False)
    for name, column in guarded.items():
        table[name] = column
    table.to_csv(file, header=names if header else False, index=False, lineterminator="\n")


def write_for_editing(path: Path, table: pd.DataFrame) -> None:
    """With a byte-order mark, without which Excel on Windows garbles UTF-8."""
    with files.replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
        write_rows(table, file)
