"""Every feature, through the command and through Python, on a small and a large input.

A command is timed whole. A call is timed in a process of its own, which has imported wuglab, torch
and transformers. The cache starts empty for each. Linux only.

python benchmarks/features.py TREEBANK_FOLDER
"""

import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from importlib import import_module
from pathlib import Path

import flags
from feature_cases import FEATURES, Case
from feature_inputs import Inputs
from measure import PLAIN_WUGLAB, measure, publish_table, scratch

import wuglab

DEFAULTS = {
    "masked": "distilbert/distilbert-base-uncased",
    "causal": "distilbert/distilgpt2",
    "scale": 1.0,
}


def import_everything() -> None:
    import_module("transformers.modeling_utils")
    for name in wuglab.__all__:
        getattr(wuglab, name)


def time_call(label: str, case: Case) -> float:
    """In a fork, which has this process's imports and nothing that an earlier call computed."""
    noted = Path("seconds").resolve()

    def timed() -> None:
        os.environ["WUGLAB_CACHE"] = tempfile.mkdtemp(dir=".")
        warnings.simplefilter("ignore")
        call = case.prepare()
        start = time.perf_counter()
        call()
        noted.write_text(str(time.perf_counter() - start))

    fork = multiprocessing.get_context("fork").Process(target=timed)
    fork.start()
    fork.join()
    if fork.exitcode:
        sys.exit(f"{label} failed.")
    seconds = float(noted.read_text())
    print(f"{label:<44}{seconds:8.1f} s", flush=True)
    return seconds


def shown(seconds: float) -> str:
    return f"{seconds:.1f}" if seconds >= 1 else f"{seconds:.2f}"


def cells(name: str, case: Case | None) -> list[str]:
    if case is None:
        return ["", "", ""]
    label, command = f"{name}, {case.size}", ""
    if case.command:
        command = shown(measure(f"{label}, command", *PLAIN_WUGLAB, *case.command).seconds)
    return [case.size, command, shown(time_call(f"{label}, Python", case))]


def main(given: Namespace) -> None:
    measure("Fetching", *PLAIN_WUGLAB, "download", "--model", given.causal, "--model", given.masked)
    import_everything()
    sizes = [
        Inputs(given.treebanks, given.masked, given.causal, is_large, given.scale)
        for is_large in (False, True)
    ]
    rows = []
    for name in given.only:
        label, case_for = FEATURES[name]
        rows.append([label, *(cell for inputs in sizes for cell in cells(name, case_for(inputs)))])
    header = ["Seconds", "Small", "Command", "Python", "Large", "Command", "Python"]
    publish_table("speed-features", header, rows, {}, write=given.write)


if __name__ == "__main__":
    options = flags.parse(__doc__, FEATURES, DEFAULTS, treebanks=True)
    with scratch():
        main(options)
