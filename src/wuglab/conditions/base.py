"""What a condition is."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from wuglab.described import Described
from wuglab.words import Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell

OTHER_BUDGETS = (0.25, 4.0)


class Condition(Described):
    """A way to get novel words. Write `words`, and give the class a docstring for the report."""

    # The conditions that it is compared with, where the run has them.
    baselines: tuple[str, ...] = ("untrained",)
    # What the report asks about it. None gives a plain question, and "" gives none.
    question: str | None = None
    # A null has `draws`, and a verdict needs a gain over each null among its baselines.
    is_null: bool = False
    # Whether it is a null whose words are all drawn alike, so that they could be exchanged.
    is_start: bool = False
    # Whether the words differ from seed to seed.
    is_seeded: bool = True
    # Whether each group of related words is made in a cell of its own.
    by_group: bool = False

    def __init_subclass__(cls) -> None:
        """What a built-in parent does or says about its words does not hold for other words."""
        super().__init_subclass__()
        if "words" in vars(cls):
            for name in ("words_for", "at_other_budgets", "methods"):
                if name not in vars(cls) and getattr(cls, name).__module__.startswith("wuglab."):
                    setattr(cls, name, getattr(Condition, name))

    def words(self, cell: "Cell") -> Words | Mapping[str, Any]:
        """One cell's words. A mapping has [dim] or [seeds, dim] under each word's name."""
        raise NotImplementedError(f"the condition '{self.name}' has no method words(self, cell)")

    def words_for(self, cells: Sequence["Cell"]) -> Iterable[Words | Mapping[str, Any]]:
        """For a condition that is quicker on many learners at once."""
        return map(self.words, cells)

    def draws(self, cell: "Cell", count: int) -> list[Words]:
        """Of a null: `count` independent draws for each seed. The first is what `words` gives."""
        return [cell.words(self.name)]

    def start_among(self, conditions: Mapping[str, "Condition"]) -> str:
        """The start that its words are learned from, or are compared with."""
        starts = (
            name for name in self.baselines if name in conditions and conditions[name].is_start
        )
        return next(starts, "untrained")

    def at_other_budgets(self, cells: Sequence["Cell"]) -> dict[float, list[Words]]:
        """If the guard's budget stopped these cells' words: the first seed's words under each
        of `OTHER_BUDGETS` times as much."""
        return {}

    def methods(self) -> str:
        text = self.description.rstrip(".") or "user-defined vectors"
        return f"In the condition '{self.name}', the words were: {text[0].lower()}{text[1:]}."
