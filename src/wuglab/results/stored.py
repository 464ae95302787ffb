"""A results folder, opened."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

from wuglab import files
from wuglab.errors import InputError, suggest
from wuglab.results import tables
from wuglab.results.checkpoints import VECTORS
from wuglab.results.manifest import FORMAT_VERSION, Manifest, read_manifest

if TYPE_CHECKING:
    from wuglab.analyses.base import Analysis
    from wuglab.lab import Lab
    from wuglab.live import LiveWords
    from wuglab.report.plots import Plots


class Results:
    """Each table is a DataFrame of its name, read when first used. docs/reference.md lists them."""

    def __init__(
        self,
        path: Path,
        manifest: Manifest,
        analyses: Sequence["Analysis"] = (),
        lab: "Lab | None" = None,
    ) -> None:
        """Results straight from a run also hold the user's analyses, and a model that they gave."""
        self.path, self.manifest = path.absolute(), manifest
        self._as_written = copy.deepcopy(manifest)
        self.own_analyses, self.lab = analyses, lab
        self._tables: dict[str, pd.DataFrame] = {}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in vars(self).get("manifest", {}).get("tables", ()):
            raise AttributeError(f"these results have no table or attribute '{name}'")
        if name not in self._tables:
            self._tables[name] = self.table(name)
        return self._tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.manifest["tables"]]

    def reopened(self) -> "Results":
        """The same folder, with none of the changes that a caller has made to its tables."""
        return Results(self.path, copy.deepcopy(self._as_written), self.own_analyses)

    @cached_property
    def untouched(self) -> "Results":
        """For our own reading, since the caller may sort or edit the tables that they hold."""
        return self.reopened()

    def has(self, name: str) -> bool:
        """Whether there is such a table, with any rows."""
        rows = self.manifest["tables"].get(name, {"rows": 0})["rows"]
        return bool(len(getattr(self, name)) if rows is None else rows)

    def table(self, name: str) -> pd.DataFrame:
        """A fresh copy."""
        return pd.concat(self.chunks(name))

    def chunks(self, name: str, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """A table, or some of its columns, in pieces that are small enough to hold."""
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
        return {f"{name}.csv": own["sha256"] for name, own in described} | self.manifest["files"]

    def _is_whole(self, name: str) -> bool:
        path, expected = self.path / name, self._hashes[name]
        if not path.is_file():
            return False
        if expected is None:  # Format 1 has no hashes, but a table that was cut has lost its end.
            return path.suffix != ".csv" or files.last_byte(path) == b"\n"
        return files.file_hash(path) == expected

    def _whole_file(self, name: str) -> Path:
        if not self._is_whole(name):
            raise self._damaged(self.path / name)
        return self.path / name

    def _damaged(self, path: Path) -> InputError:
        what = "was cut or changed after the run" if path.exists() else "is missing"
        where = "" if self.manifest["format_version"] > 1 else " with a new -o"
        return InputError(f"{path} {what}. Restore it, or run again{where} to make it anew.")

    def damaged_files(self) -> list[Path]:
        return [self.path / name for name in self._hashes if not self._is_whole(name)]

    def verify(self) -> None:
        """Raise `InputError` unless every file is as the run wrote it."""
        for name, expected in self._hashes.items():
            self._whole_file(name)
            if expected is None:
                _ = self.vectors if name == VECTORS else self.table(Path(name).stem)

    @property
    def is_sweep(self) -> bool:
        return bool(self.manifest["kind"] == "sweep")

    @property
    def has_older_intervals(self) -> bool:
        """Whether the folder is from before format 3, when each row counted as an item."""
        return bool(self.manifest.get("format_version", FORMAT_VERSION) < 3)

    @property
    def failed(self) -> dict[str, str]:
        """The error of each model of a sweep that did not finish."""
        return {run["label"]: run["error"] for run in self.manifest.get("runs", ()) if run["error"]}

    def accuracy_table(self) -> pd.DataFrame:
        """Conditions by contrasts."""
        rows = ["model", "revision", "condition"] if self.is_sweep else ["condition"]
        return self.untouched.summary.pivot_table("accuracy", rows, "contrast", sort=False)

    @cached_property
    def plot(self) -> "Plots":
        """Every figure as a function, such as `results.plot.accuracy(ax=ax)`."""
        from wuglab.report.plots import Plots

        return Plots(self.untouched)

    def words(
        self,
        contrast: str | None = None,
        condition: str = "trained",
        *,
        learner: str | int | None = None,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
    ) -> "LiveWords":
        """Stored words, ready to score new sentences.

        `model` may be a `Lab`. It is needed only if the run's model has moved, or was in memory.
        """
        from wuglab.revival import Revival

        return Revival(self, contrast, condition, learner).live(model, tokenizer, trust_remote_code)

    def export(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        contrast: str | None = None,
        seed: int | None = None,
        condition: str = "trained",
        learner: str | int | None = None,
        spellings: Mapping[str, str] | None = None,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
    ) -> tuple[Any, Any]:
        """A stock model and tokenizer with one seed's words added, also saved if `folder` is given.

        `model` is needed only if the run's model has moved, or was passed in from memory.
        """
        from wuglab.revival import Revival

        revival = Revival(self, contrast, condition, learner)
        if folder is not None:
            files.require_empty(files.user_path(folder))
        exported = revival.exported(seed, spellings or {}, model, tokenizer, trust_remote_code)
        for part in exported if folder is not None else ():
            part.save_pretrained(files.user_path(folder or ""))
        return exported

    def __repr__(self) -> str:
        from wuglab.report.terminal import headline

        return f"Results in {self.path}\n{headline(self.untouched)}"

    def _repr_html_(self) -> str:
        from wuglab.report.page import notebook_view

        return notebook_view(self.untouched)


def load(folder: str | os.PathLike[str]) -> Results:
    """Open the results of a finished run or sweep."""
    path = files.user_path(folder)
    manifest = read_manifest(path)
    if manifest is None:
        raise InputError(f"{path} is not a wuglab results folder: it has no manifest.json of ours.")
    if not manifest["complete"]:
        raise InputError(f"{path} is unfinished. Run the same command again to finish it.")
    return Results(path, manifest)
