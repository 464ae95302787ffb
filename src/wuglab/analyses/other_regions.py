"""How much the regions' accuracy rests on the word list and on the number of dimensions."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import Analysis, Cell, StoredResults, Tables, drawing
from wuglab.contract.claims import INTERVAL, accuracy_row
from wuglab.contract.numbers import widest_range
from wuglab.contract.sections import Axes, Finding, Plot, Section, by_contrast
from wuglab.contract.statistics import Unit
from wuglab.contract.vectors import FEWEST, OUTPUT, Exemplars, Space, fit_space, named_rng

SIZES = (10, 25, 50, 100, 250, 500)
RANDOM_LISTS = 5


class OtherRegions(Analysis):
    """We also fitted the regions to other lists of exemplars, and in more dimensions."""

    uses_conditions = ("region",)
    switched_on_by = ("robustness",)
    columns = {
        "robustness_exemplars": f"order forms exemplars {INTERVAL}",
        "robustness_dimensions": f"dimensions {INTERVAL}",
    }

    def applies(self, cell: Cell) -> bool:
        return cell.hides_words("test") and any(item.is_judged for item in cell.items("test"))

    def tables(self, cell: Cell) -> Tables:
        return {
            "robustness_exemplars": pd.DataFrame(list(_by_exemplars(cell))),
            "robustness_dimensions": pd.DataFrame(list(_by_dimensions(cell))),
        }

    def section(self, results: StoredResults) -> Section:
        lists = results.robustness_exemplars
        dims = results.robustness_dimensions.sort_values("dimensions", kind="stable")

        def by_list(ax: Axes, rows: pd.DataFrame) -> None:
            for series, (names, curve) in enumerate(rows.groupby(["forms", "order"])):
                drawing.curve(ax, curve, "exemplars", "accuracy", series, " ".join(names[::-1]))
            drawing.log_axis(ax, list(rows["exemplars"]))
            ax.set(xlabel="Exemplars per category", ylabel="Region accuracy")

        def by_dims(ax: Axes, rows: pd.DataFrame) -> None:
            drawing.curve(ax, rows, "dimensions", "accuracy")
            drawing.log_axis(ax, list(rows["dimensions"]))
            ax.set(xlabel="Dimensions of the region", ylabel="Region accuracy")

        captions = (
            "Region accuracy by the choice of exemplars and their number per category.",
            "Region accuracy by the number of dimensions, up to the full space.",
        )
        keys = ["order", "forms", "exemplars"]
        plots = [
            Plot("robustness_exemplars", captions[0], by_list, lists, height=1.2),
            Plot("robustness_dimensions", captions[1], by_dims, dims, height=1.2),
        ]
        ordered = lists.sort_values(keys)
        grids = [by_contrast(plots[0].name, captions[0], ordered, keys, folded=True)]
        grids.append(by_contrast(plots[1].name, captions[1], dims, ["dimensions"], folded=True))
        spans = widest_range(lists, "other lists of exemplars, the accuracy of 'region'")
        finding = Finding("How much rests on the word list?", spans)
        return Section("Other word lists", "", [finding], plots, grids)


def _space(cell: Cell, exemplars: Exemplars, dims: int | None) -> Space:
    """Both analyses run on the slot path, where the output side alone is ever read."""
    points = cell.vocabulary.vectors(exemplars.tokens.tolist())[:, OUTPUT]
    return fit_space(points, exemplars.labels, dims)


def _correct(cell: Cell, space: Space, dims: int, stream: str) -> np.ndarray:
    rngs = [named_rng("region", cell.contrast.name, stream, seed) for seed in cell.seeds]
    stack = cell.words(OtherRegions.uses_conditions[0]).stacked()
    stack[:, : len(space.centroids), OUTPUT] = space.draw(rngs, dims)[0]
    return cell.test(stack).correct


def _by_exemplars(cell: Cell) -> Iterator[dict[str, Any]]:
    """A random list is itself a draw, so there the interval is over lists, not seeds."""
    assert cell.all_exemplars is not None
    dims = cell.conditions[OtherRegions.uses_conditions[0]].dims

    def correct(chosen: Exemplars, stream: str) -> np.ndarray:
        return _correct(cell, _space(cell, chosen, dims), dims, stream)

    for forms in ("forms", "lemmas"):
        pool = cell.all_exemplars.with_forms(forms)
        sizes = sorted({min(size, int(pool.counts.min())) for size in SIZES})
        for order, size in product(("frequent", "random"), [s for s in sizes if s >= FEWEST]):
            runs = None if order == "frequent" else [Unit("word lists", np.arange(RANDOM_LISTS))]
            if order == "frequent":
                by_list = correct(pool.choose(size), cell.vocabulary.sides[OUTPUT])
            else:
                streams = [f"{forms} {size} {number}" for number in range(RANDOM_LISTS)]
                rngs = (named_rng("list", cell.contrast.name, stream) for stream in streams)
                lists = zip((pool.choose(size, rng) for rng in rngs), streams, strict=True)
                by_list = np.array([correct(*pair).mean(0) for pair in lists])
            row = {"order": order, "forms": forms, "exemplars": size}
            yield row | accuracy_row(cell.estimator.accuracy(by_list, runs), len(by_list))


def _by_dimensions(cell: Cell) -> Iterator[dict[str, Any]]:
    assert cell.exemplars is not None
    space, side = _space(cell, cell.exemplars, None), cell.vocabulary.sides[OUTPUT]
    full = len(space.mean)
    for dims in [*(2**n for n in range(full.bit_length()) if 2**n < len(space.axes)), full]:
        correct = _correct(cell, space, dims, side)
        yield {"dimensions": dims, **accuracy_row(cell.estimator.accuracy(correct), len(correct))}
