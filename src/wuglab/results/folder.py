"""Writing a results folder so that a run can be killed at any moment and resumed."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import safetensors.numpy

from wuglab import files
from wuglab.errors import InputError, first_few
from wuglab.results import tables
from wuglab.results.manifest import Manifest, differences, read_manifest, write_manifest
from wuglab.statistics import holm

VECTORS = "vectors.safetensors"
_LOCK = ".wuglab-lock"
_PARTS = ".wuglab-parts"


class FolderBusy(InputError):
    """Another process holds the folder."""


def wait_until_free(folder: Path) -> None:
    with filelock.FileLock(folder / _LOCK):
        pass


def stored_manifest(folder: Path) -> Manifest | None:
    """The manifest, or None if the folder is free. A folder of other files is refused."""
    found = [name for name in files.contents(folder) if name != _LOCK]
    manifest = read_manifest(folder)
    if found and manifest is None:
        raise InputError(
            f"{folder} holds files that are not wuglab results ({first_few(found, 3)}). "
            "Name a new or empty folder with -o."
        )
    return manifest


@contextmanager
def claimed(folder: Path, manifest: Manifest) -> Iterator[Manifest]:
    """Hold a folder that is free or has this same run. Gives the manifest now in it."""
    stored_manifest(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise FolderBusy(
            f"another process is writing to {folder}. Wait, or use another -o."
        ) from None
    try:
        stored = stored_manifest(folder)
        if stored and stored["kind"] != manifest["kind"]:
            raise InputError(f"{folder} holds a {stored['kind']}. Name a new folder with -o.")
        if stored and (found := differences(stored["identity"], manifest["identity"])):
            raise InputError(
                f"{folder} holds other results: {'; '.join(found)}. Name a new folder with -o."
            )
        for scratch in [*folder.glob(f"{files.PARTIAL}*"), *folder.glob(f"*/{files.PARTIAL}*")]:
            scratch.unlink()
        yield stored or write_manifest(folder, manifest, complete=False)
    finally:
        lock.release()


@dataclass(frozen=True)
class Parts:
    """Each contrast's share of the tables, kept apart until all are there."""

    folder: Path
    count: int

    def _place(self, number: int) -> Path:
        return self.folder / _PARTS / str(number)

    def has(self, number: int) -> bool:
        return (self._place(number) / VECTORS).exists()

    def save(
        self, number: int, found: Mapping[str, pd.DataFrame], vectors: dict[str, np.ndarray]
    ) -> None:
        for name in tables.COLUMNS:
            with files.replacing(self._place(number) / f"{name}.csv") as scratch:
                tables.write_table(scratch, name, found.get(name, pd.DataFrame()))
        # Written last, so that it marks the part as whole.
        files.write(self._place(number) / VECTORS, safetensors.numpy.save(vectors))

    def join(self) -> None:
        places = [self._place(number) for number in range(self.count)]
        for name in tables.COLUMNS:
            with files.replacing(self.folder / f"{name}.csv") as scratch:
                tables.join_files([place / f"{name}.csv" for place in places], scratch)
                if name in tables.FAMILIES:
                    table = tables.read_table(scratch, name)
                    family = table.groupby(tables.FAMILIES[name])["p"]
                    table["p_holm"] = family.transform(lambda p: holm(p.to_numpy()))
                    tables.write_table(scratch, name, table)
        vectors: dict[str, np.ndarray] = {}
        for place in places:
            vectors |= safetensors.numpy.load_file(place / VECTORS)
        files.write(self.folder / VECTORS, safetensors.numpy.save(vectors))

    def discard(self) -> None:
        shutil.rmtree(self.folder / _PARTS, ignore_errors=True)
