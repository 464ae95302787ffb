"""A hash of a user's condition or analysis, so that a changed one is another run.

It covers the object's settings, its class's code, and whatever that code names in the user's own
files: helpers, constants and closures. Installed libraries count by name and version.
"""

import dis
import functools
import hashlib
import importlib
import inspect
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import torch

from wuglab import files
from wuglab.seeding import digest

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
)
_BOOKKEEPING = {"__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"__dataclass_fields__", "__dataclass_params__", "__annotations__", "_abc_impl"}


def code_hash(piece: object) -> str:
    return digest(_Walk().of(piece))


def _is_installed(module: str | None) -> bool:
    found = sys.modules.get(module or "")
    if found is None or module == "__main__":
        return False
    path = getattr(found, "__file__", None)
    return (path is None and module in sys.builtin_module_names) or (
        path is not None and (path.startswith(_INSTALLED) or "site-packages" in path)
    )


def _library_name(module: str, name: str) -> str:
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")
    return f"{module}.{name} {version}"


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, object] = {}

    def of(self, value: Any) -> Any:
        """Something that JSON can hold, and that differs whenever the value does."""
        if value is None or isinstance(value, bool | int | float | complex | str | bytes):
            return repr(value)
        if isinstance(value, PurePath):
            return [
                value.name,
                files.file_hash(Path(value)) if Path(value).is_file() else str(value),
            ]
        if isinstance(value, torch.Tensor):
            return self.of(value.detach().cpu().double().numpy())
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, pd.DataFrame | pd.Series):
            return digest(value.to_csv())
        if isinstance(value, set | frozenset):
            return sorted(digest(self.of(member)) for member in value)
        if isinstance(value, tuple):
            return [self.of(member) for member in value]
        if id(value) in self._seen:
            return ["again", list(self._seen).index(id(value))]
        self._seen[id(value)] = value
        return self._compound(value)

    def _compound(self, value: Any) -> Any:
        if isinstance(value, list | np.ndarray):
            return [self.of(member) for member in value]
        if isinstance(value, Mapping):
            return [[self.of(key), self.of(member)] for key, member in value.items()]
        if isinstance(value, types.ModuleType):
            return _library_name(value.__name__, "")
        if isinstance(value, types.CodeType):
            return [value.co_code.hex(), value.co_names, self.of(value.co_consts)]
        if isinstance(value, property | functools.cached_property):
            return self.of(value.fget if isinstance(value, property) else value.func)
        if isinstance(value, functools.partial):
            return self.of((value.func, value.args, value.keywords))
        if isinstance(value, types.MethodType):
            return self.of((value.__func__, value.__self__))
        if inspect.isclass(value) or inspect.isroutine(value) or hasattr(value, "__wrapped__"):
            return self._code(value)
        if hasattr(value, "weight_hashes"):  # A model, held by a Lab or by live words.
            return self.of(value.weight_hashes)
        if _is_installed(type(value).__module__) and type(value).__module__.startswith(
            "wuglab.scoring"
        ):
            return self.of(getattr(value, "model", None))
        return [self.of(type(value)), self._state(value)]

    def _state(self, value: Any) -> Any:
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        if hasattr(value, "__dict__") or slots:
            state = getattr(value, "__dict__", {}) | slots
            cached = functools.cached_property
            return self.of(
                {
                    k: v
                    for k, v in state.items()
                    if not isinstance(getattr(type(value), k, None), cached)
                }
            )
        try:
            return hashlib.sha256(pickle.dumps(value)).hexdigest()
        except (pickle.PicklingError, TypeError, AttributeError):
            return None  # A lock or an open file, which is no part of a method.

    def _code(self, value: Any) -> Any:
        if hasattr(value, "__wrapped__"):
            return self.of(value.__wrapped__)
        module = getattr(value, "__module__", None) or "builtins"
        if _is_installed(module) or not (inspect.isclass(value) or inspect.isfunction(value)):
            return _library_name(module, getattr(value, "__qualname__", ""))
        if inspect.isclass(value):
            members = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
            return [value.__name__, self.of(value.__bases__), self.of(members)]
        if value.__code__.co_filename == "<string>" and value.__name__.startswith("__"):
            return value.__name__  # A method that `dataclass` wrote.
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = (value.__code__, value.__defaults__, value.__kwdefaults__, cells)
        return self.of((*parts, list(self._named_by(value))))

    def _named_by(self, function: types.FunctionType) -> Iterator[Any]:
        """The globals that it reads, and what it takes from modules of the user's own."""
        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        read = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        found = [function.__globals__[name] for name in read if name in function.__globals__]
        imported = (_imported(step.argval) for step in steps if step.opname == "IMPORT_NAME")
        for value in [*found, *imported]:
            yield value
            if isinstance(value, types.ModuleType) and not _is_installed(value.__name__):
                yield [vars(value)[name] for name in names if name in vars(value)]


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _imported(name: str) -> types.ModuleType | None:
    try:
        return importlib.import_module(name) if name else None
    except ImportError:
        return None
