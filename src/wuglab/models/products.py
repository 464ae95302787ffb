"""Matrix products with frozen weights. This module alone chooses how they are computed.

On x86 processors oneDNN is up to three times as fast as torch's default linear layer, in the same
float32. It gains most from a weight that is packed once, and nearly as much with no copy at all.
A weight in half precision is widened as it is used, on a processor a few rows at a time.
Each choice rests on the machine and the model, and never on a timing, so that a resumed run gives
the same bits.
"""

import math
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from wuglab.models.checkpoint import LARGE_BYTES
from wuglab.models.widened import Widened, stored

# Each packed weight is a copy, and gradients need a second one. A larger model keeps none.
_MOST_PACKED_BYTES = LARGE_BYTES
_WIDENED_AT_ONCE = 2**21  # Values. Few enough to stay in the processor's cache.


@cache
def onednn_available() -> bool:
    operators = ("_reorder_linear_weight", "_linear_pointwise")
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and all(hasattr(torch.ops.mkldnn, name) for name in operators)
    )


def multiplies_natively(dtype: torch.dtype) -> bool:
    """Whether this processor has fast products in a half-precision dtype."""
    name = f"_is_mkldnn_{'bf16' if dtype == torch.bfloat16 else 'fp16'}_supported"
    return hasattr(torch.ops.mkldnn, name) and bool(getattr(torch.ops.mkldnn, name)())


def worth_packing(model: nn.Module) -> bool:
    weights = list(model.parameters())
    return (
        onednn_available()
        and all(w.device.type == "cpu" and stored(w).dtype == torch.float32 for w in weights)
        and sum(w.nbytes for w in weights) <= _MOST_PACKED_BYTES
    )


def matrix_of(weight: Tensor, packed: bool) -> "Matrix":
    weight = stored(weight)
    if packed:
        return _Packed(weight)
    if weight.device.type != "cpu":
        return Matrix(weight)
    if weight.dtype != torch.float32:
        return _Widened(weight)
    return _InPlace(weight) if onednn_available() else Matrix(weight)


def _stock_is_best(weight: Tensor) -> bool:
    if isinstance(weight, Widened):
        return False
    if weight.device.type != "cpu":
        return True
    return (
        multiplies_natively(weight.dtype)
        if weight.dtype != torch.float32
        else not onednn_available()
    )


