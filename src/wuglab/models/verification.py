"""Holding a network against the stock model, before any number is taken from it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from wuglab.errors import InputError
from wuglab.models.encoder import Encoder
from wuglab.models.network import Network

# Rounding grows with the logits. Pythia's are near 1,000, and there the stock model itself
# moves by 0.005 between a sentence alone and the same sentence in a batch.
_LEAST_TOLERANCE, _SHARE_OF_LOGITS = 2e-3, 3e-5
# The mean error of a log-probability, in nats, past which half precision is refused.
_MOST_HALF_ERROR = 0.25


class UnfitDtype(InputError):
    """The model could be used in float32."""


def verified_network(model: Any, encoder: Encoder) -> Network:
    """Refuse the model unless a padded sentence, with one real word passed in as a novel one,
    gets the log-probabilities that the stock model gives it alone."""
    network = Network(model, encoder)
    half = network.embedding.weight.dtype != torch.float32
    ids = torch.tensor([network.probe], device=network.device)
    with ExitStack() as precision:
        if half:
            precision.enter_context(_in_float32(network))
        logits = model(input_ids=ids).logits[0].float()
        network.tolerance = max(_LEAST_TOLERANCE, _SHARE_OF_LOGITS * float(logits.abs().max()))
        if half:  # Some models round their last state to the output layer's dtype.
            network.tolerance = max(network.tolerance, _MOST_HALF_ERROR / 5)
        expected = logits.log_softmax(-1)
        targets = ids[0, int(network.causal) :, None]
        network.probe_score = float(expected[: len(targets)].gather(1, targets).mean())
        network.layers.speed_up(lambda: _last_state(network), network.head.packed)
        _check_scores(network, expected)
    if half:
        _check_precision(network, expected)
    return network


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
    found = network.head.real_logits(states) - network.head.logsumexp(states)[:, None]
    return found[: len(probe)], found[len(probe) :]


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


def _check_precision(network: Network, expected: Tensor) -> None:
    ours, _ = _log_probabilities(network)
    likely = expected.topk(min(1000, expected.shape[1])).indices
    error = float((ours - expected).gather(1, likely).abs().mean())
    if not error <= _MOST_HALF_ERROR:
        raise UnfitDtype(f"rounding moves its log-probabilities by {error:.2f} nats a token")
    network.tolerance = max(network.tolerance, 10 * error)


@contextmanager
def _in_float32(network: Network) -> Iterator[None]:
    """The same weights, with float32 arithmetic. One block at a time is widened, and then
    narrowed again, so a large model never doubles in memory."""
    stored: dict[nn.Parameter, Tensor] = {}

    def widen(module: nn.Module, inputs: Any) -> None:
        for parameter in module.parameters():
            stored[parameter], parameter.data = parameter.data, parameter.data.float()

    def narrow(module: nn.Module, inputs: Any, output: Any) -> None:
        for parameter in module.parameters():
            parameter.data = stored.pop(parameter)

    def widen_rows(module: nn.Module, inputs: Any, rows: Tensor) -> Tensor:
        return rows.float()

    def logits(states: Tensor) -> Tensor:
        return torch.cat([m.times(states.float(), bias) for m, bias in network.head.slices], -1)

    with ExitStack() as hooks:
        hooks.enter_context(network.output_replaced(logits))
        for block in _blocks(network.model, {network.embedding, network.output}):
            hooks.enter_context(block.register_forward_pre_hook(widen))
            hooks.enter_context(block.register_forward_hook(narrow, always_call=True))
        hooks.enter_context(network.embedding.register_forward_hook(widen_rows))
        yield


def _blocks(module: nn.Module, tables: set[nn.Module]) -> Iterator[nn.Module]:
    """The largest modules that hold neither a list of layers nor one of the two tables."""
    inside = list(module.modules())
    if not any(isinstance(own, nn.ModuleList) or own in tables for own in inside):
        yield module
    elif module not in tables:
        for child in module.children():
            yield from _blocks(child, tables)
