"""Digests, and random streams named by what they are for."""

import hashlib
import json

import numpy as np


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def named_rng(*name: object) -> np.random.Generator:
    """A generator that depends on its name alone, and so not on what else was drawn."""
    return np.random.default_rng(int(digest([str(part).casefold() for part in name]), 16))
