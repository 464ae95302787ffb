"""Known words in the place of the novel ones."""

import numpy as np

from wuglab.contract import Cell, InPlane
from wuglab.contract.vectors import Space, named_rng


class Centroid(InPlane):
    """The mean of each category's exemplars: its prototype.

    Args:
        name: What the results call it.
    """

    baselines = ("region", "exemplar")
    is_seeded = False

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was the mean of its category's exemplars."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> list[np.ndarray]:
        return [space.centroids[None]]


class Exemplar(InPlane):
    """One exemplar of each category, picked anew for each seed.

    Args:
        name: What the results call it.
    """

    baselines = ()

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was one exemplar of its category, drawn "
            "anew for each seed."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> list[np.ndarray]:
        groups = [space.points[space.labels == label] for label in np.unique(space.labels)]
        # The stream is not named by the side, so that both sides are of one word.
        rngs = [named_rng("exemplar", cell.contrast.name, seed) for seed in cell.seeds]
        return [np.array([[group[rng.integers(len(group))] for group in groups] for rng in rngs])]
