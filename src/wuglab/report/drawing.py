"""The figures' common look, and saving them."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from wuglab.results.stored import Results

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "os^Dv<>"
GREY = "#6b6b6b"
WIDTH = 7.0  # Inches: the text width of a two-column paper.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")
_MOST_PIXELS = 12e6


@contextmanager
def style() -> Iterator[None]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": [name for name in _FONTS if name in installed],
        "font.size": 8,
        "text.parse_math": False,  # "$x$" in a category's name is text.
        "text.usetex": False,
        "axes.titlesize": 8.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "figure.labelsize": 8.5,
        "lines.linewidth": 1.2,
        "lines.markersize": 3.5,
        "legend.frameon": False,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def category_colours(results: Results) -> dict[str, str]:
    categories = sorted(
        {c for contrast in results.manifest["contrasts"] for c in contrast["categories"]}
    )
    return dict(zip(categories, cycle(COLOURS)))


def short(text: str, most: int = 34) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def panels(
    table: pd.DataFrame,
    x: str,
    y: str,
    height: float = 1.8,
    share: bool = True,
    by: str = "contrast",
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """One titled panel for each contrast, with its rows."""
    groups = list(table.groupby(by, sort=False))
    columns = 2 if len(groups) == 4 else min(3, len(groups))
    rows = math.ceil(len(groups) / columns)
    size = (WIDTH, rows * height + 0.7) if columns > 1 else (WIDTH * 0.7, height + 1.3)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, sharey=share, squeeze=False).ravel()
    for axes in grid[len(groups) :]:
        axes.remove()
    for axes, (name, _) in zip(grid, groups, strict=False):
        axes.set_title(short(str(name)))
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure, [(axes, own) for axes, (_, own) in zip(grid, groups, strict=False)]


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Zero-width spaces keep matplotlib from hiding a label that starts with `_`."""
    labels = ["\u200b" * name.startswith("_") + short(name, 44) for name in handles]
    columns = min(
        len(labels), max(1, int(figure.get_figwidth() * 15) // (max(map(len, labels)) + 6))
    )
    figure.legend(list(handles.values()), labels, loc="outside upper center", ncols=columns)


def curve(axes: Axes, table: pd.DataFrame, x: str, series: int = 0) -> Any:
    """Accuracy over `x`, with its interval as a band."""
    colour = COLOURS[series % len(COLOURS)]
    axes.fill_between(table[x], table["ci_low"], table["ci_high"], color=colour, alpha=0.13, lw=0)
    return axes.plot(
        table[x], table["accuracy"], color=colour, marker=MARKERS[series % len(MARKERS)]
    )[0]


def dots(axes: Axes, table: pd.DataFrame, places: Sequence[float], series: int = 0) -> Any:
    """Accuracy along the horizontal axis, with its interval as a bar."""
    colour = COLOURS[series % len(COLOURS)]
    axes.hlines(places, table["ci_low"], table["ci_high"], color=colour)
    axes.axvline(table["chance"].iloc[0], color=GREY, lw=0.6, ls=":")
    axes.set(xlim=(-0.02, 1.02), xticks=[0, 0.5, 1])
    return axes.plot(table["accuracy"], places, MARKERS[series % len(MARKERS)], color=colour)[0]


def log_axis(axes: Axes, ticks: Sequence[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def render(figure: Figure) -> dict[str, bytes]:
    dpi = min(200, math.sqrt(_MOST_PIXELS / figure.get_size_inches().prod()))
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi)
    figure.set_layout_engine("none")  # The layout is found once, and is most of the time.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
