"""The full path in padded rows, for masked models and for causal ones that cannot read trees.

Where such a causal model has a key-value cache, a query is cut before its first novel word. The
prefix is the same for every run, and is computed once. Each run then computes only the rest.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wuglab.models.devices import out_of_memory
from wuglab.models.network import Network, Visit
from wuglab.models.ordered import rows_at
from wuglab.models.trees import Past
from wuglab.scoring.queries import Query, Target, by_length, fixed_length
from wuglab.scoring.readings import (
    FixedTargets,
    Passage,
    Reader,
    Reading,
    padded,
    rivals_of,
    target_scores,
)
from wuglab.words import INPUT, OUTPUT


class Cut(NamedTuple):
    query: Query
    at: int

    @property
    def prefix(self) -> tuple[int, ...]:
        return self.query.ids[: self.at]

    @property
    def rest(self) -> tuple[int, ...]:
        return self.query.ids[self.at :]


def batches(
    network: Network, queries: Sequence[Query], most_rows: int, copies: int, share: bool
) -> Iterator[list[Cut]]:
    """Of similar length. Each query will be fed once for each of `copies` runs."""
    longest = network.longest_shared if share else 0
    cuts = [
        Cut(q, fixed_length(q, network.causal) if len(q.ids) <= longest else 0) for q in queries
    ]
    whole = sorted((cut for cut in cuts if not cut.rest), key=lambda c: (c.at, c.query[:3]))
    for part in by_length([cut.at for cut in whole], most_rows):
        yield whole[part]
    order = sorted((c for c in cuts if c.rest), key=lambda c: (len(c.rest), c.at, c.query[:3]))
    for part in by_length([len(cut.rest) for cut in order], most_rows, min(copies, most_rows)):
        yield order[part]


def readers(network: Network, batch: Sequence[Cut], most_rows: int) -> list[Reader]:
    """Computes the batch's prefixes now."""
    continued = any(cut.rest for cut in batch)
    prefixes = _Prefixes(network, batch, continued) if any(cut.at for cut in batch) else None
    listed: list[Reader] = [prefixes.targets] if prefixes and prefixes.targets else []
    return [*listed, Rests(network, batch, prefixes, most_rows)] if continued else listed


class _Prefixes:
    """One pass over the distinct prefixes, for their targets and their keys and values."""

    def __init__(self, network: Network, batch: Sequence[Cut], continued: bool) -> None:
        rows = {ids: row for row, ids in enumerate(dict.fromkeys(cut.prefix for cut in batch))}
        # Prefixes to be continued are padded on the left, so that the rest follows directly.
        ids, self.mask = network.pad(list(rows), left=continued)
        self.row_of = torch.tensor([rows[cut.prefix] for cut in batch], device=network.device)
        positions: dict[tuple[int, int], int] = {}
        targets, places = [], []
        for cut in batch:
            shift = ids.shape[1] - cut.at if continued else 0
            for target in cut.query.targets:
                if target.position < cut.at:
                    position = (rows[cut.prefix], target.position + shift)
                    places.append(positions.setdefault(position, len(positions)))
                    targets.append((cut.query.owner, target))
        at = torch.tensor(list(positions) or [(0, 0)], device=network.device)
        self.past: Past = []
        kept = self.past if continued else None
        states = network.states(ids, self.mask, (at[:, 0], at[:, 1]), past=kept)
        self.targets = None
        if targets:
            totals = network.head.logsumexp(states)
            self.targets = FixedTargets(network.head, states[places], totals[places], targets)


