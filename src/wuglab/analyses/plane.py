"""The exemplars in their plane, and the novel words' paths through it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.report import drawing
from wuglab.report.colours import COLOURS
from wuglab.report.sections import Plot, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results

_MASS = 0.8  # Of each region's Gaussian, inside its outline.
_PAGE_SEEDS = 5
_PAGE_POINTS = 60_000  # Of exemplars, and again of paths, in the whole page.
_FIGURE_POINTS = 1500  # Of exemplars, in a panel.


@dataclass(frozen=True)
class Plane(Analysis):
    columns = {"exemplars": "category word side pc1 pc2"}

    def applies(self, cell: "Cell") -> bool:
        return cell.exemplars is not None

    def tables(self, cell: "Cell") -> Tables:
        assert cell.exemplars is not None
        categories = np.array(cell.contrast.categories)[cell.exemplars.labels]
        tables = [
            pd.DataFrame(space.coordinates(space.points), columns=["pc1", "pc2"]).assign(
                category=categories, word=cell.exemplars.words, side=side
            )
            for side, space in cell.spaces.items()
        ]
        return {"exemplars": pd.concat(tables, ignore_index=True)}

    def section(self, results: "Results") -> Section | None:
        if not results.has("exemplars"):
            return None
        exemplars, paths, series = (
            titled(results.exemplars),
            _chosen_paths(results),
            series_of(results),
        )
        caption = (
            "The known words, their regions (dashed) and centroids, with every seed's path and the "
            "mean path. Both axes have the same scale."
        )
        plot = Plot(
            "plane",
            caption,
            lambda ax, rows: _draw(ax, rows, paths, series),
            exemplars,
            "panel",
            2.0,
            False,
        )
        text = (
            "Each known word is a point among hundreds of dimensions. The plane is the flat view "
            "of them that keeps the most of their spread. A category's centroid is the mean of "
            "its words, and its region is where most of them lie."
        )
        return Section(
            "The plane", text, plots=[plot], explorer=("plane", lambda: _explorer_data(results))
        )


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `panel` column: the contrast, and in an untied model the side."""
    side = (", " + table["side"]).where(table["side"] != "tied", "")
    return table.assign(panel=table["contrast"] + side)


def series_of(results: "Results") -> dict[str, int]:
    """Each category has one colour in all the figures."""
    categories = {name for own in results.manifest["contrasts"] for name in own["categories"]}
    return {name: series for series, name in enumerate(sorted(categories))}


def _outline(exemplars: pd.DataFrame) -> np.ndarray:
    points = exemplars[["pc1", "pc2"]].to_numpy()
    variances, directions = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, 49)
    radii = np.sqrt(-2 * np.log(1 - _MASS) * variances.clip(min=0))
    return points.mean(0) + (np.c_[np.cos(angles), np.sin(angles)] * radii) @ directions.T


def _chosen_paths(results: "Results") -> pd.DataFrame:
    """Each seed's steps at its chosen rate, up to its chosen step."""
    steps, keys = results.trajectories, ["contrast", "seed", "rate"]
    ends = steps.loc[steps["selected"] == 1, [*keys, "step"]].drop_duplicates()
    paths = steps.dropna(subset="pc1").merge(ends.rename(columns={"step": "end"}), on=keys)
    return titled(paths[(paths["step"] <= paths["end"]) & (paths["category"] != "")])


def _draw(ax: "Axes", rows: pd.DataFrame, paths: pd.DataFrame, series: dict[str, int]) -> None:
    walks = dict(list(paths[paths["panel"] == rows["panel"].iloc[0]].groupby("category")))
    for category, own in rows.groupby("category", sort=False):
        style, shown = drawing.style(series[category]), own[:: len(rows) // _FIGURE_POINTS + 1]
        ax.plot(shown["pc1"], shown["pc2"], ls="", ms=1.8, alpha=0.3, mew=0, **style)
        ax.plot(*_outline(own).T, color=style["color"], lw=0.8, ls="--")
        ax.plot(
            own["pc1"].mean(),
            own["pc2"].mean(),
            "X",
            color=style["color"],
            mec="black",
            mew=0.6,
            ms=7,
            zorder=4,
        )
        ax.plot([], [], ls="", ms=5, label=drawing.label(category), **style)
        if category in walks:
            _walk(ax, walks[category], style["color"])
    for name, marker, colour in (
        ("centroid", "X", "0.7"),
        ("start", "o", "white"),
        ("trained", "*", "0.7"),
    ):
        ax.plot([], [], marker, color=colour, mec="black", mew=0.6, ms=7, label=f"{name} ")
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=4)
    ax.set(xlabel="First component", ylabel="Second component")


def _walk(ax: "Axes", steps: pd.DataFrame, colour: str) -> None:
    """Every seed's path thinly, and their mean. A seed that stopped early stays where it is."""
    from matplotlib.collections import LineCollection

    wide = steps.pivot(index="step", columns="seed", values=["pc1", "pc2"]).ffill()
    points = np.stack([wide["pc1"].to_numpy().T, wide["pc2"].to_numpy().T], -1)
    ax.add_collection(
        LineCollection(list(points[:50]), colors=colour, linewidths=0.35, alpha=0.6, zorder=3)
    )
    mean = points.mean(0)
    ax.plot(*mean.T, color="black", lw=1.0, zorder=4)
    ax.plot(*mean[0], "o", color="white", mec="black", mew=0.6, ms=3.5, zorder=5)
    ax.plot(*mean[-1], "*", color=colour, mec="black", mew=0.5, ms=7, zorder=6)


def _explorer_data(results: "Results") -> dict[str, Any]:
    """For each panel, its regions and the first few seeds' paths, thinned to a bounded size."""
    exemplars, paths = titled(results.exemplars), _chosen_paths(results)
    paths = paths[paths["seed"].isin(paths["seed"].unique()[:_PAGE_SEEDS])]
    stride = len(paths) // _PAGE_POINTS + 1
    paths = paths[(paths["step"] % stride == 0) | (paths["step"] == paths["end"])]
    most = _PAGE_POINTS // max(1, exemplars.groupby(["panel", "category"]).ngroups)
    series, panels = series_of(results), []

    def numbers(points: Any) -> list[list[float]]:
        return [[float(f"{value:.4g}") for value in row] for row in np.asarray(points)]

    for panel, own in exemplars.groupby("panel", sort=False):
        regions = [
            {
                "category": category,
                "colour": COLOURS[series[category] % len(COLOURS)],
                "words": list(group["word"][:most]),
                "points": numbers(group[["pc1", "pc2"]][:most]),
                "centroid": numbers([group[["pc1", "pc2"]].mean()])[0],
                "outline": numbers(_outline(group)),
            }
            for category, group in own.groupby("category", sort=False)
        ]
        walks = [
            {
                "seed": int(seed),
                "category": category,
                "points": numbers(group[["pc1", "pc2", "step"]]),
            }
            for (seed, category), group in paths[paths["panel"] == panel].groupby(
                ["seed", "category"]
            )
        ]
        panels.append({"name": panel, "regions": regions, "paths": walks})
    return {"panels": panels, "seeds": [int(seed) for seed in paths["seed"].unique()]}
