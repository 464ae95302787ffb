"""The user's own vectors as a condition."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wuglab.conditions.base import Condition
from wuglab.words import Supplied, Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True, eq=False)
class Given(Condition):
    """Vectors that the user supplied."""

    vectors: Any  # A dict of them, `Words` or live words.
    name: str = "given"

    def __post_init__(self) -> None:
        object.__setattr__(self, "vectors", Supplied.of(self.vectors))

    def words(self, cell: "Cell") -> Words:
        return cell.as_words(self.vectors)

    def methods(self) -> str:
        prompt = " They were tested after a prompt of their own." if self.vectors.context else ""
        return super().methods() + prompt
