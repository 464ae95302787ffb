"""Weights that stay in half precision, and compute as if they were float32."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

_aten = torch.ops.aten
_LOOKUPS = (_aten.embedding.default, _aten.index.Tensor, _aten.index_select.default)


class Widened(Tensor):
    """Each operation widens what it reads of the weight, and drops it again. That happens below
    autograd, so a backward pass keeps no float32 copy either."""

    narrow_values: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, values: Tensor) -> "Widened":
        self = Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), dtype=torch.float32, device=values.device
        )
        self.narrow_values = values
        return self

    def __init__(self, values: Tensor) -> None:
        pass

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        if isinstance(args[0], cls) and (op.is_view or op in _LOOKUPS):
            result = op(args[0].narrow_values, *args[1:], **kwargs)
            return tree_map_only(Tensor, cls, result) if op.is_view else result.float()
        args, kwargs = tree_map_only(cls, lambda held: held.narrow_values.float(), (args, kwargs))
        return op(*args, **kwargs)


def in_float32(weight: Tensor) -> Tensor:
    """A matrix is not copied. A bias or a norm's gain is too small to matter."""
    is_half = weight.dtype in (torch.bfloat16, torch.float16)
    return Widened(weight) if is_half and weight.ndim > 1 else weight.float()


def stored(weight: Tensor) -> Tensor:
    """The values as they lie in memory."""
    return weight.narrow_values if isinstance(weight, Widened) else weight
