"""The dtype in which a model's weights are held, and their size. It is read from their files.

A small model is widened to float32 once, since it can then be packed. A large one stays as it is
stored, and each weight is widened as it is used. Either way the arithmetic is float32.
"""

import json
from pathlib import Path

import safetensors

from wuglab.models import hub
from wuglab.models.spec import ModelSpec

LARGE_BYTES = 2 * 2**30  # In float32.
HALF = ("bfloat16", "float16")
_FLOATS = {"BF16": "bfloat16", "F16": "float16", "F32": "float32", "F64": "float64"}


def held_dtype(spec: ModelSpec) -> str:
    """A config may claim half precision for files that hold more, so each tensor is looked at."""
    claimed, paths = _claimed_dtype(spec), hub.local_weights(spec)
    is_large = 2 * sum(path.stat().st_size for path in paths) > LARGE_BYTES
    if spec.dtype == "float32" and claimed in HALF and is_large:
        return claimed if all(_dtypes_in(path) <= {claimed} for path in paths) else spec.dtype
    return spec.dtype


def held_bytes(spec: ModelSpec) -> int | None:
    """The size of the loaded weights, if their files are on this machine."""
    if not (paths := hub.local_weights(spec)):
        return None
    stored, held = (2 if name in HALF else 4 for name in (_claimed_dtype(spec), held_dtype(spec)))
    return sum(path.stat().st_size for path in paths) * held // stored


def _claimed_dtype(spec: ModelSpec) -> str:
    folder = hub.local_folder(spec)
    try:
        config = json.loads((folder / "config.json").read_bytes()) if folder else {}
    except (OSError, ValueError):
        return "float32"
    parts = (config, config.get("text_config") or {})
    named = (part.get(key) for part in parts for key in ("dtype", "torch_dtype"))
    return next(filter(None, named), "float32")


def _dtypes_in(path: Path) -> set[str]:
    """Of its floats. Older files also hold the rotary frequencies, which are never read."""
    if path.suffix == ".safetensors":
        with safetensors.safe_open(path, "np") as file:
            codes = {name: file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
        dtypes = {name: _FLOATS.get(c, c) for name, c in codes.items() if c.startswith(("F", "BF"))}
    else:
        import torch  # A sweep asks for sizes, and does without torch where it can.

        tensors = torch.load(path, map_location="meta", weights_only=True).items()
        dtypes = {
            n: str(t.dtype).removeprefix("torch.") for n, t in tensors if t.is_floating_point()
        }
    return {dtype for name, dtype in dtypes.items() if not name.endswith("inv_freq")}
