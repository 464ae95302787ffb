"""Studies at the stated limits and past them, on a tiny model, and a large treebank.

python benchmarks/scale.py TREEBANK.conllu
"""

import re
import sys
from itertools import count, islice, product
from pathlib import Path

import pandas as pd
from measure import WUGLAB, measure, publish, scratch


def stimuli(rows: int, categories: int) -> str:
    """Writes distinct sentences, with one exposure for each category, and gives the file's name."""
    import tiny

    known = [*tiny.NOUNS, *tiny.VERBS, *tiny.ADJECTIVES]
    sentences = [f"the ___ {' '.join(words)}." for words in islice(product(known, repeat=4), rows)]
    table = pd.DataFrame({"split": "test", "sentence": sentences})
    table["category"] = [f"c{n % categories}" for n in range(rows)]
    table.loc[: categories - 1, "split"] = "train"
    table.to_csv(name := f"{rows}-{categories}.csv", index=False)
    return name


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
    import tiny

    model = ("--model", tiny.save(*tiny.make("bert")))
    commands = {f"{n:,} rows": ("run", stimuli(n, 2), *model) for n in (20_000, 200_000)}
    for n in (40, 80, 160):
        together = "-".join(f"c{category}" for category in range(n))
        run = ("run", stimuli(6 * n, n), *model, "--contrast", together)
        commands[f"{n} categories in one contrast"] = run
    Path("50.conllu").write_text(treebank(source, 50), "utf-8")
    commands["`build`, from 50 MB"] = ("build", "50.conllu", "-o", "built")
    refused = {"200,001 rows": stimuli(200_001, 2), "3,000 categories": stimuli(6000, 3000)}
    costs = {label: measure(label, *WUGLAB, *command) for label, command in commands.items()}
    for label, name in refused.items():
        costs[f"Refusing {label}"] = measure(label, *WUGLAB, "check", name, *model, status=2)
    publish("speed-scale", {label: own._replace(operations=0) for label, own in costs.items()}, {})


if __name__ == "__main__":
    file = Path(sys.argv[1]).resolve()
    with scratch():
        main(file)
