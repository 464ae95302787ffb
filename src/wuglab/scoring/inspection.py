"""Looking inside one sentence, under each run's words."""

from collections.abc import Sequence

import torch
from torch import Tensor

from wuglab.scoring.queries import predict
from wuglab.scoring.scorer import Scorer
from wuglab.words import INPUT, OUTPUT


def _copies(scorer: Scorer, ids: Sequence[int], vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One row for each run, its mask, and the input vectors in reading order."""
    novel = vectors[:, [~token for token in ids if token < 0], INPUT].flatten(0, 1)
    return *scorer.network.pad([ids] * len(vectors)), novel


def distribution(scorer: Scorer, ids: tuple[int, ...], place: int, vectors: Tensor) -> Tensor:
    """[runs, real tokens and then novel words]: the log-probabilities at one place."""
    query = predict(scorer.model.encoder, ids, place)

    def of_some(some: slice) -> Tensor:
        part = vectors[some]
        rows, mask, novel = _copies(scorer, query.ids, part)
        runs = torch.arange(len(part), device=rows.device)
        at = (runs, torch.full_like(runs, query.targets[0].position))
        states = scorer.network.states(rows, mask, at, novel)
        added = scorer.head.novel_logits(states[:, None], part[:, :, OUTPUT], scorer.bias)[..., 0]
        return torch.cat([scorer.head.real_logits(states), added], 1).log_softmax(-1)

    return scorer.in_batches(of_some, len(vectors))


def layer_states(
    scorer: Scorer, ids: Sequence[int], places: Sequence[int], vectors: Tensor
) -> Tensor:
    """[runs, places, layers, width]"""

    def of_some(some: slice) -> Tensor:
        rows, mask, novel = _copies(scorer, ids, vectors[some])
        runs = torch.arange(len(rows), device=rows.device).repeat_interleave(len(places))
        at = (runs, runs.new_tensor(places).repeat(len(rows)))
        return scorer.network.layer_states(rows, mask, at, novel).unflatten(0, (len(rows), -1))

    return scorer.in_batches(of_some, len(vectors))
