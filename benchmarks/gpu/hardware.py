"""Finding the device, and reading its clock and its memory."""

import gc
import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import psutil
import torch

Result = TypeVar("Result")


def choose(name: str | None, cpu_may_stand_in: bool) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = ["cpu"] * cpu_may_stand_in + [kind for kind, is_there in present.items() if is_there]
    name = name or next(iter(usable), "")
    if name.partition(":")[0] not in usable:
        fault = f"'{name}' is no GPU that it can use" if name else "it finds no CUDA or MPS device"
        sys.exit(
            f"Nothing was checked: this is torch {torch.__version__}, and {fault}. "
            "`make gpu-check-small` runs the same code on the CPU."
        )
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    return device


def describe(device: torch.device) -> str:
    names = {"cpu": "The CPU, standing in for a GPU", "mps": "MPS"}
    name = names.get(device.type) or torch.cuda.get_device_name()
    memory = f"{free_bytes(device) / 1e9:.0f} GB free"
    return f"{name}, with {memory}, {os.cpu_count()} cores and torch {torch.__version__}"


def release(device: torch.device) -> None:
    """Hands back what is no longer used, and starts the peak afresh."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    elif device.type == "mps":
        torch.mps.empty_cache()


def free_bytes(device: torch.device) -> int:
    release(device)
    if device.type == "cuda":
        return torch.cuda.mem_get_info()[0]
    on_host = psutil.virtual_memory().available
    return min(on_host, torch.mps.recommended_max_memory()) if device.type == "mps" else on_host


def peak_memory(device: torch.device) -> str:
    """Since the last `release`. MPS records no peak, but keeps most of what it has taken."""
    if device.type == "cuda":
        return f"peak {torch.cuda.max_memory_allocated() / 1e9:.1f} GB"
    if device.type == "mps":
        return f"{torch.mps.driver_allocated_memory() / 1e9:.1f} GB held at the end"
    return "no device memory"


def timed(work: Callable[[], Result], device: torch.device) -> tuple[Result, float]:
    """With the seconds until the device has finished it."""
    synchronize = torch.get_device_module(device.type).synchronize
    synchronize()
    start = time.perf_counter()
    result = work()
    synchronize()
    return result, time.perf_counter() - start
