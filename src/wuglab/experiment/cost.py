"""A rough estimate of the full path's time, from token counts and a timed pass."""

import time
from collections.abc import Callable

import numpy as np
import torch

from wuglab.contract.analysis import Analysis
from wuglab.contract.cell import Cell
from wuglab.contract.condition import Condition
from wuglab.contract.piece import Work
from wuglab.experiment.plan import Plan
from wuglab.models.network import Network
from wuglab.scoring.full_path import fixed_length

_ROWS = 24
_SAMPLED_ITEMS = 50


def estimate(plan: Plan) -> str:
    counts = np.zeros(2)
    for part in plan.contrasts:
        cell, learners = plan.first_cell(part), max(1, len(part.contrast.learners))
        pieces: list[Condition | Analysis] = [*part.conditions.values(), *part.analyses]
        counts += learners * sum(_counts(cell, w) for p in pieces for w in p.model_work(cell))
    seconds = counts @ _unit_costs(plan.model.network)
    amount = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(1, seconds):.0f} seconds"
    return f"Estimate: about {amount}"


def _counts(cell: Cell, work: Work) -> np.ndarray:
    """Tokens fed and positions scored."""
    items, total, builder = cell.items(work.split), np.zeros(2), cell.builder
    sample = items[:: len(items) // _SAMPLED_ITEMS + 1]
    for item in sample:
        lines = builder.options(item)
        for query in builder.queries(item, lines[0], 0, work.context) if lines else ():
            cut = fixed_length(query, cell.causal)
            fed = (len(query.ids) - cut) * work.passes + cut
            scored = sum(target.position >= cut for target in query.targets) * work.passes
            total += np.array([fed, scored]) * len(lines)
    return total * len(items) / max(1, len(sample))


def _unit_costs(network: Network) -> np.ndarray:
    """Seconds for a token, and for a scored position. Nothing that is computed depends on them."""

    def timed(call: Callable[[], torch.Tensor]) -> float:
        start = time.perf_counter()
        call().cpu()
        return time.perf_counter() - start

    ids, mask = network.pad([network.probe] * _ROWS)
    rows, columns = torch.where(mask.bool())
    states = network.states(ids, mask, (rows, columns))
    body = timed(lambda: network.states(ids, mask, (rows, columns)))
    return np.array([body, timed(lambda: network.head.logsumexp(states))]) / len(states)
