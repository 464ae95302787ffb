"""The control that gives each word the wrong exposures."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from wuglab.conditions.base import Condition
from wuglab.conditions.trained import Starts, Trained, TrainedWords
from wuglab.study.settings import Resolved
from wuglab.words import Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell


@dataclass(frozen=True)
class Swapped(Condition):
    """Trained on another category's exposures, at the rate and for the steps chosen for
    'trained'."""

    baselines = ()
    question = ""
    by_group = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls() if settings.controls else None

    def applies(self, cell: "Cell") -> bool:
        return cell.contrast.one_word_each and cell.parts[0].contrast.one_word_each

    def words(self, cell: "Cell") -> Words:
        """Passing the exposures on is the same as passing the vectors back, so the lesson stays."""
        training, like = cast(Trained, cell.conditions["trained"]), cell.words("trained")
        assert isinstance(like, TrainedWords)
        if not cell.contrast.one_word_each:
            return like
        order, categories = np.arange(len(cell.names)), len(cell.contrast.categories)
        order[:categories] = np.roll(order[:categories], 1)
        vectors = cell.words("untrained").stacked()[:, order]
        starts = Starts(vectors.copy(), cell.seeds, [0] * len(cell.seeds))
        for step in training.descend(cell, starts, like.rate, [cell.sheet("train")]):
            runs = step.runs.cpu().numpy()
            due = step.number <= like.step[runs]
            vectors[runs[due]] = step.vectors[due].cpu().numpy()
            if step.number == like.step.max():
                break
        return Words.from_stack(cell.names, cell.seeds, vectors[:, order.argsort()])
