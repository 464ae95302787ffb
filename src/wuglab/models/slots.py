"""The slot path's one pass: the state at each masked slot, which no novel vector can change."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.models import cache
from wuglab.models.loading import LanguageModel
from wuglab.models.queries import Query, by_length
from wuglab.progress import Progress


def _key(query: Query) -> bytes:
    return hashlib.sha256(np.array([query.targets[0].position, *query.ids], "<i4").data).digest()


class SlotStates:
    """Computes each distinct query once, or reads it from the cache."""

    def __init__(
        self, model: LanguageModel, queries: Iterable[Query], batch_size: int, progress: Progress
    ) -> None:
        wanted = {_key(query): query for query in queries}
        store, network = cache.StateCache(model.digest), model.network
        self._rows = store.read(wanted)
        # The order is fixed and whole batches are stored. A resumed run therefore makes the
        # same batches as an unbroken one, and gets the same last bits.
        missing = sorted(wanted.keys() - self._rows.keys(), key=lambda k: (len(wanted[k].ids), k))
        lengths = [len(wanted[key].ids) for key in missing]
        label = f"Reading {len(missing):,} sentences ({len(self._rows):,} cached)"
        with progress.task(label, sum(lengths)) as advance:
            for part in by_length(lengths, batch_size):
                batch = [wanted[key] for key in missing[part]]
                columns = torch.tensor([query.targets[0].position for query in batch])
                at = (torch.arange(len(batch)).to(network.device), columns.to(network.device))
                states = network.states(*network.pad([query.ids for query in batch]), at)
                rows = torch.cat([states, network.head.logsumexp(states)[:, None]], 1).cpu().numpy()
                self._rows.update(zip(missing[part], rows, strict=True))
                store.write(missing[part], rows)
                advance(sum(lengths[part]))
        if missing:
            cache.trim(cache.limit_mb())
        elif wanted:
            progress.say(f"All {len(wanted):,} sentences are cached")

    def of(self, queries: Sequence[Query]) -> tuple[Tensor, Tensor]:
        """The states [queries, dim], and the real vocabulary's log-sum-exp at each."""
        rows = torch.from_numpy(np.stack([self._rows[_key(query)] for query in queries]))
        return rows[:, :-1].contiguous(), rows[:, -1].contiguous()
