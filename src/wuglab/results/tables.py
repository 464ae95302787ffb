"""The tables of a results folder, and their form on disk."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from wuglab.csvs import as_cell, from_cell

_INTERVAL = "accuracy ci_low ci_high n_seeds"
_OWN_COLUMNS = {
    "summary": "condition accuracy ci_low ci_high chance n_seeds n_items seed_ci_low seed_ci_high",
    "items": "condition seed item category sentence bad margin correct",
    "item_summary": "condition item category sentence bad margin accuracy",
    "comparisons": "condition baseline difference ci_low ci_high p p_holm",
    "movement": "seed category side space movement distance_start distance_end length plane_share",
    "movement_summary": "category side space movement ci_low ci_high null_low null_high "
    "plane_share p p_holm",
    "trajectories": "seed rate step category word side loss dev_accuracy pc1 pc2 selected",
    "exemplars": "category word side pc1 pc2",
    "neighbours": "seed word side when rank neighbour cosine",
    "robustness_exposures": "set category item sentence accuracy n_seeds",
    "robustness_counts": f"exposures {_INTERVAL}",
    "robustness_exemplars": f"order forms exemplars {_INTERVAL}",
    "robustness_dimensions": f"dimensions {_INTERVAL}",
}
COLUMNS = {
    name: ["model", "contrast", *own.split(), "revision"] for name, own in _OWN_COLUMNS.items()
}
WITH_EXTRA = ("items", "item_summary")
# The tests whose p-values are corrected together, across contrasts.
FAMILIES = {"comparisons": ["condition", "baseline"], "movement_summary": ["side", "space"]}

_TEXT = "model revision contrast condition baseline category sentence bad side space word when "
_TEXT += "neighbour order forms"
_UNROUNDED = ("p", "p_holm", "rate")


def extra_names(typed: Iterable[str]) -> dict[str, str]:
    """The name in the results of each of the user's columns: `user_` goes before a clash."""
    typed = list(dict.fromkeys(typed))
    ours = {column for table in WITH_EXTRA for column in COLUMNS[table]}
    names: dict[str, str] = {}
    for column in typed:
        name = column
        while name.casefold() in ours or (name != column and name in [*typed, *names.values()]):
            name = f"user_{name}"
        names[column] = name
    return names


def _is_text(table: str, column: str) -> bool:
    return column in _TEXT.split() or column not in COLUMNS[table]


def write_table(path: Path, name: str, table: pd.DataFrame) -> None:
    """Columns beyond the table's own are kept only where they are the user's."""
    extra = [c for c in table.columns if name in WITH_EXTRA and c not in COLUMNS[name]]
    table = table.reindex(columns=[*COLUMNS[name], *extra])
    columns = [_cells(name, column, table[column]) for column in table.columns]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(_text_cell, table.columns)) + "\n")
        file.writelines(f"{','.join(row)}\n" for row in zip(*columns, strict=True))


def _cells(table: str, column: str, values: pd.Series) -> list[str]:
    """Long tables repeat themselves, so each distinct value is formatted once.

    That is several times quicker than `to_csv`, which would take a fifth of a cached run.
    """
    if values.dtype.kind == "f" and column not in _UNROUNDED:
        values = values.astype(float).round(6) + 0.0
    codes, distinct = pd.factorize(values)  # A missing value gets -1, the last cell.
    cells = [*map(_text_cell if _is_text(table, column) else str, distinct.tolist()), ""]
    return np.array(cells, dtype=object)[codes].tolist()


def _text_cell(text: str) -> str:
    cell = as_cell(text)
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', cell) else cell


def read_table(path: Path, name: str) -> pd.DataFrame:
    """Text comes back as it was typed: "null" and "007" stay words."""
    header = pd.read_csv(path, nrows=0).columns
    text = [column for column in header if _is_text(name, column)]
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(text, str),
        keep_default_na=False,
        na_values={column: [""] for column in header if column not in text},
    )
    for column in text:
        if guarded := {c: from_cell(c) for c in table[column].unique() if from_cell(c) != c}:
            table[column] = table[column].replace(guarded)
    return table.rename(columns=from_cell)


def join_files(sources: Iterable[Path], target: Path) -> None:
    """Tables with the same header, end to end."""
    with target.open("wb") as out:
        for place, source in enumerate(sources):
            with source.open("rb") as file:
                if place:
                    file.readline()
                shutil.copyfileobj(file, out)
