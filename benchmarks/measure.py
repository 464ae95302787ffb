"""Timing whole commands, and reporting ratios against their targets."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WUGLAB = (sys.executable, "-m", "wuglab")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def measure(label: str, *command: object, cache: str | None = None) -> Cost:
    """Wall time and peak memory. Without `cache`, the cache of slot states starts empty."""
    environment = os.environ | {"WUGLAB_CACHE": cache or tempfile.mkdtemp(dir=".")}
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    cost = Cost(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
    print(f"{label:<44}{cost.seconds:8.1f} s{cost.gigabytes:7.2f} GB", flush=True)
    return cost


def ratio(label: str, value: float, target: str) -> None:
    print(f"{label:<44}{value:8.2f}    target: {target}", flush=True)
