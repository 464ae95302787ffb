"""Telling models apart."""

import hashlib
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from wuglab.seeding import digest

_SAMPLE = 4096
_BOOKKEEPING = ("_name_or_path", "transformers_version", "dtype", "architectures")


def _of_tensor(tensor: Tensor) -> str:
    data = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
    return f"{tensor.dtype} {hashlib.sha256(data.data).hexdigest()}"


def _of_tensors(tensors: Iterable[Tensor]) -> list[str]:
    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        return list(pool.map(_of_tensor, tensors))


def tensor_hashes(model: Any, sample: bool = False) -> dict[str, str]:
    """Of each parameter, or with `sample` of a few thousand of its values."""
    named = dict(model.named_parameters())
    if sample:
        named = {n: p.reshape(-1)[:: p.numel() // _SAMPLE | 1] for n, p in named.items()}
    return dict(zip(named, _of_tensors(named.values()), strict=True))


def nameless(hashes: dict[str, str]) -> str:
    """One hash of the tensors and their layers' numbers. Names, their order, buffers and the
    config are left out, since they change from one version of `transformers` to the next."""
    return digest(sorted((re.findall(r"\.(\d+)\.", name), own) for name, own in hashes.items()))


def _config_entries(model: Any) -> list[str]:
    entries = model.config.to_dict().items()
    return sorted(str(entry) for entry in entries if entry[0] not in _BOOKKEEPING)


def config_hash(model: Any) -> str:
    """Of the config, and of the buffers that are saved with the weights."""
    saved = model.state_dict()
    buffers = [buffer for name, buffer in model.named_buffers() if name in saved]
    return digest([_config_entries(model), _of_tensors(buffers)])


def format_1_hash(model: Any) -> str:
    """The `weights_hash` that results in format 1 hold."""
    tensors = dict([*model.named_parameters(), *model.named_buffers()])
    stored = [tensors[name] for name in model.state_dict() if name in tensors]
    return digest([_config_entries(model), _of_tensors(stored)])
