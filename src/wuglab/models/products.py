"""Matrix products with frozen weights. This module alone chooses how they are computed.

On x86 processors, oneDNN with a weight packed once is up to three times as fast as torch's default
linear layer, in the same float32. The choice rests on the machine and the model's size, and never
on a timing, so that a resumed run gives the same bits.
"""

import platform
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# Each packed weight is a copy, and gradients need a second one. A larger model keeps none.
_MOST_PACKED_BYTES = 2 * 2**30


@cache
def onednn_available() -> bool:
    operators = ("_reorder_linear_weight", "_linear_pointwise")
    return (
        platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and all(hasattr(torch.ops.mkldnn, name) for name in operators)
    )


def worth_packing(model: nn.Module) -> bool:
    weights = list(model.parameters())
    return (
        onednn_available()
        and all(w.device.type == "cpu" and w.dtype == torch.float32 for w in weights)
        and sum(w.nbytes for w in weights) <= _MOST_PACKED_BYTES
    )


class Matrix:
    """A frozen weight [outputs, inputs]. Each direction is packed when it is first used."""

    def __init__(self, weight: Tensor, packed: bool) -> None:
        self.weight, self._packed = weight, packed

    def times(self, rows: Tensor, bias: Tensor | None = None) -> Tensor:
        """rows · weightᵀ + bias. It passes no gradient on."""
        if self._packed and rows.numel():
            return _onednn(rows, self._forward, bias)
        return nn.functional.linear(rows, self.weight.to(rows.dtype), bias)

    def back(self, rows: Tensor) -> Tensor:
        """rows · weight"""
        if self._packed and rows.numel():
            return _onednn(rows, self._backward, None)
        return rows @ self.weight.to(rows.dtype)

    @cached_property
    def _forward(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), None)

    @cached_property
    def _backward(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.T.contiguous(), None)


def _onednn(rows: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), packed, bias, "none", [], "")


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrix: Matrix, bias: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(rows, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.matrix.back(gradients[0]), None, None


def pack_layers(model: nn.Module, but: nn.Module) -> None:
    """Send the linear layers through packed weights. The model must be a view of our own."""
    for layer in model.modules():
        if type(layer) in (nn.Linear, Conv1D) and layer is not but:
            _pack_layer(layer)


def _pack_layer(layer: Any) -> None:
    matrix = Matrix(layer.weight.T if type(layer) is Conv1D else layer.weight, packed=True)
    bias = layer.bias
    layer.forward = lambda rows: _FrozenProduct.apply(rows, matrix, bias)
