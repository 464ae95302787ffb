"""A rough estimate of the full path's time, from token counts and a timed pass."""

import time
from collections.abc import Callable

import numpy as np
import torch

from wuglab.conditions.in_context import InContext
from wuglab.experiment.cell import Cell
from wuglab.experiment.plan import Plan
from wuglab.models.network import Network
from wuglab.scoring.full_path import fixed_length
from wuglab.study.pools import exposure_pools
from wuglab.words import Line

_ROWS = 24
_SAMPLED_ITEMS = 50
_GUARDED_STEPS = 20  # About where the guard stops a run.
_CANDIDATES = 450  # About how many words a causal model ranks for `analogy`.


def estimate(plan: Plan) -> str:
    counts = np.zeros(2)
    for part in plan.contrasts:
        counts += _counts(plan.first_cell(part)) * max(1, len(part.contrast.learners))
    seconds = counts @ _unit_costs(plan.model.network)
    amount = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(1, seconds):.0f} seconds"
    return f"Estimate: about {amount}"


def _counts(cell: Cell) -> np.ndarray:
    """Tokens fed and positions scored. A backward pass costs about one forward pass."""
    settings, builder = cell.settings, cell.builder

    def work(split: str, runs: float, before: tuple[Line, ...] = ()) -> np.ndarray:
        items, total = cell.items(split), np.zeros(2)
        sample = items[:: len(items) // _SAMPLED_ITEMS + 1]
        for item in sample:
            lines = builder.options(item)
            for query in builder.queries(item, lines[0], 0, before) if lines else ():
                cut = fixed_length(query, cell.model.causal)
                free = sum(target.position >= cut for target in query.targets)
                total += np.array([(len(query.ids) - cut) * runs + cut, free * runs]) * len(lines)
        return total * len(items) / max(1, len(sample))

    steps = min(settings.steps, _GUARDED_STEPS) if settings.guard else settings.steps
    runs = settings.seeds * len(settings.rates)
    trained = runs + settings.seeds * ("swapped" in cell.conditions)
    analogy = "analogy" in cell.conditions
    total = work("train", 2 * steps * trained + _CANDIDATES * (analogy and cell.model.causal))
    total += work("dev", runs * np.ceil(steps / settings.dev_every) + 3 * analogy)
    seeded = len(cell.conditions) - analogy - settings.in_context - bool(cell.learner)
    total += work("test", settings.seeds * seeded + analogy)
    if settings.robustness and exposure_pools(cell.contrast):
        sets = settings.exposure_sets * settings.exposure_seeds
        curve = max(settings.seeds, 8)
        total += work("train", 2 * steps * (sets + curve * sum(settings.exposure_counts)))
        total += work("test", sets + curve * len(settings.exposure_counts))
    if settings.in_context:
        total += work("test", settings.seeds, InContext.prompt(cell))
    return total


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
