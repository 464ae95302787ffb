"""What an analysis is."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from wuglab.described import Described
from wuglab.errors import Problem
from wuglab.report.sections import Grid, Section

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results
    from wuglab.study.design import Study

# A lone DataFrame is the table of the analysis's own name.
Tables: TypeAlias = Mapping[str, pd.DataFrame] | pd.DataFrame


class Analysis(Described):
    """Numbers from a run's words. Write `tables`, and give the class a docstring for the report."""

    # Each table's columns, if they are to be checked and the table is to exist even when empty.
    columns: Mapping[str, str] = {}
    # For a table with p-values, the columns that make a family for Holm's correction.
    families: Mapping[str, Sequence[str]] = {}
    # Said in the report if it does not apply to some contrast.
    needs: str = ""

    def check(self, study: "Study") -> Iterable[Problem]:
        """Before anything runs."""
        return ()

    def tables(self, cell: "Cell") -> Tables:
        """One cell's rows. The model, contrast and learner are added to them."""
        return {}

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        """One contrast's rows, from the test scores of all its learners."""
        return {}

    def section(self, results: "Results") -> Section | None:
        """Its part of the report, from the stored tables. By default, the first rows of each."""
        made = (
            n for n, own in results.manifest["tables"].items() if own.get("analysis") == self.name
        )
        tables = {name: results.table(name).drop(columns=["model", "revision"]) for name in made}
        grids = [Grid.of(name, f"{name}.csv", table) for name, table in tables.items()]
        return Section(self.name.replace("-", " ").capitalize(), self.description, tables=grids)
