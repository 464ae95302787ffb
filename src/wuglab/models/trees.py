"""A pass over a tree of tokens, in which texts that begin alike hold their beginning once.

The model gets the tokens as one long row with no padding, and each one's depth as its position.
Only attention knows of the tree. It is put in through the registries of `transformers`, and calls
the model's own attention under the model's own mask, so sliding windows keep their meaning.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from wuglab.models.ordered import rows_at

ROOT = -1  # The parent of a first token.
Past = list[tuple[Tensor, Tensor]]  # Each layer's keys and values.

_NAME = "wuglab_tree"
_BLOCK = (32, 256)  # The fewest and the most tokens that attend together.
_current: ContextVar["Tree"] = ContextVar("tree")


class Tree:
    """Its first nodes are those of the `past`, which earlier passes have read. The others are new.

    Args:
        parents: Of every node. A parent comes before its children.
        depths: Of every node.
        past: Keys and values [nodes, heads, width], or an empty list.
        keeps: Whether the pass leaves every node's keys and values in `grown`.
    """

    def __init__(
        self, parents: np.ndarray, depths: np.ndarray, past: Past, keeps: bool, device: torch.device
    ) -> None:
        self._past, self._keeps = past, keeps
        self.grown: Past = []
        self.layers_read = 0
        known = len(past[0][0]) if past else 0
        queries, keys, sees = _blocks(parents, depths, known)
        arrays = (depths[None, known:], queries - known, keys, sees, depths[queries], depths[keys])
        tensors = [torch.tensor(array, device=device) for array in arrays]
        self.positions, self._queries, self._keys, self._sees, *self._depths = tensors
        self._stock = ""

    @contextmanager
    def attended(self, configs: Sequence[Any], skipped: int = 0) -> Iterator[None]:
        """For one pass of a model with these `configs`, which must be copies of our own. Its first
        few layers may be `skipped`."""
        self.layers_read = skipped
        stock = [config._attn_implementation for config in configs]
        self._stock = stock[0]
        transformers.AttentionInterface.register(_NAME, _attention)
        transformers.AttentionMaskInterface.register(_NAME, _mask)
        with ExitStack() as undo:
            undo.callback(_current.reset, _current.set(self))
            for config, name in reversed(list(zip(configs, stock, strict=True))):
                undo.callback(setattr, config, "_attn_implementation", name)
                config._attn_implementation = _NAME
            yield

    def mask(self, rule: Callable[..., Tensor], dtype: torch.dtype) -> Tensor:
        """[blocks, 1, queries, keys]. The model's `rule` says which positions may see which."""
        of_queries, of_keys = self._depths
        zero = of_keys.new_zeros(1, 1, 1)
        sees = self._sees & rule(zero, zero, of_queries[:, :, None], of_keys[:, None])
        mask = torch.zeros(sees.shape, dtype=dtype, device=sees.device)
        return mask.masked_fill_(~sees, torch.finfo(dtype).min)[:, None]

    def attend(
        self, module: nn.Module, inputs: Sequence[Tensor], mask: Tensor, **options: Any
    ) -> Tensor:
        """[1, new nodes, heads, width], from queries, keys and values [1, heads, nodes, width]."""
        queries, keys, values = (part[0].transpose(0, 1).contiguous() for part in inputs)
        if self._past:
            earlier_keys, earlier_values = self._past[self.layers_read]
            keys, values = torch.cat([earlier_keys, keys]), torch.cat([earlier_values, values])
        if self._keeps:
            self.grown.append((keys, values))
        self.layers_read += 1
        wanted = ((queries, self._queries), (keys, self._keys), (values, self._keys))
        blocks = (rows_at(part, at.flatten()).unflatten(0, at.shape) for part, at in wanted)
        eager = getattr(sys.modules[type(module).__module__], "eager_attention_forward", None)
        stock: Any = transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS.get(self._stock, eager)
        output, _ = stock(module, *(block.transpose(1, 2) for block in blocks), mask, **options)
        return output.flatten(0, 1)[None, : len(queries)]


def _blocks(
    parents: np.ndarray, depths: np.ndarray, known: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The new nodes [blocks, queries], each block's ancestors [blocks, keys], and which of those
    each node descends from, or is [blocks, queries, keys].

    Neighbours share most of their ancestors. A block is about as long as a line of them, so that
    neither the copies of the keys nor the unrelated pairs cost much.
    """
    new = len(parents) - known
    count = -(-new // int(np.clip(depths[known:].mean(), *_BLOCK)))
    size = -(-new // count)
    queries = known + np.arange(count * size).clip(max=new - 1).reshape(count, size)
    upwards = np.append(parents, ROOT).astype(np.int32)
    lines = np.empty((depths[known:].max() + 1, count, size), np.int32)  # By steps upwards.
    lines[0] = queries
    for step in range(1, len(lines)):
        lines[step] = upwards[lines[step - 1]]
    is_key = np.zeros((count, len(upwards)), bool)
    is_key[np.arange(count)[:, None], lines] = True
    is_key = is_key[:, :ROOT]
    keys = np.argsort(~is_key, axis=1, kind="stable")[:, : is_key.sum(1).max()]
    steps = (depths[queries][:, :, None] - depths[keys][:, None]).clip(min=0)
    sees = np.take_along_axis(lines.transpose(1, 2, 0), steps, 2) == keys[:, None]
    return queries, keys, sees


def _mask(mask_function: Callable[..., Tensor], dtype: torch.dtype, **_: Any) -> Tensor:
    return _current.get().mask(mask_function, dtype)


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor, **kw: Any
) -> tuple[Tensor, None]:
    return _current.get().attend(module, (query, key, value), attention_mask, **kw), None
