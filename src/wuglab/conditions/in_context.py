"""Learning from a prompt."""

from collections.abc import Iterator
from dataclasses import replace

from wuglab.contract import MAIN, START, Cell, Condition, Words
from wuglab.contract.piece import Work
from wuglab.contract.study import Problem
from wuglab.contract.vectors import Context, Line


class InContext(Condition):
    """Untrained vectors, with the exposures placed before each test sentence.

    Args:
        name: What the results call it.
    """

    baselines = ("no-prompt", START, MAIN)
    question = "Do the words generalise from a prompt, with no training?"
    switched_on_by = ("in_context",)

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        return cell.problems_after(_prompt(cell))

    def model_work(self, cell: Cell) -> Iterator[Work]:
        yield Work("test", len(cell.seeds), _prompt(cell))

    def words(self, cell: Cell) -> Words:
        return replace(cell.words(self.start_among(cell.conditions)), context=_prompt(cell))


def _prompt(cell: Cell) -> Context:
    rows = cell.items("train")
    return tuple(Line(text, i.category) for i in rows for text in (i.context, i.sentence) if text)
