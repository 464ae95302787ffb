"""A rough estimate of the full path's time, from token counts and a timed pass."""

import time
from collections.abc import Callable, Iterable

import numpy as np
import torch

from wuglab.experiment.plan import Job, Plan
from wuglab.learning.training import dev_steps
from wuglab.models.batches import fixed_length
from wuglab.models.network import Network
from wuglab.models.queries import Query, merged

_ROWS = 24


def estimate(plan: Plan) -> str:
    counts = sum((_counts(job) for job in plan.jobs), np.zeros(3))
    seconds = counts @ _unit_costs(plan.model.network)
    amount = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(1, seconds):.0f} seconds"
    return f"Estimate: about {amount}"


def _counts(job: Job) -> np.ndarray:
    """Passes, tokens fed and positions scored. A backward pass costs about one forward pass."""
    prompts, settings = job.prompts, job.prompts.settings
    seeds = settings.seeds or 0

    def work(queries: Iterable[Query], runs: int, once: bool = True) -> np.ndarray:
        total = np.zeros(3)
        for query in merged(queries):
            cut = fixed_length(query, prompts.tokens.causal)
            free = sum(target.position >= cut for target in query.targets)
            total += [0, (len(query.ids) - cut) * runs + cut * once, free * runs]
        return total

    def testing(split: str, runs: int, in_context: bool = False) -> np.ndarray:
        items = prompts.items(split)
        return work((q for item in items for q in prompts.test_queries(item, 0, in_context)), runs)

    runs = seeds * len(settings.rates)
    trained = runs + seeds * ("swapped" in job.conditions)
    step = np.zeros(3)
    if settings.loss == "authors":
        tokens = sum(len(prompts.exposure(item).ids) for item in prompts.items("train"))
        step += np.array([1, tokens, 0.15 * tokens]) * trained
    elif not prompts.on_slot_path("train"):
        queries = [query for item in prompts.items("train") for query in prompts.loss_queries(item)]
        step += work(queries, trained, once=False) + [1, 0, 0]
    total = 2 * settings.steps * step
    total += testing("dev", runs) * (1 if prompts.on_slot_path("dev") else len(dev_steps(settings)))
    total += testing("test", seeds * (len(job.conditions) - settings.in_context))
    return total + (testing("test", seeds, in_context=True) if settings.in_context else 0)


def _unit_costs(network: Network) -> np.ndarray:
    """Seconds for a pass however small, for a token, and for a scored position."""

    def timed(call: Callable[[], torch.Tensor]) -> float:
        start = time.perf_counter()
        call().cpu()
        return time.perf_counter() - start

    def body(rows: int) -> torch.Tensor:
        ids, mask = network.pad([network.probe] * rows)
        return network.states(ids, mask, (mask[:1, 0] - 1, mask[:1, 0]))

    tokens = _ROWS * len(network.probe)
    states = body(_ROWS).expand(tokens, -1).contiguous()
    smallest = timed(lambda: network.head.logsumexp(body(1)))
    scoring = timed(lambda: network.head.logsumexp(states))
    return np.array([smallest, timed(lambda: body(_ROWS)) / tokens, scoring / tokens])
