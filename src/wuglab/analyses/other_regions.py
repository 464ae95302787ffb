"""How much the regions' accuracy rests on the word list and on the number of dimensions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.other_exposures_report import widest_range
from wuglab.analyses.verdicts import INTERVAL, accuracy_row
from wuglab.inference.units import Unit
from wuglab.plane.exemplars import FEWEST, Exemplars
from wuglab.plane.space import Space, fit_space
from wuglab.report import drawing
from wuglab.report.numbers import accuracy_cell
from wuglab.report.sections import Finding, Plot, Section, by_contrast
from wuglab.seeding import named_rng
from wuglab.words import OUTPUT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

SIZES = (10, 25, 50, 100, 250, 500)
RANDOM_LISTS = 5


@dataclass(frozen=True)
class OtherRegions(Analysis):
    """We also fitted the regions to other lists of exemplars, and in more dimensions."""

    columns = {
        "robustness_exemplars": f"order forms exemplars {INTERVAL}",
        "robustness_dimensions": f"dimensions {INTERVAL}",
    }

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls() if settings.robustness else None

    def applies(self, cell: "Cell") -> bool:
        on_slot_path = cell.scorer.shortcuts and all(
            map(cell.rules.hides_words, cell.items("test"))
        )
        return (
            on_slot_path and cell.pool is not None and any(i.is_judged for i in cell.items("test"))
        )

    def tables(self, cell: "Cell") -> Tables:
        return {
            "robustness_exemplars": pd.DataFrame(list(_by_exemplars(cell))),
            "robustness_dimensions": pd.DataFrame(list(_by_dimensions(cell))),
        }

    def section(self, results: "Results") -> Section | None:
        if not results.has("robustness_dimensions"):
            return None
        lists, dims = (
            results.robustness_exemplars,
            results.robustness_dimensions.sort_values("dimensions", kind="stable"),
        )

        def by_list(ax: "Axes", rows: pd.DataFrame) -> None:
            for series, (names, own) in enumerate(rows.groupby(["forms", "order"])):
                drawing.curve(ax, own, "exemplars", "accuracy", series, " ".join(names[::-1]))
            drawing.log_axis(ax, list(rows["exemplars"]))
            ax.set(xlabel="Exemplars per category", ylabel="Region accuracy")

        def by_dims(ax: "Axes", rows: pd.DataFrame) -> None:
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
        grids = [
            by_contrast(
                "robustness_exemplars",
                captions[0],
                lists.sort_values(keys),
                keys,
                accuracy_cell,
                True,
            ),
            by_contrast(
                "robustness_dimensions", captions[1], dims, ["dimensions"], accuracy_cell, True
            ),
        ]
        finding = Finding(
            "How much rests on the word list?",
            widest_range(lists, "other known words, region accuracy"),
        )
        return Section("Other word lists", "", [finding], plots, grids)


def _space(cell: "Cell", exemplars: Exemplars, dims: int | None) -> Space:
    """Both analyses run on the slot path, where the output side alone is ever read."""
    points = cell.model.vocabulary.vectors(exemplars.tokens.tolist())[:, OUTPUT]
    return fit_space(points, exemplars.labels, dims)


def _correct(cell: "Cell", space: Space, dims: int, stream: str) -> np.ndarray:
    rngs = [named_rng("region", cell.contrast.name, stream, seed) for seed in cell.seeds]
    stack = cell.words("region").stacked()
    stack[:, : len(space.centroids), OUTPUT] = space.draw(rngs, dims)[0]
    return cell.test(stack).correct


def _by_exemplars(cell: "Cell") -> Iterator[dict[str, Any]]:
    """A random list is itself a draw, so there the interval is over lists, not seeds."""
    assert cell.pool is not None
    dims = cell.settings.region_dims

    def correct(chosen: Exemplars, stream: str) -> np.ndarray:
        return _correct(cell, _space(cell, chosen, dims), dims, stream)

    for forms in ("forms", "lemmas"):
        pool = cell.pool.with_forms(forms)
        sizes = sorted({min(size, int(pool.counts.min())) for size in SIZES})
        for order, size in product(("frequent", "random"), [s for s in sizes if s >= FEWEST]):
            runs = None if order == "frequent" else [Unit("word lists", np.arange(RANDOM_LISTS))]
            if order == "frequent":
                found = correct(pool.choose(size), cell.model.vocabulary.sides[OUTPUT])
            else:
                streams = [f"{forms} {size} {number}" for number in range(RANDOM_LISTS)]
                lists = (
                    pool.choose(size, named_rng("list", cell.contrast.name, s)) for s in streams
                )
                found = np.array(
                    [correct(*pair).mean(0) for pair in zip(lists, streams, strict=True)]
                )
            row = {"order": order, "forms": forms, "exemplars": size}
            yield row | accuracy_row(cell.estimator.accuracy(found, runs), len(found))


def _by_dimensions(cell: "Cell") -> Iterator[dict[str, Any]]:
    assert cell.exemplars is not None
    space, side = _space(cell, cell.exemplars, None), cell.model.vocabulary.sides[OUTPUT]
    full = len(space.mean)
    for dims in [*(2**n for n in range(full.bit_length()) if 2**n < len(space.axes)), full]:
        correct = _correct(cell, space, dims, side)
        yield {"dimensions": dims, **accuracy_row(cell.estimator.accuracy(correct), len(correct))}
