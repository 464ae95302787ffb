"""The control that gives each word the wrong exposures."""

from collections.abc import Iterator

import numpy as np

from wuglab.contract import MAIN, START, Cell, Condition, Words
from wuglab.contract.piece import Work


class Swapped(Condition):
    """Trained on another category's exposures, at the rate and for the steps chosen for
    'trained'.

    Args:
        name: What the results call it.
    """

    baselines = ()
    question = ""
    switched_on_by = ("controls",)
    by_group = True

    def applies(self, cell: Cell) -> bool:
        return cell.contrast.one_word_each and cell.parts[0].contrast.one_word_each

    def model_work(self, cell: Cell) -> Iterator[Work]:
        yield Work("train", len(cell.seeds) * cell.conditions[MAIN].training_protocol.usual_passes)
        yield from super().model_work(cell)

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was trained on the next category's "
            "exposures, at the rate and for the steps that were chosen for its own."
        )

    def words(self, cell: Cell) -> Words:
        """Passing the exposures on is the same as passing the vectors back, so the lesson stays."""
        if not cell.contrast.one_word_each:
            return cell.words(MAIN)
        order, categories = np.arange(len(cell.names)), len(cell.contrast.categories)
        order[:categories] = np.roll(order[:categories], 1)
        starts, chosen = cell.words(START).stacked()[:, order], cell.records(MAIN, "training")
        vectors = cell.conditions[MAIN].training_protocol.replay(cell, starts, chosen)
        return cell.as_words(vectors[:, order.argsort()])
