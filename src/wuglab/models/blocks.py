"""A model's layers, found by watching a pass, and passes that change or skip some of them.

Layer k's states are those that enter the k-th block, as in the stock `hidden_states`. The last
layer's are the model's output, before the language-model head.
"""

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from wuglab.errors import InputError
from wuglab.models.devices import out_of_memory
from wuglab.models.network import Network, Visit, forward_replaced
from wuglab.models.trees import ROOT, Tree

# From a layer's number and its states [rows, columns, width], the states to go on with.
Visitor = Callable[[int, Tensor], Tensor]
_INPUT, _OUTPUT = "hidden_states", "last_hidden_state"


class _Recorded(Exception):
    """Ends a pass that has reached the last layer that was asked for."""


@dataclass(frozen=True)
class Blocks:
    """
    Attributes:
        modules: In the order of a pass. One that several layers share stands once for each.
        extras: How many values a block gives after its states, or None if it gives them bare.
        body: The module that gives the last layer's states, if it can be reached.
        can_skip: Whether a layer's states are all that the layers above it take from below.
    """

    modules: tuple[nn.Module, ...]
    extras: int | None
    body: nn.Module | None
    width: int
    can_skip: bool = False

    @property
    def count(self) -> int:
        """Of the layers that can be edited."""
        return len(self.modules) + (self.body is not None)

    def visit(self, visitor: Visitor, first: int = 0) -> Visit:
        """The blocks below the layer `first` are skipped, so the `visitor` must supply its
        states."""
        return Visit(partial(self._hooked, visitor, first), first)

    def recorded(self, read: Callable[[Visit], object], layers: set[int]) -> dict[int, Tensor]:
        """The states of some `layers`, from a pass that goes no higher."""
        kept: dict[int, Tensor] = {}

        def keep(layer: int, states: Tensor) -> Tensor:
            if layer in layers:
                kept[layer] = states.clone()  # A block may add to its input in place.
            if len(kept) == len(layers):
                raise _Recorded
            return states

        with suppress(_Recorded):
            read(self.visit(keep))
        return kept

    @contextmanager
    def _hooked(self, visitor: Visitor, first: int) -> Iterator[None]:
        layer = -1

        def entering(module: nn.Module, args: Any, kwargs: Any) -> Any:
            nonlocal layer
            layer += 1
            if layer < first:
                return None
            states = visitor(layer, _input_of(args, kwargs))
            return ((states, *args[1:]), kwargs) if args else (args, kwargs | {_INPUT: states})

        def unless_skipped(forward: Any, *args: Any, **kwargs: Any) -> Any:
            if layer >= first:
                return forward(*args, **kwargs)
            states = _input_of(args, kwargs)
            return states if self.extras is None else (states, *[None] * self.extras)

        def leaving(module: nn.Module, args: Any, output: Any) -> None:
            output[_OUTPUT] = visitor(len(self.modules), output[_OUTPUT])

        with ExitStack() as hooks:
            for module in dict.fromkeys(self.modules):
                hooks.enter_context(
                    module.register_forward_pre_hook(entering, with_kwargs=True, prepend=True)
                )
            for module in dict.fromkeys(self.modules[:first]):
                skipping = partial(unless_skipped, module.forward)
                hooks.enter_context(forward_replaced(module, skipping))
            if self.body is not None:
                hooks.enter_context(self.body.register_forward_hook(leaving))
            yield


def _input_of(args: Any, kwargs: Any) -> Any:
    return args[0] if args else kwargs.get(_INPUT)


class _Call(NamedTuple):
    module: nn.Module
    states: Any
    output: Any

    @property
    def result(self) -> Any:
        return self.output[0] if isinstance(self.output, tuple | list) else self.output