class Matrix:
    """A frozen weight [outputs, inputs]. Products have the rows' dtype, and pass no gradient on."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight

    def times(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        """rows · weightᵀ + bias"""
        return nn.functional.linear(rows, self.weight.to(rows.dtype), bias)

    def back(self, rows: Tensor) -> Tensor:
        """rows · weight"""
        return rows @ self.weight.to(rows.dtype)


class _InPlace(Matrix):
    """Through oneDNN, which reads the weight where it lies."""

    def times(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        return _onednn(rows, self._forward, bias) if rows.numel() else super().times(rows, bias)

    def back(self, rows: Tensor) -> Tensor:
        return _onednn(rows, self._backward, None) if rows.numel() else super().back(rows)

    @cached_property
    def _forward(self) -> Tensor:
        return self.weight

    @cached_property
    def _backward(self) -> Tensor:
        return self.weight.T


class _Packed(_InPlace):
    """Each direction is packed when it is first used."""

    @cached_property
    def _forward(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), None)

    @cached_property
    def _backward(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.T.contiguous(), None)


class _Widened(Matrix):
    """Sums are taken in float32 and rounded once, as half-precision hardware does it."""

    # Every tile goes into one buffer. Fresh ones would leave the heap in holes as large, all
    # told, as the whole weight in float32.
    _scratch = threading.local()

    def times(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        product, wide = rows.new_empty(*rows.shape[:-1], len(self.weight)), rows.float()
        for outputs, tile in self._tiles():
            added = None if bias is None else bias[outputs].float()
            product[..., outputs] = tile.times(wide, added)
        return product

    def back(self, rows: Tensor) -> Tensor:
        total = rows.new_zeros(*rows.shape[:-1], self.weight.shape[1], dtype=torch.float32)
        for outputs, tile in self._tiles():
            total += tile.back(rows[..., outputs].float())
        return total.to(rows.dtype)

    def _tiles(self) -> Iterator[tuple[slice, Matrix]]:
        """Some outputs and their weights, which last only until the next tile."""
        if not hasattr(self._scratch, "buffer"):
            self._scratch.buffer = torch.empty(0, dtype=torch.float32, device="cpu")
        height = math.ceil(_WIDENED_AT_ONCE / self.weight.shape[1])
        for start in range(0, len(self.weight), height):
            narrow = self.weight[start : start + height]
            tile = self._scratch.buffer.resize_(narrow.shape).copy_(narrow)
            yield slice(start, start + height), matrix_of(tile, packed=False)


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "")


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrix: Matrix, bias: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(rows, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.matrix.back(gradients[0]), None, None


class Layers:
    """A model's linear layers, of which each computes only the rows that can matter.

    Padding never does. Nor, in the last few layers, does any position but those that are read.
    """

    def __init__(self, model: nn.Module, but: nn.Module) -> None:
        kinds = (nn.Linear, Conv1D)
        linear = (m for m in model.modules() if type(m) in kinds)
        self._layers: list[Any] = [layer for layer in linear if layer is not but]
        self._are_ours = False  # The products.
        self._by_token: set[nn.Module] = set()  # Those that take one row for each token.
        self._last: set[nn.Module] = set()
        self._shape: tuple[int, ...] = ()
        self._read: Tensor | None = None
        self._filled: Tensor | None = None

    @cached_property
    def bytes_per_token(self) -> int:
        """About what a pass keeps of each token for its gradient."""
        return 4 * sum(sum(layer.weight.shape) for layer in self._layers)

    def replace_products(self, packed: bool, dtype: torch.dtype) -> None:
        """Puts in ours, unless the stock ones are as good for arithmetic in `dtype`."""
        weights = (layer.weight for layer in self._layers)
        if self._are_ours or all(
            _stock_is_best(w if w.dtype == dtype else stored(w)) for w in weights
        ):
            return
        self._are_ours = True
        for layer in self._layers:
            layer.forward = partial(self._product, layer, _matrix(layer, packed))

    def find_idle_rows(self, probe: Callable[[], Tensor], in_last_layers: bool) -> None:
        """`probe` gives a state that must not change. By it the last layers are found, whatever the
        architecture, at the cost of a few passes."""
        if not self._are_ours:
            return
        called: list[nn.Module] = []

        def watch(layer: nn.Module, inputs: Any) -> None:
            if inputs[0].shape[:-1] == self._shape:
                called.append(layer)

        with ExitStack() as hooks:
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_pre_hook(watch))
            expected = probe()
        self._by_token = set(called)
        for layer in reversed(called) if in_last_layers else ():
            self._last.add(layer)
            if called.count(layer) > 1 or (probe() - expected).norm() > 1e-5 * expected.norm():
                self._last.remove(layer)
                break

    @contextmanager
    def computing(self, mask: Tensor, at: tuple[Tensor, Tensor]) -> Iterator[None]:
        """For one pass over the tokens in `mask`, of which those `at` are read."""
        if self._are_ours:
            self._shape = tuple(mask.shape)
            self._read = _if_few((at[0] * mask.shape[1] + at[1]).unique(), mask)
            self._filled = _if_few(mask.flatten().nonzero()[:, 0], mask)
        try:
            yield
        finally:
            self._shape = ()

    def _product(self, layer: Any, matrix: Matrix, rows: Tensor) -> Tensor:
        wanted = self._read if layer in self._last else self._filled
        if wanted is None or layer not in self._by_token or rows.shape[:-1] != self._shape:
            # Reshaped outside the product, or autograd would refuse a change to it in place.
            product = _FrozenProduct.apply(rows.reshape(-1, rows.shape[-1]), matrix, layer.bias)
            return product.reshape(*rows.shape[:-1], product.shape[1])
        product = _FrozenProduct.apply(rows.flatten(0, 1)[wanted], matrix, layer.bias)
        spread = product.new_zeros(math.prod(self._shape), product.shape[1])
        return spread.index_copy_(0, wanted, product).unflatten(0, self._shape)


def _matrix(layer: Any, packed: bool) -> Matrix:
    return matrix_of(layer.weight.T if type(layer) is Conv1D else layer.weight, packed)


def _if_few(rows: Tensor, mask: Tensor) -> Tensor | None:
    """Picking rows out costs two copies, which pays only where a good share is left out."""
    return rows if len(rows) < 0.85 * mask.numel() else None
