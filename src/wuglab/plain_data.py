"""What a Python value holds, in a form that can be hashed. Code is never hashed."""

import dataclasses
import enum
import sysconfig
import types
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
import xxhash
from torch import Tensor

from wuglab import files

_SCALARS = (type(None), int, float, complex, str, bytes, range, enum.Enum, torch.dtype, np.generic)
_MOST_DEPTH = 20
_WORDS_AT_ONCE = 2**22
# An editable install of either library lies outside the usual folders.
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    "<frozen",
    *(str(Path(library.__file__ or "").parent) for library in (torch, transformers)),
)


class Opaque(Exception):
    """The value holds the user's code, or an object whose state cannot be read."""


@cache
def _is_library_file(path: str) -> bool:
    return path.startswith(_LIBRARIES) or "site-packages" in path or "dist-packages" in path


def is_installed(function: types.FunctionType) -> bool:
    """By its file, since a wrapper takes on the module and name of what it wraps."""
    return _is_library_file(function.__code__.co_filename)


def bytes_of(tensor: Tensor) -> Tensor:
    return tensor.contiguous().reshape(-1).view(torch.uint8)


def checksum(tensor: Tensor) -> str:
    """Of every bit, at the speed of memory. On a GPU the tensor is not copied back."""
    tensor = tensor.detach()
    on_cpu = tensor.device == torch.device("cpu")
    data = bytes_of(tensor) if on_cpu else _sums_on_device(tensor).cpu()
    return f"{tensor.dtype} {tuple(tensor.shape)} {xxhash.xxh3_128_hexdigest(data.numpy().data)}"


def _sums_on_device(tensor: Tensor) -> Tensor:
    """Each is a sum of words times random odd numbers, modulo 2**64."""
    words = bytes_of(tensor).view(torch.uint8 if tensor.element_size() == 1 else torch.int16)
    factors = _factors(tensor.device)
    return torch.stack([(part * factors[: len(part)]).sum() for part in words.split(len(factors))])


@cache
def _factors(device: torch.device) -> Tensor:
    drawn = np.random.default_rng(0).integers(2**62, size=_WORDS_AT_ONCE)
    return torch.from_numpy(drawn | 1).to(device)


class PlainData:
    """Gives lists of text that differ whenever the values do, or raises `Opaque`."""

    def of(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, _SCALARS):
            return repr(value)
        if depth > _MOST_DEPTH:
            raise Opaque
        if isinstance(value, Tensor):
            return checksum(value)
        if isinstance(value, np.ndarray) and value.dtype != object:
            return f"{value.dtype} {value.shape} {xxhash.xxh3_128_hexdigest(value.tobytes())}"
        if isinstance(value, set | frozenset):
            return sorted(str(self.of(member, depth + 1)) for member in value)
        return [type(value).__name__, *(self.of(part, depth + 1) for part in self.parts(value))]

    def parts(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, Mapping):
            return value.items()
        if isinstance(value, np.ndarray | pd.Index):
            return value.tolist()
        if isinstance(value, pd.Series):
            return value.index, value.to_numpy()
        if isinstance(value, pd.DataFrame):
            return value.items()
        if isinstance(value, PurePath):
            return str(value), Path(value).is_file() and files.file_hash(Path(value))
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, types.BuiltinFunctionType):
            if isinstance(value.__self__, types.ModuleType | None):  # Not a method of an object.
                return value.__module__, value.__name__
        elif isinstance(value, types.FunctionType) and is_installed(value):
            closed_over = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__module__, value.__code__.co_qualname, value.__defaults__, closed_over
        elif dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
            return vars(value).items()
        raise Opaque
