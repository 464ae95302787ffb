"""A sweep, against the same runs one by one.

python benchmarks/sweep.py STUDY
"""

import sys
from pathlib import Path

from measure import WUGLAB, Cost, measure, publish, scratch

MODELS = ("google-bert/bert-base-uncased", "FacebookAI/roberta-base")
QUICK = ("--contrast", "noun-verb")


def one_by_one(study: Path) -> float:
    with scratch():
        return sum(measure(m, *WUGLAB, "run", study, *QUICK, "--model", m).seconds for m in MODELS)


def swept(study: Path) -> float:
    with scratch():
        return measure(
            "sweep", *WUGLAB, "sweep", study, *QUICK, *(f"--model={m}" for m in MODELS)
        ).seconds


if __name__ == "__main__":
    path = Path(sys.argv[1]).resolve()
    # In this order, a drift in the machine's speed cancels out.
    a, b, c, d = (way(path) for way in (one_by_one, swept, swept, one_by_one))
    totals = {"One by one": (a + d) / 2, "As a sweep": (b + c) / 2}
    costs = {label: Cost(seconds, float("nan"), 0) for label, seconds in totals.items()}
    publish("speed-sweep", costs, {"The sweep, over one by one": f"{(b + c) / (a + d):.2f}"})
