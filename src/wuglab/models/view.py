"""Modules of our own over a model's weights, so that the caller's model is never touched."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from wuglab.errors import InputError, first_line
from wuglab.models.fingerprint import attributes_of, hooks_of
from wuglab.models.widened import in_float32

_FLOATS = (torch.float64, torch.float32, torch.bfloat16, torch.float16)


def require_plain_weights(model: Any) -> None:
    """A quantised weight means nothing without its scales, and a cast would lose them."""
    weights = list(model.parameters())
    if any(w.is_meta for w in weights) or any(hasattr(m, "_hf_hook") for m in model.modules()):
        raise InputError(
            "its weights are offloaded, or spread over several devices. Load it without "
            "device_map, or pass its name"
        )
    if any(w.dtype not in _FLOATS or type(w) is not nn.Parameter for w in weights):
        raise InputError(
            "its weights are quantised or sharded, and scores need the plain ones. Dequantise it, "
            "or use the checkpoint that it was made from"
        )


def frozen_view(model: Any, device: torch.device, dtype: torch.dtype | None) -> Any:
    """It computes in `dtype`, or else as the model does. Weights are copied only to another device
    or a narrower dtype."""

    def frozen(weight: Tensor) -> nn.Parameter:
        if dtype == torch.float32 and weight.dtype != torch.float64:
            return nn.Parameter(in_float32(weight.detach().to(device)), requires_grad=False)
        return nn.Parameter(weight.detach().to(dtype=dtype).to(device), requires_grad=False)

    shared: dict[int, Any] = {id(buffer): buffer.to(device) for buffer in model.buffers()}
    shared |= {id(weight): frozen(weight) for weight in model.parameters()}
    for module in model.modules():
        # A copy of a hook would act on a copy of whatever it holds.
        shared |= {id(hook): hook for hook in hooks_of(module)}
        for value in vars(module).values():
            if isinstance(value, Tensor):
                shared.setdefault(id(value), value.detach().to(device))
    try:
        view = copy.deepcopy(model, shared)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"a part of it cannot be copied ({first_line(error)})") from None
    view.config.return_dict = True
    for module in view.modules():
        if dtype:
            module.__dict__ = attributes_of(module)
        module.training = False  # `eval` may fetch kernels from the hub.
    return view


def fuse_activations(view: Any) -> None:
    for module in list(view.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "NewGELUActivation":  # The same formula in one kernel.
                setattr(module, name, nn.GELU(approximate="tanh"))


def word_tables(model: Any, tokens: int) -> tuple[nn.Embedding, nn.Linear]:
    """The input embedding and the output layer. Where a model's own code does not name them, they
    are told by their size, and verification shows whether that was right."""
    try:
        embedding = model.get_input_embeddings()
    except NotImplementedError:
        tables = (module for module in model.modules() if isinstance(module, nn.Embedding))
        embedding = next((table for table in tables if table.num_embeddings >= tokens), None)
    output = model.get_output_embeddings()
    if isinstance(embedding, nn.Embedding) and not isinstance(output, nn.Module):
        layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
        fitting = (layer for layer in layers[::-1] if len(layer.weight) == len(embedding.weight))
        output = next((m for m in fitting if output is None or m.weight is output), None)
    if not isinstance(output, nn.Linear) or not isinstance(embedding, nn.Embedding):
        raise InputError("it has no language-model head of the usual form")
    if output.out_features < tokens <= embedding.num_embeddings:
        raise InputError("its logits do not come from one output layer")
    return embedding, output
