"""Timing whole commands, and writing the figures into docs/performance.md."""

import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
WUGLAB = (sys.executable, HERE / "counted.py")
PLAIN_WUGLAB = (sys.executable, "-m", "wuglab")  # It imports no more than the command does.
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
    """Without `cache`, wuglab's cache is empty."""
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
    memory = f"{cost.gigabytes:7.2f} GB" if cost.gigabytes > 0 else ""
    print(f"{label:<44}{cost.seconds:8.1f} s{memory}", flush=True)
    return cost


def in_fresh_process(label: str, function: Callable[..., Any], *arguments: object) -> Any:
    """What a function of one of these scripts gives, in a process of its own."""
    module = Path(inspect.getfile(function)).stem
    exchange = Path("exchange.pickle")
    exchange.write_bytes(pickle.dumps((module, function.__name__, arguments)))
    measure(f"{label}, whole process", sys.executable, HERE / "call.py", exchange)
    return pickle.loads(exchange.read_bytes())


def publish(name: str, costs: Mapping[str, Cost], figures: Mapping[str, str]) -> None:
    """Each run's cost, and then the ratios."""
    import product_rate

    rates = product_rate.rates()
    best, rows = max(rates.values()), []
    for label, cost in costs.items():
        share = f"{cost.operations / cost.seconds / best:.0%}" if cost.operations else ""
        memory = f"{cost.gigabytes:.1f}".replace("nan", "")
        rows.append([label, f"{cost.seconds:.1f}", memory, share])
    header = ["", "Seconds", "Peak GB", "Share of the best rate"]
    publish_table(name, header, rows, figures, rates=rates)


def publish_table(
    name: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    figures: Mapping[str, str],
    *,
    rates: Mapping[str, float] | None = None,
    write: bool = True,
) -> None:
    """Prints the table, the ratios and the processor, and writes them under the marker `name`."""
    import layout
    import product_rate

    rates = rates or product_rate.rates()
    parts = [
        layout.table(header, rows),
        "\n".join(f"- {label}: **{value}**" for label, value in figures.items()),
        f"{product_rate.processor()}. Products in this run, in GFLOP/s: "
        + ", ".join(f"{kind} {rate / 1e9:.0f}" for kind, rate in rates.items())
        + ".",
    ]
    print(text := "\n\n".join(filter(None, parts)), flush=True)
    if write:
        layout.write(name, text)
