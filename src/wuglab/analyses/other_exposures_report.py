"""The findings, figures and tables of `other_exposures`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, StoredResults, drawing, verdicts
from wuglab.contract.numbers import OUTCOMES, number, widest_range
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast
from wuglab.contract.statistics import NOT_SHOWN


def exposures_section(results: StoredResults) -> Section:
    table, counts = results.robustness_exposures, results.robustness_counts
    outcome = table["outcome"].iloc[0]
    trained = results.summary.query(f"condition == '{MAIN}'").set_index("contrast")["accuracy"]

    def spread(ax: Axes, rows: pd.DataFrame) -> None:
        bins: Any = np.linspace(0, 1, 41).tolist() if outcome == "accuracy" else 20
        ax.hist(rows["mean"], bins, color="C0", histtype="stepfilled")
        ax.set(xlabel=OUTCOMES[outcome], ylabel="Sets of other exposures")
        if outcome == "accuracy":
            ax.axvline(
                trained[rows["contrast"].iloc[0]], color="C1", label="the study's own exposures"
            )
            drawing.accuracy_axis(ax)

    def by_count(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.curve(ax, rows, "exposures", "mean")
        drawing.log_axis(ax, list(rows["exposures"]))
        ax.set(xlabel="Exposures per word", ylabel=OUTCOMES[outcome])

    sets = table.drop_duplicates(["contrast", "set"])
    captions = (
        f"{OUTCOMES[outcome]} after training on other exposures.",
        f"{OUTCOMES[outcome]} by the number of exposures per word.",
    )
    plots = [Plot("robustness_exposures", captions[0], spread, sets, height=1.1)]
    grids = [_extremes(table, outcome)]
    if len(counts):
        plots.append(Plot("robustness_counts", captions[1], by_count, counts, height=1.2))
        grids.append(
            by_contrast("robustness_counts", captions[1], counts, ["exposures"], "mean", True)
        )
    spans = widest_range(table, f"other exposures, trained {outcome}", "mean")
    findings = [Finding("How much rests on the exposures?", spans), *trend_finding(results)]
    return Section("Other exposures", "", findings, plots, grids)


def trend_finding(results: StoredResults) -> Iterator[Finding]:
    if not results.has("exposure_trend"):
        return
    claims, counts = verdicts.judged(results, results.exposure_trend), results.robustness_counts
    first: Any = next(claims.itertuples())
    means = counts.groupby("exposures")["mean"].mean()
    curve = ", ".join(f"{number(mean)} with {count}" for count, mean in means.items())
    answer = (
        f"{verdicts.verdict(results, claims['verdict'])} {OUTCOMES[first.outcome]} is {curve}. "
        f"Each doubling adds {verdicts.effect(results, claims, digits=3)} beyond what frequency "
        f"gives, which is reliable in {verdicts.share_of(claims['holds'])}."
    )
    if (claims["verdict"] == NOT_SHOWN).all():
        answer += verdicts.what_would_settle(first)
    yield Finding("Do more exposures help?", answer)


def _extremes(table: pd.DataFrame, outcome: str) -> Grid:
    rows = []
    for contrast, sets in table.groupby("contrast", sort=False):
        scores = sets.groupby("set")["mean"].first()
        for name, place in (("best", scores.idxmax()), ("worst", scores.idxmin())):
            labels = [str(contrast), f"{name} of {len(scores)}"]
            for r in sets[sets["set"] == place][:4].itertuples():
                rows.append([*labels, r.category, r.sentence, number(scores[place])])
    caption = f"The other exposures with the highest and the lowest test {outcome}."
    header = ["contrast", "set", "category", "sentence", outcome]
    return Grid("robustness_exposures", caption, header, rows, labels=4, folded=True)
