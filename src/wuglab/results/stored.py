"""A results folder, opened."""

import copy
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.numpy

from wuglab import files
from wuglab.errors import InputError, suggest
from wuglab.results import tables
from wuglab.results.checkpoints import VECTORS
from wuglab.results.manifest import Manifest
from wuglab.results.manifest_file import read_manifest, upgraded_table


class StoredResults:
    """Each table is a DataFrame of its name, read when first used. docs/reference.md lists them.

    Attributes:
        path: The folder.
        manifest: As in its `manifest.json`.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path.absolute(), manifest
        self._as_written = copy.deepcopy(manifest)
        self._tables: dict[str, pd.DataFrame] = {}
        self._prefix, self._upgrades = "", False

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """The results in a `folder`, which must be finished."""
        path = files.user_path(folder)
        manifest = read_manifest(path)
        if manifest is None:
            raise InputError(f"{path} is not a wuglab results folder: it lacks our manifest.json.")
        if not manifest["complete"]:
            raise InputError(f"{path} is unfinished. Run the same command again to finish it.")
        return cls(path, manifest)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("manifest", {}).get("tables", ()):
            raise AttributeError(f"these results have no table or attribute '{name}'")
        if name not in self._tables:
            self._tables[name] = self.table(name)
        return self._tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.manifest["tables"]]

    def reopened(self, prefix: str = "") -> Self:
        """The same folder in the present format, without the caller's changes to its tables. A
        table whose name has the `prefix` before it stands in for the one without."""
        results = type(self)(self.path, self._as_written)
        results.manifest, results._as_written = results._as_written, self._as_written
        results._prefix, results._upgrades = prefix, True
        return results

    @cached_property
    def untouched(self) -> Self:
        """For our own reading, since the caller may sort or edit the tables that they hold."""
        return self.reopened()

    def _stored_name(self, name: str) -> str:
        return self._prefix + name if self._prefix + name in self.manifest["tables"] else name

    def has(self, name: str) -> bool:
        """Whether there is a table of this `name`, with any rows."""
        described = self.manifest["tables"].get(self._stored_name(name))
        rows = described["rows"] if described else 0
        return bool(len(getattr(self, name)) if rows is None else rows)

    def table(self, name: str) -> pd.DataFrame:
        """A fresh copy of the table of this `name`."""
        if self._upgrades:
            return upgraded_table(self.manifest, name, lambda name: pd.concat(self.chunks(name)))
        return pd.concat(self.chunks(name))

    def chunks(self, name: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """The table of this `name`, or some of its `columns`, in pieces that are small enough to
        hold."""
        name = self._stored_name(name)
        if name not in self.manifest["tables"]:
            raise InputError(f"no table '{name}'. {suggest(name, self.manifest['tables'])}")
        described, path, rows = self.manifest["tables"][name], self._whole_file(f"{name}.csv"), 0
        try:
            for chunk in tables.read_chunks(path, described["columns"], columns):
                rows += len(chunk)
                yield chunk
        except ValueError:
            raise self._damaged(path) from None
        if described["rows"] not in (None, rows):
            raise self._damaged(path)

    @cached_property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under `CONTRAST/CONDITION/WORD`, and `.../output` for an untied model.
        With learners the key is `CONTRAST/LEARNER/CONDITION/WORD`."""
        if self.is_sweep:
            raise InputError(f"{self.path} is a sweep, and has no {VECTORS}. Open one of its runs.")
        try:
            return safetensors.numpy.load_file(self._whole_file(VECTORS))
        except safetensors.SafetensorError:
            raise self._damaged(self.path / VECTORS) from None

    @property
    def _hashes(self) -> dict[str, str | None]:
        described = self.manifest["tables"].items()
        return {f"{name}.csv": t["sha256"] for name, t in described} | self.manifest["files"]

    def _is_whole(self, name: str) -> bool:
        path, expected = self.path / name, self._hashes[name]
        if not path.is_file():
            return False
        if expected is None:  # With no hash, a table that was cut shows by its end.
            return path.suffix != ".csv" or files.last_byte(path) == b"\n"
        return files.file_hash(path) == expected

    def _whole_file(self, name: str) -> Path:
        if not self._is_whole(name):
            raise self._damaged(self.path / name)
        return self.path / name

    def _damaged(self, path: Path) -> InputError:
        what = "was cut or changed after the run" if path.exists() else "is missing"
        where = " with a new -o" if self.caveat else ""
        return InputError(f"{path} {what}. Restore it, or run again{where} to make it anew.")

    def damaged_files(self) -> list[Path]:
        """Those that are missing, or were cut or changed."""
        return [self.path / name for name in self._hashes if not self._is_whole(name)]

    def verify(self) -> None:
        """Raise `InputError` unless every file is as the run wrote it."""
        for name, expected in self._hashes.items():
            self._whole_file(name)
            if expected is None:
                _ = self.vectors if name == VECTORS else self.table(Path(name).stem)

    @property
    def is_sweep(self) -> bool:
        """Whether it holds several models' runs."""
        return bool(self.manifest["kind"] == "sweep")

    @property
    def caveat(self) -> str:
        """Why its intervals get no verdicts. It is empty where they do."""
        return self.manifest.get("caveat", "")

    @property
    def failed(self) -> dict[str, str]:
        """The error of each model of a sweep that did not finish."""
        return {run["label"]: run["error"] for run in self.manifest.get("runs", ()) if run["error"]}

    def accuracy_table(self) -> pd.DataFrame:
        """Conditions by contrasts."""
        rows = ["model", "revision", "condition"] if self.is_sweep else ["condition"]
        return self.untouched.summary.pivot_table("accuracy", rows, "contrast", sort=False)
