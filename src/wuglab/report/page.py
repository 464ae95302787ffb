"""`report.html`: one page that needs no other file and no network."""

import base64
import io
import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import jinja2
from PIL import Image

from wuglab.report import plane
from wuglab.report.drawing import category_colours
from wuglab.report.findings import findings
from wuglab.report.grids import Grid
from wuglab.report.methods import citations, methods
from wuglab.results.stored import Results

# These bounds keep the page small enough to email, whatever the study's size.
_PIXELS = 16e6
_ITEM_BYTES = 2_000_000
_NOTES = 200
_NEIGHBOUR_ROWS = 2000


def render_page(results: Results, grids: Mapping[str, Grid], pictures: Mapping[str, bytes]) -> str:
    manifest = results.manifest
    values: dict[str, Any] = {
        "manifest": manifest,
        "findings": findings(results),
        "citations": citations(manifest),
        "grids": grids,
        "pictures": _embedded(pictures),
    }
    if not results.is_sweep:
        items, total = _items(results)
        values |= {
            "methods": methods(manifest),
            "notes": manifest["notes"][:_NOTES],
            "total_items": total,
            "data": {
                "colours": list(category_colours(results).items()),
                "planes": plane.explorer_data(results),
                "neighbours": _neighbours(results),
                "items": items,
            },
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wuglab.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template(f"{manifest['kind']}.html").render(values)


def _embedded(pictures: Mapping[str, bytes]) -> dict[str, str]:
    images = {name: Image.open(io.BytesIO(data)).convert("RGB") for name, data in pictures.items()}
    shrink = math.ceil(math.sqrt(sum(i.width * i.height for i in images.values()) / _PIXELS))
    sources = {}
    for name, image in images.items():
        out = io.BytesIO()
        image.reduce(shrink).save(out, "webp", quality=88, method=0)
        sources[name] = f"data:image/webp;base64,{base64.b64encode(out.getvalue()).decode()}"
    return sources


def _items(results: Results) -> tuple[list[list[Any]], int]:
    """The hardest for the trained words first, and how many there are in all."""
    table = results.item_summary
    table = table[table["condition"] == "trained"].sort_values(["accuracy", "margin"]).round(2)
    columns = ["contrast", "category", "sentence", "bad", "accuracy", "margin"]
    rows = table[columns].to_numpy().tolist()
    # In the page, an escaped character takes up to six bytes.
    sizes = accumulate(
        len(text := repr(row).encode()) + 5 * sum(map(text.count, b"<>&'")) for row in rows
    )
    return [row for row, size in zip(rows, sizes, strict=True) if size < _ITEM_BYTES], len(rows)


def _neighbours(results: Results) -> list[list[Any]]:
    table = plane.titled(results.neighbours)
    lists = table.groupby(["seed", "panel", "word", "when"], sort=False)["neighbour"].agg(", ".join)
    rows: dict[tuple[Any, ...], list[Any]] = {}
    for (*key, _), words in lists.items():  # "before" is stored first.
        rows.setdefault(tuple(key), key).append(words)
    return sorted(rows.values(), key=lambda row: row[0])[:_NEIGHBOUR_ROWS]
