"""Trained words and scores on disk, each under a hash of all that went into it."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np

from wuglab import files
from wuglab.installation import code_hash
from wuglab.models import cache
from wuglab.plain_data import PlainData
from wuglab.seeding import digest

Arrays = dict[str, np.ndarray]


class Memo:
    """One file holds one answer and its key. It appears in one step, and checksums show damage."""

    def __init__(self, model_key: str) -> None:
        self._folder = cache.folder_for(model_key)
        self._room = 0.0  # The bytes that may be written before the cache is trimmed again.

    def answer(self, question: object, compute: Callable[[], Arrays]) -> Arrays:
        """`question` is plain data, with any arrays and tensors, that decides the answer."""
        key = digest([code_hash(), question], PlainData().of)
        path = self._folder / f"{key}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
            if (arrays := dict(stored)).pop(key, None) is not None:
                with suppress(OSError):  # The cache may be read-only.
                    os.utime(path)
                return arrays
        computed = compute()
        with_key: dict[str, Any] = computed | {key: np.empty(0)}
        np.savez(content := io.BytesIO(), **with_key)
        with suppress(OSError):  # A full or read-only cache costs time, and nothing else.
            files.write(path, content.getvalue())
        self._room -= content.tell()
        if self._room < 0:  # Not after every file, since trimming lists them all.
            cache.trim(cache.limit_mb())
            self._room = cache.limit_mb() * 2**20 / 100
        return computed
