"""Ten times the stimuli, and ten times the treebank.

python benchmarks/scale.py TREEBANK.conllu
"""

import re
import sys
from itertools import count, cycle, islice
from pathlib import Path

import pandas as pd
from measure import WUGLAB, measure, ratio, scratch

from wuglab.study.exemplars import english_exemplars
from wuglab.study.loading import load_study


def stimuli(size: int) -> str:
    """The built-in study's sentences, each made distinct by a word put in front."""
    items = load_study("lexical-categories", {}).items
    others = [item for item in items if item.split != "train"]
    adverbs = [exemplar.word for exemplar in english_exemplars(["adverb"])]
    rows = [(i.split, i.category, i.sentence) for i in items if i.split == "train"]
    for n, item in enumerate(islice(cycle(others), size)):
        rows.append((item.split, item.category, f"{adverbs[n // len(others)]}, {item.sentence}"))
    return pd.DataFrame(rows, columns=["split", "category", "sentence"]).to_csv(index=False)


def treebank(source: Path, megabytes: int) -> str:
    """Copies of the source. A mark on each full stop keeps the copies' sentences distinct."""
    text, parts = re.sub(r"# text.*\n", "", source.read_text("utf-8")), []
    for copy in count():
        parts.append(
            text.replace("\t.\t", f"\t.{copy}\t").replace("sent_id = ", f"sent_id = {copy}-")
        )
        if len(parts) * len(text) > megabytes * 10**6:
            break
    return "".join(parts)[: megabytes * 10**6].rpartition("\n\n")[0]


def main(source: Path) -> None:
    builds, runs = [], []
    for size in (5, 50):
        Path(f"{size}.conllu").write_text(treebank(source, size), "utf-8")
        builds.append(measure(f"build, {size} MB", *WUGLAB, "build", f"{size}.conllu", "-o", size))
    for size in (2000, 20000):
        Path(f"{size}.csv").write_text(stimuli(size), "utf-8")
        runs.append(measure(f"run, {size:,} sentences", *WUGLAB, "run", f"{size}.csv"))
    for name, (small, large) in {"build": builds, "run": runs}.items():
        ratio(f"{name}, large / small", large.seconds / small.seconds, "at most about 10")
        ratio(f"{name}, peak GB", large.gigabytes, "under 4")


if __name__ == "__main__":
    file = Path(sys.argv[1]).resolve()
    with scratch():
        main(file)
