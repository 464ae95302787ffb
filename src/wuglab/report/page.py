"""`report.html`: one page that needs no other file, no network and no scripts."""

import base64
import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jinja2
import pandas as pd
from PIL import Image

from wuglab import analyses
from wuglab.contract import Analysis, numbers, verdicts
from wuglab.contract.sections import Grid
from wuglab.csvs import write_rows
from wuglab.errors import InputError
from wuglab.report import citations, procedure
from wuglab.report.contents import Drawn, is_folded
from wuglab.report.headline import Headline, main_grids
from wuglab.report.latex import to_latex
from wuglab.report.methods import methods
from wuglab.report.summary import summary_of
from wuglab.report.terms import Glossary
from wuglab.results.manifest_file import read_manifest
from wuglab.results.stored import StoredResults
from wuglab.study.markup import with_layout_shown

_NOTES = 200
_COLUMNS_ON_A4 = 7
_TYPES = {"pdf": "application/pdf", "png": "image/png"}
_TYPES |= {"csv": "text/csv", "tex": "application/x-tex", "bib": "application/x-bibtex"}
_LATER_PARTS: dict[str, Sequence[type[Analysis]]] = {
    "The made-up words among known ones": analyses.KNOWN_WORDS,
    "Controls and robustness": analyses.CONTROLS,
    "The scores of each item": (analyses.Items,),
}


def render_page(results: StoredResults, headline: Headline, sections: Sequence[Drawn]) -> str:
    manifest, summary = results.manifest, headline.summary
    pictures = {picture.name: picture for section in sections for picture in section.pictures}
    anchors = {f.question: _anchor(section) for section in sections for f in section.findings}
    values: dict[str, Any] = {
        "manifest": manifest,
        "learns": verdicts.learns(results),
        "summary": summary,
        "main_picture": pictures.get(summary.figure),
        "findings": [(finding, anchors.get(finding.question)) for finding in headline.findings],
        "sections": sections,
        "parts": _parts(sections, headline),
        "is_folded": is_folded,
        "glossary": Glossary(results),
        "numbering": {"Figure": itertools.count(1).__next__, "Table": itertools.count(1).__next__},
        "lessons": procedure.lessons(results),
        "example": _example(results),
        "citations": citations.citations(results),
        "bibtex": citations.bibtex(results),
    }
    if not results.is_sweep:
        values |= {"uses_lexicon": citations.uses_lexicon(results), "methods": methods(results)}
        values |= {"notes": manifest["notes"][:_NOTES], "in_a_sweep": _is_in_a_sweep(results)}
    return _environment().get_template(f"{manifest['kind']}.html").render(values)


def notebook_view(results: StoredResults) -> str:
    summary = summary_of(results)
    path = results.path / "figures" / f"{summary.figure}.png"
    values = {"summary": summary, "picture": path.read_bytes() if path.exists() else b""}
    return _environment().get_template("notebook.html").render(values, grids=main_grids(results))


def _parts(sections: Sequence[Drawn], headline: Headline) -> dict[str, list[Drawn]]:
    """The sections under each heading, without what the top of the page already shows."""
    part_of = {kind.name: title for title, kinds in _LATER_PARTS.items() for kind in kinds}
    parts: dict[str, list[Drawn]] = {title: [] for title in ("Results", *_LATER_PARTS)}
    for section in sections:
        findings = [finding for finding in section.findings if finding not in headline.findings]
        pictures = [
            picture for picture in section.pictures if picture.name != headline.summary.figure
        ]
        rest = replace(section, findings=findings, pictures=pictures)
        parts[part_of.get(section.name, "Results")].append(rest)
    return {title: members for title, members in parts.items() if members}


def _anchor(section: Drawn) -> str:
    """Where a finding at the top links to. A fold opens with other findings, so there it is the
    first figure."""
    if is_folded(section.name) and section.pictures:
        return f"figure-{section.pictures[0].name}"
    return f"section-{section.name}"


def _example(results: StoredResults) -> dict[str, str]:
    """A test row."""
    if not results.is_sweep and (example := results.manifest["contrasts"][0]["example"]):
        return example
    return dict(next(results.chunks("item_summary", ["category", "sentence", "bad"])).iloc[0])


def _is_in_a_sweep(results: StoredResults) -> bool:
    with suppress(InputError):
        above = results.path.parent.name == "runs" and read_manifest(results.path.parents[1])
        return bool(above and above["kind"] == "sweep")
    return False


def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("wuglab.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "layout": with_layout_shown,
        "direction": procedure.direction,
        "csv": _csv,
    }
    environment.filters |= {"address": _address, "latex": to_latex, "page_wide": _page_wide}
    environment.filters |= {"counted": numbers.counted, "number": numbers.number}
    environment.filters |= {"signs": numbers.with_minus_signs, "inches": _inches}
    return environment


def _inches(png: bytes) -> float:
    """A figure's width."""
    image = Image.open(io.BytesIO(png))
    return round(image.width / image.info["dpi"][0], 2)


def _address(content: str | bytes, suffix: str) -> str:
    data = content.encode() if isinstance(content, str) else content
    return f"data:{_TYPES[suffix]};base64,{base64.b64encode(data).decode()}"


def _csv(grid: Grid) -> str:
    """A cell with an interval becomes three columns, so that a spreadsheet sees numbers."""
    columns = []
    for place, name in enumerate(grid.header):
        cells = pd.Series([row[place] for row in grid.rows], name=name)
        parts = cells.str.extract(r"^(\S+) \[(\S+), (\S+)\](\*?)$")
        if place < grid.labels or parts[0].isna().all():
            columns.append(cells)
            continue
        columns += [parts[0].fillna(cells).rename(name)]
        columns += [parts[1].rename(f"{name} low"), parts[2].rename(f"{name} high")]
        columns += [parts[3].rename(f"{name} star")] if (parts[3] == "*").any() else []
    write_rows(pd.concat(columns, axis=1), out := io.StringIO())
    return f"\ufeff{out.getvalue()}"


def _page_wide(grid: Grid) -> Iterator[Grid]:
    """A table with more columns than paper has room for goes on in further ones."""
    for first in range(grid.labels, max(len(grid.header), grid.labels + 1), _COLUMNS_ON_A4):
        header, *rows = (
            row[: grid.labels] + row[first : first + _COLUMNS_ON_A4]
            for row in [grid.header, *grid.rows]
        )
        yield replace(grid, header=header, rows=rows)
