"""Looking inside sentences, under each run's words."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from wuglab.scoring import full_path, tree_path
from wuglab.scoring.queries import Query, Target
from wuglab.scoring.readings import Reading
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.tries import tries
from wuglab.words import OUTPUT

_DISTRIBUTIONS_AT_ONCE = 256


def at_places(ids: tuple[int, ...], places: Sequence[int]) -> Query:
    """For `states`."""
    return Query(ids, tuple(Target(place, 0, 0) for place in places))


def states(
    scorer: Scorer, queries: Sequence[Query], vectors: Tensor, layers: bool = False
) -> Tensor:
    """[runs, targets, dim]: what the output layer reads at each target, query after query. With
    `layers` it is [runs, targets, layers, width], the hidden states."""
    numbered, count = [], 0
    for query in queries:
        targets = [t._replace(tally=count + n) for n, t in enumerate(query.targets)]
        numbered.append(Query(query.ids, tuple(targets)))
        count += len(targets)

    def gathered() -> Tensor:
        whole = vectors.new_empty(0)
        for runs, tallies, values in _readings(scorer, numbered, vectors, layers):
            if not len(whole):
                whole = values.new_empty(len(vectors), count, *values.shape[1:])
            whole[runs, tallies] = values
        return whole

    return scorer.within_memory(gathered)


def _readings(
    scorer: Scorer, queries: Sequence[Query], vectors: Tensor, layers: bool
) -> Iterator[Reading]:
    network, rows, tokens = scorer.network, scorer.rows(), scorer.tree_tokens()
    owners = scorer.tensor([0] * len(vectors), torch.long)

    def of_each_run(source: tree_path.Branches | full_path.Rests) -> Iterator[Reading]:
        for runs in source.run_batches(owners, vectors.shape[1]):
            read = source.states(vectors[runs], owners[runs], layers)
            yield read._replace(runs=runs[read.runs])

    in_trees, in_rows = scorer.by_layout(queries)
    for trunk in tree_path.trunks(network, tries(in_trees, tokens), layers):
        if trunk.targets:
            tallies = scorer.tensor([target.tally for _, target in trunk.targets], torch.long)
            every_run = torch.arange(len(vectors), device=network.device)[:, None]
            yield Reading(every_run, tallies, trunk.states[trunk.places])
        if trunk.has_branches:
            yield from of_each_run(tree_path.Branches(trunk, tokens))
    for batch in full_path.batches(network, in_rows, rows, len(vectors), share=False):
        yield from of_each_run(full_path.Rests(network, batch, None, rows))


def distributions(scorer: Scorer, queries: Sequence[Query], vectors: Tensor) -> Iterator[Tensor]:
    """For each target, the log-probabilities [runs, real tokens and then novel words]."""
    head, at_once = scorer.head, max(1, _DISTRIBUTIONS_AT_ONCE // len(vectors))
    for some in states(scorer, queries, vectors).split(at_once, 1) if queries else ():
        real = head.real_logits(some.flatten(0, 1)).unflatten(0, some.shape[:2])
        novel = head.novel_logits(some, vectors[:, :, OUTPUT], scorer.bias).mT
        yield from torch.cat([real, novel], 2).log_softmax(2).unbind(1)
