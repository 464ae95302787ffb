"""The user's own vectors as a condition."""

from dataclasses import dataclass
from typing import Any

from wuglab.contract.cell import Cell
from wuglab.contract.condition import Condition
from wuglab.words import Supplied, Words


@dataclass(frozen=True, eq=False)
class Given(Condition):
    """Vectors that the user supplied.

    Args:
        vectors: A dict with [dim] or [seeds, dim] under each word's name, `Words` or live words.
        name: What the results call it.
    """

    vectors: Any
    name: str = "given"

    def __post_init__(self) -> None:
        object.__setattr__(self, "vectors", Supplied.of(self.vectors))

    def words(self, cell: Cell) -> Words:
        return cell.as_words(self.vectors)

    def methods(self) -> str:
        prompt = " They were tested after a prompt of their own." if self.vectors.context else ""
        edits = " The model's states were edited in their tests." if self.vectors.edits else ""
        return super().methods() + prompt + edits
