"""The remembered context as the word."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from wuglab.conditions.base import Condition
from wuglab.scoring.builder import QueryBuilder
from wuglab.study.settings import Resolved
from wuglab.training.guard import Guard
from wuglab.words import OUTPUT, Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell

_HALVINGS = 24


@dataclass(frozen=True)
class Memory(Condition):
    """The model's own state at the word's place in its exposures, used as the word's vector."""

    stop_probability: float = 0.5
    intrusion_limit: float = 0.0005

    baselines = ("untrained", "trained")
    question = "Does the remembered context alone generalise?"
    is_seeded = False
    by_group = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        wanted = settings.controls and settings.analogy
        return cls(settings.stop_probability, settings.intrusion_limit) if wanted else None

    def applies(self, cell: "Cell") -> bool:
        rules = replace(cell.rules, loss="slot")
        rows = [*cell.items("train"), *cell.items("test")]
        return bool(cell.names) and cell.scorer.shortcuts and all(map(rules.hides_words, rows))

    def methods(self) -> str:
        return (
            f"In the condition '{self.name}', each word was the vocabulary's mean plus the mean "
            "state at its positions in the exposures, less the part along the mean state of "
            "ordinary text, scaled until its probability there reached "
            f"{self.stop_probability:g} or it began to intrude."
        )

    def words(self, cell: "Cell") -> Words:
        scorer, vocabulary = cell.scorer, cell.model.vocabulary
        builder = QueryBuilder(cell.model.encoder, replace(cell.rules, loss="slot"), cell.contrast)
        queries = [query for item in cell.items("train") for query in builder.own_queries(item)]
        states, totals = scorer.slot_states(queries)
        whose = np.array([~query.targets[0].token for query in queries])
        counts = scorer.tensor(np.arange(len(cell.names))[:, None] == whose)
        means = counts / counts.sum(1, keepdim=True).clamp(min=1)  # [words, positions]
        start = scorer.tensor(np.tile(vocabulary.mean, (1, len(cell.names), 1, 1)))
        direction = torch.zeros_like(start)
        direction[0, :, OUTPUT] = torch.nn.functional.normalize(cell.ordinary.level(means @ states))
        guard = Guard(cell.ordinary, self.stop_probability, self.intrusion_limit)
        ceilings = guard.ceilings(start)

        def too_far(vectors: Tensor) -> Tensor:
            logits = scorer.head.novel_logits(states, vectors[0, :, OUTPUT], scorer.bias)
            confidence = (torch.nn.functional.logsigmoid(logits - totals) * means).sum(1)
            return (guard.excess(vectors, confidence[None], ceilings) > 0).any(-1)

        # The longest step that is within both limits, by bisection. None is longer than ten
        # times a usual word's distance from the mean.
        vectors, reach = start, 10 * float(np.linalg.norm(vocabulary.spread[OUTPUT]))
        for halving in range(1, _HALVINGS):
            further = vectors + direction * reach / 2**halving
            vectors = vectors.where(too_far(further)[:, :, None, None], further)
        return Words.from_stack(cell.names, cell.seeds[:1], vectors.cpu().numpy())
