"""A results folder, opened."""

import base64
import html
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from wuglab import files
from wuglab.errors import InputError, suggest
from wuglab.results import tables
from wuglab.results.manifest import Manifest, read_manifest
from wuglab.study.settings import Settings


def _table(name: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda results: results.table(name))


class Results:
    """Each table is a DataFrame, read when first used. docs/reference.md lists the columns."""

    summary = _table("summary")
    items = _table("items")
    item_summary = _table("item_summary")
    comparisons = _table("comparisons")
    movement = _table("movement")
    movement_summary = _table("movement_summary")
    trajectories = _table("trajectories")
    exemplars = _table("exemplars")
    neighbours = _table("neighbours")
    robustness_exposures = _table("robustness_exposures")
    robustness_counts = _table("robustness_counts")
    robustness_exemplars = _table("robustness_exemplars")
    robustness_dimensions = _table("robustness_dimensions")

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self.manifest = path.absolute(), manifest

    def table(self, name: str) -> pd.DataFrame:
        path = self._file(f"{name}.csv")
        try:
            table = tables.read_table(path, name)
        except ValueError:
            table = pd.DataFrame()
        if not set(tables.COLUMNS[name]) <= set(table.columns):
            raise InputError(f"{path} was changed after the run. Restore it, or run again.")
        return table

    @cached_property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under `CONTRAST/CONDITION/WORD`, and `.../output` for an untied model."""
        return safetensors.numpy.load_file(self._file("vectors.safetensors"))

    def _file(self, name: str) -> Path:
        if not (self.path / name).is_file():
            hint = "Open one of its runs." if self.is_sweep else "Restore it, or run again."
            raise InputError(f"{self.path} has no {name}. {hint}")
        return self.path / name

    @property
    def is_sweep(self) -> bool:
        return bool(self.manifest["kind"] == "sweep")

    @property
    def failed(self) -> dict[str, str]:
        """The error of each model of a sweep that did not finish."""
        return {run["label"]: run["error"] for run in self.manifest.get("runs", ()) if run["error"]}

    def accuracy_table(self) -> pd.DataFrame:
        """Conditions by contrasts."""
        rows = ["model", "revision", "condition"] if self.is_sweep else ["condition"]
        return self.summary.pivot_table("accuracy", rows, "contrast", sort=False)

    def export(
        self,
        folder: str | os.PathLike[str] | None = None,
        *,
        contrast: str | None = None,
        seed: int | None = None,
        condition: str = "trained",
        spellings: Mapping[str, str] | None = None,
        model: Any = None,
        tokenizer: Any = None,
        trust_remote_code: bool = False,
    ) -> tuple[Any, Any]:
        """A stock model and tokenizer with one seed's words added, also saved if `folder` is given.

        `model` is needed only if the run's model has moved, or was passed in from memory.
        """
        from wuglab.models.export import export_model

        vectors, settings = self.vectors, Settings(**self.manifest["settings"])
        words = {c["name"]: c["words"] for c in self.manifest["contrasts"]}
        contrast = contrast or (next(iter(words)) if len(words) == 1 else "")
        if contrast not in words:
            raise InputError(f"name the contrast whose words to export. {suggest(contrast, words)}")
        if f"{contrast}/{condition}/{words[contrast][0]}" not in vectors:
            raise InputError(
                f"no such condition. {suggest(condition, self.summary['condition'].unique())}"
            )
        seeds = settings.seed_numbers
        if seed is not None and seed not in seeds:
            raise InputError(f"no seed {seed}. This run has seeds {seeds[0]} to {seeds[-1]}.")
        if folder is not None:
            files.require_empty(Path(folder))
        row = 0 if seed is None else seeds.index(seed)
        sides = [""] if self.manifest["model"]["tied"] else ["", "/output"]
        chosen = {
            word: np.array([vectors[f"{contrast}/{condition}/{word}{side}"][row] for side in sides])
            for word in words[contrast]
        }
        # A word that was only ever a blank bears its category's name, which is a real word.
        categories = {c for own in self.manifest["contrasts"] for c in own["categories"]}
        spelled = {word: f"<{word}>" for word in chosen if word in categories} | dict(
            spellings or {}
        )
        exported = export_model(
            settings, self.manifest["model"], chosen, spelled, model, tokenizer, trust_remote_code
        )
        if folder is not None:
            for part in exported:
                part.save_pretrained(folder)
        return exported

    def __repr__(self) -> str:
        return f"Results in {self.path}\n{self.accuracy_table().round(2)}"

    def _repr_html_(self) -> str:
        # The class keeps a notebook from typesetting `$x$` in a category's name.
        parts = [
            '<div class="tex2jax_ignore mathjax_ignore">',
            f"<p><b>{html.escape(self.manifest['study']['name'])}</b>: accuracy</p>",
            self.accuracy_table().to_html(float_format="{:.2f}".format, na_rep=""),
        ]
        for name in ("accuracy", "plane", "models"):
            if (path := self.path / "figures" / f"{name}.png").exists():
                data = base64.b64encode(path.read_bytes()).decode()
                parts.append(
                    f'<p><img alt="{name}" width="720" src="data:image/png;base64,{data}"></p>'
                )
        return "\n".join([*parts, "</div>"])


def load(folder: str | os.PathLike[str]) -> Results:
    """Open the results of a finished run or sweep."""
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    if manifest is None:
        raise InputError(
            f"{path} is not a wuglab results folder: it has no readable manifest.json."
        )
    if not manifest["complete"]:
        raise InputError(f"{path} is unfinished. Run the same command again to finish it.")
    return Results(path, manifest)
