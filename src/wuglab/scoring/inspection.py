"""Looking inside sentences, under each run's words."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from wuglab.models.blocks import require_blocks
from wuglab.scoring import edited_path
from wuglab.scoring.passages import numbered, passages
from wuglab.scoring.queries import Query, Target
from wuglab.scoring.readings import Reading
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.tree_path import Trunk
from wuglab.words import INPUT, OUTPUT

_DISTRIBUTIONS_AT_ONCE = 256


def at_places(ids: tuple[int, ...], places: Sequence[int], blank: int | None = None) -> Query:
    """For `states`."""
    return Query(ids, tuple(Target(place, 0, 0) for place in places), blank=blank)


def states(
    scorer: Scorer, queries: Sequence[Query], vectors: Tensor, layers: bool = False
) -> Tensor:
    """[runs, targets, dim]: what the output layer reads at each target, query after query. With
    `layers` it is [runs, targets, layers, width], the hidden states."""
    listed, count = numbered(queries)

    def gathered() -> Tensor:
        whole = vectors.new_empty(0)
        for (runs, tallies, places), found in _read(scorer, listed, vectors, layers):
            if not len(whole):
                whole = found.new_empty(len(vectors), count, *found.shape[1:])
            whole[runs, tallies] = found[places]
        return whole

    return scorer.within_memory(gathered)


def _read(
    scorer: Scorer, queries: Sequence[Query], vectors: Tensor, layers: bool
) -> Iterator[tuple[Reading, Tensor]]:
    """Some targets, each with its place among some states."""
    if scorer.editing:
        yield from (found[1:] for found in edited_path.found(scorer, queries, vectors, layers))
        return
    every_run = torch.arange(len(vectors), device=vectors.device)[:, None]
    for part in passages(scorer, queries, len(vectors), layers):
        if isinstance(part, Trunk):
            yield Reading(every_run, part.tallies, part.places), part.states
            continue
        runs, passage = part
        found = passage.read(passage.inputs(vectors[runs, :, INPUT]), layers=layers)
        yield passage.targets._replace(runs=runs[passage.targets.runs]), found


def gradients(scorer: Scorer, query: Query, inputs: Tensor, outputs: Tensor) -> Tensor:
    """[outputs, layers, width]: the gradient of each output vector's product with the state at the
    query's one target, to each layer's state there. `inputs` are the novel words'."""
    network, blocks = scorer.network, require_blocks(scorer.model.blocks, scorer.model.name)

    def of_some(some: Tensor) -> Tensor:
        ids, mask = network.pad([query.ids] * len(some))
        rows = torch.arange(len(some), device=ids.device)
        at = (rows, torch.full_like(rows, query.targets[0].position))
        nudges = some.new_zeros(len(some), blocks.count, blocks.width, requires_grad=True)

        def nudged(layer: int, given: Tensor) -> Tensor:
            return given.index_put(at, given[at] + nudges[:, layer].to(given.dtype))

        with torch.enable_grad():
            read = network.states(ids, mask, at, inputs[~ids[ids < 0]], visit=blocks.visit(nudged))
            return torch.autograd.grad((read * some).sum(), nudges)[0]

    def whole() -> Tensor:
        at_once = max(1, scorer.tree_tokens(with_gradient=True) // len(query.ids))
        return torch.cat([of_some(some) for some in outputs.split(at_once)])

    return scorer.within_memory(whole)


def distributions(scorer: Scorer, queries: Sequence[Query], vectors: Tensor) -> Iterator[Tensor]:
    """For each target, the log-probabilities [runs, real tokens and then novel words]."""
    head, at_once = scorer.head, max(1, _DISTRIBUTIONS_AT_ONCE // len(vectors))
    for some in states(scorer, queries, vectors).split(at_once, 1) if queries else ():
        real = head.real_logits(some.flatten(0, 1)).unflatten(0, some.shape[:2])
        novel = head.novel_logits(some, vectors[:, :, OUTPUT], scorer.bias).mT
        yield from torch.cat([real, novel], 2).log_softmax(2).unbind(1)
