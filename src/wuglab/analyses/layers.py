"""Where in the model a novel word comes to look like its category."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, START, Analysis, Cell, StoredResults, Tables, drawing, verdicts
from wuglab.contract.claims import bounds
from wuglab.contract.numbers import number, starred
from wuglab.contract.sections import Axes, Finding, Plot, Section, by_contrast
from wuglab.contract.statistics import NOT_SAMPLED, SMALLEST, judge
from wuglab.contract.study import Item, grouped
from wuglab.contract.vectors import digest

_SHOWN_BESIDE = ("analogy",)  # Where the run has it.
_ITEMS, _EXEMPLARS, _SEEDS = 20, 10, 5  # The first two are per category.


class Layers(Analysis):
    """We put each novel word into up to 20 of its test sentences, and asked at each layer whether
    its state was nearer, by cosine, to those of 10 exemplars of its own category in the same
    sentence than to the other categories'."""

    switched_on_by = ("layers",)
    needs_plane = True
    columns = {"layers": "condition layer nearer ci_low ci_high gain p p_holm n_items gain_high"}
    families = {"layers": ("condition",)}
    needs = "They need exemplars, and test sentences that hold a category's word."

    def applies(self, cell: Cell) -> bool:
        return bool(_sentences(cell))

    def tables(self, cell: Cell) -> Tables:
        items = _sentences(cell)
        names = (name for name in (START, MAIN, *_SHOWN_BESIDE) if name in cell.conditions)
        stacks = {name: cell.words(name).stacked()[:_SEEDS] for name in names}
        words = np.concatenate(list(stacks.values()))
        read = {item.number: _nearer(cell, item, words) for item in items}
        unread = np.full_like(read[items[0].number], np.nan)
        # [runs, layers, test rows]
        by_row = np.stack([read.get(item.number, unread) for item in cell.items("test")], -1)
        ends = np.cumsum([len(stack) for stack in stacks.values()])
        nearer = dict(zip(stacks, np.split(by_row, ends[:-1]), strict=True))
        estimator, rows = cell.estimator, []
        for name, layer in ((name, layer) for name in nearer for layer in range(by_row.shape[1])):
            runs = None if cell.conditions[name].is_seeded else NOT_SAMPLED
            share = estimator.accuracy(nearer[name][:, layer], runs)
            gain = estimator.gain(nearer[name][:, layer], nearer[START][:, layer])
            row = {"condition": name, "layer": layer, "nearer": share.value, **bounds(share)}
            row |= {"gain": gain.value, "gain_high": gain.high, "p": gain.p(0)}
            rows.append(row | {"n_items": len(items)})
        return pd.DataFrame(rows)

    def section(self, results: StoredResults) -> Section:
        table, alpha = results.layers, verdicts.alpha(results)

        def draw(ax: Axes, rows: pd.DataFrame) -> None:
            for series, (name, curve) in enumerate(rows.groupby("condition", sort=False)):
                drawing.curve(ax, curve, "layer", "nearer", series, str(name))
            ax.locator_params(axis="x", integer=True)
            ax.set(xlabel="Layer", ylabel="Nearer to own category", ylim=(-0.02, 1.02))

        def text_of(row: Any) -> str:
            return starred(row.nearer, row, row.p_holm < alpha and row.gain > 0, signed=False)

        text = (
            "Here the model reads the made-up word in its test sentences. At each layer, its "
            "state is compared with those of known words of each category in the very same place. "
            "Layer 0 is the input."
        )
        caption = "How often the word is nearer to its own category."
        star = " A star marks a reliable gain over 'untrained', after Holm's correction."
        grid = by_contrast("layers", caption + star, table, ["condition", "layer"], text_of, True)
        plot = Plot("layers", caption, draw, table)
        return Section("Layers", text, list(_findings(results, alpha)), [plot], [grid])


def _sentences(cell: Cell) -> list[Item]:
    contrast = cell.contrast
    rows = sorted((i for i in cell.items("test") if not i.probe), key=lambda i: digest(i.sentences))
    holding = (i for i in rows if contrast.word_of.get(i.category) in contrast.words_of_good(i))
    return [item for group in grouped(holding, "category").values() for item in group[:_ITEMS]]


def _nearer(cell: Cell, item: Item, words: np.ndarray) -> np.ndarray:
    """[runs, layers]. A known word is read by giving the novel word its vector."""
    assert cell.exemplars is not None
    known, word = cell.exemplars.choose(_EXEMPLARS), cell.contrast.categories.index(item.category)
    stand_ins = np.repeat(words[-1:], len(known.tokens), 0)
    stand_ins[:, word] = cell.vocabulary.vectors(known.tokens.tolist())
    states = cell.states(np.concatenate([stand_ins, words]), item, cell.names[word])
    groups = [np.flatnonzero(known.labels == label) for label in range(known.categories)]
    # About the exemplars' mean, which holds what the sentence gives to any word in that place.
    states = states - np.mean([states[group].mean(0) for group in groups], 0)
    states /= np.linalg.norm(states, axis=-1, keepdims=True).clip(min=1e-30)
    cosines = np.array([(states[len(stand_ins) :] * states[g].mean(0)).sum(-1) for g in groups])
    return 1.0 * (cosines.argmax(0) == word)


def _findings(results: StoredResults, alpha: float) -> Iterator[Finding]:
    table = results.layers
    trained = table[table["condition"] == MAIN]
    sure = (trained["p_holm"] < alpha) & (trained["gain"] > 0)
    holds = sure.groupby(trained["contrast"]).any()
    most = trained.groupby("contrast")["gain_high"].max()
    means = table.groupby(["condition", "layer"])["nearer"].mean()
    last = table["layer"].max()
    yield Finding(
        "Inside the model, does learning make the word look like its category?",
        verdicts.verdict(results, judge(holds, most, SMALLEST["accuracy"]))
        + f" The gain is reliable at {sure.sum()} of the {len(sure)} layers that were tested. The "
        f"trained word is nearer to its own category in {number(means[MAIN, 0])} of cases at "
        f"the input and {number(means[MAIN, last])} at the last layer, against "
        f"{number(means[START, 0])} and {number(means[START, last])} before training.",
    )
