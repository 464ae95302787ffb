"""The tables that an analysis gives, as they are stored."""

import json
from collections.abc import Mapping, Sequence

import pandas as pd

from wuglab.analyses.base import Analysis
from wuglab.errors import InputError, first_few
from wuglab.results.tables import INDEX, free_name, header_of


def named_tables(analysis: Analysis, found: object, has_learners: bool = False) -> Mapping:
    """A lone DataFrame is the table of the analysis's own name."""
    if isinstance(found, pd.DataFrame):
        found = {analysis.name.lower().replace("-", "_").replace(" ", "_"): found}
    if analysis.is_built_in and isinstance(found, Mapping):
        return found
    if not isinstance(found, Mapping) or not all(
        isinstance(table, pd.DataFrame) for table in found.values()
    ):
        raise InputError(
            f"the analysis '{analysis.name}' must give a DataFrame, or a dict of them."
        )
    ours = [*header_of(()), *(["learner"] if has_learners else [])]
    return {name: _with_all_kept(name, table, ours) for name, table in found.items()}


def declared_columns(analysis: Analysis) -> dict[str, list[str]]:
    return {
        table: [free_name(name, header_of(())) for name in columns.split()]
        for table, columns in analysis.columns.items()
    }


def _with_all_kept(name: str, table: pd.DataFrame, ours: Sequence[str]) -> pd.DataFrame:
    """A copy with its index as columns, and `user_` before any name that is one of ours."""
    typed = list(map(str, table.columns))
    if twice := sorted({column for column in typed if typed.count(column) > 1}):
        raise InputError(f"the table '{name}' has two columns called {first_few(twice)}.")
    columns: dict[str, object] = {}
    for place, level in enumerate(table.index.names):
        unnamed = INDEX if table.index.nlevels == 1 else f"level_{place}"
        label = free_name(unnamed if level is None else str(level), [*typed, *ours, *columns])
        columns[label] = table.index.get_level_values(place).array
    for place, column in enumerate(typed):
        label = free_name(column, [*typed, *ours, *columns]) if column in ours else column
        cells = table.iloc[:, place]
        columns[label] = (cells.map(_storable) if cells.dtype == object else cells).array
    return pd.DataFrame(columns, copy=True)


def _storable(cell: object) -> object:
    """A tensor or an array of one number is that number. Anything with parts becomes JSON."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | dict | set):
        return json.dumps(cell, default=_as_json, ensure_ascii=False)
    return cell


def _as_json(value: object) -> object:
    if isinstance(value, set):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
