"""Timing whole commands, and writing the figures into docs/performance.md."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WUGLAB = (sys.executable, HERE / "counted.py")
LARGE_GAIN = 1.8  # Of packed products over the default ones.
sys.path += [str(HERE.parent / name) for name in ("measurements", "tests")]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    operations: float  # In products with packed weights. Zero where none are packed.


@contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def measure(label: str, *command: object, cache: str | None = None, status: int = 0) -> Cost:
    """Without `cache`, the cache of slot states starts empty."""
    environment = os.environ | {"WUGLAB_CACHE": cache or tempfile.mkdtemp(dir=".")}
    for name, content in {"operations": "0", "peak": "nan"}.items():
        Path(name).write_text(content)
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        ended = subprocess.run(list(map(str, command)), env=environment, stdout=log, stderr=log)
        seconds = time.perf_counter() - start
        if ended.returncode != status:
            log.seek(0)
            sys.exit(log.read().decode())
    cost = Cost(seconds, *(float(Path(name).read_text()) for name in ("peak", "operations")))
    print(f"{label:<44}{cost.seconds:8.1f} s{cost.gigabytes:7.2f} GB", flush=True)
    return cost


def publish(
    name: str, costs: Mapping[str, Cost], figures: Mapping[str, str], by_kind: bool = False
) -> None:
    """Each run's cost, and then the ratios. With `by_kind`, a processor that gains little from
    packing has a table of its own."""
    import layout
    import product_rate

    rates = product_rate.rates()
    best, rows = max(rates.values()), []
    for label, cost in costs.items():
        share = f"{cost.operations / cost.seconds / best:.0%}" if cost.operations else ""
        memory = f"{cost.gigabytes:.1f}".replace("nan", "")
        rows.append([label, f"{cost.seconds:.1f}", memory, share])
    parts = [
        layout.table(["", "Seconds", "Peak GB", "Share of the best rate"], rows),
        "\n".join(f"- {label}: **{value}**" for label, value in figures.items()),
        f"{product_rate.processor()}. Products in this run, in GFLOP/s: "
        + ", ".join(f"{kind} {rate / 1e9:.0f}" for kind, rate in rates.items())
        + ".",
    ]
    print(text := "\n\n".join(filter(None, parts)))
    if "MKL_CBWR" not in os.environ:  # It slows the default product, to imitate another processor.
        gains_little = by_kind and best < LARGE_GAIN * rates["default"]
        layout.write(f"{name}-little-gain" if gains_little else name, text)
