"""Folders in format 1, described as format 2 describes its own. Nothing is rewritten.

What is stated here was true of wuglab 0.1.0, and never changes.
"""

import csv
import itertools
import json
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from wuglab.csvs import from_cell
from wuglab.inference.estimate import STARTS, mean_of
from wuglab.results.checkpoints import corrected
from wuglab.results.manifest import Manifest
from wuglab.seeding import digest

_INTERVAL = "accuracy ci_low ci_high n_seeds"
_TABLES = {
    "summary": "condition accuracy ci_low ci_high chance n_seeds n_items seed_ci_low seed_ci_high",
    "items": "condition seed item category sentence bad margin correct",
    "item_summary": "condition item category sentence bad margin accuracy",
    "comparisons": "condition baseline difference ci_low ci_high p p_holm",
    "movement": "seed category side space movement distance_start distance_end length plane_share",
    "movement_summary": "category side space movement ci_low ci_high null_low null_high "
    "plane_share p p_holm",
    "trajectories": "seed rate step category word side loss dev_accuracy pc1 pc2 selected",
    "exemplars": "category word side pc1 pc2",
    "neighbours": "seed word side when rank neighbour cosine",
    "robustness_exposures": "set category item sentence accuracy n_seeds",
    "robustness_counts": f"exposures {_INTERVAL}",
    "robustness_exemplars": f"order forms exemplars {_INTERVAL}",
    "robustness_dimensions": f"dimensions {_INTERVAL}",
}
_TEXT = "condition baseline category sentence bad side space word when neighbour order forms"
_INTEGERS = "seed item step selected rank set exposures exemplars dimensions n_seeds n_items"
_CONDITIONS = {
    "untrained": "The vectors that training starts from.",
    "trained": "The start, trained on the exposures by gradient descent.",
    "region": "Points drawn from each category's region among the known words.",
    "in-context": "The untrained vectors, with the exposures placed before each test sentence.",
    "swapped": "Trained on another category's exposures.",
    "shuffled": "Points drawn from regions fitted after mixing up the known words' categories.",
    "centroid": "The mean of each category's known words.",
    "exemplar": "One known word of each category.",
    "plane-only": "The start, plus the movement inside the plane.",
    "plane-removed": "The start, plus the movement outside the plane.",
    "random-plane": "The start, plus the movement inside a random plane.",
}
_QUESTIONS = {
    "trained": "Do the trained words generalise?",
    "in-context": "Do the words generalise from a prompt, with no training?",
    "region": "Do untrained points among the known words generalise?",
}
_SETTINGS = "model dtype seeds first_seed confidence score per_token ties exemplars n_exemplars"
_SETTINGS += " exemplar_order exemplar_forms movement_axis dev_every dev_items detokenize"
_UNSET: dict[str, Any] = dict.fromkeys(["context", "probe", "separator"])
_UNSET |= {"other_words": "visible", "null_draws": 1}
_MODEL = "name revision commit weights_hash kind tied dim output_bias"
_CONTRAST = "name categories words exposures n_dev n_pairs n_blanks n_exemplars"


