"""Tables on disk. The manifest describes each one, so a folder needs no code to explain it."""

import shutil
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab import files
from wuglab.csvs import as_cell, from_cell, write_rows
from wuglab.errors import InputError, first_few
from wuglab.results.manifest import Description

_TYPES = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}
_UNROUNDED = ("p", "rate", "intrusion")  # They can be tiny. So can any column named `p_...`.
_DECIMALS = 6
_ROWS_AT_ONCE = 100_000
INDEX = "(index)"  # A user's unnamed index, until all of the table is there to tell what it is.


def header_of(declared: Sequence[str]) -> list[str]:
    return ["model", "contrast", *declared, "revision"]


def write_table(
    path: Path, frames: Iterable[pd.DataFrame], declared: Sequence[str], labels: Mapping[str, str]
) -> Description:
    """The frames end to end, each with the `labels` as columns.

    A table that declares its columns must have them all, and they are rounded. Any others follow
    as they are. With no rows, the file has a header alone.
    """
    columns: dict[str, str] = {}
    rows = 0
    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for frame in (frame for frame in frames if len(frame)):
            frame = _arranged(path.stem, frame, declared, labels)
            types = {name: _TYPES.get(values.dtype.kind, "text") for name, values in frame.items()}
            columns = merged_types(path.stem, [columns, types])  # type: ignore[list-item]
            write_rows(frame, file, header=not rows)
            rows += len(frame)
        if not rows:
            columns = dict.fromkeys(header_of(declared), "text")
            write_rows(pd.DataFrame(columns=list(columns)), file)
    return {"columns": columns, "rows": rows, "sha256": files.file_hash(path)}


def _arranged(
    name: str, frame: pd.DataFrame, declared: Sequence[str], labels: Mapping[str, str]
) -> pd.DataFrame:
    frame = frame.rename(columns=str).reset_index(drop=not any(frame.index.names))
    frame = frame.assign(**{k: pd.Categorical([v]).repeat(len(frame)) for k, v in labels.items()})
    for column in declared:
        if column not in frame and not column.endswith("_holm"):  # Those are filled on joining.
            raise InputError(f"the table '{name}' lacks its column '{column}'.")
        if column not in frame:
            frame[column] = float("nan")
        elif frame[column].dtype.kind == "f":
            exact = column in _UNROUNDED or column.startswith("p_")
            wide = frame[column].astype(float)
            frame[column] = wide if exact else wide.round(_DECIMALS) + 0.0  # No "-0.0".
    ours = header_of(declared or [c for c in frame if c not in header_of(())])
    return frame[[*ours, *(column for column in frame if column not in ours)]]


def merged_types(name: str, described: Iterable[Mapping[str, str]]) -> dict[str, str]:
    merged: dict[str, str] = {}
    for columns in filter(None, described):
        if merged and list(columns) != list(merged):
            odd = first_few(sorted(columns.keys() ^ merged.keys())) or "their order"
            raise InputError(f"the table '{name}' must always have the same columns ({odd}).")
        for column, kind in columns.items():
            kinds = {kind, merged.get(column, kind)}
            wider = "number" if kinds == {"integer", "number"} else "text"
            merged[column] = kind if len(kinds) == 1 else wider
    return merged


def join_tables(target: Path, sources: Sequence[tuple[Path, Description]]) -> Description:
    filled = [(path, entry) for path, entry in sources if entry["rows"]] or sources[:1]
    columns = merged_types(target.stem, (entry["columns"] for _, entry in filled))
    with files.replacing(target) as scratch, scratch.open("wb") as out:
        for place, (path, _) in enumerate(filled):
            with path.open("rb") as file:
                if place:
                    file.readline()
                shutil.copyfileobj(file, out)
    rows = sum(entry["rows"] for _, entry in filled)
    return {"columns": columns, "rows": rows, "sha256": files.file_hash(target)}


def with_index_settled(path: Path, described: Description) -> Description:
    """An unnamed index becomes the column `index`, unless it only counts the rows from 0."""
    columns = described["columns"]
    if INDEX not in columns:
        return described
    index = pd.concat(read_chunks(path, columns, [INDEX]))[INDEX]
    is_whole = columns[INDEX] == "integer"
    only_counts = is_whole and ((index == 0) | (index == index.shift() + 1)).all()
    name = free_name("index", columns)
    as_text: dict[str, Any] = {"dtype": str, "na_filter": False, "header": 0}
    table = pd.read_csv(path, names=list(columns), **as_text)
    table = table.drop(columns=INDEX) if only_counts else table.rename(columns={INDEX: name})
    with files.replacing(path) as scratch:
        header = [as_cell(column) for column in table.columns]
        table.to_csv(scratch, header=header, index=False, lineterminator="\n")
    kept = (pair for pair in columns.items() if not (only_counts and pair[0] == INDEX))
    columns = {name if column == INDEX else column: kind for column, kind in kept}
    return described | {"columns": columns, "sha256": files.file_hash(path)}


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"user_{name}"
    return name


def read_chunks(
    path: Path, columns: Mapping[str, str], only: Sequence[str] | None = None
) -> Iterator[pd.DataFrame]:
    """Text comes back as it was typed: "null" and "007" stay words."""
    dtypes = {"text": str, "number": "float64"}
    with pd.read_csv(
        path,
        header=0,
        names=list(columns),
        usecols=only,
        dtype={name: dtypes[kind] for name, kind in columns.items() if kind in dtypes},
        keep_default_na=False,
        na_values={name: [""] for name, kind in columns.items() if kind != "text"},
        chunksize=_ROWS_AT_ONCE,
    ) as chunks:
        for table in chunks:
            for name in (name for name in table if columns[name] == "text"):
                if guarded := {c: from_cell(c) for c in table[name].unique() if from_cell(c) != c}:
                    table[name] = table[name].replace(guarded)
            yield table


def read_table(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    return pd.concat(read_chunks(path, columns))
