"""Sentences as Python callers give them: a string, a list or a DataFrame."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from wuglab.errors import InputError
from wuglab.study.tables.reading import with_named_index

Sentences: TypeAlias = str | Iterable[str] | pd.DataFrame


def has_column(frame: pd.DataFrame, name: str) -> bool:
    return bool(_columns_called(frame, name))


def _columns_called(frame: pd.DataFrame, name: str) -> list[Hashable]:
    return [column for column in frame if str(column).strip().casefold() == name.casefold()]


def texts_in(given: Sentences, column: str) -> list[str]:
    """From a string, a list of them, or a column of a DataFrame."""
    if isinstance(given, pd.DataFrame):
        names = _columns_called(given, column)
        if not names:
            raise InputError(f"the DataFrame has no column '{column}'. Add it.")
        given = given[names[0]]
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    listed = list(given) if is_list else [given]
    for odd in (text for text in listed if not isinstance(text, str)):
        raise InputError(f"expected a {column}, a list of them or a DataFrame, not {odd!r:.60}.")
    if not listed:
        raise InputError(f"there is no {column}. Give at least one.")
    return listed  # type: ignore[return-value]


def as_frame(sentences: Sentences, split: str) -> pd.DataFrame:
    """With a `split` column, unless it has one."""
    if isinstance(sentences, pd.DataFrame):
        frame = with_named_index(sentences)
    else:
        frame = pd.DataFrame({"sentence": texts_in(sentences, "sentence")})
    return frame if has_column(frame, "split") else frame.assign(split=split)
