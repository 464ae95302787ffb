"""The wuglab command, which also writes down its peak memory and its packed products' operations.

With --stock first, no weight is packed. Linux only.
"""

import atexit
import multiprocessing
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wuglab import cli
from wuglab.process import tune_memory

held_by_helpers: list[float] = []


def gigabytes(listing: str, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(listing).read_text())[0]) * 1024 / 1e9


def note_peak() -> None:
    """getrusage would count the memory of the process that started this one."""
    Path("peak").write_text(str(gigabytes("/proc/self/status", "VmHWM") + sum(held_by_helpers)))


def count_products(stock: bool) -> None:
    from wuglab.models import products

    multiply, operations = products._onednn, [0]

    def counted(rows: Any, *others: Any) -> Any:
        result = multiply(rows, *others)
        operations[0] += 2 * rows.shape[-1] * result.numel()
        return result

    products._onednn = counted
    if stock:
        products._MOST_PACKED_BYTES = 0
    atexit.register(lambda: Path("operations").write_text(str(operations[0])))


def watch_run(stock: bool) -> None:
    """Products are counted from when the helpers stand by, and their memory when they end."""
    from wuglab.report import helpers

    standing_by, shutdown = helpers.standing_by, ProcessPoolExecutor.shutdown

    @contextmanager
    def counting() -> Iterator[None]:
        with standing_by():
            count_products(stock)
            yield

    def weighing(pool: ProcessPoolExecutor, **options: bool) -> None:
        for helper in multiprocessing.active_children():
            held_by_helpers.append(gigabytes(f"/proc/{helper.pid}/status", "RssAnon"))
        shutdown(pool, **options)

    helpers.standing_by, ProcessPoolExecutor.shutdown = counting, weighing


if __name__ == "__main__":
    tune_memory()
    atexit.register(note_peak)
    if stock := sys.argv[1] == "--stock":
        del sys.argv[1]
    if sys.argv[1] == "run":
        watch_run(stock)
    cli.main()
