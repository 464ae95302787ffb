"""Learning from a prompt."""

from collections.abc import Iterator
from dataclasses import replace

from wuglab.contract import MAIN, START, Cell, Condition, Words
from wuglab.contract.piece import Work
from wuglab.contract.study import Problem


class InContext(Condition):
    """Untrained vectors, with the exposures placed before each test sentence.

    Args:
        name: What the results call it.
    """

    baselines = ("no-prompt", START, MAIN)
    question = "Do the words generalise from a prompt, with no training?"
    switched_on_by = ("in_context",)

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        return cell.problems_after(cell.exposures_as_prompt)

    def model_work(self, cell: Cell) -> Iterator[Work]:
        yield Work("test", len(cell.seeds), cell.exposures_as_prompt)

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', nothing was trained, and the exposures stood "
            "before each test sentence."
        )

    def words(self, cell: Cell) -> Words:
        start = cell.words(self.start_among(cell.conditions))
        return replace(start, context=cell.exposures_as_prompt)
