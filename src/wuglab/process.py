"""Settings for a process that runs wuglab and nothing else."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # As glibc's `mallopt` numbers them.


def tune_memory() -> None:
    """torch and transformers make millions of lasting objects. The garbage collector would
    spend seconds walking them again and again, and once more at exit. And glibc would hand
    each layer's arrays back to the system, only to fault them in again for the next."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 256 * 2**20)
