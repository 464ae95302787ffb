"""The cores and memory of a process that runs wuglab and nothing else."""

import atexit
import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As glibc's `mallopt` numbers them.


def usable_cores() -> int:
    """Inside an allocation, those are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tune_memory() -> None:
    """torch and transformers make millions of lasting objects. The garbage collector would
    spend seconds walking them again and again, and once more at exit. And glibc would hand
    each layer's arrays back to the system, only to fault them in again for the next."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 * 2**20)
