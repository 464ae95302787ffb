"""`report.html`: one page that needs no other file, no network and no scripts."""

import base64
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import jinja2
import pandas as pd

from wuglab import __version__
from wuglab.analyses.verdicts import OLDER_INTERVALS, intervals_over, level
from wuglab.csvs import write_rows
from wuglab.report import methods, numbers, paper
from wuglab.report.contents import Drawn
from wuglab.report.latex import to_latex
from wuglab.report.sections import Grid
from wuglab.report.terminal import main_grids
from wuglab.results.format_1 import shareable
from wuglab.results.stored import Results
from wuglab.study.markup import parse, with_layout_shown

_NOTES = 200
_COLUMNS_ON_A4 = 7
_TYPES = {"pdf": "application/pdf", "png": "image/png"}
_TYPES |= {"csv": "text/csv", "tex": "application/x-tex", "bib": "application/x-bibtex"}


def render_page(results: Results, sections: Sequence[Drawn]) -> str:
    manifest = results.manifest
    version = manifest.get("packages", {}).get("wuglab", __version__)
    values: dict[str, Any] = {
        "manifest": manifest,
        "sections": sections,
        "citations": methods.citations(results),
        "bibtex": paper.BIBTEX.replace("VERSION", version),
        "level": level(results).removeprefix("the older "),
        "intervals": intervals_over(results),
        "older": OLDER_INTERVALS * results.has_older_intervals,
    }
    if results.is_sweep:
        taught = results.exposures[["category", "sentence"]] if results.has("exposures") else None
        values["taught"] = [] if taught is None else taught.drop_duplicates().to_numpy().tolist()
        values["example"] = _first_item(results)["sentence"]
    else:
        values |= {
            "total": lambda key: methods.total(results, key),
            "exposures": methods.exposures_of(results),
            "example": _example(results),
            "conditions": methods.conditions_of(results),
            "uses_lexicon": methods.uses_lexicon(results),
            "methods": methods.methods(results),
            "notes": manifest["notes"][:_NOTES],
        }
    return _environment().get_template(f"{manifest['kind']}.html").render(values)


def notebook_view(results: Results) -> str:
    pictures = [
        results.path / "figures" / f"{n}.png" for n in ("accuracy", "plane", "models", "effects")
    ]
    return (
        _environment()
        .get_template("notebook.html")
        .render(
            name=results.manifest["study"]["name"],
            older=OLDER_INTERVALS * results.has_older_intervals,
            grids=main_grids(results),
            pictures={path.stem: path.read_bytes() for path in pictures if path.exists()},
        )
    )


def _example(results: Results) -> dict[str, str]:
    return results.manifest["contrasts"][0]["example"] or _first_item(results)


def _first_item(results: Results) -> dict[str, str]:
    return dict(next(results.chunks("item_summary", ["category", "sentence", "bad"])).iloc[0])


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wuglab.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "layout": with_layout_shown,
        "direction": direction,
        "address": _address,
        "csv": _csv,
        "latex": to_latex,
        "page_wide": _page_wide,
        "shareable": shareable,
        "counted": numbers.counted,
        "number": numbers.number,
    }
    return environment


def direction(text: str) -> str:
    """That of most of its letters. A browser would go by the first, which may be in `{wug}`."""
    kinds = [unicodedata.bidirectional(letter) for letter in "".join(parse(str(text)).pieces)]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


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
