"""Sums of log-probabilities, by whichever path each query allows."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wuglab.models.ordered import add_at
from wuglab.progress import Advance, unwatched
from wuglab.scoring import edited_path, full_path, tree_path
from wuglab.scoring.queries import Query, merged
from wuglab.scoring.readings import FixedTargets, Reader
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.tries import tries


class LogProbabilities:
    """For each run, the log-probabilities of its owner's targets, added up by tally.

    If `reused`, the prefixes are kept between calls, as training needs.
    """

    def __init__(
        self, scorer: Scorer, queries: Iterable[Query], tallies: int, reused: bool
    ) -> None:
        self._scorer, self._tallies, self._reused = scorer, tallies, reused
        self._queries = distinct = merged(queries)
        hidden = [query for query in distinct if scorer.takes_slot_path(query)]
        self._seen = [query for query in distinct if not scorer.takes_slot_path(query)]
        self._fixed: list[Reader] = []
        if hidden:
            targets = [(query.owner, target) for query in hidden for target in query.targets]
            self._fixed = [FixedTargets(scorer.head, *scorer.slot_states(hidden), targets)]
        counts = torch.zeros(1 + max((query.owner for query in distinct), default=0), tallies)
        places = torch.tensor([(q.owner, t.tally) for q in distinct for t in q.targets]).view(-1, 2)
        counts.index_put_(tuple(places.long().T), torch.tensor(1.0), accumulate=True)
        self.counts = scorer.tensor(counts)  # [owners, tallies]: how many targets each sum has.
        self._kept: dict[int, list[Reader]] = {}

    @property
    def work(self) -> int:
        """How far one call advances."""
        return len(self._seen)

    def __call__(self, vectors: Tensor, owners: Tensor, advance: Advance = unwatched) -> Tensor:
        """[runs, tallies], from vectors [runs, words, sides, dim]. Under several sets of edits,
        it has every run for each set in turn."""
        scorer, compute = self._scorer, partial(self._sum, vectors, owners, None, advance)
        if scorer.editing and self._seen:
            share = self.work / (len(vectors) * float(self.counts.sum()))
            edited = partial(edited_path.sums, scorer, self._seen, self._tallies, vectors)
            return scorer.within_memory(lambda: edited(lambda targets: advance(targets * share)))
        if self._reused or not self._seen:
            return scorer.within_memory(compute)
        answer = scorer.remembered(
            lambda: ["scores", self._queries, self._tallies, vectors, owners],
            lambda: {"sums": scorer.within_memory(compute).cpu().numpy()},
        )
        return scorer.tensor(answer["sums"])

    def differentiable(self, vectors: Tensor) -> Tensor:
        """Of one owner's queries, as a step that torch can take a gradient through."""
        return _Differentiable.apply(vectors, self)

    def with_gradient(
        self, vectors: Tensor, owners: Tensor, weights: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Also the gradient of each run's total, or of its sum under `weights` [runs, tallies]."""

        def work() -> tuple[Tensor, Tensor]:
            gradient = torch.zeros_like(vectors)
            return self._sum(vectors, owners, gradient, unwatched, weights), gradient

        return self._scorer.within_memory(work)

    def _sum(
        self,
        vectors: Tensor,
        owners: Tensor,
        gradient: Tensor | None,
        advance: Advance,
        weights: Tensor | None = None,
    ) -> Tensor:
        sums = vectors.new_zeros(len(vectors), self._tallies)
        for reader in self._readers(int(owners.bincount().max()), advance):
            for runs in reader.run_batches(owners, vectors.shape[1]):
                with torch.set_grad_enabled(gradient is not None):
                    some = vectors[runs].requires_grad_(gradient is not None)
                    read = reader.read(some, owners[runs], self._scorer.bias)
                    places = runs[read.runs] * self._tallies + read.tallies
                    if gradient is not None:
                        terms = read.values * (1 if weights is None else weights.take(places))
                        gradient[runs] += torch.autograd.grad(terms.sum(), some)[0]
                add_at(sums.view(-1), places, read.values.detach())
        return sums

    def _readers(self, copies: int, advance: Advance) -> Iterator[Reader]:
        yield from self._fixed
        scorer = self._scorer
        if not self._reused:
            yield from self._fresh(copies, advance)
            return
        if scorer.most_rows not in self._kept:
            self._kept = {scorer.most_rows: list(self._fresh(copies, unwatched))}
        yield from self._kept[scorer.most_rows]

    def _fresh(self, copies: int, advance: Advance) -> Iterator[Reader]:
        scorer, rows = self._scorer, self._scorer.rows(self._reused)
        (in_trees, in_rows), tokens = scorer.by_layout(self._seen), scorer.tree_tokens(self._reused)
        for trunk in tree_path.trunks(scorer.network, tries(in_trees, tokens)):
            yield from tree_path.readers(trunk, tokens)
            advance(trunk.trie.queries)
        share = bool(in_rows) and not scorer.network.reads_trees and scorer.shares_prefixes
        for batch in full_path.batches(scorer.network, in_rows, rows, copies, share):
            yield from full_path.readers(scorer.network, batch, rows)
            advance(len(batch))


class _Differentiable(torch.autograd.Function):
    """The backward pass computes each batch again, so that only one is ever held in memory."""

    @staticmethod
    def forward(context: Any, vectors: Tensor, sums: LogProbabilities) -> Tensor:
        context.save_for_backward(vectors)
        context.sums, context.owners = sums, vectors.new_zeros(len(vectors), dtype=torch.long)
        return sums(vectors.detach(), context.owners)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, weights: Tensor) -> tuple[Tensor, None]:
        vectors = context.saved_tensors[0].detach()
        return context.sums.with_gradient(vectors, context.owners, weights)[1], None
