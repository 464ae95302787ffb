"""What `model=` and `tokenizer=` stand for, decided once."""

import os
from dataclasses import dataclass, replace
from typing import Any

from wuglab.errors import InputError


@dataclass(frozen=True)
class GivenModel:
    name: str | None = None  # None leaves the model to the study, or to the stored results.
    loaded: Any = None  # The caller's own, if it is in memory.
    tokenizer: Any = None
    lab: Any = None  # The Lab that holds it, if it was given as one.

    @staticmethod
    def of(model: Any, tokenizer: Any = None) -> "GivenModel":
        """From a name, a folder, a Lab, a loaded model, or such a model and its tokenizer."""
        if isinstance(model, GivenModel):
            return model
        if isinstance(held := getattr(model, "given", None), GivenModel):
            if tokenizer is not None:
                raise InputError("tokenizer would have no effect: a Lab has its own.")
            return replace(held, lab=model)
        if isinstance(model, tuple):
            if tokenizer is not None:
                raise InputError("a tokenizer is given twice. Keep one.")
            model, tokenizer = model
        if model is None or isinstance(model, str | os.PathLike):
            return GivenModel(None if model is None else os.fspath(model), None, tokenizer)
        return GivenModel(
            str(getattr(model, "name_or_path", "") or type(model).__name__), model, tokenizer
        )
