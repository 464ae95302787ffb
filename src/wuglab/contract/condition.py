"""What a condition is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from wuglab.contract.cell import Cell
from wuglab.contract.piece import Piece, Work
from wuglab.contract.run import START
from wuglab.contract.training import Training
from wuglab.errors import Problem
from wuglab.words import Words

OTHER_BUDGETS = (0.25, 4.0)
_ABOUT_ITS_WORDS = "words_for draws is_exchangeable at_other_budgets methods methods_in".split()


class Condition(Piece):
    """A way to get novel words. Write `words`, and give the class a docstring for the report.

    Attributes:
        baselines: The conditions that it is compared with, where the run has them.
        question: What the report asks about it. None gives a plain question, and "" gives none.
            Of unpaired sentences, the report asks only about trained words.
        is_null: A null has `draws`, and a verdict needs a gain over each null among its baselines.
        is_start: Whether it is a null that other words are learned from.
        is_exchangeable: Whether a start's words are all drawn alike, and may be counterbalanced.
        is_seeded: Whether the words differ from seed to seed.
        by_group: Whether each group of related words is made in a cell of its own.
        training_protocol: How its words are trained, if they are.
        variant_of: Set by the run: the built-in condition that it is, under another name.
    """

    baselines: tuple[str, ...] = (START,)
    question: str | None = None
    is_null = False
    is_start = False
    is_exchangeable = False
    is_seeded = True
    by_group = False
    training_protocol: Training | None = None
    variant_of = ""

    def __init_subclass__(cls) -> None:
        """What a built-in parent does or says about its words does not hold for other words."""
        super().__init_subclass__()
        for name in _ABOUT_ITS_WORDS if "words" in vars(cls) else ():
            author = next(parent for parent in cls.__mro__ if name in vars(parent))
            if author is not cls and author.__module__.startswith("wuglab."):
                setattr(cls, name, getattr(Condition, name))

    def words(self, cell: Cell) -> Any:
        """One `cell`'s words: `Words`, a stack, or [dim] or [seeds, dim] under each word's name."""
        raise NotImplementedError(f"the condition '{self.name}' has no method words(self, cell)")

    def words_for(self, cells: Sequence[Cell]) -> Iterable[Any]:
        """For a condition that is quicker on many `cells` at once."""
        return map(self.words, cells)

    def draws(self, cell: Cell, count: int) -> list[Words]:
        """Of a null: `count` independent draws for each seed. The first is what `words` gives."""
        return [cell.words(self.name)]

    def applies(self, cell: Cell) -> bool:
        """Whether it can run on this `cell`."""
        return True

    def problems_in(self, cell: Cell) -> Iterable[Problem]:
        """What is wrong with a `cell` that it applies to, found before anything runs."""
        return ()

    def model_work(self, cell: Cell) -> Iterator[Work]:
        """What a `cell` costs on the full path."""
        yield Work("test", len(cell.seeds) if self.is_seeded else 1)

    def start_among(self, conditions: Mapping[str, "Condition"]) -> str:
        """Which of the `conditions` is the start that its gain is measured from."""
        present = (name for name in self.baselines if name in conditions)
        return next((name for name in present if conditions[name].is_start), START)

    def at_other_budgets(self, cells: Sequence[Cell]) -> dict[float, list[Words]]:
        """If the guard's budget stopped the words of these `cells`: the first seed's words under
        each of `OTHER_BUDGETS` times as much."""
        return {}

    def methods(self) -> str:
        text = self.description.rstrip(".") or "user-defined vectors"
        return f"The condition '{self.name}' had words of our own: {text[0].lower()}{text[1:]}."
