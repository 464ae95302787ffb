"""Learning from a prompt."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from wuglab.conditions.base import Condition
from wuglab.study.settings import Resolved
from wuglab.words import Line, Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class InContext(Condition):
    """The untrained vectors, with the exposures placed before each test sentence."""

    baselines = ("untrained", "trained")
    question = "Do the words generalise from a prompt, with no training?"

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls() if settings.in_context else None

    def words(self, cell: "Cell") -> Words:
        return replace(cell.words("untrained"), context=self.prompt(cell))

    @staticmethod
    def prompt(cell: "Cell") -> tuple[Line, ...]:
        return tuple(
            Line(text, item.category)
            for item in cell.items("train")
            for text in filter(None, (item.context, item.sentence))
        )
