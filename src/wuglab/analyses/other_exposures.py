"""How much the trained words' accuracy rests on which exposures they saw, and how many."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.verdicts import INTERVAL, accuracy_row
from wuglab.report import drawing
from wuglab.report.numbers import accuracy_cell, number
from wuglab.report.sections import Finding, Grid, Plot, Section, by_contrast
from wuglab.seeding import named_rng
from wuglab.study.design import Contrast, Item, grouped
from wuglab.study.markup import fingerprint

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

COUNTS = (1, 2, 4, 8, 16)
_VECTORS_AT_ONCE = 200  # Few enough for the optimiser's tensors to stay in the processor's cache.
_SCORES_AT_ONCE = 2**22


@dataclass(frozen=True)
class OtherExposures(Analysis):
    sets: int = 100
    seeds: int = 3

    columns = {
        "robustness_exposures": "set category item sentence accuracy n_seeds",
        "robustness_counts": f"exposures {INTERVAL}",
    }
    needs = "They need spare or dev sentences in each category, and tests with an accuracy."

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls(settings.exposure_sets, settings.exposure_seeds) if settings.robustness else None

    def methods(self) -> str:
        return (
            f"For robustness we trained again on up to {self.sets} other sets of exposures, and on "
            "1 to 16 exposures a word. A dev item in use as an exposure took no part in selection."
        )

    def applies(self, cell: "Cell") -> bool:
        judged = any(item.is_judged for item in cell.items("test"))
        return (
            judged and cell.contrast.one_word_each and all(exposure_pools(cell.contrast, self.sets))
        )

    def tables(self, cell: "Cell") -> Tables:
        pools = exposure_pools(cell.contrast, self.sets)
        return {
            "robustness_exposures": pd.DataFrame(list(self._by_sentence(cell, pools))),
            "robustness_counts": pd.DataFrame(list(_by_count(cell, pools))),
        }

    def _by_sentence(self, cell: "Cell", pools: list[list[Item]]) -> Iterator[dict[str, Any]]:
        """Distinct sets of one exposure per category, which use each sentence about equally."""
        rng = named_rng("exposure sets", cell.contrast.name)
        wanted = min(self.sets, math.prod(map(len, pools)))
        chosen: dict[tuple[int, ...], None] = {}
        while len(chosen) < wanted:
            columns = [np.resize(rng.permutation(len(pool)), wanted) for pool in pools]
            chosen |= dict.fromkeys(zip(*columns, strict=True))
        sets = [
            [pool[n] for pool, n in zip(pools, row, strict=True)] for row in list(chosen)[:wanted]
        ]
        seeds = min(self.seeds, len(cell.seeds))
        runs = [(own, place) for own in sets for place in range(seeds)]
        by_run = np.concatenate(
            [cell.estimator.by_seed(correct) for correct in _retrained(cell, runs)]
        )
        for place, (own, accuracy) in enumerate(
            zip(sets, by_run.reshape(-1, seeds).mean(1), strict=True)
        ):
            for item in own:
                row = {
                    "set": place,
                    "category": item.category,
                    "item": item.number,
                    "sentence": item.sentence,
                }
                yield row | {"accuracy": accuracy, "n_seeds": seeds}

    def section(self, results: "Results") -> Section | None:
        if not results.has("robustness_exposures"):
            return None
        table, counts = results.robustness_exposures, results.robustness_counts
        own = results.summary.query("condition == 'trained'").set_index("contrast")["accuracy"]

        def spread(ax: "Axes", rows: pd.DataFrame) -> None:
            ax.hist(
                rows["accuracy"], np.linspace(0, 1, 41).tolist(), color="C0", histtype="stepfilled"
            )
            ax.axvline(own[rows["contrast"].iloc[0]], color="C1", label="the study's own exposures")
            drawing.accuracy_axis(ax)
            ax.set_ylabel("Sets of other exposures")

        def by_count(ax: "Axes", rows: pd.DataFrame) -> None:
            drawing.curve(ax, rows, "exposures", "accuracy")
            drawing.log_axis(ax, list(rows["exposures"]))
            ax.set(xlabel="Exposures per word", ylabel="Accuracy")

        captions = (
            "Accuracy after training on other exposures.",
            "Trained accuracy by the number of exposures per word.",
        )
        plots = [
            Plot(
                "robustness_exposures",
                captions[0],
                spread,
                table.drop_duplicates(["contrast", "set"]),
                height=1.1,
            ),
            Plot("robustness_counts", captions[1], by_count, counts, height=1.2),
        ]
        grids = [
            _extremes(table),
            by_contrast(
                "robustness_counts", captions[1], counts, ["exposures"], accuracy_cell, True
            ),
        ]
        finding = Finding(
            "How much rests on the exposures?", widest_range(table, "other exposures, trained")
        )
        return Section("Other exposures", "", [finding], plots, grids)


def exposure_pools(contrast: Contrast, sets: int) -> list[list[Item]]:
    """Each category's other exposures: its spares, with its dev items if the spares are few."""
    in_use = {fingerprint(item.sentence) for item in contrast.split("train")}

    def pools(items: list[Item]) -> list[list[Item]]:
        distinct = {(i.category, fingerprint(i.sentence)): i for i in items if not i.unacceptable}
        ordered = grouped(
            (distinct[key] for key in sorted(distinct) if key[1] not in in_use), "category"
        )
        return [ordered.get(category, []) for category in contrast.categories]

    spares = pools(contrast.split("spare"))
    if min(map(len, spares)) >= max(COUNTS) and math.prod(map(len, spares)) >= sets:
        return spares
    return pools(contrast.split("dev") + contrast.split("spare"))


