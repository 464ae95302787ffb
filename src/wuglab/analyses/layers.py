"""Where in the model a novel word comes to look like its category."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import verdicts
from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.claims import bounds
from wuglab.experiment.estimator import NOT_SAMPLED
from wuglab.inference.verdict import SMALLEST, judge
from wuglab.report import drawing
from wuglab.report.numbers import interval, number
from wuglab.report.sections import Finding, Plot, Section, by_contrast
from wuglab.seeding import digest
from wuglab.study.design import Item, grouped
from wuglab.study.markup import BLANK
from wuglab.words import Line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

_ITEMS, _EXEMPLARS, _SEEDS = 20, 10, 5  # The first two are per category.
_CONDITIONS = ("untrained", "trained", "analogy")


@dataclass(frozen=True)
class Layers(Analysis):
    """We put each novel word into up to 20 of its test sentences, and asked at each layer whether
    its state was nearer, by cosine, to those of 10 exemplars of its own category in the same
    sentence than to the other categories'."""

    columns = {"layers": "condition layer nearer ci_low ci_high gain p p_holm n_items gain_high"}
    families = {"layers": ("condition",)}
    needs = "They need exemplars, and test sentences that hold a category's word."

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls() if settings.layers else None

    def applies(self, cell: "Cell") -> bool:
        return cell.exemplars is not None and bool(_sentences(cell))

    def tables(self, cell: "Cell") -> Tables:
        items = _sentences(cell)
        stacks = {n: cell.words(n).stacked()[:_SEEDS] for n in _CONDITIONS if n in cell.conditions}
        words = np.concatenate(list(stacks.values()))
        read = {item.number: _nearer(cell, item, words) for item in items}
        unread = np.full_like(read[items[0].number], np.nan)
        # [runs, layers, test rows]
        found = np.stack([read.get(item.number, unread) for item in cell.items("test")], -1)
        ends = np.cumsum([len(stack) for stack in stacks.values()])
        nearer = dict(zip(stacks, np.split(found, ends[:-1]), strict=True))
        estimator, rows = cell.estimator, []
        for name, layer in ((name, layer) for name in nearer for layer in range(found.shape[1])):
            runs = None if cell.conditions[name].is_seeded else NOT_SAMPLED
            own = estimator.accuracy(nearer[name][:, layer], runs)
            gain = estimator.gain(nearer[name][:, layer], nearer["untrained"][:, layer])
            row = {"condition": name, "layer": layer, "nearer": own.value, **bounds(own)}
            row |= {"gain": gain.value, "gain_high": gain.high, "p": gain.p(0)}
            rows.append(row | {"n_items": len(items)})
        return pd.DataFrame(rows)

    def section(self, results: "Results") -> Section | None:
        if not results.has("layers"):
            return None
        table, alpha = results.layers, verdicts.alpha(results)

        def draw(ax: "Axes", rows: pd.DataFrame) -> None:
            for series, (name, own) in enumerate(rows.groupby("condition", sort=False)):
                drawing.curve(ax, own, "layer", "nearer", series, str(name))
            ax.locator_params(axis="x", integer=True)
            ax.set(xlabel="Layer", ylabel="Nearer to own category", ylim=(-0.02, 1.02))

        def cell(row: Any) -> str:
            return interval(row.nearer, row.ci_low, row.ci_high) + "*" * (
                row.p_holm < alpha and row.gain > 0
            )

        text = (
            "Here the model reads the made-up word in its test sentences. At each layer, its "
            "state is compared with those of known words of each category in the very same place. "
            "Layer 0 is the input."
        )
        caption = "How often the word is nearer to its own category."
        star = " A star marks a reliable gain over 'untrained', after Holm's correction."
        grid = by_contrast(
            "layers", caption + star, table, ["condition", "layer"], cell, folded=True
        )
        return Section(
            "Layers",
            text,
            list(_findings(results, alpha)),
            [Plot("layers", caption, draw, table)],
            [grid],
        )


def _sentences(cell: "Cell") -> list[Item]:
    word_of = cell.contrast.word_of
    holding = [
        item
        for item in sorted(cell.items("test"), key=lambda item: digest(item.sentences))
        if item.category in word_of and {BLANK, word_of[item.category].casefold()} & set(item.slots)
    ]
    return [item for own in grouped(holding, "category").values() for item in own[:_ITEMS]]


def _nearer(cell: "Cell", item: Item, words: np.ndarray) -> np.ndarray:
    """[runs, layers]. A known word is read by giving the novel word its vector."""
    from wuglab.scoring.inspection import layer_states

    assert cell.exemplars is not None
    known, own = cell.exemplars.choose(_EXEMPLARS), cell.contrast.categories.index(item.category)
    stand_ins = np.repeat(words[-1:], len(known.tokens), 0)
    stand_ins[:, own] = cell.model.vocabulary.vectors(known.tokens.tolist())
    ids = cell.builder.in_context(item, Line(item.sentence, item.category))[0].ids
    place = len(ids) - 1 - ids[::-1].index(~own)
    ids = ids[: place + 1] if cell.model.causal else ids
    vectors = cell.scorer.tensor(np.concatenate([stand_ins, words]))
    states = layer_states(cell.scorer, ids, [place], vectors)[:, 0].cpu().numpy()
    groups = [np.flatnonzero(known.labels == label) for label in range(known.categories)]
    # About the exemplars' mean, which holds what the sentence gives to any word in that place.
    states = states - np.mean([states[group].mean(0) for group in groups], 0)
    states /= np.linalg.norm(states, axis=-1, keepdims=True).clip(min=1e-30)
    cosines = np.array([(states[len(stand_ins) :] * states[g].mean(0)).sum(-1) for g in groups])
    return 1.0 * (cosines.argmax(0) == own)


def _findings(results: "Results", alpha: float) -> Iterator[Finding]:
    table = results.layers.reindex(columns=["contrast", *Layers.columns["layers"].split()])
    trained = table[table["condition"] == "trained"]
    sure = (trained["p_holm"] < alpha) & (trained["gain"] > 0)
    holds = sure.groupby(trained["contrast"]).any()
    most = trained.groupby("contrast")["gain_high"].max()
    means = table.groupby(["condition", "layer"])["nearer"].mean()
    last = table["layer"].max()
    yield Finding(
        "Inside the model, does learning make the word look like its category?",
        verdicts.verdict(results, judge(holds, most, SMALLEST["accuracy"]))
        + " Some layer gains reliably in "
        f"{verdicts.share_of(holds)}, and {sure.sum()} of {len(sure)} layers do in all. The "
        f"trained word is nearer to its own category in {number(means['trained', 0])} of cases at "
        f"the input and {number(means['trained', last])} at the last layer, against "
        f"{number(means['untrained', 0])} and {number(means['untrained', last])} before training.",
    )