class Rests:
    """The part of each query that every run computes under its own vectors."""

    def __init__(
        self, network: Network, batch: Sequence[Cut], prefixes: _Prefixes | None, most_rows: int
    ) -> None:
        self._network, self._prefixes, self._most_rows = network, prefixes, most_rows
        device = network.device
        self._ids, self._mask = network.pad([cut.rest for cut in batch])
        self._owners = torch.tensor([cut.query.owner for cut in batch], device=device)
        targets = [[t for t in cut.query.targets if t.position >= cut.at] for cut in batch]
        columns = [[t.position - c.at for t in ts] for c, ts in zip(batch, targets, strict=True)]
        self._columns, self._filled = padded(columns, device)
        self._tokens, _ = padded([[target.token for target in ts] for ts in targets], device)
        self._tallies, _ = padded([[target.tally for target in ts] for ts in targets], device)
        # All of a query's targets have the same rivals.
        firsts = [(*cut.query.targets, Target(0, 0, 0))[0] for cut in batch]
        self._rivals = rivals_of(firsts, device)[:, None]
        blanks = [-1 if cut.query.blank is None else cut.query.blank for cut in batch]
        self._blanks = torch.tensor(blanks, device=device)
        self._rows_per_run = int(self._owners.bincount().max())

    def run_batches(self, owners: Tensor, words: int) -> Iterator[Tensor]:
        runs = torch.isin(owners, self._owners).nonzero()[:, 0]
        yield from filter(len, runs.split(max(1, self._most_rows // self._rows_per_run)))

    def read(self, vectors: Tensor, owners: Tensor, bias: float) -> Reading:
        """Each row of the pass is one run's copy of one of its owner's queries."""
        head = self._network.head
        run_of, query_of = torch.where(owners[:, None] == self._owners)
        filled = self._filled[query_of]
        passage = self.passage(owners)
        flat = passage.read(passage.inputs(vectors[:, :, INPUT]))
        states = flat.new_zeros(*filled.shape, flat.shape[1]).index_put((filled,), flat)
        totals = flat.new_zeros(filled.shape).index_put((filled,), head.logsumexp(flat))
        outputs = rows_at(vectors[:, :, OUTPUT], run_of)
        rivals = self._rivals[query_of].expand(-1, filled.shape[1], -1)
        values = target_scores(head, states, totals, self._tokens[query_of], rivals, outputs, bias)
        return passage.targets._replace(values=values[filled])

    def passage(self, owners: Tensor) -> Passage:
        """Only where no query was cut can it be read by layer, or with a visit."""
        run_of, query_of = torch.where(owners[:, None] == self._owners)
        filled = self._filled[query_of]
        at = (filled.nonzero()[:, 0], self._columns[query_of][filled])
        ids, mask, past = self._ids[query_of], self._mask[query_of], None
        if self._prefixes:
            before = self._prefixes.row_of[query_of]
            past = [(keys[before], values[before]) for keys, values in self._prefixes.past]
            mask = torch.cat([self._prefixes.mask[before], mask], 1)

        def read(novel: Tensor, layers: bool = False, visit: Visit | None = None) -> Tensor:
            if layers:
                return self._network.layer_states(ids, mask, at, novel)
            return self._network.states(ids, mask, at, novel, past, visit)

        in_order = torch.arange(len(at[0]), device=ids.device)
        targets = Reading(run_of[at[0]], self._tallies[query_of][filled], in_order)
        runs = run_of[:, None].expand_as(ids)
        return Passage(ids, runs, at, targets, read, self._blanks[query_of])


def can_share_prefixes(network: Network) -> bool:
    """Whether continuing a padded key-value cache gives this model's plain scores."""
    if not network.causal:
        return True
    if not network.takes_past:
        return False
    probe = network.probe
    queries = {
        at: Query(
            (*probe[:at], ~0, *probe[at + 1 :]),
            tuple(Target(p, probe[p + 1], at * len(probe) + p) for p in range(len(probe) - 1)),
        )
        for at in (1, 4)
    }
    vectors = network.embedding.weight[probe[1]].float().expand(1, 1, 1, -1)
    owners = torch.zeros(1, dtype=torch.long, device=network.device)

    def scores(share: bool) -> Tensor:
        batch = [Cut(query, at * share) for at, query in queries.items()]
        readings = [reader.read(vectors, owners, 0) for reader in readers(network, batch, 2)]
        tallies = torch.cat([reading.tallies for reading in readings])
        return torch.cat([reading.values for reading in readings])[tallies.argsort()]

    plain = scores(share=False)
    try:
        return torch.allclose(scores(share=True), plain, atol=network.tolerance)
    except (AttributeError, TypeError, ValueError, IndexError, RuntimeError) as error:
        if out_of_memory(error):
            raise
        return False  # It keeps another kind of cache, as recurrent and hybrid models do.
