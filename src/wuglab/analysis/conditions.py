"""Ways to get vectors without training. Each gives [seeds, categories, dim] for one side."""

from collections.abc import Sequence

import numpy as np

from wuglab.analysis.space import PLANE, Space
from wuglab.seeding import named_rng

Name = tuple[str, str]  # The contrast and the side, which name the random streams.


def region(space: Space, name: Name, seeds: Sequence[int], dims: int) -> np.ndarray:
    return space.flatten(space.draw(name, seeds), dims)


def controls(space: Space, name: Name, seeds: Sequence[int], dims: int) -> dict[str, np.ndarray]:
    groups = [space.points[space.labels == label] for label in np.unique(space.labels)]
    pickers = [named_rng("exemplar", name[0], seed) for seed in seeds]  # One word on both sides.
    return {
        "shuffled": space.flatten(space.draw(name, seeds, shuffled=True), dims),
        "centroid": np.array([space.centroids] * len(seeds)),
        "exemplar": np.array([[g[rng.integers(len(g))] for g in groups] for rng in pickers]),
    }


def interventions(
    space: Space, name: Name, seeds: Sequence[int], start: np.ndarray, trained: np.ndarray
) -> dict[str, np.ndarray]:
    """The start, plus a part of what training added."""
    moved = trained - start
    normal = [named_rng("plane", *name, s).standard_normal((len(space.mean), PLANE)) for s in seeds]
    planes = np.linalg.qr(np.array(normal))[0]
    return {
        "plane-only": start + space.inside(moved),
        "plane-removed": trained - space.inside(moved),
        "random-plane": start + moved @ planes @ planes.mT,
    }
