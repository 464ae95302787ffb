"""All that decides what a model computes, so that a change to it is noticed.

Weights, settings and the kinds of the modules can be read. What a hook or a patched method does
cannot, so a model that has one is *not identified*, and nothing that it gives is used again.
"""

import sys
import types
from collections.abc import Iterator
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
_REMOTE = "transformers_modules."  # Where `transformers` puts a model's own code.


@dataclass(frozen=True)
class Fingerprint:
    build: str  # Of the modules, their settings and their buffers. Equal in any process.
    is_identified: bool
    # Only good within this process: the weights' checksums, and which functions are in use.
    contents: list[object] = field(repr=False)


def hooks_of(module: nn.Module) -> Iterator[Any]:
    """Without those that `transformers` leaves on a model to collect its hidden states."""
    for hook in (hook for name in _HOOKS for hook in getattr(module, name).values()):
        if getattr(hook, "__module__", "") != "transformers.utils.output_capturing":
            yield hook


def fingerprint(model: nn.Module, with_weights: bool) -> Fingerprint:
    modules = dict(model.named_modules(remove_duplicate=False))
    settings = _Settings(modules)
    build = [
        (name, type(module).__qualname__, settings.of_module(module))
        for name, module in modules.items()
    ]
    classes = {kind for module in modules.values() for kind in type(module).__mro__[:-1]}
    everywhere = (getattr(nn.modules.module, f"_global{name}").values() for name in _HOOKS)
    hooks = [hook for own in (*everywhere, *map(hooks_of, modules.values())) for hook in own]
    code = [*_functions(classes), *settings.attention]
    remote = {Path(own.__code__.co_filename).parent for own in code if _is_remote(own)}
    sources = sorted(files.file_hash(path) for folder in remote for path in folder.glob("*.py"))
    is_stock = all(is_installed(own) or _is_remote(own) for own in code)
    # Another library may have put its own functions in the place of the stock ones.
    borrowed = sorted({f"{_home(f)}.{f.__code__.co_qualname}" for f in code if _is_borrowed(f)})
    forwards = {kind.__dict__.get("forward") for kind in classes}
    weights = [(n, checksum(p)) for n, p in model.named_parameters()] if with_weights else []
    return Fingerprint(
        digest([build, sources, borrowed]),
        is_stock and not hooks and not settings.opaque,
        [weights, hooks, {*code, *forwards}, settings.opaque],
    )


def _home(function: types.FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


def _is_remote(function: types.FunctionType) -> bool:
    return _home(function).startswith(_REMOTE)


def _is_borrowed(function: types.FunctionType) -> bool:
    return not _home(function).startswith(("torch.", "transformers.", _REMOTE))


def _functions(classes: set[type]) -> Iterator[types.FunctionType]:
    """The methods of the modules, and the functions in their files, which a patch would replace.
    A patch to torch itself shows in the score of the sentence that a model is verified on."""
    for kind in (kind for kind in classes if not kind.__module__.startswith("torch.")):
        beside = vars(sys.modules[kind.__module__]) if kind.__module__ in sys.modules else {}
        for value in (*vars(kind).values(), *beside.values()):
            function = value.__func__ if type(value) in (staticmethod, classmethod) else value
            # `dataclass` writes its methods from text, and those have no file.
            if type(function) is types.FunctionType and not _is_generated(function):
                yield function


def _is_generated(function: types.FunctionType) -> bool:
    return function.__code__.co_filename == "<string>" and function.__name__.startswith("__")


class _Settings(PlainData):
    """What modules hold beside their parameters."""

    def __init__(self, modules: dict[str, nn.Module]) -> None:
        self._names = {id(module): name for name, module in modules.items()}
        self._configs: dict[int, str] = {}
        self.opaque: list[int] = []
        self.attention: set[types.FunctionType] = set()

    def of_module(self, module: nn.Module) -> list[Any]:
        found: list[Any] = [[name for name, own in module._parameters.items() if own is not None]]
        for name, value in (vars(module) | module._buffers).items():
            if name not in _IDLE:
                try:
                    found.append((name, self.of(value)))
                except Opaque:
                    self.opaque.append(id(value))
        return found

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
            if isinstance(used := attention.get(value._attn_implementation), types.FunctionType):
                self.attention.add(used)
        return [self._configs[id(value)]]
