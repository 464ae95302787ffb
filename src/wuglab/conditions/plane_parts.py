"""The start, plus a part of what training added."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wuglab.conditions.in_plane import InPlane
from wuglab.plane.space import PLANE, Space
from wuglab.seeding import named_rng

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class PlaneOnly(InPlane):
    """The start, plus only that part of the trained word's movement which lies in the plane."""

    baselines = ("random-plane", "trained", "untrained")

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        return [start + space.inside(end - start)]


@dataclass(frozen=True)
class PlaneRemoved(InPlane):
    """The trained word, without that part of its movement which lies in the plane."""

    baselines = ("trained", "untrained")

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        return [end - space.inside(end - start)]


@dataclass(frozen=True)
class RandomPlane(InPlane):
    """The start, plus that part of the movement which lies in a random plane, stretched to the
    length of the part in the real plane."""

    baselines = ()
    is_null = True

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        rngs = [named_rng("plane", cell.contrast.name, side, seed) for seed in cell.seeds]
        normal = np.array([rng.standard_normal((count, len(space.mean), PLANE)) for rng in rngs])
        planes = np.linalg.qr(normal.swapaxes(0, 1))[0]
        inside = (end - start) @ planes @ planes.mT
        wanted, found = (
            np.linalg.norm(part, axis=-1, keepdims=True)
            for part in (space.inside(end - start), inside)
        )
        return list(start + inside * wanted / found.clip(min=1e-30))
