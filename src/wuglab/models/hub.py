"""A model's files, without building the model or importing torch."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import HFValidationError

from wuglab import files
from wuglab.models.spec import ModelSpec

# Each format as one file, and as an index of shards.
_SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")


def snapshot(spec: ModelSpec) -> Path | None:
    """The cached folder of a hub model. Its name is the commit."""
    if spec.folder:
        return None
    try:
        look_up = huggingface_hub.try_to_load_from_cache
        path = look_up(spec.name, "config.json", revision=spec.revision)
    except HFValidationError:
        return None
    return Path(path).parent if isinstance(path, str) else None


def local_folder(spec: ModelSpec) -> Path | None:
    """Where the model's files lie on this machine, if they do."""
    return spec.folder or snapshot(spec)


def local_weights(spec: ModelSpec) -> list[Path]:
    folder = local_folder(spec)
    return weight_files(folder) if folder else []


def refresh(spec: ModelSpec) -> None:
    """Asks the hub which commit a branch is at, as loading would. Offline, nothing changes."""
    with suppress(OSError, ValueError):
        huggingface_hub.hf_hub_download(spec.name, "config.json", revision=spec.revision)


def _listed(folder: Path, entry: str) -> list[str]:
    """The files that a single file or an index of shards stands for."""
    if not entry.endswith(".index.json"):
        return [entry]
    try:
        return sorted(set(json.loads((folder / entry).read_bytes())["weight_map"].values()))
    except (OSError, ValueError, KeyError):
        return []


def _named_in_config(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError):
        if name := json.loads((folder / "config.json").read_bytes())["transformers_weights"]:
            return [name]
    return []


def weight_files(folder: Path) -> list[Path]:
    """Those that `transformers` would read."""
    for entry in (*_named_in_config(folder), *_SAFETENSORS, *_PICKLES):
        paths = [folder / name for name in _listed(folder, entry)]
        if paths and all(path.is_file() for path in paths):
            return paths
    return []


def weight_hashes(folder: Path) -> dict[str, str]:
    """The hub's cache links to a blob that is named after the file's SHA-256, so that seldom needs
    computing. With Xet the blob is a link too, and the name at its end is another hash."""
    hashes = {}
    for path in weight_files(folder):
        blob = path.readlink().name if path.is_symlink() else ""
        hashes[path.name] = blob if len(blob) == 64 else files.file_hash(path)
    return hashes


def fetch(spec: ModelSpec) -> None:
    """The weights in one format, and the model's own code if it is trusted."""
    if spec.folder:
        return

    def download(patterns: Sequence[str]) -> Path:
        options: dict[str, Any] = {"revision": spec.revision, "allow_patterns": list(patterns)}
        return Path(huggingface_hub.snapshot_download(spec.name, **options))

    code = ["*.py"] if spec.trust_remote_code else []
    cached = snapshot(spec)
    named = _named_in_config(cached) if cached else []
    for entries in filter(None, (named, _SAFETENSORS, _PICKLES)):
        folder = download([*entries, *code])
        if not weight_files(folder) and (shards := _listed(folder, entries[-1])):
            download(shards)
        if weight_files(folder):
            return
    raise FileNotFoundError("it has no weights for PyTorch")
