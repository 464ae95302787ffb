"""How often the verdicts are wrong, on the seeded studies of tests/null_studies.py."""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from layout import ROOT, table

from wuglab import files
from wuglab.contract.numbers import number
from wuglab.process import usable_cores

sys.path.append(str(ROOT / "tests"))
STUDIES = {False: 200, True: 100}  # Of each kind, without an effect and with one.


def measure(kind: str, work: Path) -> pd.DataFrame:
    import null_studies
    import torch

    path = work / f"nulls-{files.slug(kind)}.csv"
    if not path.exists():
        print(f"Null studies: {kind}", flush=True)
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)
        with tempfile.TemporaryDirectory() as cache:
            os.environ["WUGLAB_CACHE"] = cache
            rows = [
                (", ".join(filter(None, [kind, claim])), planted, study, verdict)
                for planted, count in STUDIES.items()
                for study in range(count)
                for claim, verdict in null_studies.verdicts(kind, study, planted).items()
            ]
        pd.DataFrame(rows, columns=["claim", "planted", "study", "verdict"]).to_csv(path)
    return pd.read_csv(path)


def tables(work: Path) -> Iterator[tuple[str, str]]:
    import null_studies

    kinds = list(null_studies.KINDS)
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        found = pd.concat(pool.map(measure, kinds, [work] * len(kinds)))

    def share(rows: pd.DataFrame, planted: bool, verdict: str) -> str:
        own = rows.loc[rows["planted"] == planted, "verdict"]
        return f"{number(100 * (own == verdict).mean(), 1)}%" if len(own) else ""

    groups = [*found.groupby("claim", sort=False), ("all together", found)]
    asked = [(False, "Yes"), (True, "No"), (True, "Yes")]
    rows = ([name.capitalize(), *(share(own, *pair) for pair in asked)] for name, own in groups)
    yield "nulls", table(["Kind of study", "No effect: Yes", "Planted: No", "Planted: Yes"], rows)
