"""Measure the docs' tables again, and write each between its markers.

python measurements/update_docs.py DATA_FOLDER WORK_FOLDER

A finished run in the work folder is used again. Delete the folder after a change to the method.
"""

import shutil
import sys
from collections.abc import Iterator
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
import replication
from layout import ROOT, write
from runs import BERT, Runs

from wuglab.process import tune_memory


def measured(runs: Runs) -> Iterator[tuple[str, str]]:
    yield "headline", findings.headline(runs)
    pages = (replication, findings, designs, meaning, plurals, intrusion, mixed_models)
    for page in (*pages, interventions, definitions, prompting):
        yield from page.tables(runs)
    yield from nulls.tables(runs.work)


if __name__ == "__main__":
    tune_memory()
    runs = Runs(*(Path(argument).resolve() for argument in sys.argv[1:]))
    runs.work.mkdir(parents=True, exist_ok=True)
    runs.offer_public_files()
    for name, table in measured(runs):
        write(name, table)
    shutil.copyfile(runs.on_authors(BERT).path / "figures/plane.png", ROOT / "docs/plane.png")
