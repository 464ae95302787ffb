"""Scoring dev or test items under any vectors. One scorer serves every condition."""

import numpy as np
import torch

from wuglab.learning.engine import Engine
from wuglab.learning.judging import Outcome, judge
from wuglab.learning.prompts import Prompts
from wuglab.models.queries import merged
from wuglab.progress import Advance, unwatched
from wuglab.statistics import category_weights


class Trials:
    def __init__(
        self, engine: Engine, prompts: Prompts, split: str, in_context: bool = False
    ) -> None:
        self._engine = engine
        self.items = prompts.items(split)
        self.strata = prompts.strata(self.items)
        self.weights = category_weights(self.strata)
        options = np.array([len(prompts.options(item)) for item in self.items])
        self.chance = float(self.weights @ (1 / options))
        self._options = int(options.max())
        self.on_slot_path = prompts.on_slot_path(split) and not in_context
        if self.on_slot_path:
            self._states, _ = engine.slots.of([prompts.slot_query(item) for item in self.items])
        else:
            self._queries = merged(
                query
                for n, item in enumerate(self.items)
                for query in prompts.test_queries(item, n * self._options, in_context)
            )

    def __call__(self, vectors: np.ndarray, advance: Advance = unwatched) -> Outcome:
        """From vectors [..., words, sides, dim]."""
        expected = self.strata if self.on_slot_path else np.zeros_like(self.strata)
        return judge(self.scores(vectors, advance), expected, self._engine.settings.ties)

    def scores(self, vectors: np.ndarray, advance: Advance = unwatched) -> np.ndarray:
        """[..., options, items]. On the slot path an item's options share one softmax, whose
        normaliser drops out of the margin, so their logits serve."""
        runs = torch.as_tensor(vectors, dtype=torch.float32).reshape(-1, *vectors.shape[-3:])
        if self.on_slot_path:
            outputs = runs[:, : self._options, -1].flatten(0, 1)
            scores = self._engine.model.network.head.novel_logits(self._states, outputs, 0)
        else:
            scores = self._sums(runs, advance).unflatten(1, (-1, self._options)).mT
        return scores.reshape(*vectors.shape[:-3], self._options, -1).numpy()

    def _sums(self, runs: torch.Tensor, advance: Advance) -> torch.Tensor:
        engine = self._engine
        sums = torch.zeros(len(runs), len(self.items) * self._options, dtype=torch.float64)
        counts = torch.zeros(sums.shape[1])
        for batch in engine.batches(self._queries, len(runs)):
            counts += batch.cells.bincount(minlength=len(counts))
            for part in engine.run_slices(len(runs)):
                found = batch.log_probabilities(runs[part], engine.bias)
                sums[part].index_add_(1, batch.cells, found.double())
            advance(batch.queries)
        sums = sums / counts if engine.settings.per_token else sums
        return sums.masked_fill(counts == 0, -torch.inf)  # A pair has only two options.

    @property
    def work(self) -> int:
        """How far one call advances."""
        return 0 if self.on_slot_path else len(self._queries)
