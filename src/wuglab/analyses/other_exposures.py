"""Exposures as a sample: what others like the study's own would teach, and more of them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses import retraining
from wuglab.contract import (
    FREQUENCY,
    REPETITION,
    Analysis,
    Cell,
    StoredResults,
    Tables,
    by_repetition,
    claims,
    drawing,
    verdicts,
)
from wuglab.contract.claims import INTERVAL
from wuglab.contract.numbers import OUTCOMES, listed, number, span, widest_range
from wuglab.contract.piece import Unused, Work, setting
from wuglab.contract.run import MAIN, START, Run
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast
from wuglab.contract.statistics import (
    NOT_SHOWN,
    RANGES,
    STARTS,
    Estimand,
    Estimate,
    Unit,
    gain_range,
    numbered,
)
from wuglab.contract.study import NOWHERE, Pool, Problem, Study, exposure_pools

_Rows = dict[str, list[dict[str, Any]]]
_FEWEST_RUNS = 8  # For each number of exposures.


class OtherExposures(Analysis):
    """Trains again on other exposures from the study's pool. Two defaults are for the two paths.

    Args:
        name: With a name of its own, it runs beside the usual one, and its tables begin with it.
        sets: How many sets of other exposures. Default: 100; 8.
        seeds: For each set. Default: 3; 1.
        counts: The numbers of exposures for a learning curve. Default: 1, 2, 4, 8, 16; none.
    """

    sets: int = setting(key="exposure_sets")
    seeds: int = setting(key="exposure_seeds")
    counts: tuple[int, ...] = setting(key="exposure_counts")

    switched_on_by = ("robustness",)
    columns = {
        "other_exposures": f"baseline outcome mean mean_low mean_high n_sets {claims.TESTED} "
        f"{claims.UNCERTAINTY} margin_low",
        "robustness_exposures": "set category item sentence accuracy n_seeds outcome mean",
        "robustness_counts": f"exposures {INTERVAL} outcome mean n_sets",
        "exposure_trend": f"outcome {claims.TESTED} {claims.UNCERTAINTY}",
    }
    families = {"other_exposures": ("baseline",), "exposure_trend": ()}
    needs = (
        "So the results are about these exposures alone. For others, each word needs "
        "spare or dev sentences, and a start that is not made from its exposures."
    )

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        is_cheap = run.path == "slot"
        yield "sets", 100 if is_cheap else 8
        yield "seeds", 3 if is_cheap else 1
        yield "counts", (1, 2, 4, 8, 16) if is_cheap else ()

    def is_wanted(self, run: Run) -> bool:
        return super().is_wanted(run) and not run.settings.asks_for_a_preference

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        if run.settings.asks_for_a_preference:
            keys = "exposure_sets exposure_seeds exposure_counts"
            yield Unused(keys, "a preference has no better and worse. Sample exposures as learners")

    def left_out(self, run: Run) -> Iterator[str]:
        if self.is_wanted(run) and not self.counts:
            yield "the curve over numbers of exposures. Add it with --set exposure_counts=1,4,16."

    def model_work(self, cell: Cell) -> Iterator[Work]:
        runs, curve = self.sets * self.seeds, max(len(cell.seeds), _FEWEST_RUNS)
        passes = cell.conditions[MAIN].training_protocol.usual_passes
        yield Work("train", passes * (runs + curve * sum(self.counts)))
        yield Work("test", runs + curve * len(self.counts))

    def methods_in(self, results: StoredResults) -> str:
        sets, sizes = (
            span(results.other_exposures["n_sets"]),
            results.robustness_counts["exposures"],
        )
        rate = (
            " at the rate most often chosen"
            if len(results.manifest["settings"]["rates"]) > 1
            else ""
        )
        text = (
            f"To generalise over exposures, we trained again{rate} on {sets} other sets of them, "
            "each from starts of its own, and counted the exposures as a sample."
        )
        if len(sizes):
            text += f" We also trained on sets of {listed(sorted(sizes.unique()))} for each word."
        if any(contrast["n_dev"] for contrast in results.manifest["contrasts"]):
            text += " No dev item took part in selection while it was in use as an exposure."
        return text

    def check(self, study: Study) -> Iterator[Problem]:
        most = max(study.settings.exposure_counts or [0])
        for contrast in study.contrasts if most else ():
            held = min((len(pool.candidates) for pool in exposure_pools(contrast)), default=0)
            if held < most:
                text = f"exposure_counts asks for {most} exposures a word, and {contrast.name} has "
                yield Problem(NOWHERE, f"{text}a pool of {held}. Add spare rows, or ask for fewer.")

    def applies(self, cell: Cell) -> bool:
        return not cell.conditions[START].uses_conditions and bool(exposure_pools(cell.contrast))

    def tables(self, cell: Cell) -> Tables:
        pools = exposure_pools(cell.contrast)
        tables = self._like_the_studys(cell, pools) | self._by_count(cell, pools)
        return {name: pd.DataFrame(rows) for name, rows in tables.items()}

    def _like_the_studys(self, cell: Cell, pools: Sequence[Pool]) -> _Rows:
        estimator, measures = cell.estimator, cell.estimator.rows.measures
        measure, seeds = measures[0], min(self.seeds, len(cell.seeds))
        draw = retraining.like_the_studys(cell, pools, self.sets)
        scores, as_frequent = retraining.retrained(cell, draw.sets, seeds, measures[:2])
        runs, start = draw.units(), _start(cell)
        gain = partial(_gain, cell, scores[measure], start[measure], measure, runs)
        gains = {START: gain()}
        if as_frequent:
            gains[FREQUENCY] = gain(as_frequent[measure])
        tests = (np.mean(start["margin"], 0), cell.contrast, cell.items("test"))
        by_set = zip(scores[measure][:, None], draw.sets, strict=True)
        repeated = np.concatenate([by_repetition(own, *tests, rows, False) for own, rows in by_set])
        if not (is_usual := np.isnan(repeated)).all():
            usual = as_frequent.get(measure, start[measure].mean(0))
            gains[REPETITION] = gain(np.where(is_usual, usual, repeated))
        mean = estimator.mean(scores[measure], RANGES[measure], runs=runs)
        row: dict[str, Any] = {"outcome": claims.outcome_of(measure), "margin_low": np.nan}
        row["n_sets"] = len(draw.sets)
        row |= {"mean": mean.value, "mean_low": mean.low, "mean_high": mean.high}
        if "margin" in scores:
            margins = _gain(cell, scores["margin"], start["margin"], "margin", runs)
            gains[START] = claims.with_margins(gains[START], margins)
            row["margin_low"] = margins.low
        smallest = claims.smallest_effect(measure, cell.settings.per_token)
        means = estimator.by_run(scores[measure], RANGES[measure])
        tested = [row | {"baseline": n} | claims.claim_row(gains[n], smallest) for n in gains]
        sentences = [
            {"set": place, "category": item.category, "item": item.number, "n_seeds": seeds}
            | {"sentence": item.sentence, **_mean_row(measure, means[place])}
            for place, items in enumerate(draw.sets)
            for item in items
        ]
        return {"other_exposures": tested, "robustness_exposures": sentences}

    def _by_count(self, cell: Cell, pools: Sequence[Pool]) -> _Rows:
        estimator, measure = cell.estimator, cell.estimator.rows.measures[0]
        counts = [n for n in self.counts if n <= min(len(pool.candidates) for pool in pools)]
        runs, rows, gains, blocks = max(len(cell.seeds), _FEWEST_RUNS), [], [], []
        for count in counts:
            draw = retraining.of_size(cell, pools, count, runs)
            scores, as_frequent = retraining.retrained(cell, draw.sets, 1, [measure])
            mean = estimator.mean(scores[measure], RANGES[measure], runs=draw.units()[:1])
            row = {"exposures": count, "n_seeds": runs, "n_sets": len(set(draw.blocks[:, 0]))}
            rows.append(row | _mean_row(measure, mean.value) | claims.bounds(mean))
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
        trend = {"outcome": claims.outcome_of(measure)} | claims.claim_row(slope, smallest)
        return {"robustness_counts": rows, "exposure_trend": [trend]}

    def section(self, results: StoredResults) -> Section:
        return exposures_section(results)


def _mean_row(measure: str, value: float) -> dict[str, Any]:
    accuracy = value if measure == "correct" else np.nan
    return {"accuracy": accuracy, "outcome": claims.outcome_of(measure), "mean": value}


def _start(cell: Cell) -> dict[str, np.ndarray]:
    outcome = cell.outcome(START)
    return vars(outcome) | cell.baselines().counterbalanced(outcome)


def _gain(
    cell: Cell,
    values: np.ndarray,
    start: np.ndarray,
    measure: str,
    runs: Sequence[Unit],
    baseline: np.ndarray | None = None,
) -> Estimate:
    """Over the mean of the run's own starts, or a baseline that was made from them. They are other
    starts than the sets had, so their doubt is added."""
    baseline = start.mean(0, keepdims=True) if baseline is None else baseline
    gain = cell.estimator.mean(values - baseline, gain_range(measure, baseline), runs=runs)
    if np.nanmax(start) - np.nanmin(start) < 1e-6:  # It is counterbalanced.
        return gain
    return gain.with_doubt_of(cell.estimator.mean(start, RANGES[measure]), STARTS)


def exposures_section(results: StoredResults) -> Section:
    table, counts = results.robustness_exposures, results.robustness_counts
    outcome = table["outcome"].iloc[0]
    label = verdicts.outcome_label(outcome, results)
    trained = results.summary.query(f"condition == '{MAIN}'").set_index("contrast")["accuracy"]

    def spread(ax: Axes, rows: pd.DataFrame) -> None:
        bins: Any = np.linspace(0, 1, 41).tolist() if outcome == "accuracy" else 20
        ax.hist(rows["mean"], bins, color="C0", histtype="stepfilled")
        ax.set(xlabel=label, ylabel="Sets of other exposures")
        if outcome == "accuracy":
            ax.axvline(trained[rows["contrast"].iloc[0]], c="C1", label="the study's own exposures")
            drawing.accuracy_axis(ax)

    def by_count(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.curve(ax, rows, "exposures", "mean")
        drawing.log_axis(ax, list(rows["exposures"]))
        ax.set(xlabel="Exposures per word", ylabel=label)

    sets = table.drop_duplicates(["contrast", "set"])
    captions = (
        f"{label} after training on other exposures.",
        f"{label} by the number of exposures per word.",
    )
    plots = [Plot("robustness_exposures", captions[0], spread, sets, height=1.1)]
    grids = [_extremes(table, label.lower())]
    if len(counts):
        plots.insert(0, Plot("robustness_counts", captions[1], by_count, counts, height=1.2))
        grids.append(by_contrast(plots[0].name, captions[1], counts, ["exposures"], "mean", True))
    spans = widest_range(table, f"other exposures, the trained words' {label.lower()}", "mean")
    findings = [Finding("How much rests on the exposures?", spans), *trend_finding(results)]
    return Section("Other exposures", "", findings, plots, grids)


def trend_finding(results: StoredResults) -> Iterator[Finding]:
    if not results.has("exposure_trend"):
        return
    slopes, counts = verdicts.judged(results, results.exposure_trend), results.robustness_counts
    first: Any = next(slopes.itertuples())
    means = counts.groupby("exposures")["mean"].mean()
    curve = ", ".join(f"{number(mean)} with {count}" for count, mean in means.items())
    answer = (
        f"{verdicts.verdict(results, slopes['verdict'])} {OUTCOMES[first.outcome]} is {curve}. "
        f"Each doubling adds {verdicts.effect(results, slopes, digits=3)} beyond what frequency "
        f"gives, which is {verdicts.reliable_in(slopes['holds'])}."
    )
    if (slopes["verdict"] == NOT_SHOWN).all():
        answer += verdicts.what_would_settle(first)
    yield Finding("Do more exposures help?", answer)


def _extremes(table: pd.DataFrame, outcome: str) -> Grid:
    rows = []
    for contrast, sets in table.groupby("contrast", sort=False):
        scores = sets.groupby("set")["mean"].first()
        ends = {"best": scores.idxmax(), "worst": scores.idxmin()}
        for name, place in ends.items() if scores.nunique() > 1 else ():
            labels = [str(contrast), f"{name} of {len(scores)}"]
            for r in sets[sets["set"] == place][:4].itertuples():
                rows.append([*labels, r.category, r.sentence, number(scores[place])])
    caption = f"The other exposures with the highest and the lowest test {outcome}."
    header = ["contrast", "set", "category", "sentence", outcome]
    return Grid("robustness_exposures", caption, header, rows, labels=4, folded=True)
