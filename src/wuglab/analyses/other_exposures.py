"""Exposures as a sample: what others like the study's own would teach, and more of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses import claims
from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.other_exposures_report import exposures_section
from wuglab.analyses.verdicts import INTERVAL
from wuglab.errors import NOWHERE, Problem
from wuglab.experiment.estimator import RANGES, Estimand, gain_range
from wuglab.inference.estimate import STARTS, Estimate
from wuglab.inference.units import Unit, numbered
from wuglab.report.sections import Section
from wuglab.study.pools import Pool, exposure_pools

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.design import Study
    from wuglab.study.settings import Resolved

_FEWEST_RUNS = 8  # For each number of exposures.


@dataclass(frozen=True)
class OtherExposures(Analysis):
    sets: int = 100
    seeds: int = 3
    counts: tuple[int, ...] = ()

    columns = {
        "other_exposures": f"baseline outcome mean mean_low mean_high n_sets {claims.TESTED} "
        f"{claims.DOUBT} margin_low",
        "robustness_exposures": "set category item sentence accuracy n_seeds outcome mean",
        "robustness_counts": f"exposures {INTERVAL} outcome mean n_sets",
        "exposure_trend": f"outcome {claims.TESTED} {claims.DOUBT}",
    }
    families = {"other_exposures": ("baseline",), "exposure_trend": ()}
    needs = (
        "So the results are about these exposures alone. For others, each word needs "
        "spare or dev sentences, and a start that is not made from its exposures."
    )

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        s = settings
        return cls(s.exposure_sets, s.exposure_seeds, s.exposure_counts) if s.robustness else None

    def methods(self) -> str:
        curve = ", and on sets of other sizes" * bool(self.counts)
        return (
            f"To generalise over exposures we trained again on up to {self.sets} other sets of them"
            f"{curve}, each from starts of its own and at the rate most often chosen, and counted "
            "the exposures as a sample. A dev item in use as an exposure took no part in selection."
        )

    def check(self, study: "Study") -> Iterator[Problem]:
        most = max(study.settings.exposure_counts or [0])
        for contrast in study.contrasts if most else ():
            held = min((len(pool.candidates) for pool in exposure_pools(contrast)), default=0)
            if held < most:
                text = f"exposure_counts asks for {most} exposures a word, and {contrast.name} has "
                yield Problem(NOWHERE, f"{text}a pool of {held}. Add spare rows, or ask for fewer.")

    def applies(self, cell: "Cell") -> bool:
        return cell.settings.init != "analogy" and bool(exposure_pools(cell.contrast))

    def tables(self, cell: "Cell") -> Tables:
        pools = exposure_pools(cell.contrast)
        found = self._like_the_studys(cell, pools) | self._by_count(cell, pools)
        return {name: pd.DataFrame(rows) for name, rows in found.items()}

    def _like_the_studys(
        self, cell: "Cell", pools: Sequence[Pool]
    ) -> dict[str, list[dict[str, Any]]]:
        from wuglab.experiment import retraining

        estimator, measures = cell.estimator, cell.estimator.rows.measures
        measure, seeds = measures[0], min(self.seeds, len(cell.seeds))
        draw = retraining.like_the_studys(cell, pools, self.sets)
        scores, as_frequent = retraining.retrained(cell, draw.sets, seeds, measures[:2])
        runs, start = draw.units(), _start(cell)
        gains = {"untrained": _gain(cell, scores[measure], start[measure], measure, runs)}
        if as_frequent:
            gains[claims.FREQUENCY] = _gain(
                cell, scores[measure], start[measure], measure, runs, as_frequent[measure]
            )
        mean = estimator.mean(scores[measure], RANGES[measure], runs=runs)
        row: dict[str, Any] = {"outcome": claims.outcome_of(measure), "margin_low": np.nan}
        row["n_sets"] = len(draw.sets)
        row |= {"mean": mean.value, "mean_low": mean.low, "mean_high": mean.high}
        if "margin" in scores:
            margins = _gain(cell, scores["margin"], start["margin"], "margin", runs)
            gains["untrained"] = claims.with_margins(gains["untrained"], margins)
            row["margin_low"] = margins.low
        smallest = claims.smallest_effect(measure, cell.settings.per_token)
        by_set = estimator.by_run(scores[measure], RANGES[measure])
        return {
            "other_exposures": [
                row | {"baseline": name} | claims.tested(gain) | claims.doubt(gain, smallest, 1)
                for name, gain in gains.items()
            ],
            "robustness_exposures": [
                {"set": place, "category": item.category, "item": item.number}
                | {"sentence": item.sentence, "n_seeds": seeds}
                | _mean_row(measure, by_set[place])
                for place, items in enumerate(draw.sets)
                for item in items
            ],
        }

    def _by_count(self, cell: "Cell", pools: Sequence[Pool]) -> dict[str, list[dict[str, Any]]]:
        from wuglab.experiment import retraining

        estimator, measure = cell.estimator, cell.estimator.rows.measures[0]
        counts = [n for n in self.counts if n <= min(len(pool.candidates) for pool in pools)]
        runs, rows, gains, blocks = max(len(cell.seeds), _FEWEST_RUNS), [], [], []
        for count in counts:
            draw = retraining.of_size(cell, pools, count, runs)
            scores, as_frequent = retraining.retrained(cell, draw.sets, 1, [measure])
            found = estimator.mean(scores[measure], RANGES[measure], runs=draw.units()[:1])
            row = {"exposures": count, "n_seeds": runs, "n_sets": len(set(draw.blocks[:, 0]))}
            rows.append(row | _mean_row(measure, found.value) | claims.bounds(found))
            gains.append(scores[measure] - as_frequent.get(measure, 0))
            blocks.append(draw.blocks[:, 0])
        if len(counts) < 2:
            return {"robustness_counts": rows}
        doublings = np.log2(np.repeat(counts, runs))
        sets = Unit(retraining.SETS, numbered(doublings, np.concatenate(blocks)))
        scored, strata = np.flatnonzero(~np.isnan(gains[0][0])), estimator.strata(RANGES[measure])
        line = Estimand(estimator, scored, strata, x=doublings[:, None])
        scale = gain_range(measure, as_frequent[measure]) if as_frequent else RANGES[measure]
        slope = line.estimate(np.concatenate(gains), scale, [sets])
        smallest = claims.smallest_effect(measure, cell.settings.per_token) / np.ptp(doublings)
        trend = {"outcome": claims.outcome_of(measure)} | claims.tested(slope)
        return {
            "robustness_counts": rows,
            "exposure_trend": [trend | claims.doubt(slope, smallest, 1)],
        }

    def section(self, results: "Results") -> Section | None:
        return exposures_section(results) if results.has("robustness_exposures") else None


def _mean_row(measure: str, value: float) -> dict[str, Any]:
    accuracy = value if measure == "correct" else np.nan
    return {"accuracy": accuracy, "outcome": claims.outcome_of(measure), "mean": value}


def _start(cell: "Cell") -> dict[str, np.ndarray]:
    outcome = cell.outcome("untrained")
    return vars(outcome) | cell.baselines.counterbalanced(outcome)


def _gain(
    cell: "Cell",
    values: np.ndarray,
    start: np.ndarray,
    measure: str,
    runs: Sequence[Unit],
    baseline: np.ndarray | None = None,
) -> Estimate:
    """Over the mean of the run's own starts, or a baseline that was made from them. They are other
    starts than the sets had, so their doubt is added."""
    baseline = start.mean(0, keepdims=True) if baseline is None else baseline
    found = cell.estimator.mean(values - baseline, gain_range(measure, baseline), runs=runs)
    if np.nanmax(start) - np.nanmin(start) < 1e-6:  # It is counterbalanced.
        return found
    return found.with_doubt_of(cell.estimator.mean(start, RANGES[measure]), STARTS)
