"""A sweep, against the same runs one by one.

python benchmarks/sweep.py STUDY
"""

import sys
from pathlib import Path

from measure import WUGLAB, measure, ratio, scratch

MODELS = ("google-bert/bert-base-uncased", "google-bert/bert-base-cased", "FacebookAI/roberta-base")

if __name__ == "__main__":
    study = Path(sys.argv[1]).resolve()
    with scratch():
        alone = sum(measure(m, *WUGLAB, "run", study, "--model", m).seconds for m in MODELS)
        swept = measure("the sweep", *WUGLAB, "sweep", study, *(f"--model={m}" for m in MODELS))
        ratio("sweep / one by one", swept.seconds / alone, "under 1.1")
