"""Laying a plot out in panels, and saving it."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib import font_manager, rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wuglab.contract.drawing import COLOURS, label
from wuglab.contract.numbers import ALL
from wuglab.contract.sections import Plot

WIDTH = 7.0  # Inches: the text width of a two-column paper.
_NARROW = 3.3  # On a phone, its lettering is then about as large as a caption's.
_STYLE = Path(__file__).parent / "templates" / "figures.mplstyle"
MOST_PANELS = 12
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")
_SAVING: dict[str, Any] = {
    "png": {"dpi": 200, "pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def panels(plot: Plot) -> dict[str, pd.DataFrame]:
    if plot.by is None or plot.by not in plot.rows:
        return {"": plot.rows}
    return {str(name): rows for name, rows in plot.rows.groupby(plot.by, sort=False)}


def caption_of(plot: Plot) -> str:
    count = len(panels(plot))
    cut = f" The first {MOST_PANELS} of {count} panels." if count > MOST_PANELS else ""
    return plot.caption + cut


def draw_panel(plot: Plot, ax: Axes, title: str, rows: pd.DataFrame) -> None:
    # With no y, matplotlib measures every tick for it.
    ax.set_title("" if title == ALL else label(title, 32), y=1)
    plot.draw(ax, rows)


def lay_out(
    plot: Plot, shown: dict[str, pd.DataFrame], figure: Figure, narrow: bool = False
) -> Figure:
    """The panels in a grid, with one legend and one label for each axis."""
    count = min(len(shown), MOST_PANELS)
    columns = 1 if narrow else 2 if count == 4 else min(3, count)
    rows = math.ceil(count / columns)
    height = plot.height + 0.7 * (count == 1)
    width = _NARROW if narrow else WIDTH * (0.75 if count == 1 else 1)
    figure.set_size_inches(width, rows * (height + 0.45) + 0.5)
    figure.set_layout_engine("constrained")
    grid = list(figure.subplots(rows, columns, sharey=plot.shared_y, squeeze=False).ravel())
    for ax in grid[count:]:
        ax.remove()
    for ax, (title, panel) in zip(grid[:count], shown.items(), strict=False):
        draw_panel(plot, ax, title, panel)
    if count > 1:
        size = matplotlib.rcParams["axes.labelsize"]
        figure.supxlabel(grid[0].get_xlabel(), fontsize=size)
        figure.supylabel(grid[0].get_ylabel(), fontsize=size)
        for ax in grid[:count]:
            ax.set(xlabel="", ylabel="")
            ax.xaxis.set_label_coords(0.5, 0)  # Or matplotlib measures every tick to place them.
            ax.yaxis.set_label_coords(0, 0.5)
    if handles := legend_entries(grid[:count]):
        room, widths = figure.get_figwidth() * 15, [len(name) + 6 for name in handles]
        across = len(widths) if sum(widths) <= room else max(1, int(room // max(widths)))
        labels, ncols = list(handles), min(across, len(handles))
        figure.legend(list(handles.values()), labels, loc="outside upper center", ncols=ncols)
    return figure


def legend_entries(axes: Sequence[Axes], most: int = 24) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for handles, names in (ax.get_legend_handles_labels() for ax in axes if not ax.get_legend()):
        entries |= dict(zip(names, handles, strict=True))
    return dict(list(entries.items())[:most])


@contextmanager
def house_style() -> Iterator[None]:
    """For the figures in a results folder, which look the same whatever the caller has set."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    settings |= matplotlib.rc_params_from_file(_STYLE, use_default_template=False)
    settings["axes.prop_cycle"] = rcsetup.cycler(color=COLOURS)
    settings["font.family"] = [*(name for name in _FONTS if name in installed), "sans-serif"]
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(plot: Plot) -> dict[str, bytes]:
    """The plot in each format, by its suffix."""
    return _saved(plot, list(_SAVING), narrow=False)


def render_narrow(plot: Plot) -> bytes:
    return _saved(plot, ["png"], narrow=True)["png"]


def _saved(plot: Plot, suffixes: list[str], narrow: bool) -> dict[str, bytes]:
    images = {}
    with house_style():
        figure = lay_out(plot, panels(plot), Figure(), narrow)
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # Laid out once, and not again for each format.
        for suffix in suffixes:
            figure.savefig(out := io.BytesIO(), format=suffix, **_SAVING[suffix])
            images[suffix] = out.getvalue()
    return images
