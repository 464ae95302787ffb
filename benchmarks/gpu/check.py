"""Holds a GPU against the CPU, and times it beside the plain loop. It needs no network.

python benchmarks/gpu/check.py [--small] [--device NAME]
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2] / "tests"

Part = Callable[[], str]  # Gives its result in words, or raises.


def parts_for(device_name: str | None, small: bool) -> dict[str, Part]:
    """Imports late, since `transformers` reads the environment when it is imported."""
    import comparisons
    import hardware
    import large_models
    import many_learners
    import sizes
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = hardware.choose(device_name, cpu_may_stand_in=small)
    print(hardware.describe(device), flush=True)
    size = sizes.SMALL if small else sizes.FULL
    parts = {case.name: partial(comparisons.compare, case, device) for case in comparisons.CASES}
    for name, shape in size.llamas.items():
        parts[name] = partial(large_models.time_llama, shape, size, device)
    parts[f"{size.learners:,} learners"] = partial(many_learners.time_learners, size, device)
    return parts


def run_parts(parts: Mapping[str, Part]) -> list[str]:
    """Each in a folder of its own. A failure does not stop the rest. Gives those that failed."""
    from differences import Mismatch

    failed = []
    for name, part in parts.items():
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            try:
                result = part()
            except Exception as error:
                failed.append(name)
                result = f"FAILED\n{error if type(error) is Mismatch else traceback.format_exc()}"
        result = result.strip().replace("\n", "\n    ")
        print(f"{name} ({time.perf_counter() - start:.0f} s): {result}", flush=True)
    return failed


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="tiny sizes, by default on the CPU")
    parser.add_argument("--device", help="cuda, cuda:1 or mps. Default: the first that is there.")
    given, start = parser.parse_args(arguments), time.perf_counter()
    try:
        parts = parts_for(given.device, given.small)
    except ModuleNotFoundError as error:
        sys.exit(
            f"{sys.executable} lacks {error.name}. Run `make install`, or name an environment that "
            "has wuglab's dependencies: make gpu-check BIN=ENVIRONMENT/bin"
        )
    failed = run_parts(parts)
    print(f"In all: {time.perf_counter() - start:.0f} s", flush=True)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"
    sys.path.insert(1, str(TESTS))
    warnings.simplefilter("ignore", UserWarning)  # The notes on made-up studies.
    main(sys.argv[1:])
