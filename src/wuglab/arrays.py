"""The user's numbers as arrays."""

from typing import Any

import numpy as np

from wuglab.errors import InputError


def as_rows(value: Any) -> np.ndarray:
    """From an array, a tensor or a list."""
    try:
        plain = value.detach().cpu().float().numpy() if hasattr(value, "detach") else value
        return np.atleast_2d(np.asarray(plain, dtype=np.float32))
    except (TypeError, ValueError):
        raise InputError(f"a vector must be numbers, not {type(value).__name__}.") from None
