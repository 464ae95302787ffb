"""Digests, and random streams named by what they are for."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np


def digest(value: object, as_plain: Callable[[Any], object] | None = None) -> str:
    """`as_plain` is called on whatever JSON cannot hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=as_plain).encode()).hexdigest()


def named_rng(*name: object) -> np.random.Generator:
    """A generator that depends on its name alone, and so not on what else was drawn."""
    return np.random.default_rng(int(digest([str(part).casefold() for part in name]), 16))
