"""Losses on the exposures, and their gradients."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wuglab.scoring import full_path
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.queries import Query, randomly_masked
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.sums import LogProbabilities
from wuglab.scoring.testing import StimulusSet
from wuglab.seeding import named_rng
from wuglab.words import Line


class Fit(NamedTuple):
    """How some runs' words fit their exposures."""

    loss: Tensor  # [runs]: the mean over the predicted tokens.
    gradient: Tensor
    confidence: Tensor  # [runs, words]: each word's mean log-probability at its own places.


class TrainingRuns(NamedTuple):
    """Each run's vectors before training, the number of its lesson, and its seed."""

    start: Tensor
    lessons: Tensor
    seeds: Sequence[int]


# From some runs' vectors, their numbers among all the runs, and the step.
Fitter = Callable[[Tensor, Tensor, int], Fit]


def cross_entropy(
    scorer: Scorer, rules: Rules, lessons: Sequence[StimulusSet], owners: Tensor
) -> Fitter:
    """Each run learns from the exposures of its owner's lesson."""
    words = len(lessons[0].contrast.words)

    def by_word(query: Query, owner: int) -> Query:
        """One tally for each novel word, and a last one for all the known tokens."""
        targets = (t._replace(tally=~t.token if t.token < 0 else words) for t in query.targets)
        return Query(query.ids, tuple(targets), owner)

    queries = [
        by_word(query, owner)
        for owner, (contrast, exposures, _) in enumerate(lessons)
        for item in exposures
        for query in QueryBuilder(scorer.model.encoder, rules, contrast).own_queries(item)
    ]
    sums = LogProbabilities(scorer, queries, words + 1, reused=True)
    # Under the slot loss, a lesson whose words are only in its contexts has no query.
    all_counts = torch.nn.functional.pad(sums.counts, (0, 0, 0, len(lessons) - len(sums.counts)))

    def fit(vectors: Tensor, runs: Tensor, step: int) -> Fit:
        logprobs, gradient = sums.with_gradient(vectors, owners[runs])
        counts = all_counts[owners[runs]]
        total = counts.sum(1)
        confidence = (logprobs / counts).where(counts > 0, -torch.inf)[:, :words]
        return Fit(-logprobs.sum(1) / total, gradient / -total[:, None, None, None], confidence)

    return fit


def random_masking(
    scorer: Scorer,
    rules: Rules,
    lessons: Sequence[StimulusSet],
    owners: Tensor,
    seeds: Sequence[int],
) -> Fitter:
    """The authors' loss: random masking, dropout, and the gradient's norm clipped at 1.

    Runs go one at a time, so that each seed's dropout is its own whatever runs beside it.
    A step that happens to mask nothing has no loss and a zero gradient.
    """
    network, encoder = scorer.network, scorer.model.encoder
    builders = [QueryBuilder(encoder, rules, lesson.contrast) for lesson in lessons]
    sentences = [
        [builder.in_context(item, Line(item.sentence, item.category)) for item in lesson.items]
        for builder, lesson in zip(builders, lessons, strict=True)
    ]

    def one(vectors: Tensor, run: int, step: int) -> tuple[Tensor, Tensor] | None:
        owner = int(owners[run])
        rng = named_rng("masks", lessons[owner].contrast.name, seeds[run], step)
        queries = [randomly_masked(encoder, text, start, rng) for text, start in sentences[owner]]
        if not any(query.targets for query in queries):
            return None
        leaf = vectors[None].clone().requires_grad_()
        with network.dropout(int(rng.integers(2**31))), torch.enable_grad():
            batch = [full_path.Cut(query, 0) for query in queries]
            (reader,) = full_path.readers(network, batch, len(batch))
            loss = -reader.read(leaf, owners.new_zeros(1), scorer.bias).values.mean()
            gradient = torch.autograd.grad(loss, leaf)[0][0]
        return loss.detach(), gradient * (1 / (gradient.norm() + 1e-6)).clamp(max=1)

    def fit(vectors: Tensor, runs: Tensor, step: int) -> Fit:
        loss, gradient = vectors.new_full((len(runs),), torch.nan), torch.zeros_like(vectors)
        for place, run in enumerate(runs.tolist()):
            if result := one(vectors[place], run, step):
                loss[place], gradient[place] = result
        return Fit(loss, gradient, vectors.new_full(vectors.shape[:2], -torch.inf))

    return fit
