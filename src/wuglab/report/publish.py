"""Writing a results folder's figures, LaTeX tables and page."""

import os
from pathlib import Path

from wuglab import files
from wuglab.report import drawing
from wuglab.report.figures import run_figures
from wuglab.report.grids import all_grids
from wuglab.report.latex import to_latex
from wuglab.report.page import render_page
from wuglab.report.sweep_figures import sweep_figures
from wuglab.results.stored import Results, load

PAGE = "report.html"


def publish(results: Results) -> Path:
    pictures = {}
    with drawing.style():
        for name, figure in (sweep_figures if results.is_sweep else run_figures)(results):
            formats = drawing.render(figure)
            pictures[name] = formats["png"]
            for suffix, data in formats.items():
                files.write(results.path / "figures" / f"{name}.{suffix}", data)
    grids = all_grids(results)
    for name, grid in grids.items():
        files.write(results.path / "latex" / f"{name}.tex", to_latex(grid))
    files.write(results.path / PAGE, render_page(results, grids, pictures))
    return results.path / PAGE


def rebuild_report(folder: str | os.PathLike[str]) -> Path:
    """Write the report again from stored results, with no model. Gives the page's path."""
    return publish(load(folder))
