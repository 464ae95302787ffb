"""Scoring ordinary text: wuglab and minicons. Loading is not timed.

python benchmarks/scoring.py TREEBANK_FOLDER
"""

import math
import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import flags
import numpy as np
import pandas as pd
from english import English
from measure import in_fresh_process, publish_table, scratch
from scorers import Score, by_minicons, by_wuglab

DEFAULTS = {
    "causal": "openai-community/gpt2",
    "masked": "google-bert/bert-base-uncased",
    "scale": 1.0,
}
WORK = {
    "sentences": ("causal", 500, "treebank sentences"),
    "pairs": ("causal", 400, "minimal pairs"),
    "context": ("causal", 100, "sentences after one long context"),
    "pll": ("masked", 60, "pseudo-log-likelihoods"),
}
CONTEXT_WORDS = 135  # About 180 tokens of GPT-2's.
TOLERANCE = 5e-3  # In nats, for a whole sentence.


def rows_of(english: English, work: str, scale: float) -> pd.DataFrame:
    count = math.ceil(WORK[work][1] * scale)
    if work == "pairs":
        return pd.DataFrame(english.agreement_pairs(count), columns=["sentence", "bad"])
    rows = pd.DataFrame({"sentence": english.sentences(count)})
    if work == "context":
        rows["context"] = english.passage(math.ceil(CONTEXT_WORDS * scale))
    return rows


def time_each(
    load: Callable[[str, str], Score],
    jobs: list[tuple[str, str, pd.DataFrame]],
    warm_up: pd.DataFrame,
) -> list[tuple[float, np.ndarray]]:
    """Each job loads its model anew, so that it gains nothing from the one before."""
    timed = []
    for model, kind, rows in jobs:
        score = load(model, kind)
        score(warm_up)
        start = time.perf_counter()
        scores = score(rows)
        timed.append((time.perf_counter() - start, scores))
    return timed


def main(given: Namespace) -> None:
    english = English(given.treebanks)
    warm_up = pd.DataFrame({"sentence": english.sentences(4)})
    # All are drawn, so that a row has the same sentences whichever others are chosen.
    drawn = {work: rows_of(english, work, given.scale) for work in WORK}
    jobs = [(getattr(given, WORK[work][0]), WORK[work][0], drawn[work]) for work in given.only]
    ways = {"wuglab": by_wuglab, "minicons": by_minicons}
    timed = [
        in_fresh_process(label, time_each, load, jobs, warm_up) for label, load in ways.items()
    ]
    table: list[list[Any]] = []
    largest = 0.0
    for work, *results in zip(given.only, *timed, strict=True):
        seconds, scores = zip(*results, strict=True)
        largest = np.maximum(largest, np.ptp(scores, axis=0).max())
        gain = f"**{seconds[1] / seconds[0]:.1f}**"
        table.append(
            [f"{len(drawn[work])} {WORK[work][2]}", *map("{:.2f} s".format, seconds), gain]
        )
    header = ["", *ways, "Times as fast"]
    figures = {"The largest difference between their scores, in nats": f"{largest:.0e}"}
    agree = bool(largest < TOLERANCE)
    publish_table("speed-scoring", header, table, figures, write=given.write and agree)
    assert agree, "the scores differ, so the times are not those of the same work"


if __name__ == "__main__":
    options = flags.parse(__doc__, WORK, DEFAULTS, treebanks=True)
    with scratch():
        main(options)
