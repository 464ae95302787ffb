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
_TITLE = 0.25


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
        "legend.handletextpad": 0.4,
        "legend.columnspacing": 1.4,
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
    height: float = 1.4,
    share: bool = True,
    by: str = "contrast",
    margins: tuple[float, float] = (0.62, 0.15),
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """One titled panel for each contrast, with its rows.

    Sizes are in inches, and `margins` are left and right. They are set here because
    matplotlib's own layout takes longer than all the drawing.
    """
    groups = list(table.groupby(by, sort=False))
    columns = 2 if len(groups) == 4 else min(3, len(groups))
    rows = math.ceil(len(groups) / columns)
    width, height = (WIDTH, height) if columns > 1 else (WIDTH * 0.7, height + 0.7)
    between, below = 0.2 if share else 0.48, 0.5
    total = rows * (height + below) + _TITLE
    across = (width - sum(margins) - between * (columns - 1)) / columns
    figure = Figure(figsize=(width, total))
    figure.subplots_adjust(
        margins[0] / width,
        below / total,
        1 - margins[1] / width,
        1 - _TITLE / total,
        between / across,
        below / height,
    )
    grid = figure.subplots(rows, columns, sharey=share, squeeze=False).ravel()
    for axes in grid[len(groups) :]:
        axes.remove()
    for axes, (name, _) in zip(grid, groups, strict=False):
        axes.set_title(short(str(name), int(across * 15)), y=1, pad=4)
        axes.xaxis.set_label_coords(0.5, 0)  # Fixed, or matplotlib measures every tick for it.
        axes.yaxis.set_label_coords(0, 0.5)
    figure.supxlabel(x, x=(margins[0] + width - margins[1]) / 2 / width, y=0.06 / total)
    figure.supylabel(y, x=0.05 / width)
    return figure, [(axes, own) for axes, (_, own) in zip(grid, groups, strict=False)]


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    """Above the panels, in room that is added to the figure."""
    # A zero-width space keeps matplotlib from hiding a label that starts with "_".
    labels = ["\u200b" * name.startswith("_") + short(name, 48) for name in handles]
    width, before = figure.get_size_inches()
    rows = math.ceil(sum(len(label) + 7 for label in labels) / (width * 15))
    after, grid = before + 0.17 * rows + 0.08, figure.subplotpars
    figure.set_figheight(after)
    figure.subplots_adjust(bottom=grid.bottom * before / after, top=grid.top * before / after)
    columns = math.ceil(len(labels) / rows)
    figure.legend(
        list(handles.values()), labels, loc="upper center", ncols=columns, borderaxespad=0.2
    )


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
    axes.set(xlim=(-0.02, 1.02), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    return axes.plot(table["accuracy"], places, MARKERS[series % len(MARKERS)], color=colour)[0]


def log_axis(axes: Axes, ticks: Sequence[int]) -> None:
    axes.set_xscale("log")
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def render(figure: Figure) -> dict[str, bytes]:
    dpi = min(200, math.sqrt(_MOST_PIXELS / figure.get_size_inches().prod()))
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}