def upgraded(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Raises `KeyError` if the manifest lacks something that it was written with."""
    _require(manifest, "kind identity complete")
    _require(manifest["study"], "name credit stimuli_hash papers_stimuli")
    _require(manifest["settings"], _SETTINGS)
    added: dict[str, Any] = {"tables": {name: _described(folder, name) for name in _TABLES}}
    added["files"], added["settings"] = {}, _UNSET | manifest["settings"]
    if manifest["kind"] == "sweep":
        return manifest | added | {"runs": list(map(_member, manifest["runs"]))}
    _require(manifest, "path packages notes left_out")
    _require(manifest["model"], _MODEL)
    added["files"] = {"vectors.safetensors": None}
    added["model"] = manifest["model"] | {"name": _shareable(manifest["model"]["name"])}
    added["contrasts"] = list(map(_contrast, manifest["contrasts"]))
    added["conditions"] = [_condition(name, manifest["settings"]) for name in _CONDITIONS]
    added["analyses"] = [{"name": "accuracy", "methods": _intervals(manifest["settings"])}]
    return manifest | added


def upgraded_table(
    manifest: Manifest, name: str, read: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    """With the columns that a report reads. The exposures were in the manifest alone, and they
    were the context of `in-context`."""
    if name in ("exposures", "contexts"):
        rows = [(c["name"], *row) for c in manifest.get("contrasts", ()) for row in c["exposures"]]
        return pd.DataFrame(rows, columns=["contrast", "category", "sentence"]).assign(
            context="", condition="in-context"
        )
    table = read(name)
    if name == "movement_summary" and len(table):
        keys = ["contrast", "category", "side", "space"]
        distances = read("movement").groupby(keys).apply(_distances)
        table = corrected(table.join(distances, on=keys), ["side", "space"])
    added: Any = {"comparisons": {"outcome": "accuracy"}, "trajectories": {"dev_score": math.nan}}
    return table.assign(model=table["model"].map(_shareable), **added.get(name, {}))


def _distances(seeds: pd.DataFrame) -> pd.Series:
    start, end = seeds["distance_start"], seeds["distance_end"]
    p = mean_of((end - start).to_numpy(), STARTS, 0.95).p(0)
    return pd.Series({"distance_start": start.mean(), "distance_end": end.mean(), "p_distance": p})


def first_seed(vectors: Path) -> int | None:
    """Of a run's vectors, which only the manifest beside them recorded."""
    with suppress(OSError, ValueError, KeyError):
        manifest = json.loads(vectors.with_name("manifest.json").read_bytes())
        return int(manifest["settings"]["first_seed"])
    return None


def weights_hash(model: Any) -> str:
    from wuglab.models.hashes import config_entries, of_tensors  # It loads torch.

    tensors = dict([*model.named_parameters(), *model.named_buffers()])
    saved = [tensors[name] for name in model.state_dict() if name in tensors]
    return digest([config_entries(model), of_tensors(saved)])


def _member(run: dict[str, Any]) -> dict[str, Any]:
    methods = run.get("methods", "").replace(run["model"], _shareable(run["model"]))
    return run | {"label": _shareable(run["label"]), "methods": methods}


def _shareable(text: str) -> str:
    """Format 1 named a local model by its whole path, which a new report must not repeat."""
    path = PureWindowsPath(text)
    return path.name if path.anchor or text.startswith("~") else text


def _require(record: dict[str, Any], keys: str) -> None:
    if missing := set(keys.split()) - record.keys():
        raise KeyError(missing)


def _described(folder: Path, name: str) -> dict[str, Any]:
    names = _TABLES[name].split()
    kinds = {
        c: "text" if c in _TEXT.split() else "integer" if c in _INTEGERS.split() else "number"
        for c in names
    }
    columns = {"model": "text", "contrast": "text", **kinds, "revision": "text"}
    if name in ("items", "item_summary"):  # The user's own columns follow, as text.
        columns |= dict.fromkeys(_header(folder / f"{name}.csv")[len(columns) :], "text")
    return {"columns": columns, "rows": _expected_rows(folder, name), "sha256": None}


def _rows(path: Path, most: int | None = None) -> list[list[str]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(itertools.islice(csv.reader(file), most))
    except (OSError, ValueError, csv.Error):
        return []


def _header(path: Path) -> list[str]:
    return [from_cell(cell) for row in _rows(path, 1) for cell in row]


def _expected_rows(folder: Path, name: str) -> int | None:
    """Format 1 has no hashes, but the summary implies how long the item tables are."""
    if name not in ("items", "item_summary"):
        return None
    header, *body = _rows(folder / "summary.csv") or [[]]
    try:
        rows = [dict(zip(header, row, strict=True)) for row in body]
        return sum(int(r["n_items"]) * (int(r["n_seeds"]) if name == "items" else 1) for r in rows)
    except (KeyError, ValueError):
        return None


def _contrast(record: dict[str, Any]) -> dict[str, Any]:
    _require(record, _CONTRAST)
    has_words = record["n_blanks"] or record["n_exemplars"]  # One for each category.
    pairs = zip(record["categories"], record["words"], strict=False)
    word_of = {category: word for category, word in pairs if has_words or category == word}
    counts = {"n_learners": 0, "n_unpaired": 0, "n_probes": 0}
    counts["n_exposures"] = len(record["exposures"])
    return record | counts | {"word_of": word_of, "example": None, "dev_unpaired": False}


def _condition(name: str, s: dict[str, Any]) -> dict[str, Any]:
    centre = {"words": "listed words", "file": "a file's vectors"}.get(s["init"], "the vocabulary")
    methods = {
        "untrained": f"Each vector started at the mean of {centre}, plus Gaussian noise of "
        f"{s['init_noise']:g} times the vocabulary's spread.",
        "trained": f"Only these vectors were trained, with {s['optimizer']} (weight decay "
        f"{s['weight_decay']:g}) for {s['steps']} steps at the rates "
        f"{', '.join(map(str, s['rates']))}, on the '{s['loss']}' loss.",
    }
    return {
        "name": name,
        "description": _CONDITIONS[name],
        "methods": methods.get(name, f"The condition '{name}': {_CONDITIONS[name]}"),
        "question": _QUESTIONS.get(name, ""),
        "is_null": name in ("untrained", "shuffled", "random-plane"),
        "baselines": ["shuffled", "untrained"] if name == "region" else ["untrained"],
    }


def _intervals(s: dict[str, Any]) -> str:
    return (
        f"Intervals are {s['confidence'] * 100:g}%, from {s['resamples']} resamples of both seeds "
        "and items, scaled to the crossed-effects standard error. Tests are Holm-corrected across "
        "contrasts."
    )
