"""How fast this machine multiplies float32 matrices."""

import platform
import re
import time
from pathlib import Path

import torch

from wuglab.models.products import matrix_of, onednn_available

ROWS, INPUTS, OUTPUTS, TRIES = 1024, 768, 3072, 40


def rates() -> dict[str, float]:
    """Operations a second, at the best of many tries."""
    rows, weight = torch.randn(ROWS, INPUTS), torch.randn(OUTPUTS, INPUTS)
    found = {}
    for kind in ("default", "packed")[: 1 + onednn_available()]:
        matrix, seconds = matrix_of(weight, kind == "packed"), []
        for _ in range(TRIES):
            start = time.perf_counter()
            matrix.times(rows)
            seconds.append(time.perf_counter() - start)
        found[kind] = 2 * ROWS * INPUTS * OUTPUTS / min(seconds)
    return found


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    name = named[1] if named else platform.processor()
    return (
        f"{name} with {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads"
    )
