"""The plane's contents, for its figure and for the page's explorer."""

from typing import Any

import numpy as np
import pandas as pd

from wuglab.results.stored import Results

_MASS = 0.8  # Of each region's Gaussian, inside its outline.
_PAGE_SEEDS = 5
_PAGE_POINTS = 60_000  # Of exemplars, and again of paths, in the whole page.


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `panel` column: the contrast, and in an untied model the side."""
    return table.assign(
        panel=table["contrast"] + (", " + table["side"]).where(table["side"] != "tied", "")
    )


def outline(exemplars: pd.DataFrame) -> np.ndarray:
    points = exemplars[["pc1", "pc2"]].to_numpy()
    variances, directions = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, 49)
    radii = np.sqrt(-2 * np.log(1 - _MASS) * variances.clip(min=0))
    return points.mean(0) + (np.c_[np.cos(angles), np.sin(angles)] * radii) @ directions.T


def chosen_paths(results: Results) -> pd.DataFrame:
    """Each seed's steps at its chosen rate, up to its chosen step."""
    steps, keys = results.trajectories, ["contrast", "seed", "rate"]
    ends = steps.loc[steps["selected"] == 1, [*keys, "step"]].drop_duplicates()
    paths = steps.dropna(subset="pc1").merge(ends.rename(columns={"step": "end"}), on=keys)
    return titled(paths[(paths["step"] <= paths["end"]) & (paths["category"] != "")])


def explorer_data(results: Results) -> list[dict[str, Any]]:
    """For each panel, its regions and the first few seeds' paths, thinned to a bounded size."""
    exemplars, paths = titled(results.exemplars), chosen_paths(results)
    paths = paths[paths["seed"] < paths["seed"].min() + _PAGE_SEEDS]
    stride = len(paths) // _PAGE_POINTS + 1
    paths = paths[(paths["step"] % stride == 0) | (paths["step"] == paths["end"])]
    most = _PAGE_POINTS // max(1, exemplars.groupby(["panel", "category"]).ngroups)

    def numbers(points: Any) -> list[list[float]]:
        return [[float(f"{value:.4g}") for value in row] for row in np.asarray(points)]

    found = []
    for panel, own in exemplars.groupby("panel", sort=False):
        regions = [
            {
                "category": category,
                "words": list(group["word"][:most]),
                "points": numbers(group[["pc1", "pc2"]][:most]),
                "outline": numbers(outline(group)),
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
        found.append({"name": panel, "regions": regions, "paths": walks})
    return found
