"""The finished pieces of an unfinished run, so that it can be killed at any moment and resumed."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from wuglab import files
from wuglab.inference.verdict import holm
from wuglab.results import tables
from wuglab.results.manifest import Description

VECTORS = "vectors.safetensors"
SCORES = "scores.safetensors"
_FOLDER = ".wuglab-parts"
_RECORD = "record.json"


@dataclass(frozen=True)
class Checkpoint:
    """Some tables and arrays. Their record is written last, and has each file's hash.

    One that was `made_by` other code than this run's does not count as whole.
    """

    place: Path
    made_by: str

    @staticmethod
    def of(folder: Path, name: str, made_by: str) -> "Checkpoint":
        return Checkpoint(scratch_in(folder) / name, made_by)

    def save(
        self,
        frames: Mapping[str, Iterable[pd.DataFrame]],
        declared: Mapping[str, Sequence[str]],
        labels: Mapping[str, str],
        arrays: Mapping[str, dict[str, np.ndarray]],
        analyses: Mapping[str, str],
    ) -> None:
        """`analyses` says which one made each table."""
        described = {}
        for name, pieces in frames.items():
            path = self.place / f"{name}.csv"
            table = tables.write_table(path, pieces, declared.get(name, ()), labels)
            described[name] = table | {"analysis": analyses[name]}
        hashes = {f"{name}.csv": entry["sha256"] for name, entry in described.items()}
        for name, entry in arrays.items():
            files.write(self.place / name, safetensors.numpy.save(entry))
            hashes[name] = files.file_hash(self.place / name)
        record = {"tables": described, "hashes": hashes, "made_by": self.made_by}
        files.write(self.place / _RECORD, json.dumps(record))

    @property
    def record(self) -> dict[str, Any]:
        return json.loads((self.place / _RECORD).read_bytes())

    def is_whole(self) -> bool:
        try:
            record = self.record
            return record["made_by"] == self.made_by and all(
                files.file_hash(self.place / name) == sha256
                for name, sha256 in record["hashes"].items()
            )
        except (OSError, ValueError, KeyError):
            return False


def join_tables(
    folder: Path,
    checkpoints: Sequence[Checkpoint],
    declared: Mapping[str, Sequence[str]],
    families: Mapping[str, Sequence[str]],
) -> dict[str, Description]:
    """A declared table that nothing filled gets a header alone."""
    sources: dict[str, list[tuple[Path, Description]]] = {name: [] for name in declared}
    for checkpoint in checkpoints:
        for name, entry in checkpoint.record["tables"].items():
            sources.setdefault(name, []).append((checkpoint.place / f"{name}.csv", entry))
    described = {}
    for name, parts in sources.items():
        path, columns = folder / f"{name}.csv", declared.get(name, ())
        entry = (
            tables.join_tables(path, parts) if parts else tables.write_table(path, [], columns, {})
        )
        entry = tables.with_index_settled(path, entry)
        if name in families and entry["rows"]:
            table = corrected(tables.read_table(path, entry["columns"]), families[name])
            entry = tables.write_table(path, [table], columns, {})
        described[name] = entry | {"analysis": parts[0][1]["analysis"] if parts else None}
    return described


def corrected(table: pd.DataFrame, family: Sequence[str]) -> pd.DataFrame:
    """Each p-value gets Holm's correction, within its family and across the contrasts."""
    tests = [c for c in table if (c == "p" or c.startswith("p_")) and not c.endswith("_holm")]
    groups = table.groupby(list(family) or (lambda _: 0))
    return table.assign(
        **{f"{p}_holm": groups[p].transform(lambda values: holm(values.to_numpy())) for p in tests}
    )


def join_vectors(folder: Path, checkpoints: Sequence[Checkpoint], first_seed: int) -> str:
    """Gives the file's hash."""
    vectors: dict[str, np.ndarray] = {}
    for checkpoint in checkpoints:
        if VECTORS in checkpoint.record["hashes"]:
            vectors |= safetensors.numpy.load_file(checkpoint.place / VECTORS)
    files.write(folder / VECTORS, safetensors.numpy.save(vectors, {"first_seed": str(first_seed)}))
    return files.file_hash(folder / VECTORS)


def scratch_in(folder: Path) -> Path:
    """Where a run keeps what is not yet a result."""
    return folder / _FOLDER


def discard_checkpoints(folder: Path) -> None:
    shutil.rmtree(scratch_in(folder), ignore_errors=True)
