"""Measure the docs' tables again, and write each between its markers.

python measurements/update_docs.py DATA_FOLDER WORK_FOLDER [PART...]

A finished run in the work folder is used again. Delete the folder after a change to the method.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import definitions
import designs
import findings
import interventions
import intrusion
import meaning
import mixed_models
import nulls
import plurals
import prompting
import readme
import replication
from layout import write
from runs import Runs

from wuglab.process import tune_memory

_MODULES = (readme, replication, findings, designs, meaning, plurals, intrusion, mixed_models)
PARTS: dict[str, Callable[[Runs], Iterator[tuple[str, str]]]] = {
    **{own.__name__: own.tables for own in (*_MODULES, interventions, definitions, prompting)},
    "nulls": lambda runs: nulls.tables(runs.work),
    "checkpoints": findings.checkpoints,
}

if __name__ == "__main__":
    data, work, *chosen = sys.argv[1:]
    if unknown := set(chosen) - set(PARTS):
        sys.exit(f"No such part: {', '.join(unknown)}. There are: {', '.join(PARTS)}.")
    tune_memory()
    runs = Runs(Path(data).resolve(), Path(work).resolve())
    runs.work.mkdir(parents=True, exist_ok=True)
    runs.offer_public_files()
    for part in chosen or PARTS:
        for name, table in PARTS[part](runs):
            write(name, table)
