"""The tables that an analysis gives, as they are stored."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from wuglab import files
from wuglab.analyses import table_prefix
from wuglab.contract.analysis import Analysis
from wuglab.contract.claims import BEYOND, TESTED, UNCERTAINTY
from wuglab.contract.sample import Sample
from wuglab.errors import InputError, first_few
from wuglab.results.tables import INDEX, free_name, header_of

_OURS = header_of(())
_OF_A_CLAIM = f"question condition baseline outcome {TESTED} {UNCERTAINTY} {BEYOND}"
Frames = dict[str, Iterable[pd.DataFrame]]


class TableRegister:
    """Whose each table is, with the columns and the families of tests that it declares."""

    def __init__(self, analyses: Sequence[Analysis]) -> None:
        self.columns: dict[str, list[str]] = {}
        self.families: dict[str, Sequence[str]] = {}
        self.owners: dict[str, str] = {}
        self._prefixes = {analysis.name: table_prefix(analysis) for analysis in analyses}
        for analysis in analyses:
            prefix = self._prefixes[analysis.name]
            self.families |= {prefix + name: keys for name, keys in analysis.families.items()}
            for name, columns in analysis.columns.items():
                self._declare(analysis, prefix + name, columns)
            if type(analysis).claims is not Analysis.claims:
                self._declare(analysis, analysis.claims_table, _OF_A_CLAIM)
                self.families[analysis.claims_table] = ()

    def _declare(self, analysis: Analysis, name: str, columns: str) -> None:
        self.columns[self._owned(analysis, name)] = [free_name(c, _OURS) for c in columns.split()]

    def _owned(self, analysis: Analysis, name: str) -> str:
        owner = self.owners.setdefault(name, analysis.name)
        if owner != analysis.name or files.slug(name) != name or name != name.lower():
            raise InputError(
                f"the analysis '{analysis.name}' needs another name for its table '{name}': one in "
                "lower case, fit for a file, that no other analysis has."
            )
        return name

    def claims(self, analysis: Analysis, sample: Sample) -> Frames:
        claims = list(analysis.claims(sample))
        if len({claim.question for claim in claims}) < len(claims):
            raise InputError(f"the analysis '{analysis.name}' has two claims with one question.")
        rows = pd.DataFrame([claim.row(sample, len(claims)) for claim in claims])
        return {analysis.claims_table: [rows]} if claims else {}

    def stored(self, analysis: Analysis, given: object, has_learners: bool = False) -> Frames:
        """Each table in pieces."""
        lone = next(iter(analysis.columns), analysis.table_name)
        tables = {lone: given} if isinstance(given, pd.DataFrame) else given
        if not isinstance(tables, Mapping) or not all(
            isinstance(t, pd.DataFrame | Iterator) for t in tables.values()
        ):
            raise InputError(f"the analysis '{analysis.name}' must give a DataFrame or a dict.")
        frames: Frames = {}
        for name, table in tables.items():
            pieces = [table] if isinstance(table, pd.DataFrame) else table
            if not analysis.is_built_in:  # Ours hold nothing that needs to be set right.
                ours = [*_OURS, "learner"] if has_learners else _OURS
                pieces = [_with_all_kept(name, p, ours, name in analysis.columns) for p in pieces]
            frames[self._owned(analysis, self._prefixes[analysis.name] + name)] = pieces
        return frames


def _with_all_kept(
    name: str, table: pd.DataFrame, ours: Sequence[str], is_declared: bool
) -> pd.DataFrame:
    """A copy with its index as columns, and `user_` before any name that is one of ours."""
    typed = list(map(str, table.columns))
    if twice := sorted({column for column in typed if typed.count(column) > 1}):
        raise InputError(f"the table '{name}' has two columns called {first_few(twice)}.")
    columns: dict[str, object] = {}
    for place, level in enumerate(table.index.names):
        if level is None and is_declared:
            continue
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
