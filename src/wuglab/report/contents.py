"""A report's sections: drawn afresh from the tables, or stored by a run with the user's code."""

import base64
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from wuglab import analyses, files
from wuglab.errors import InputError
from wuglab.report import helpers
from wuglab.report.sections import Finding, Grid, Section
from wuglab.report.sweep import sweep_section
from wuglab.results.stored import Results


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    formats: dict[str, bytes]
    folded: bool = False


@dataclass(frozen=True)
class Drawn:
    """A section that needs no more code."""

    name: str
    title: str
    text: str
    findings: list[Finding]
    pictures: list[Picture]
    grids: list[Grid]
    explorer: tuple[str, Any] | None = field(default=None)

    def to_json(self) -> str:
        def encoded(data: bytes) -> str:
            return base64.b64encode(data).decode()

        return json.dumps(asdict(self), default=encoded, ensure_ascii=False)

    @staticmethod
    def from_json(text: bytes) -> "Drawn":
        stored = json.loads(text)
        pictures = [
            Picture(
                **own | {"formats": {k: base64.b64decode(v) for k, v in own["formats"].items()}}
            )
            for own in stored["pictures"]
        ]
        findings, grids = (
            [Finding(*f) for f in stored["findings"]],
            [Grid(**g) for g in stored["grids"]],
        )
        return Drawn(**stored | {"findings": findings, "pictures": pictures, "grids": grids})


def stored_name(analysis: str) -> str:
    return f"sections/{files.slug(analysis)}.json"


def _built_in(results: Results) -> dict[str, Callable[[Results], Section | None]]:
    """What makes each section, in the order of the report."""
    if results.is_sweep:
        return {"models": sweep_section}
    return {kind.name: kind().section for kind in analyses.BUILT_IN}


def built_in_sections(results: Results) -> dict[str, Section]:
    found = {name: make(results) for name, make in _built_in(results).items()}
    return {name: section for name, section in found.items() if section}


def own_sections(results: Results) -> dict[str, Section]:
    """Those of the user's analyses, while the results still hold them."""
    ran = {own["name"] for own in results.manifest.get("analyses", ())}
    own = (analysis for analysis in results.own_analyses if analysis.name in ran)
    found = {analysis.name: analysis.section(results.reopened()) for analysis in own}
    for name, section in found.items():
        if not isinstance(section, Section | None):
            raise InputError(f"the analysis '{name}' must give a wuglab.Section, or None.")
    return {name: section for name, section in found.items() if section}


def live_sections(results: Results) -> dict[str, Section]:
    return built_in_sections(results) | own_sections(results)


def grids_of(name: str, section: Section) -> list[Grid]:
    numbered = [name + f"-{n}" * (n > 1) for n in range(1, len(section.tables) + 1)]
    grids = (
        Grid.of(own, "", table) if isinstance(table, pd.DataFrame) else table
        for own, table in zip(numbered, section.tables, strict=True)
    )
    return [grid for grid in grids if grid.rows]


def drawn(name: str, section: Section) -> Drawn:
    from wuglab.report import figures

    pictures = [
        Picture(plot.name, figures.caption_of(plot), figures.render(plot), plot.folded)
        for plot in section.plots
        if len(plot.rows)
    ]
    findings = [Finding(*map(str, finding)) for finding in section.findings]
    explorer = section.explorer and (section.explorer[0], section.explorer[1]())
    return Drawn(
        name, section.title, section.text, findings, pictures, grids_of(name, section), explorer
    )


def _built_in_drawn(results: Results, name: str) -> Drawn | None:
    section = _built_in(results)[name](results)
    return drawn(name, section) if section else None


def all_drawn(results: Results) -> list[Drawn]:
    """The user's sections come after the first, which is the main result."""
    # From the back, where the slow sections are, so that no helper is left with one at the end.
    found = helpers.share(partial(_built_in_drawn, results), list(_built_in(results))[::-1])
    built_in = [section for section in reversed(found) if section]
    stored = (name for name in results.manifest["files"] if name.startswith("sections/"))
    own = [Drawn.from_json((results.path / name).read_bytes()) for name in stored]
    return [*built_in[:1], *own, *built_in[1:]]
