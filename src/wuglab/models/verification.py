"""Holding a network against the stock model, before any number is taken from it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wuglab.errors import InputError, first_line
from wuglab.models.devices import out_of_memory
from wuglab.models.encoder import Encoder
from wuglab.models.network import Network, forward_replaced, widths_that_matter
from wuglab.models.trees import ROOT, Tree
from wuglab.models.view import frozen_view, fuse_activations
from wuglab.models.widened import Widened, in_float32

# Rounding grows with the logits. Pythia's are near 1,000, and there the stock model itself
# moves by 0.005 between a sentence alone and the same sentence in a batch.
_LEAST_TOLERANCE, _SHARE_OF_LOGITS = 2e-3, 3e-5
# The mean error of a log-probability, in nats, past which half precision is refused.
_MOST_HALF_ERROR = 0.25


class UnfitDtype(InputError):
    """The model could be used in float32."""


def verified_network(model: Any, encoder: Encoder, stock: bool) -> Network:
    """Refuse the model unless a padded sentence, with one real word passed in as a novel one,
    gets the log-probabilities that the model gives it alone, before we have changed anything."""
    try:
        return _verified(Network(model, encoder, stock))
    except InputError:
        raise
    except Exception as error:  # A model's code raises its own kinds.
        if out_of_memory(error):
            raise
        reason = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"it fails on a batch of plain sentences ({reason})") from error


def _verified(network: Network) -> Network:
    dtype = network.embedding.weight.dtype
    half = dtype != torch.float32
    ids = torch.tensor([network.probe], device=network.device)
    with _in_float32(network) if half else nullcontext():
        logits = _stock_logits(network, ids)
        network.tolerance = max(_LEAST_TOLERANCE, _SHARE_OF_LOGITS * float(logits.abs().max()))
        expected = logits.log_softmax(-1)
        targets = ids[0, int(network.causal) :, None]
        network.probe_score = float(expected[: len(targets)].gather(1, targets).mean())
        if network.stock:
            fuse_activations(network.model)
            network.layers.replace_products(network.head.packed, dtype)
            network.layers.find_idle_rows(lambda: _last_state(network), network.head.packed)
        _check_scores(network, expected)
        network.reads_trees = _reads_trees(network, expected)
    if half:
        _check_precision(network, expected)
    return network


def _stock_logits(network: Network, ids: Tensor) -> Tensor:
    """The output layer is the largest weight of all, and is not widened whole."""
    is_narrow = network.stock and isinstance(network.output.weight, Widened)
    with forward_replaced(network.output, network.head.products) if is_narrow else nullcontext():
        return network.model(input_ids=ids)["logits"][0].float()


def require_true_copy(model: Any, probe: tuple[int, ...]) -> None:
    """A hook or a patch that picks its module out by identity would pass over our copy of it."""
    ids, view = torch.tensor([probe], device=model.device), frozen_view(model, model.device, None)
    before = {module: dict(vars(module)) for module in model.modules()}
    try:
        for module in before:
            module.training = False
        original, copied = (_logits(version(input_ids=ids)) for version in (model, view))
    finally:  # Also takes away whatever a hook has recorded on its module.
        for module, attributes in before.items():
            module.__dict__ = attributes
    if not torch.allclose(original.float(), copied.float(), rtol=1e-5, atol=1e-4):
        raise InputError("a copy of its modules gives other scores")


def _logits(output: Any) -> Tensor:
    """The caller's model may be set to give a tuple."""
    return output[0] if isinstance(output, tuple) else output["logits"]


def _last_state(network: Network) -> Tensor:
    ids, mask = network.pad([network.probe[:4], network.probe[:3]])
    return network.states(ids, mask, (mask.new_tensor([0]), mask.new_tensor([3])))


def _log_probabilities(network: Network) -> tuple[Tensor, Tensor]:
    """Of the probe with a word passed in as a novel one, and with a late word changed."""
    probe = network.probe
    with_novel = (*probe[:2], ~0, *probe[3:])
    changed = (*probe[:-2], network.filler, *probe[-1:])
    ids, mask = network.pad([with_novel, changed, probe + probe[1:4]])
    rows, columns = torch.where(mask[:2].bool())
    novel = network.embedding.weight[[probe[2]]].float()
    states = network.states(ids, mask, (rows, columns), novel)
    logprobs = network.head.real_logits(states) - network.head.logsumexp(states)[:, None]
    return logprobs[: len(probe)], logprobs[len(probe) :]


def _check_scores(network: Network, expected: Tensor) -> None:
    ours, changed = _log_probabilities(network)
    filler, network.filler = network.filler, network.probe[3]
    with_other_filler, _ = _log_probabilities(network)
    network.filler = filler
    if not torch.allclose(ours, with_other_filler, atol=_LEAST_TOLERANCE, rtol=0):
        raise InputError("it reads a word's token as well as its vector, and a novel word has none")
    if not torch.allclose(ours, expected, atol=network.tolerance, rtol=1e-4):
        raise InputError("its scores cannot be reproduced exactly with a novel word in place")
    if network.causal and not torch.allclose(changed[1], ours[1], atol=network.tolerance):
        raise InputError("it has a causal head, but its states depend on later words")


def _reads_trees(network: Network, expected: Tensor) -> bool:
    """Whether the probe keeps its scores when it is read in two passes, with a stray token before
    each of its own. A model fails if tokens meet anywhere but in attention of the usual kind."""
    if not (network.causal and network.stock) or widths_that_matter(network.model):
        return False
    nodes = np.arange(2 * len(network.probe))
    tokens, depths = np.where(nodes % 2, np.repeat(network.probe, 2), network.filler), nodes // 2
    parents, cut = np.maximum(2 * depths - 1, ROOT), 6
    try:
        first = Tree(parents[:cut], depths[:cut], [], True, network.device)
        network.tree_states(first, tokens[:cut], nodes[:1], None, False)
        second = Tree(parents, depths, first.grown, False, network.device)
        states = network.tree_states(second, tokens[cut:], nodes[1:-cut:2], None, False)
    except Exception as error:  # A model's code raises its own kinds.
        if out_of_memory(error):
            raise
        return False
    ours, rest = network.head.real_logits(states).log_softmax(-1), expected[cut // 2 :]
    return second.layers_read > 0 and torch.allclose(ours, rest, atol=network.tolerance, rtol=1e-4)


def _check_precision(network: Network, expected: Tensor) -> None:
    tolerance, network.tolerance = network.tolerance, math.inf  # Until it is known.
    ours, _ = _log_probabilities(network)
    likely = expected.topk(min(1000, expected.shape[1])).indices
    error = float((ours - expected).gather(1, likely).abs().mean())
    if not error <= _MOST_HALF_ERROR:
        raise UnfitDtype(f"rounding moves its log-probabilities by {error:.2f} nats a token")
    network.tolerance = max(tolerance, _MOST_HALF_ERROR / 5, 10 * error)


@contextmanager
def _in_float32(network: Network) -> Iterator[None]:
    """The same weights, with float32 arithmetic."""
    places = [
        (module, name, weight)
        for module in network.model.modules()
        for name, weight in module.named_parameters(recurse=False, remove_duplicate=False)
    ]
    for module, name, weight in places:
        setattr(module, name, nn.Parameter(in_float32(weight), requires_grad=False))

    try:
        yield
    finally:
        for module, name, weight in places:
            setattr(module, name, weight)
