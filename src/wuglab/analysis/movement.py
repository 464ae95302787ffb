"""How far training moved each word toward its category."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from wuglab.analysis.space import Space
from wuglab.statistics import seed_estimate
from wuglab.study.settings import Settings


def movement_table(
    space: Space, start: np.ndarray, end: np.ndarray, categories: Sequence[str], settings: Settings
) -> pd.DataFrame:
    """From one side's vectors [seeds, categories, dim]."""
    length = np.linalg.norm(end.astype(np.float64) - start, axis=-1)
    in_plane = np.linalg.norm(space.coordinates(end) - space.coordinates(start), axis=-1)
    share = np.divide(in_plane, length, out=np.full_like(length, np.nan), where=length > 0) ** 2
    tables = []
    for name, view in (("pca", space.coordinates), ("full", lambda v: v - space.mean)):
        own, before, after = view(space.centroids), view(start), view(end)
        others = (own.sum(0) - own) / (len(own) - 1)
        axis = own - (others if settings.movement_axis == "between" else before)
        axis /= np.linalg.norm(axis, axis=-1, keepdims=True).clip(min=1e-30)
        columns = {
            "movement": ((after - before) * axis).sum(-1),
            "distance_start": np.linalg.norm(before - own, axis=-1),
            "distance_end": np.linalg.norm(after - own, axis=-1),
            "length": length,
            "plane_share": share,
        }
        index = pd.MultiIndex.from_product(
            [settings.seed_numbers, categories], names=["seed", "category"]
        )
        table = pd.DataFrame({key: value.ravel() for key, value in columns.items()}, index=index)
        tables.append(table.reset_index().assign(space=name))
    return pd.concat(tables)


def movement_summary(movement: pd.DataFrame, dim: int, confidence: float) -> pd.DataFrame:
    """Mean movement, against that of a displacement of the same length in a random direction.

    A random direction's squared cosine with any axis follows Beta(1/2, (dim - 1)/2). The null
    is not narrowed by the number of seeds, since they all move much the same way.
    """
    shape = (0.5, (dim - 1) / 2)
    reach = np.sqrt(special.betaincinv(*shape, confidence))
    rows = []
    for (category, side, space), own in movement.groupby(["category", "side", "space"], sort=False):
        mean, length = own["movement"].mean(), own["length"].mean()
        if length == 0:  # An input vector that no loss reaches.
            continue
        found = seed_estimate(own["movement"].to_numpy(), confidence)
        rows.append(
            {
                "category": category,
                "side": side,
                "space": space,
                "movement": mean,
                "ci_low": found.low,
                "ci_high": found.high,
                "null_low": -reach * length,
                "null_high": reach * length,
                "plane_share": own["plane_share"].mean(),
                "p": special.betaincc(*shape, min(1, (mean / length) ** 2)),
            }
        )
    return pd.DataFrame(rows)
