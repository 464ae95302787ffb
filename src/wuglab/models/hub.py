"""A model's files, without building the model or importing torch."""

import json
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HFValidationError

from wuglab import files
from wuglab.models.spec import ModelSpec

_SAFETENSORS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors-*")
_PICKLES = ("pytorch_model*.bin",)


def snapshot(spec: ModelSpec) -> Path | None:
    """The cached folder of a hub model. Its name is the commit."""
    if spec.folder:
        return None
    try:
        path = huggingface_hub.try_to_load_from_cache(
            spec.name, "config.json", revision=spec.revision
        )
    except HFValidationError:
        return None
    return Path(path).parent if isinstance(path, str) else None


def weight_files(folder: Path) -> list[Path]:
    """Those that `transformers` would read."""
    for patterns in (_SAFETENSORS, _PICKLES):
        if found := sorted({path for pattern in patterns for path in folder.glob(pattern)}):
            return found
    return []


def weight_hashes(folder: Path) -> dict[str, str]:
    """The hub's cache names a large file after its SHA-256, so that seldom needs computing."""
    stored = {path.name: path.resolve() for path in weight_files(folder)}
    return {n: p.name if len(p.name) == 64 else files.file_hash(p) for n, p in stored.items()}


def fetch(spec: ModelSpec) -> None:
    """The weights in one format, and the model's own code if it is trusted."""
    if spec.folder:
        return
    code = ["*.py"] if spec.trust_remote_code else []
    for patterns in (_SAFETENSORS, _PICKLES):
        folder = huggingface_hub.snapshot_download(
            spec.name,
            revision=spec.revision,
            allow_patterns=[*patterns, "*.index.json", *code],
            ignore_patterns=["*/*"],
        )
        if weight_files(Path(folder)):
            return
    raise FileNotFoundError("it has no weights for PyTorch")


def weight_bytes(spec: ModelSpec) -> int | None:
    """The size of the weights in the dtype asked for, if the files are on this machine."""
    folder = spec.folder or snapshot(spec)
    if folder is None or not (found := weight_files(folder)):
        return None
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        return None
    stored = config.get("dtype") or config.get("torch_dtype") or "float32"
    bytes_stored, bytes_wanted = (4 if name == "float32" else 2 for name in (stored, spec.dtype))
    return sum(path.stat().st_size for path in found) * bytes_wanted // bytes_stored
