"""States and scores under edits. Nothing that is computed here is kept for another call.

Each batch is read once as it is, up to the highest layer that is edited, and once for each other
word that an edit takes from. Each set of edits then starts from the states of its lowest layer.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from wuglab.models.ordered import add_at
from wuglab.progress import Advance, unwatched
from wuglab.scoring.editing import Change, Editing
from wuglab.scoring.passages import numbered, passages
from wuglab.scoring.queries import Query
from wuglab.scoring.readings import Passage, Reading, rivals_of, target_scores
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.tree_path import Trunk
from wuglab.words import INPUT, OUTPUT

_VALUES_AT_ONCE = 2**24


class Found(NamedTuple):
    """Some `targets` under each of some `sets` of edits. Their values are places in `states`."""

    sets: Sequence[int]
    targets: Reading
    states: Tensor


def sums(
    scorer: Scorer, queries: Sequence[Query], tallies: int, vectors: Tensor, advance: Advance
) -> Tensor:
    """[sets and within each the runs, tallies]: the targets' log-probabilities, added up."""
    assert scorer.editing
    head, outputs = scorer.head, vectors[:, :, OUTPUT]
    listed = [target for query in queries for target in query.targets]
    tokens, tally_of = scorer.tensor([(t.token, t.tally) for t in listed], torch.long).T
    rivals = rivals_of(listed, tokens.device)
    totals = vectors.new_zeros(len(scorer.editing.sets), len(vectors) * tallies)
    at_once = max(1, _VALUES_AT_ONCE // (outputs[0].numel() + scorer.network.dim))
    for sets, targets, states in found(scorer, numbered(queries)[0], vectors, False, advance):
        normalisers = head.logsumexp(states)
        flat = (part.flatten().split(at_once) for part in torch.broadcast_tensors(*targets))
        for runs, own, places in zip(*flat, strict=True):
            fixed = (states[places], normalisers[places], tokens[own], rivals[own])
            state, total, token, among = (part[:, None] for part in fixed)
            values = target_scores(head, state, total, token, among, outputs[runs], scorer.bias)
            for number in sets:
                add_at(totals[number], runs * tallies + tally_of[own], values[:, 0])
    return totals.view(-1, tallies)


def found(
    scorer: Scorer,
    queries: Sequence[Query],
    vectors: Tensor,
    layers: bool,
    advance: Advance = unwatched,
) -> Iterator[Found]:
    """What the output layer reads at the targets, or with `layers` every layer's state."""
    assert scorer.editing
    editing, changes = scorer.editing, scorer.editing.changes
    editing.note_places_in(queries)
    # Where the model sees no novel word, and the edits are alike, one run stands for all.
    are_alike = not any(query.sees_words for query in queries)
    are_alike &= not any(change.is_seeded for change in changes)
    every_run = torch.arange(len(vectors), device=vectors.device)[:, None]
    # Only a novel word ends a trunk, which no edit may reach.
    in_trees = all(change.edit.is_at_words for change in changes)
    for part in passages(scorer, queries, 1 if are_alike else len(vectors), layers, in_trees):
        if isinstance(part, Trunk):
            targets = Reading(every_run, part.tallies, part.places)
            yield Found(range(len(editing.sets)), targets, part.states)
            continue
        runs, passage = part
        sweep = _Sweep(scorer, editing, passage, vectors[runs, :, INPUT], runs)
        targets = passage.targets
        targets = targets._replace(runs=every_run if are_alike else runs[targets.runs])
        for sets, states in sweep.states(layers):
            yield Found(sets, targets, states)
        advance(len(passage.targets.runs) * (len(vectors) if are_alike else 1))


class _Sweep:
    """One passage under every set of edits. `table` has the input vectors of its `runs`."""

    def __init__(
        self, scorer: Scorer, editing: Editing, passage: Passage, table: Tensor, runs: Tensor
    ) -> None:
        self._blocks, self._passage, self._runs = editing.blocks, passage, runs
        self._read = partial(passage.read, passage.inputs(table))
        self._tokens = {change: change.tokens_in(passage) for change in editing.changes}
        self._sets = [[c for c in changes if len(self._tokens[c][0])] for changes in editing.sets]
        self._donated = self._of_donors(table)
        if not scorer.network.stock:
            self._read()  # For the check of the user's own hooks, which an edited pass lacks.

    def _of_donors(self, table: Tensor) -> dict[Change, Tensor]:
        """The other word's states at each edit's tokens."""
        takers: dict[Hashable, list[Change]] = {}
        for change in (c for changes in self._sets for c in changes if c.donor is not None):
            takers.setdefault(change.donor, []).append(change)
        donated: dict[Change, Tensor] = {}
        for changes in takers.values():
            inputs = self._passage.inputs(changes[0].donors_table(table, self._runs))
            kept = self._recorded(partial(self._passage.read, inputs), {c.layer for c in changes})
            donated |= {c: kept[c.layer][self._tokens[c]].float() for c in changes}
        return donated

    def _recorded(self, read: partial[Tensor], layers: set[int]) -> dict[int, Tensor]:
        return self._blocks.recorded(lambda visit: read(visit=visit), layers) if layers else {}

    def states(self, layers: bool) -> Iterator[tuple[list[int], Tensor]]:
        """Some sets, and the states that are read under them. Those that change nothing here go
        together."""
        idle = [number for number, changes in enumerate(self._sets) if not changes]
        work = [([number], changes) for number, changes in enumerate(self._sets) if changes]
        work += [(idle, [])] if idle else []
        last, skips = self._blocks.count - 1, self._blocks.can_skip and work[1:] and not layers
        firsts = [min((c.layer for c in own), default=last) if skips else 0 for _, own in work]
        below = self._recorded(self._read, set(firsts) - {0})
        for (sets, changes), first in zip(work, firsts, strict=True):
            yield sets, self._edited(changes, first, below.get(first), layers)

    def _edited(
        self, changes: Sequence[Change], first: int, start: Tensor | None, layers: bool
    ) -> Tensor:
        by_layer = []

        def visit(layer: int, given: Tensor) -> Tensor:
            given = start.clone() if layer == first and start is not None else given
            for change in (change for change in changes if change.layer == layer):
                tokens = self._tokens[change]
                runs = self._runs[self._passage.runs[tokens]]
                new = change.made(given[tokens].float(), runs, self._donated.get(change))
                given = given.index_put(tokens, new.to(given.dtype))
            if layers:
                by_layer.append(given[self._passage.at].float())
            return given

        read = self._read(visit=self._blocks.visit(visit, first))
        return torch.stack(by_layer, 1) if layers else read
