"""What a condition is."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from wuglab.described import Described
from wuglab.words import Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


class Condition(Described):
    """A way to get novel words. Write `words`, and give the class a docstring for the report."""

    # The conditions that it is compared with, where the run has them.
    baselines: tuple[str, ...] = ("untrained",)
    # What the report asks about it. None gives a plain question, and "" gives none.
    question: str | None = None
    # A null has `draws`, and a verdict needs a gain over each null among its baselines.
    is_null: bool = False

    def words(self, cell: "Cell") -> Words | Mapping[str, Any]:
        """One cell's words. A mapping has [dim] or [seeds, dim] under each word's name."""
        raise NotImplementedError(f"the condition '{self.name}' has no method words(self, cell)")

    def words_for(self, cells: Sequence["Cell"]) -> Sequence[Words | Mapping[str, Any]]:
        """For a condition that is quicker on many learners at once."""
        return [self.words(cell) for cell in cells]

    def draws(self, cell: "Cell", count: int) -> list[Words]:
        """Of a null: `count` independent draws for each seed. The first is what `words` gives."""
        return [cell.words(self.name)]

    def methods(self) -> str:
        text = self.description.rstrip(".") or "user-defined vectors"
        return f"In the condition '{self.name}', the words were: {text[0].lower()}{text[1:]}."
