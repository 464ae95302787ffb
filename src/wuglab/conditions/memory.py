"""The remembered context as the word."""

import numpy as np
import torch
from torch import Tensor

from wuglab.contract import MAIN, START, Cell, Condition, Words
from wuglab.contract.piece import run_setting
from wuglab.contract.vectors import OUTPUT, Guard, Limits

_HALVINGS = 24


class Memory(Condition):
    """The model's own state at the word's place in its exposures, used as the word's vector.

    Args:
        name: What the results call it.
    """

    stop_probability: float = run_setting()
    intrusion_limit: float = run_setting()

    baselines = (START, MAIN)
    question = "Does the remembered context alone generalise?"
    switched_on_by = ("controls", "analogy")
    needs = (
        "It gives a word only the output vector by which it is predicted, so the tests must "
        "predict it, and its exposures must not show it another novel word."
    )
    is_seeded = False
    by_group = True

    def applies(self, cell: Cell) -> bool:
        """A test whose halves differ only after the word, as in agreement, asks how it is read."""
        contrast, tests = cell.contrast, cell.items("test")
        sets_words_apart = (contrast.words_in(i) != contrast.words_of_good(i) for i in tests)
        is_predicted = any(i.is_choice for i in tests) or any(sets_words_apart)
        can_matter = is_predicted or cell.hides_words("test")
        return bool(cell.names) and can_matter and cell.hides_words("train")

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was the vocabulary's mean plus the mean "
            "state at its positions in the exposures, less the part along the mean state of "
            "ordinary text, scaled until its probability there reached "
            f"{self.stop_probability:g} or it began to intrude."
        )

    def words(self, cell: Cell) -> Words:
        vocabulary, places = cell.vocabulary, cell.places("train")
        counts = cell.tensor(np.arange(len(cell.names))[:, None] == places.words)
        means = counts / counts.sum(1, keepdim=True).clamp(min=1)  # [words, positions]
        start = cell.tensor(np.tile(vocabulary.mean, (1, len(cell.names), 1, 1)))
        direction = torch.zeros_like(start)
        direction[0, :, OUTPUT] = torch.nn.functional.normalize(
            cell.ordinary.without_mean_state(means @ places.states)
        )
        guard = Guard(
            cell.ordinary, Limits(probability=self.stop_probability, intrusion=self.intrusion_limit)
        )
        ceilings = guard.ceilings(start)

        def too_far(vectors: Tensor) -> Tensor:
            log_odds = places.log_odds(vectors[0, :, OUTPUT])
            confidence = (torch.nn.functional.logsigmoid(log_odds) * means).sum(1)
            return (guard.excess(vectors, confidence[None], ceilings) > 0).any(-1)

        # The longest step that is within both limits, by bisection. None is longer than ten
        # times a usual word's distance from the mean.
        vectors, reach = start, 10 * float(np.linalg.norm(vocabulary.spread[OUTPUT]))
        for halving in range(1, _HALVINGS):
            further = vectors + direction * reach / 2**halving
            vectors = vectors.where(too_far(further)[:, :, None, None], further)
        return Words.from_stack(cell.names, cell.seeds[:1], vectors.cpu().numpy())
