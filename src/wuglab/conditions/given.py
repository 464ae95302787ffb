"""The user's own vectors as a condition."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wuglab.conditions.base import Condition

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True, eq=False)
class Given(Condition):
    """Vectors that the user supplied."""

    vectors: Mapping[str, Any]
    name: str = "given"

    def words(self, cell: "Cell") -> Mapping[str, Any]:
        return self.vectors
