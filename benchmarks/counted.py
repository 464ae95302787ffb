"""The wuglab command, which also writes down its peak memory and its packed products' operations.

With --stock first, no weight is packed. Linux only.
"""

import atexit
import re
import sys
from pathlib import Path
from typing import Any

from wuglab import cli
from wuglab.process import tune_memory


def note_peak() -> None:
    """getrusage would count the memory of the process that started this one."""
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    Path("peak").write_text(str(int(kilobytes) * 1024 / 1e9))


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


if __name__ == "__main__":
    tune_memory()
    atexit.register(note_peak)
    if stock := sys.argv[1] == "--stock":
        del sys.argv[1]
    if sys.argv[1] == "run":
        count_products(stock)
    cli.main()
