"""The states from which novel words are predicted, where the model sees none of them."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from wuglab.scoring.queries import Query
from wuglab.scoring.scorer import Scorer


class Places:
    """The places of the novel words in some rows.

    Attributes:
        states: [places, dim], as they meet the output vectors.
        words: [places]: which of the novel words stands at each.
    """

    def __init__(self, scorer: Scorer, queries: Sequence[Query]) -> None:
        self._scorer, (self.states, self._totals) = scorer, scorer.slot_states(queries)
        self.words = np.array([~query.targets[0].token for query in queries])

    def log_odds(self, outputs: Tensor) -> Tensor:
        """[words, places]: of each of the `outputs` [words, dim] against all the known tokens."""
        logits = self._scorer.head.novel_logits(self.states, outputs, self._scorer.bias)
        return logits - self._totals

    def known_logits(self, tokens: list[int], places: slice) -> Tensor:
        """[places, tokens]: the logits of some known `tokens` at some of the `places`."""
        head = self._scorer.head
        return head.link(self.states[places] @ head.weight[tokens].float().T + head.bias[tokens])
