"""What the conditions that use the exemplars have in common."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np

from wuglab.conditions.base import Condition
from wuglab.plane.space import Space
from wuglab.study.settings import Resolved
from wuglab.words import Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


class InPlane(Condition):
    """Gives each category's word a vector, side by side. Any other word stays as trained."""

    question = ""

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls() if settings.controls else None

    def applies(self, cell: "Cell") -> bool:
        return cell.exemplars is not None

    def side_draws(self, cell: "Cell", side: str, space: Space, count: int) -> Sequence[np.ndarray]:
        """Each draw's vectors [seeds or 1, categories, dim]."""
        raise NotImplementedError

    def words(self, cell: "Cell") -> Words:
        return self.draws(cell, 1)[0]

    def draws(self, cell: "Cell", count: int) -> list[Words]:
        others = len(cell.names) > len(cell.contrast.categories)
        stacks = np.array([cell.words("trained" if others else "untrained").stacked()] * count)
        for number, (side, space) in enumerate(cell.spaces.items()):
            stacks[:, :, : len(space.centroids), number] = self.side_draws(cell, side, space, count)
        return [Words.from_stack(cell.names, cell.seeds, stack) for stack in stacks]
