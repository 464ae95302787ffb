"""Telling models apart."""

import hashlib
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from wuglab.models.widened import stored
from wuglab.plain_data import bytes_of
from wuglab.seeding import digest

_SAMPLE = 4096
BOOKKEEPING = ("_name_or_path", "transformers_version", "dtype", "architectures")


def of_tensors(tensors: Iterable[Tensor]) -> list[str]:
    """Other threads get bytes alone, since only one may touch MPS. A few tensors at a time are
    copied off the device."""
    count, waiting = min(8, torch.get_num_threads()), iter(tensors)
    digests: list[str] = []
    with ThreadPoolExecutor(count) as pool:
        while some := list(islice(waiting, count)):
            data = [bytes_of(stored(item).detach().cpu().to(item.dtype)).numpy() for item in some]
            hashed = pool.map(lambda item: hashlib.sha256(item).hexdigest(), data)
            digests += [f"{item.dtype} {text}" for item, text in zip(some, hashed, strict=True)]
    return digests


def tensor_hashes(model: Any, sample: bool = False) -> dict[str, str]:
    """Of each parameter, or with `sample` of a few thousand of its values."""
    named = dict(model.named_parameters())
    if sample:
        named = {
            name: stored(tensor).reshape(-1)[:: tensor.numel() // _SAMPLE | 1].to(tensor.dtype)
            for name, tensor in named.items()
        }
    return dict(zip(named, of_tensors(named.values()), strict=True))


def nameless(hashes: dict[str, str]) -> str:
    """One hash of the tensors and their layers' numbers. Names, their order, buffers and the
    config are left out, since they change from one version of `transformers` to the next."""
    return digest(sorted((re.findall(r"\.(\d+)\.", name), value) for name, value in hashes.items()))


def config_entries(model: Any) -> list[str]:
    entries = model.config.to_dict().items()
    return sorted(str(entry) for entry in entries if entry[0] not in BOOKKEEPING)


def config_hash(model: Any) -> str:
    """Of the config, and of the buffers that are saved with the weights."""
    saved = model.state_dict()
    buffers = [buffer for name, buffer in model.named_buffers() if name in saved]
    return digest([config_entries(model), of_tensors(buffers)])
