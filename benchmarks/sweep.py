"""A sweep, against the same runs one by one.

python benchmarks/sweep.py STUDY
"""

import sys
from pathlib import Path

from measure import WUGLAB, measure, ratio, scratch

MODELS = ("google-bert/bert-base-uncased", "google-bert/bert-base-cased", "FacebookAI/roberta-base")


def one_by_one(study: Path) -> float:
    with scratch():
        return sum(measure(m, *WUGLAB, "run", study, "--model", m).seconds for m in MODELS)


def swept(study: Path) -> float:
    with scratch():
        return measure("sweep", *WUGLAB, "sweep", study, *(f"--model={m}" for m in MODELS)).seconds


if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    # In this order, a drift in the machine's speed cancels out.
    a, b, c, d = (way(path) for way in (one_by_one, swept, swept, one_by_one))
    ratio("sweep / one by one", (b + c) / (a + d), "under 1.1")
