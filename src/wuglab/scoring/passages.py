"""Laying out the passes that give some queries' states, as trees or in rows."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from wuglab.scoring import full_path, tree_path
from wuglab.scoring.queries import Query
from wuglab.scoring.readings import Passage
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.tries import tries


def numbered(queries: Sequence[Query]) -> tuple[list[Query], int]:
    """With a tally for each target, in order, and how many those are."""
    listed, count = [], 0
    for query in queries:
        targets = [t._replace(tally=count + n) for n, t in enumerate(query.targets)]
        listed.append(Query(query.ids, tuple(targets), blank=query.blank))
        count += len(targets)
    return listed, count


def passages(
    scorer: Scorer, queries: Sequence[Query], runs: int, layers: bool, in_trees: bool = True
) -> Iterator[tree_path.Trunk | tuple[Tensor, Passage]]:
    """Each trunk that has targets, computed for all the `runs`, and each pass of some of them."""
    network, rows, tokens = scorer.network, scorer.rows(), scorer.tree_tokens()
    owners = scorer.tensor([0] * runs, torch.long)

    def of_each_run(
        source: tree_path.Branches | full_path.Rests,
    ) -> Iterator[tuple[Tensor, Passage]]:
        return ((some, source.passage(owners[some])) for some in source.run_batches(owners, 0))

    for_trees, for_rows = scorer.by_layout(queries) if in_trees else ([], queries)
    for trunk in tree_path.trunks(network, tries(for_trees, tokens), layers):
        if trunk.targets:
            yield trunk
        if trunk.has_branches:
            yield from of_each_run(tree_path.Branches(trunk, tokens))
    for batch in full_path.batches(network, for_rows, rows, runs, share=False):
        yield from of_each_run(full_path.Rests(network, batch, None, rows))
