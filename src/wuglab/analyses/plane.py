"""The exemplars in their plane, and the novel words' paths through it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, Analysis, Cell, StoredResults, Tables, drawing
from wuglab.contract.drawing import COLOURS, series_of, titled
from wuglab.contract.sections import Axes, Plot, Section
from wuglab.contract.verdicts import of_first_condition

_MASS = 0.8  # Of each region's Gaussian, inside its outline.
_EDGED: dict[str, Any] = {"mec": "black", "mew": 0.6}
_KEY = (("centroid", "X", "0.7"), ("start", "o", "white"), (MAIN, "*", "0.7"))
_PAGE_SEEDS = 5
_PAGE_POINTS = 60_000  # Of exemplars, and again of paths, in the whole page.
_FIGURE_POINTS = 1500  # Of exemplars, in a panel.


class Plane(Analysis):
    needs_plane = True
    columns = {"exemplars": "category word side pc1 pc2"}

    def tables(self, cell: Cell) -> Tables:
        assert cell.exemplars is not None
        categories = np.array(cell.contrast.categories)[cell.exemplars.labels]
        labels = {"category": categories, "word": cell.exemplars.words}
        points = [(side, space.coordinates(space.points).T) for side, space in cell.spaces.items()]
        tables = [pd.DataFrame(labels | {"side": s, "pc1": x, "pc2": y}) for s, (x, y) in points]
        return {"exemplars": pd.concat(tables, ignore_index=True)}

    def section(self, results: StoredResults) -> Section:
        exemplars = titled(results.exemplars)
        paths = _chosen_paths(results)
        series = series_of(results)
        caption = (
            "The exemplars, their regions (dashed) and centroids, with every seed's path and the "
            "mean path. The axes are the two directions in which the exemplars differ most (their "
            "principal components), on one scale."
        )
        draw = partial(_draw, paths=paths, series=series)
        plot = Plot("plane", caption, draw, exemplars, "panel", height=2.0, shared_y=False)
        text = (
            "A category's region is where most of its exemplars lie. A made-up word's path is "
            "where its vector went in training."
        )
        explorer = ("plane", lambda: _explorer_data(results))
        return Section("The plane", text, plots=[plot], explorer=explorer)


def _outline(exemplars: pd.DataFrame) -> np.ndarray:
    points = exemplars[["pc1", "pc2"]].to_numpy()
    variances, directions = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, 49)
    radii = np.sqrt(-2 * np.log(1 - _MASS) * variances.clip(min=0))
    return points.mean(0) + (np.c_[np.cos(angles), np.sin(angles)] * radii) @ directions.T


def _chosen_paths(results: StoredResults) -> pd.DataFrame:
    """Each seed's steps at its chosen rate, up to its chosen step."""
    steps, keys = of_first_condition(results.trajectories), ["contrast", "seed", "rate"]
    ends = steps.loc[steps["selected"] == 1, [*keys, "step"]].drop_duplicates()
    paths = steps.dropna(subset="pc1").merge(ends.rename(columns={"step": "end"}), on=keys)
    return titled(paths[(paths["step"] <= paths["end"]) & (paths["category"] != "")])


def _draw(ax: Axes, rows: pd.DataFrame, paths: pd.DataFrame, series: dict[str, int]) -> None:
    walks = dict(list(paths[paths["panel"] == rows["panel"].iloc[0]].groupby("category")))
    for category, points in rows.groupby("category", sort=False):
        style, shown = drawing.style(series[category]), points[:: len(rows) // _FIGURE_POINTS + 1]
        ax.plot(shown["pc1"], shown["pc2"], ls="", ms=1.8, alpha=0.3, mew=0, **style)
        ax.plot(*_outline(points).T, color=style["color"], lw=0.8, ls="--")
        centroid = points["pc1"].mean(), points["pc2"].mean()
        ax.plot(*centroid, "X", color=style["color"], ms=7, zorder=4, **_EDGED)
        ax.plot([], [], ls="", ms=5, label=drawing.label(category), **style)
        if category in walks:
            _walk(ax, walks[category], style["color"])
    for name, marker, colour in _KEY:
        ax.plot([], [], marker, color=colour, mec="black", mew=0.6, ms=7, label=f"{name} ")
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=4)
    ax.set(xlabel="First component", ylabel="Second component")


def _walk(ax: Axes, steps: pd.DataFrame, colour: str) -> None:
    """Every seed's path thinly, and their mean. A seed that stopped early stays where it is."""
    wide = steps.pivot(index="step", columns="seed", values=["pc1", "pc2"]).ffill()
    points = np.stack([wide["pc1"].to_numpy().T, wide["pc2"].to_numpy().T], -1)
    ax.plot(*points[:50].T, color=colour, lw=0.35, alpha=0.6, zorder=3)
    mean = points.mean(0)
    ax.plot(*mean.T, color="black", lw=1.0, zorder=4)
    ax.plot(*mean[0], "o", color="white", mec="black", mew=0.6, ms=3.5, zorder=5)
    ax.plot(*mean[-1], "*", color=colour, mec="black", mew=0.5, ms=7, zorder=6)


def _explorer_data(results: StoredResults) -> dict[str, Any]:
    """For each panel, its regions and the first few seeds' paths, thinned to a bounded size."""
    exemplars, paths = titled(results.exemplars), _chosen_paths(results)
    paths = paths[paths["seed"].isin(paths["seed"].unique()[:_PAGE_SEEDS])]
    stride = len(paths) // _PAGE_POINTS + 1
    paths = paths[(paths["step"] % stride == 0) | (paths["step"] == paths["end"])]
    most = _PAGE_POINTS // max(1, exemplars.groupby(["panel", "category"]).ngroups)
    series, panels = series_of(results), []

    def numbers(points: Any) -> list[list[float]]:
        return [[float(f"{value:.4g}") for value in row] for row in np.asarray(points)]

    for panel, known in exemplars.groupby("panel", sort=False):
        regions = [
            {
                "category": category,
                "colour": COLOURS[series[category] % len(COLOURS)],
                "words": list(group["word"][:most]),
                "points": numbers(group[["pc1", "pc2"]][:most]),
                "centroid": numbers([group[["pc1", "pc2"]].mean()])[0],
                "outline": numbers(_outline(group)),
            }
            for category, group in known.groupby("category", sort=False)
        ]
        steps = paths[paths["panel"] == panel].groupby(["seed", "category"])[["pc1", "pc2", "step"]]
        walks = [{"seed": int(s), "category": c, "points": numbers(rows)} for (s, c), rows in steps]
        panels.append({"name": panel, "regions": regions, "paths": walks})
    return {"panels": panels, "seeds": [int(seed) for seed in paths["seed"].unique()]}