def find_blocks(network: Network) -> Blocks | None:
    """The members of a list of modules that take the stock `hidden_states` one after another,
    each from the one before."""
    try:
        calls, stock, last = _watched(network)
    except Exception as error:  # A model's code raises its own kinds.
        if out_of_memory(error):
            raise
        return None

    def is_the_stack(chain: list[_Call]) -> bool:
        follow = (_same(a.result, b.states) for a, b in zip(chain, chain[1:], strict=False))
        are_stock = (_same(call.states, layer) for call, layer in zip(chain, stock, strict=False))
        return len(chain) == len(stock) - 1 and all(are_stock) and all(follow)

    chain = next(filter(is_the_stack, calls), None)
    if not chain or stock[0].ndim != 3 or stock[0].shape[:2] != (1, len(network.probe)):
        return None
    has_last = _same(last, stock[-1]) and last.shape == stock[0].shape
    output = chain[0].output
    blocks = Blocks(
        tuple(call.module for call in chain),
        None if isinstance(output, Tensor) else len(output) - 1,
        network.model.base_model if has_last else None,
        stock[0].shape[-1],
    )
    if blocks.body is not None and not _resumes(network, blocks, [len(chain)], skipping=False):
        blocks = replace(blocks, body=None)
    tried = {1, len(chain) // 2, len(chain) - 1, blocks.count - 1} & set(range(blocks.count))
    can_skip = network.stock and _resumes(network, blocks, sorted(tried), skipping=True)
    return replace(blocks, can_skip=can_skip and _attends_once_each(network, blocks))


def require_blocks(blocks: Blocks | None, name: str) -> Blocks:
    if blocks is None:
        raise InputError(
            f"the states of {name} cannot be edited: it has no one stack of layers, each of which "
            "takes one state for each token from the one before. All else works on it."
        )
    return blocks


def _same(first: Any, second: Tensor) -> bool:
    return isinstance(first, Tensor) and isinstance(second, Tensor) and torch.equal(first, second)


def _watched(network: Network) -> tuple[list[list[_Call]], list[Tensor], Any]:
    """In a pass over the probe: the calls of each list's members, the stock `hidden_states`, and
    the output of the model's body."""
    lists = (module for module in network.model.modules() if isinstance(module, nn.ModuleList))
    calls: list[list[_Call]] = []
    outputs: list[Any] = [None]

    def note(chain: list[_Call], module: nn.Module, args: Any, kwargs: Any, output: Any) -> None:
        chain.append(_Call(module, entered.pop(), output))

    def enter(module: nn.Module, args: Any, kwargs: Any) -> None:
        entered.append(_input_of(args, kwargs))

    def leave(module: nn.Module, args: Any, output: Any) -> None:
        outputs.append(output.get(_OUTPUT) if isinstance(output, MutableMapping) else None)

    entered: list[Any] = []
    with network.one_pass, ExitStack() as hooks:
        for listed in lists:
            calls.append([])
            for member in filter(lambda member: member is not None, dict.fromkeys(listed)):
                noting = partial(note, calls[-1])
                hooks.enter_context(member.register_forward_hook(noting, with_kwargs=True))
                hooks.enter_context(
                    member.register_forward_pre_hook(enter, with_kwargs=True, prepend=True)
                )
        hooks.enter_context(network.model.base_model.register_forward_hook(leave))
        stock = network.hidden_states(*network.pad([network.probe]), None)
    return calls, list(stock or ()), outputs[-1]


def _resumes(network: Network, blocks: Blocks, layers: list[int], skipping: bool) -> bool:
    """Whether other tokens, given the probe's states at any of the `layers`, end as it does."""
    ids, mask = network.pad([network.probe])
    at, others = (torch.zeros_like(ids[0]), mask[0].cumsum(0) - 1), ids.clone()
    others[0, 2:-1] = network.filler

    def logprobs(tokens: Tensor, visit: Visit | None) -> Tensor:
        states = network.states(tokens, mask, at, visit=visit)
        return network.head.real_logits(states[-2:]).log_softmax(-1)

    def put_in(wanted: int, layer: int, states: Tensor) -> Tensor:
        return kept[layer] if layer == wanted else states

    try:
        expected, kept = logprobs(ids, None), blocks.recorded(partial(logprobs, ids), set(layers))
        visits = (blocks.visit(partial(put_in, n), n if skipping else 0) for n in layers)
        resumed = (logprobs(others, visit) for visit in visits)
        return all(torch.allclose(ours, expected, atol=network.tolerance) for ours in resumed)
    except Exception as error:  # A model's code raises its own kinds.
        if out_of_memory(error):
            raise
        return False


def _attends_once_each(network: Network, blocks: Blocks) -> bool:
    """A tree that skips k blocks passes over as many layers of keys and values."""
    if not network.reads_trees:
        return True
    tree = Tree(np.array([ROOT, 0]), np.arange(2), [], False, network.device)
    network.tree_states(tree, np.array(network.probe[:2]), np.arange(2), None, False)
    return tree.layers_read == len(blocks.modules)
