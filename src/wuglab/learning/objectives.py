"""Losses on the exposures, and their gradients.

An objective takes vectors [rates, seeds, words, sides, dim] and the step's number. It gives
each run's loss [rates, seeds], the mean over its predicted tokens, and the gradient.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.learning.engine import Engine
from wuglab.learning.prompts import Prompts
from wuglab.models.batches import Batch
from wuglab.models.head import log_probability
from wuglab.models.queries import Query, merged, randomly_masked
from wuglab.seeding import named_rng

Objective = Callable[[Tensor, int], tuple[Tensor, Tensor]]


def objective_for(engine: Engine, prompts: Prompts) -> Objective:
    exposures = prompts.items("train")
    if engine.settings.loss == "authors":
        return _authors_objective(engine, prompts)
    queries = [query for item in exposures for query in prompts.loss_queries(item)]
    if prompts.on_slot_path("train"):
        return slot_objective(engine, [queries])
    return _full_objective(engine, merged(queries))


def slot_objective(engine: Engine, exposures: Sequence[Sequence[Query]]) -> Objective:
    """The slot path. `exposures` has one list for each seed, or a single one for them all."""
    flat = [query for own in exposures for query in own]
    states, totals = (found.unflatten(0, (len(exposures), -1)) for found in engine.slots.of(flat))
    words = torch.tensor([~query.targets[0].token for query in flat]).view(totals.shape)
    head = engine.model.network.head

    def objective(vectors: Tensor, step: int) -> tuple[Tensor, Tensor]:
        vectors = vectors.detach().requires_grad_()
        logits = head.novel_logits(states, vectors[..., -1, :], engine.bias)
        own = logits.take_along_dim(words[None, :, None], -2)[..., 0, :]
        loss = -log_probability(own, totals, logits).mean(-1)
        return loss.detach(), torch.autograd.grad(loss.sum(), vectors)[0]

    return objective


def _full_objective(engine: Engine, queries: list[Query]) -> Objective:
    batches: dict[int, list[Batch]] = {}  # Kept between steps, and with them their prefixes.
    count = sum(len(query.targets) for query in queries)

    def objective(vectors: Tensor, step: int) -> tuple[Tensor, Tensor]:
        runs = vectors.detach().flatten(0, 1)
        if len(runs) not in batches:
            batches[len(runs)] = list(engine.batches(queries, len(runs)))
        loss, gradient = torch.zeros(len(runs)), torch.zeros_like(runs)
        for batch in batches[len(runs)]:
            for part in engine.run_slices(len(runs)):
                own = runs[part].requires_grad_()
                share = -batch.log_probabilities(own, engine.bias).sum(1) / count
                gradient[part] += torch.autograd.grad(share.sum(), own)[0]
                loss[part] += share.detach()
        return loss.view(vectors.shape[:2]), gradient.view_as(vectors)

    return objective


def _authors_objective(engine: Engine, prompts: Prompts) -> Objective:
    """Random masking, dropout, and the gradient's norm clipped at 1.

    Runs go one at a time, so that each seed's dropout is its own whatever runs beside it.
    A step that happens to mask nothing has no loss and a zero gradient.
    """
    network = engine.model.network
    sentences = [prompts.exposure(item) for item in prompts.items("train")]

    def objective(vectors: Tensor, step: int) -> tuple[Tensor, Tensor]:
        loss, gradient = torch.full(vectors.shape[:2], torch.nan), torch.zeros_like(vectors)
        for rate, place in np.ndindex(*loss.shape):
            rng = named_rng(
                "masks", prompts.contrast.name, engine.settings.seed_numbers[place], step
            )
            queries = [randomly_masked(prompts.tokens, sentence, rng) for sentence in sentences]
            if any(query.targets for query in queries):
                own = vectors[rate, place][None].detach().requires_grad_()
                with network.dropout(int(rng.integers(2**31))):
                    batch = Batch(network, [(query, 0) for query in queries])
                    value = -batch.log_probabilities(own, engine.bias).mean()
                    value.backward()
                torch.nn.utils.clip_grad_norm_(own, 1.0)
                assert own.grad is not None
                loss[rate, place], gradient[rate, place] = value.detach(), own.grad[0]
        return loss, gradient

    return objective
