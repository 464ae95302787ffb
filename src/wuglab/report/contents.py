"""A report's sections: drawn afresh from the tables, or stored by a run with the user's code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from wuglab import files
from wuglab.analyses import BUILT_IN, CONTROLS, KNOWN_WORDS, table_prefix
from wuglab.contract.analysis import Analysis
from wuglab.contract.run import START
from wuglab.contract.sections import Finding, Grid, Plot, Section
from wuglab.contract.verdicts import claim_findings, shown_as
from wuglab.errors import InputError
from wuglab.report import helpers
from wuglab.report.sweep import sweep_section
from wuglab.results.stored import StoredResults


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    formats: dict[str, bytes]
    folded: bool = False
    narrow: bytes = b""  # Laid out again for a phone, as a PNG.


@dataclass(frozen=True)
class Drawn:
    """A section that needs no more code."""

    name: str
    title: str
    text: str
    findings: list[Finding]
    pictures: list[Picture]
    grids: list[Grid]
    explorer: tuple[str, Any] | None = None
    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


AS_JSON = TypeAdapter(Drawn)


def stored_name(analysis: str) -> str:
    return f"sections/{files.slug(analysis)}.json"


def _built_in(results: StoredResults) -> dict[str, Callable[[StoredResults], Section | None]]:
    """What makes each section, in the order of the report."""
    if results.is_sweep:
        return {"models": sweep_section}
    return {k.name: k().as_stored(results.manifest["settings"]).section_in for k in BUILT_IN}


def built_in_sections(results: StoredResults) -> dict[str, Section]:
    sections = {name: make(results) for name, make in _built_in(results).items()}
    return {name: section for name, section in sections.items() if section}


def own_sections(results: StoredResults, analyses: Sequence[Analysis]) -> dict[str, Section]:
    """Those of the analyses that the user added. Their claims are judged here, and come first."""
    sections = {}
    for analysis in analyses:
        prefix = table_prefix(analysis)
        section = analysis.section_in(results.reopened(prefix))
        if not isinstance(section, Section | None):
            raise InputError(f"the analysis '{analysis.name}' must give a wuglab.Section, or None.")
        if results.has(analysis.claims_table):
            section = section or Section(analysis.name)
            judged = claim_findings(results, results.table(analysis.claims_table))
            section = replace(section, findings=[*judged, *section.findings])
        if section:
            sections[analysis.name] = _set_apart(section, analysis.name, prefix)
    return sections


def _set_apart(section: Section, name: str, prefix: str) -> Section:
    """From the section of the built-in analysis that it is a second one of, if it is."""
    if not prefix:
        return section
    findings = [(f"{question} ({name})", answer) for question, answer in section.findings]
    plots = [replace(plot, name=prefix + plot.name) for plot in section.plots]
    grids = [replace(grid, name=prefix + grid.name) for grid in grids_of(name, section)]
    return Section(f"{section.title} ({name})", section.text, findings, plots, grids)


def grids_of(name: str, section: Section) -> list[Grid]:
    numbered = [name + (f"-{n}" if n > 1 else "") for n in range(1, len(section.tables) + 1)]
    grids = (
        Grid.of(label, "", table) if isinstance(table, pd.DataFrame) else table
        for label, table in zip(numbered, section.tables, strict=True)
    )
    return [grid for grid in grids if grid.rows]


def as_shown(results: StoredResults, grid: Grid) -> Grid:
    """With each condition under its name for a reader."""
    if shown_as(results, START) == START:
        return grid
    header = [shown_as(results, name) for name in grid.header]
    if "condition" not in header[: grid.labels]:
        return replace(grid, header=header)
    if grid.labels == 1:  # A row needs some label, so the column stays.
        rows = [[shown_as(results, condition), *cells] for condition, *cells in grid.rows]
        return replace(grid, header=["", *header[1:]], rows=rows)
    place = header.index("condition")
    header, *rows = ([*row[:place], *row[place + 1 :]] for row in (header, *grid.rows))
    return replace(grid, header=header, rows=rows, labels=grid.labels - 1)


def is_folded(section: str) -> bool:
    return any(kind.name == section for kind in (*KNOWN_WORDS, *CONTROLS))


def _picture(plot: Plot, in_a_fold: bool) -> Picture:
    """Each layout takes time, so only the figures in view get one for a phone."""
    from wuglab.report import figures

    narrow = b"" if in_a_fold or plot.folded else figures.render_narrow(plot)
    return Picture(plot.name, figures.caption_of(plot), figures.render(plot), plot.folded, narrow)


def drawn(name: str, section: Section) -> Drawn:
    pictures = [_picture(plot, is_folded(name)) for plot in section.plots if len(plot.rows)]
    findings = [Finding(*map(str, finding)) for finding in section.findings]
    explorer = section.explorer and (section.explorer[0], section.explorer[1]())
    grids = grids_of(name, section)
    return Drawn(name, section.title, section.text, findings, pictures, grids, explorer)


def _built_in_drawn(results: StoredResults, name: str) -> Drawn | None:
    if not (section := _built_in(results)[name](results)):
        return None
    tables = [as_shown(results, grid) for grid in grids_of(name, section)]
    return drawn(name, replace(section, tables=tables))


def stored_sections(results: StoredResults) -> list[Drawn]:
    """Those of the user's own analyses."""
    names = (name for name in results.manifest["files"] if name.startswith("sections/"))
    return [AS_JSON.validate_json((results.path / name).read_bytes()) for name in names]


def all_drawn(results: StoredResults) -> list[Drawn]:
    """The user's sections come after the first, which is the main result."""
    # From the back, where the slow sections are, so that no helper is left with one at the end.
    made = helpers.share(partial(_built_in_drawn, results), list(_built_in(results))[::-1])
    built_in = [section for section in reversed(made) if section]
    return [*built_in[:1], *stored_sections(results), *built_in[1:]]
