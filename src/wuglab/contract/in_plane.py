"""What the conditions that use the exemplars have in common."""

from collections.abc import Sequence

import numpy as np

from wuglab.contract.cell import Cell
from wuglab.contract.condition import Condition
from wuglab.contract.run import MAIN, START
from wuglab.plane.space import Space
from wuglab.words import Words


class InPlane(Condition):
    """Gives each category's word a vector, side by side. Any other word stays as trained."""

    question = ""
    switched_on_by: tuple[str, ...] = ("controls",)
    needs_plane = True
    needs = "It needs one novel word and some exemplars for each category, and no learners."

    def side_draws(self, cell: Cell, side: str, space: Space, count: int) -> Sequence[np.ndarray]:
        """`count` draws [seeds or 1, categories, dim], in the `space` of a `cell`'s `side`."""
        raise NotImplementedError

    def words(self, cell: Cell) -> Words:
        return InPlane.draws(self, cell, 1)[0]

    def draws(self, cell: Cell, count: int) -> list[Words]:
        has_others = len(cell.names) > len(cell.contrast.categories)
        stacks = np.array([cell.words(MAIN if has_others else START).stacked()] * count)
        for number, (side, space) in enumerate(cell.spaces.items()):
            stacks[:, :, : len(space.centroids), number] = self.side_draws(cell, side, space, count)
        return [Words.from_stack(cell.names, cell.seeds, stack) for stack in stacks]
