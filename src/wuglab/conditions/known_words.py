"""Known words in the place of the novel ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wuglab.conditions.in_plane import InPlane
from wuglab.plane.space import Space
from wuglab.seeding import named_rng

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class Centroid(InPlane):
    """The mean of each category's known words: its prototype."""

    baselines = ("region", "exemplar")
    is_seeded = False

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> list[np.ndarray]:
        return [space.centroids[None]]


@dataclass(frozen=True)
class Exemplar(InPlane):
    """One known word of each category, picked anew for each seed."""

    baselines = ()

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> list[np.ndarray]:
        groups = [space.points[space.labels == label] for label in np.unique(space.labels)]
        # The stream is not named by the side, so that both sides are of one word.
        rngs = [named_rng("exemplar", cell.contrast.name, seed) for seed in cell.seeds]
        return [np.array([[group[rng.integers(len(group))] for group in groups] for rng in rngs])]
