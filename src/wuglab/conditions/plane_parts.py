"""The start, plus a part of what training added."""

import numpy as np

from wuglab.contract import MAIN, START, Cell, InPlane
from wuglab.contract.vectors import PLANE, Space, named_rng


class PlaneOnly(InPlane):
    """The start, plus only that part of the trained word's movement which lies in the plane.

    Args:
        name: What the results call it.
    """

    baselines = ("random-plane", MAIN, START)

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', a word kept only the part of its movement in "
            "training that lay in the plane."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        return [start + space.inside(end - start)]


class PlaneRemoved(InPlane):
    """The trained word, without that part of its movement which lies in the plane.

    Args:
        name: What the results call it.
    """

    baselines = (MAIN, START)

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', a word kept all of its movement in training but "
            "the part in the plane."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        return [end - space.inside(end - start)]


class RandomPlane(InPlane):
    """The start, plus that part of the movement which lies in a random plane, stretched to the
    length of the part in the real plane.

    Args:
        name: What the results call it.
    """

    baselines = ()
    is_null = True

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', a word kept the part of its movement that lay in a"
            " random plane, stretched to the length of the part in the real one."
        )

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> list[np.ndarray]:
        start, end = cell.start_and_end(side)
        rngs = [named_rng("plane", cell.contrast.name, side, seed) for seed in cell.seeds]
        normal = np.array([rng.standard_normal((count, len(space.mean), PLANE)) for rng in rngs])
        planes = np.linalg.qr(normal.swapaxes(0, 1))[0]
        inside = (end - start) @ planes @ planes.mT
        wanted = np.linalg.norm(space.inside(end - start), axis=-1, keepdims=True)
        length = np.linalg.norm(inside, axis=-1, keepdims=True)
        return list(start + inside * wanted / length.clip(min=1e-30))
