"""The README's picture and its table."""

import shutil
from collections.abc import Iterator
from statistics import mean

from layout import ROOT, mean_accuracy, table
from runs import BERT, Runs

from wuglab.contract.numbers import number
from wuglab.contract.paper import TABLE_1


def tables(runs: Runs) -> Iterator[tuple[str, str]]:
    demo = runs.run("lexical-categories", "lexical-categories")
    shutil.copyfile(demo.path / "figures/generalisation.png", ROOT / "docs/demo.png")

    base = runs.on_authors(BERT)
    others = base.other_exposures.query("baseline == 'untrained'")
    ours = {
        "Random, before learning": mean_accuracy(base, "untrained"),
        f"**Learned from one exposure, over {others['n_sets'].min()} different ones**": (
            f"**{number(others['mean'].mean())}**"
        ),
        "Learned from the paper's own exposure": mean_accuracy(base, "trained"),
        "Averaged from known words that fit that exposure": mean_accuracy(base, "analogy"),
    }
    published = number(mean(accuracy for accuracy, _ in TABLE_1.values()))
    rows = [[label, accuracy, ""] for label, accuracy in ours.items()]
    rows += [
        ["Drawn from among known words of the category", mean_accuracy(base, "region"), published]
    ]
    yield "headline", table(["The made-up word's vector", "wuglab", "The paper's Table 1"], rows)
