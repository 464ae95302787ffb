"""Learning from a prompt."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from wuglab.conditions.base import Condition
from wuglab.conditions.untrained import Untrained
from wuglab.study.settings import Resolved
from wuglab.words import Line, Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class NoPrompt(Untrained):
    """The untrained vectors with as much noise as known words differ by, and no prompt.

    The default starts are all but the same vector. A prompt could not tell such words apart, and
    would seem to teach nothing.
    """

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:  # type: ignore[override]
        too_alike = settings.init == "mean" and settings.init_noise < 1
        return cls("mean", 1.0, settings.guard) if settings.in_context and too_alike else None

    def methods(self) -> str:
        return (
            "For 'in-context' and its baseline 'no-prompt', the start's noise was raised to the "
            "vocabulary's spread, so that the model could tell the words apart."
        )


@dataclass(frozen=True)
class InContext(Condition):
    """Untrained vectors, with the exposures placed before each test sentence."""

    baselines = ("no-prompt", "untrained", "trained")
    question = "Do the words generalise from a prompt, with no training?"

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls() if settings.in_context else None

    def words(self, cell: "Cell") -> Words:
        start = "no-prompt" if "no-prompt" in cell.conditions else "untrained"
        return replace(cell.words(start), context=self.prompt(cell))

    @staticmethod
    def prompt(cell: "Cell") -> tuple[Line, ...]:
        return tuple(
            Line(text, item.category)
            for item in cell.items("train")
            for text in filter(None, (item.context, item.sentence))
        )
