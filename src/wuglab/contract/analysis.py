"""What an analysis is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from wuglab.contract.cell import Cell
from wuglab.contract.claims import Claim
from wuglab.contract.piece import Piece, Work
from wuglab.contract.sample import Sample
from wuglab.contract.sections import Grid, Section
from wuglab.errors import Problem
from wuglab.results.stored import StoredResults
from wuglab.study.design import Study

# A lone DataFrame is the first table that the analysis declares, or else that of its own name.
Tables: TypeAlias = Mapping[str, pd.DataFrame] | pd.DataFrame


class Analysis(Piece):
    """Numbers from a run's words. Write `tables` or `claims`, and give the class a docstring for
    the report.

    Attributes:
        columns: Each table's, divided by spaces, if they are to be checked and the table is to
            exist even when empty.
        families: For a table with p-values, the columns that make a family for Holm's correction.
    """

    columns: Mapping[str, str] = {}
    families: Mapping[str, Sequence[str]] = {}

    @property
    def table_name(self) -> str:
        """Its name, as that of a table."""
        return self.name.lower().replace("-", "_").replace(" ", "_")

    @property
    def claims_table(self) -> str:
        """The name of the table that holds its claims."""
        return f"{self.table_name}_claims"

    def applies(self, cell: Cell) -> bool:
        """Whether it can run on this `cell`."""
        return True

    def check(self, study: Study) -> Iterable[Problem]:
        """What is wrong with the `study`, found before anything runs."""
        return ()

    def problems_in(self, cell: Cell) -> Iterable[Problem]:
        """What is wrong with a `cell` that it applies to, found before anything runs."""
        return ()

    def model_work(self, cell: Cell) -> Iterator[Work]:
        """What a `cell` costs on the full path."""
        yield from ()

    def tables(self, cell: Cell) -> Tables:
        """One `cell`'s rows. The model, contrast and learner are added to them."""
        return {}

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        """One contrast's rows, from the `sample` of all its learners' test scores."""
        return {}

    def claims(self, sample: Sample) -> Iterable[Claim]:
        """What it asks of a contrast's `sample`. Each gets a row of a table, and a finding."""
        return ()

    def ran_in(self, results: StoredResults) -> bool:
        """False where it declares tables, and the `results` have no row in any."""
        return not self.columns or any(map(results.has, self.columns))

    def section_in(self, results: StoredResults) -> Section | None:
        return self.section(results) if self.ran_in(results) else None

    def section(self, results: StoredResults) -> Section | None:
        """Its part of the report, from the stored `results`. By default, the tables' first rows."""
        stored = results.manifest["tables"].items()
        made = (n for n, t in stored if t.get("analysis") == self.name and n != self.claims_table)
        tables = {name: results.table(name).drop(columns=["model", "revision"]) for name in made}
        grids = [Grid.of(name, f"{name}.csv", table) for name, table in tables.items()]
        return Section(self.name.replace("-", " ").capitalize(), self.description, tables=grids)
