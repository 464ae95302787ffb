"""Where training took each word: its direction, its distance, and whether the words moved apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from wuglab.analyses.movement_report import movement_section
from wuglab.contract import Analysis, Cell, StoredResults, Tables
from wuglab.contract.claims import bounds
from wuglab.contract.piece import setting
from wuglab.contract.sections import Section
from wuglab.contract.statistics import STARTS, mean_of
from wuglab.contract.vectors import Space

_ROUNDING = 1e-4  # Words whose moves differ by a smaller share have moved alike.


class Movement(Analysis):
    """Where training took each word.

    Args:
        name: With a name of its own, it runs beside the usual one, and its tables begin with it.
        axis: `between` (the default) runs from the other categories' centroid to the word's own,
            and `toward` from the word's start to its own.
    """

    axis: str = setting("between", key="movement_axis")

    needs_plane = True

    columns = {
        "movement": "seed category side space movement distance_start distance_end length "
        "plane_share",
        "movement_summary": "category side space movement ci_low ci_high null_low null_high "
        "plane_share p p_holm distance_start distance_end p_distance p_distance_holm",
        "separation": "side space separation_start separation_end change ci_low ci_high p p_holm",
    }
    families = {"movement_summary": ("side", "space"), "separation": ("side", "space")}

    def methods(self) -> str:
        origin = "the other categories' centroid" if self.axis == "between" else "its start"
        return (
            f"A word's movement is its displacement along the line from {origin} to its own "
            "centroid, tested against a random direction of the same length. We also tested the "
            "change in its distance to that centroid, and in the words' separation."
        )

    def tables(self, cell: Cell) -> Tables:
        moved, apart = [], []
        for side, space in cell.spaces.items():
            start, end = (vectors.astype(np.float64) for vectors in cell.start_and_end(side))
            for name, view in (("pca", space.coordinates), ("full", np.asarray)):
                labels = {"side": side, "space": name}
                moved.append(self._by_seed(cell, space, view, start, end).assign(**labels))
                rows = _separation(space, view, start, end, cell.settings.confidence)
                apart += [labels | row for row in rows]
        movement = pd.concat(moved, ignore_index=True)
        summary = _summary(movement, cell.vocabulary.mean.shape[1], cell.settings.confidence)
        tables = {"movement_summary": list(summary), "separation": apart}
        return {"movement": movement} | {name: pd.DataFrame(rows) for name, rows in tables.items()}

    def _by_seed(
        self, cell: Cell, space: Space, view: Any, start: np.ndarray, end: np.ndarray
    ) -> pd.DataFrame:
        """From one side's vectors [seeds, categories, dim]."""
        length = np.linalg.norm(end - start, axis=-1)
        in_plane = np.linalg.norm(space.inside(end - start), axis=-1)
        centroids, before, after = view(space.centroids), view(start), view(end)
        axis = _between(centroids) if self.axis == "between" else _unit(centroids - before)
        columns = {
            "movement": ((after - before) * axis).sum(-1),
            "distance_start": np.linalg.norm(before - centroids, axis=-1),
            "distance_end": np.linalg.norm(after - centroids, axis=-1),
            "length": length,
            "plane_share": (in_plane / np.where(length > 0, length, np.nan)) ** 2,
        }
        seeds, categories = cell.seeds, cell.contrast.categories
        labels = {"seed": np.repeat(seeds, len(categories)), "category": categories * len(seeds)}
        return pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})

    def section(self, results: StoredResults) -> Section | None:
        return movement_section(results, self.axis) if results.has("movement_summary") else None


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-30)


def _from_others(points: np.ndarray) -> np.ndarray:
    """Each of [..., categories, dim], less the mean of the other categories'."""
    return points - (points.sum(-2, keepdims=True) - points) / (points.shape[-2] - 1)


def _between(centroids: np.ndarray) -> np.ndarray:
    return _unit(_from_others(centroids))


def _chance_of_cosine(cosine: float, dims: int) -> float:
    """A random direction's squared cosine with any axis follows Beta(1/2, (dims - 1)/2). This
    null is not narrowed by the number of seeds, since they all move much the same way."""
    return float(special.betaincc(0.5, (dims - 1) / 2, min(1, cosine**2)))


def _summary(movement: pd.DataFrame, dim: int, confidence: float) -> Iterator[dict[str, Any]]:
    reach = np.sqrt(special.betaincinv(0.5, (dim - 1) / 2, confidence))
    keys = ["category", "side", "space"]
    for (category, side, space), seeds in movement.groupby(keys, sort=False):
        moved = mean_of(seeds["movement"].to_numpy(), STARTS, confidence)
        length = seeds["length"].mean()
        start, end = seeds["distance_start"].to_numpy(), seeds["distance_end"].to_numpy()
        if length > 0:  # An input vector that no loss reaches has none.
            row = {"category": category, "side": side, "space": space, "movement": moved.value}
            row |= {**bounds(moved), "null_low": -reach * length, "null_high": reach * length}
            row |= {
                "plane_share": seeds["plane_share"].mean(),
                "p": _chance_of_cosine(moved.value / length, dim),
            }
            row |= {"distance_start": start.mean(), "distance_end": end.mean()}
            yield row | {"p_distance": mean_of(end - start, STARTS, confidence).p(0)}


def _separation(
    space: Space, view: Any, start: np.ndarray, end: np.ndarray, confidence: float
) -> Iterator[dict[str, Any]]:
    """How far each word lies from the others, along the line from their centroids to its own.
    What the words move in common drops out, also from the null's length."""
    axes, (_, count, dim) = _between(view(space.centroids)), start.shape
    before, after = ((_from_others(view(stack)) * axes).sum(-1).mean(-1) for stack in (start, end))
    # The change is the product of two stacks, each centred over the categories.
    length = np.linalg.norm(_from_others(end - start), axis=(1, 2)).mean()
    if length > _ROUNDING * np.linalg.norm(end - start, axis=(1, 2)).mean():
        change = mean_of(after - before, STARTS, confidence)
        most = length * np.linalg.norm(axes - axes.mean(0)) / count
        p = _chance_of_cosine(change.value / max(most, 1e-30), (count - 1) * dim)
        ends = {"separation_start": before.mean(), "separation_end": after.mean()}
        yield ends | {"change": change.value, **bounds(change), "p": p}
