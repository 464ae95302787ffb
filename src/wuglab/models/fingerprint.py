"""All that decides what a model computes, so that a change to it is noticed.

Weights, settings and the kinds of the modules can be read. What a hook or a patched method does
cannot, so a model that has one is *not identified*, and nothing that it gives is used again.
"""

import functools
import sys
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from wuglab import files
from wuglab.models.hashes import BOOKKEEPING
from wuglab.plain_data import Opaque, PlainData, checksum, is_installed
from wuglab.seeding import digest

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
# These say how a model was loaded or will be saved, and play no part in a pass.
_IDLE = {
    *vars(nn.Module()),
    *BOOKKEEPING,
    *("name_or_path", "generation_config", "hf_device_map", "hf_quantizer", "kernel_config"),
    *("_weight_conversions", "_is_hf_initialized", "_kernel_funcs", "_kernels_mode"),
    *("_output_capturing_hooks_installed", "_commit_hash", "_hook", "_require_grads_hooks"),
    *("gradient_checkpointing", "_gradient_checkpointing_func"),
}
_MOCKS = "unittest.mock"  # A mock is installed code, but runs whatever it was given.
_REMOTE = "transformers_modules."  # Where `transformers` puts a model's own code.


@dataclass(frozen=True)
class Fingerprint:
    build: str  # Of the modules, their settings and their buffers. Equal in any process.
    is_identified: bool
    renamed: list[tuple[str, str]] = field(repr=False)  # Functions under another's name.
    # Only good within this process: the weights' checksums, and which functions are in use.
    contents: list[object] = field(repr=False)


def hooks_of(module: nn.Module) -> Iterator[Any]:
    """Without those that `transformers` leaves on a model to collect its hidden states."""
    for hook in (hook for name in _HOOKS for hook in getattr(module, name).values()):
        if getattr(hook, "__module__", "") != "transformers.utils.output_capturing":
            yield hook


def attributes_of(module: nn.Module) -> dict[str, Any]:
    """Without the mixed precision that `accelerate`, and so the `Trainer`, wraps a model in."""
    state = dict(vars(module))
    wrapper = _function_of(state.get("forward")) if "_original_forward" in state else None
    if wrapper and _home(wrapper).startswith("accelerate."):
        state["forward"] = state.pop("_original_forward")
        if state["forward"] == types.MethodType(type(module).forward, module):
            del state["forward"]
    return state


def fingerprint(model: nn.Module, with_weights: bool) -> Fingerprint:
    modules = dict(model.named_modules(remove_duplicate=False))
    settings = _Settings(modules)
    build = [
        (name, type(module).__qualname__, settings.of_module(module))
        for name, module in modules.items()
    ]
    everywhere = (getattr(nn.modules.module, f"_global{name}").values() for name in _HOOKS)
    hooks = [hook for entry in (*everywhere, *map(hooks_of, modules.values())) for hook in entry]
    callables = [*_callables(modules.values()), *settings.attention.items()]
    code = set(filter(None, (_function_of(value) for _, value in callables)))
    remote = {Path(entry.__code__.co_filename).parent for entry in code if _is_remote(entry)}
    sources = sorted(files.file_hash(path) for folder in remote for path in folder.glob("*.py"))
    patches = {entry for entry in code if not _is_known(entry)}
    # Another library may have put its own functions in the place of the stock ones.
    borrowed = sorted({f"{_home(f)}.{f.__code__.co_qualname}" for f in code if _is_borrowed(f)})
    # One stock function in the place of another, such as `relu` under the name `gelu`.
    names = ((name, getattr(value, "__qualname__", name)) for name, value in callables)
    renamed = {(name, entry) for name, entry in names if name != entry and "__" not in name}
    weights = [(n, checksum(p)) for n, p in model.named_parameters()] if with_weights else []
    return Fingerprint(
        digest([build, sources, borrowed]),
        not (patches or hooks or settings.opaque),
        sorted(renamed),
        [weights, hooks, patches, settings.opaque],
    )


def _callables(modules: Iterable[nn.Module]) -> Iterator[tuple[str, Any]]:
    """All that a patch could replace: the modules' methods, the functions in their files, and
    torch's own."""
    classes = {kind for module in modules for kind in type(module).__mro__[:-1]}
    beside = set(filter(None, (sys.modules.get(kind.__module__) for kind in classes)))
    for owner in (*classes, *beside, torch, torch.Tensor, nn.functional):
        for name, value in list(vars(owner).items()):
            if callable(value) or type(value) is classmethod:
                yield f"{owner.__qualname__}.{name}" if isinstance(owner, type) else name, value


def _function_of(value: Any) -> Any:
    """The Python function that a call runs first, unless it is a class or is written in C."""
    kind = type(value)
    if kind in (staticmethod, classmethod, types.MethodType):
        return _function_of(value.__func__)
    if kind is functools.partial:
        return _function_of(value.func)
    function = value if kind is types.FunctionType else getattr(kind, "__call__", None)  # noqa: B004
    if type(function) is not types.FunctionType:
        return None
    # `dataclass` writes its methods from text, and those have no file.
    is_generated = function.__code__.co_filename == "<string>" and function.__name__[:2] == "__"
    return None if is_generated and kind is types.FunctionType else function


def _home(function: types.FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


def _is_remote(function: types.FunctionType) -> bool:
    return _home(function).startswith(_REMOTE)


def _is_known(function: types.FunctionType) -> bool:
    return _is_remote(function) or (is_installed(function) and _home(function) != _MOCKS)


def _is_borrowed(function: types.FunctionType) -> bool:
    package = _home(function).partition(".")[0]
    is_expected = package in ("torch", "transformers") or package in sys.stdlib_module_names
    return not is_expected and not _is_remote(function)


class _Settings(PlainData):
    """What modules hold beside their parameters."""

    def __init__(self, modules: dict[str, nn.Module]) -> None:
        self._names = {id(module): name for name, module in modules.items()}
        self._configs: dict[int, str] = {}
        self.opaque: list[int] = []
        self.attention: dict[str, Any] = {}

    def of_module(self, module: nn.Module) -> list[Any]:
        parts: list[Any] = [[name for name, own in module._parameters.items() if own is not None]]
        for name, value in (attributes_of(module) | module._buffers).items():
            if name not in _IDLE:
                try:
                    parts.append((name, self.of(value)))
                except Opaque:
                    self.opaque.append(id(value))
        return parts

    def parts(self, value: Any) -> Any:
        if id(value) in self._names:
            return [self._names[id(value)]]
        if isinstance(value, torch.device):
            return []
        if not isinstance(value, transformers.PreTrainedConfig):
            return super().parts(value)
        if id(value) not in self._configs:
            entries = sorted((k, self.of(v)) for k, v in vars(value).items() if k not in _IDLE)
            self._configs[id(value)] = digest(entries)
            attention = transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS
            name = value._attn_implementation
            self.attention[str(name)] = attention.get(name)
        return [self._configs[id(value)]]
