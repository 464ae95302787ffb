"""The full path: log-probabilities under many runs' vectors, with gradients through the model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from wuglab.models.head import log_probability
from wuglab.models.network import Network
from wuglab.models.queries import Query, Target, by_length


def fixed_length(query: Query, causal: bool) -> int:
    """How many leading positions have states that no novel vector can change."""
    first = next((p for p, token in enumerate(query.ids) if token < 0), len(query.ids))
    return first if causal or first == len(query.ids) else 0


def make_batches(
    network: Network, queries: Sequence[Query], most_rows: int, runs: int, share: bool
) -> Iterator["Batch"]:
    """With `share`, each query's fixed positions are computed once for all the runs."""
    cuts = [fixed_length(query, network.causal) if share else 0 for query in queries]
    order = sorted(
        zip(queries, cuts, strict=True), key=lambda q: (len(q[0].ids) - q[1], q[1], q[0])
    )
    lengths = [len(query.ids) - cut for query, cut in order]
    for part in by_length(lengths, most_rows, min(runs, most_rows)):
        yield Batch(network, order[part])


class _Targets(NamedTuple):
    rows: Tensor
    columns: Tensor
    tokens: Tensor
    cells: Tensor

    @staticmethod
    def of(found: list[tuple[int, int, int, int]], device: torch.device) -> "_Targets":
        return _Targets(*torch.tensor(found, dtype=torch.long, device=device).reshape(-1, 4).T)


class Batch:
    """Queries, each cut into a prefix that is computed now and a rest that each run computes."""

    def __init__(self, network: Network, queries: Sequence[tuple[Query, int]]) -> None:
        self._network = network
        device = network.device
        prefixes = {
            ids: n for n, ids in enumerate(dict.fromkeys(q.ids[:cut] for q, cut in queries))
        }
        rests = [query.ids[cut:] for query, cut in queries]
        self._ids, self._mask = network.pad(rests)
        # Prefixes to be continued are padded on the left, so that the rest follows directly.
        continued = any(prefixes) and any(rests)
        width = max(map(len, prefixes))
        fixed, free = [], []
        for row, (query, cut) in enumerate(queries):
            prefix, shift = prefixes[query.ids[:cut]], width - cut if continued else 0
            for position, token, cell in query.targets:
                if position < cut:
                    fixed.append((prefix, position + shift, token, cell))
                else:
                    free.append((row, position - cut, token, cell))
        self._fixed, self._free = _Targets.of(fixed, device), _Targets.of(free, device)
        self.cells = torch.cat([self._fixed.cells, self._free.cells]).cpu()
        self.queries = len(queries)

        self._past: list[tuple[Tensor, Tensor]] = []
        if any(prefixes):
            ids, mask = network.pad(list(prefixes), left=continued)
            past = DynamicCache() if continued else None
            self._states = network.states(ids, mask, self._fixed[:2], past=past)
            distinct, inverse = (self._fixed.rows * width + self._fixed.columns).unique(
                return_inverse=True
            )
            states = self._states.new_zeros(len(distinct), network.dim).index_copy(
                0, inverse, self._states
            )
            self._totals = network.head.logsumexp(states)[inverse]
            if past is not None:
                self._past = [(layer.keys, layer.values) for layer in past.layers]  # type: ignore
                self._prefix_of = torch.tensor(
                    [prefixes[q.ids[:c]] for q, c in queries], device=device
                )
                self._mask = torch.cat([mask[self._prefix_of], self._mask], 1)

    def log_probabilities(self, vectors: Tensor, bias: float) -> Tensor:
        """[runs, targets] in the order of `cells`, from vectors [runs, words, sides, dim]."""
        vectors = vectors.to(self._network.device)
        parts = []
        if len(self._fixed.rows):
            parts.append(self._read(self._states, self._totals, self._fixed.tokens, vectors, bias))
        if len(self._free.rows):
            states = self._free_states(vectors)
            totals = self._network.head.logsumexp(states.flatten(0, 1)).view(states.shape[:2])
            parts.append(self._read(states, totals, self._free.tokens, vectors, bias))
        return torch.cat(parts, 1).cpu()

    def _free_states(self, vectors: Tensor) -> Tensor:
        runs = len(vectors)
        past = None
        if self._past:
            past, rows = DynamicCache(), self._prefix_of.repeat(runs)
            for layer, (keys, values) in enumerate(self._past):
                past.update(keys[rows], values[rows], layer)
        first_rows = torch.arange(runs, device=vectors.device)[:, None] * self.queries
        at = ((first_rows + self._free.rows).flatten(), self._free.columns.repeat(runs))
        novel = vectors[:, ~self._ids[self._ids < 0].long(), 0].flatten(0, 1)
        ids, mask = self._ids.repeat(runs, 1), self._mask.repeat(runs, 1)
        return self._network.states(ids, mask, at, novel, past).unflatten(0, (runs, -1))

    def _read(
        self, states: Tensor, totals: Tensor, tokens: Tensor, vectors: Tensor, bias: float
    ) -> Tensor:
        head = self._network.head
        novel = head.novel_logits(states, vectors[:, :, -1], bias)
        own = novel[:, (~tokens).clamp(min=0), torch.arange(len(tokens), device=tokens.device)]
        logit = torch.where(tokens < 0, own, head.real_logit(states, tokens.clamp(min=0)))
        return log_probability(logit, totals, novel)


def can_share_prefixes(network: Network) -> bool:
    """Whether continuing a padded key-value cache gives this model's plain scores."""
    if not network.causal:
        return True
    if not network.takes_past:
        return False
    probe = network.probe
    targets = tuple(Target(p, probe[p + 1], 0) for p in range(len(probe) - 1))
    queries = [(Query((*probe[:cut], ~0, *probe[cut + 1 :]), targets), cut) for cut in (1, 4)]
    vectors = network.embedding.weight[probe[1]].float().expand(1, 1, 1, -1)
    plain = Batch(network, [(query, 0) for query, _ in queries]).log_probabilities(vectors, 0)
    try:
        shared = Batch(network, queries).log_probabilities(vectors, 0)
    except (AttributeError, TypeError, ValueError, IndexError, RuntimeError):
        return False  # It keeps another kind of cache, as recurrent and hybrid models do.
    return torch.allclose(shared.sort().values, plain.sort().values, atol=network.tolerance)