def _by_count(cell: "Cell", pools: list[list[Item]]) -> Iterator[dict[str, Any]]:
    """Each seed draws its own exposures, and a larger number extends a smaller one."""
    drawn = []
    for seed in cell.seeds:
        rng = named_rng("exposure counts", cell.contrast.name, seed)
        drawn.append(
            [[pool[n] for n in rng.permutation(len(pool))[: max(COUNTS)]] for pool in pools]
        )
    for count in (count for count in COUNTS if count <= min(map(len, pools))):
        runs = [
            ([i for pool in own for i in pool[:count]], place) for place, own in enumerate(drawn)
        ]
        correct = np.concatenate(list(_retrained(cell, runs)))
        yield {"exposures": count, **accuracy_row(cell.estimator.accuracy(correct), len(correct))}


def _retrained(cell: "Cell", runs: Sequence[tuple[list[Item], int]]) -> Iterator[np.ndarray]:
    """Whether each run gets each test right, a few runs at a time. A run is its exposures and the
    place of its seed, and it is trained and selected as the study's own are."""
    from wuglab.conditions.trained import Starts
    from wuglab.scoring.testing import Sheet

    training: Any = cell.conditions["trained"]
    start = cell.words("untrained").stacked()
    dev_sentences = pd.Series(
        [fingerprint(item.sentence) for item in cell.items("dev")], dtype=object
    )
    width = len(cell.items("dev")) + len(cell.items("test"))
    size = max(1, min(_VECTORS_AT_ONCE // len(cell.names), _SCORES_AT_ONCE // width))
    for first in range(0, len(runs), size):
        sets, places = zip(*runs[first : first + size], strict=True)
        lessons = [
            Sheet(cell.contrast, [replace(i, kind="exposure", bad="") for i in own]) for own in sets
        ]
        taught = [dev_sentences.isin([fingerprint(item.sentence) for item in own]) for own in sets]
        starts = Starts(
            start[list(places)], [cell.seeds[place] for place in places], range(len(sets))
        )
        unseen = cell.dev_score and cell.dev_score.restricted(~np.array(taught))
        yield cell.test(training.learn(cell, starts, lessons, unseen).vectors).correct


def widest_range(table: pd.DataFrame, what: str) -> str:
    spans = table.groupby("contrast")["accuracy"].agg(["min", "max"])
    widest = (spans["max"] - spans["min"]).idxmax()
    low, high = spans.loc[widest]
    where = f" in {widest}, the widest range of any contrast" if len(spans) > 1 else ""
    return f"With {what} accuracy runs from {number(low)} to {number(high)}{where}."


def _extremes(table: pd.DataFrame) -> Grid:
    rows = []
    for contrast, own in table.groupby("contrast", sort=False):
        scores = own.groupby("set")["accuracy"].first()
        for name, place in (("best", scores.idxmax()), ("worst", scores.idxmin())):
            for r in own[own["set"] == place][:4].itertuples():
                rows.append(
                    [
                        str(contrast),
                        f"{name} of {len(scores)}",
                        r.category,
                        r.sentence,
                        number(scores[place]),
                    ]
                )
    caption = "The other exposures with the highest and the lowest test accuracy."
    header = ["contrast", "set", "category", "sentence", "accuracy"]
    return Grid("robustness_exposures", caption, header, rows, labels=4, folded=True)
