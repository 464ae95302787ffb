"""How much of what training gained is owed to the movement in the plane."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wuglab.analyses import verdicts
from wuglab.analyses.base import Analysis
from wuglab.analyses.verdicts import share_of
from wuglab.experiment.estimator import Estimator
from wuglab.inference.estimate import Estimate, Range
from wuglab.inference.ratio import Ratio, fieller
from wuglab.inference.verdict import judge
from wuglab.report.numbers import interval, number, whole_percent
from wuglab.report.sections import Finding, Section, by_contrast

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.experiment.sample import Sample
    from wuglab.results.stored import Results

_PARTS = ("plane-only", "plane-removed", "random-plane")
MOST = 0.8  # The share of the gain that "enough" must keep, and "necessary" must lose.


@dataclass(frozen=True)
class PlaneShares(Analysis):
    """For each part of the movement we took its share of the trained words' gain over the untrained
    ones, with Fieller's interval."""

    columns = {"plane_shares": "condition share ci_low ci_high"}

    def applies(self, cell: "Cell") -> bool:
        judged = any(item.is_judged for item in cell.items("test"))
        return judged and "plane-only" in cell.conditions

    def pooled(self, sample: "Sample") -> Mapping[str, pd.DataFrame]:
        start = sample.values("untrained", "correct")
        whole, rows = sample.values("trained", "correct") - start, []
        for name in _PARTS:
            part = sample.values(name, "correct") - start
            rows.append((name, *share_of_gain(part, whole, sample.estimator)))
        return {"plane_shares": pd.DataFrame(rows, columns=self.columns["plane_shares"].split())}

    def section(self, results: "Results") -> Section | None:
        if not len(beats := verdicts.gains(results, "plane-only", "random-plane")):
            return None
        title = "Does the plane explain the learning?"
        if not results.has("plane_shares"):  # Format 1.
            means = {
                c: verdicts.mean_accuracy(results, c, beats.index) for c in ("trained", *_PARTS)
            }
            said = ", ".join(f"{number(mean)} for '{name}'" for name, mean in means.items())
            answer = f"Not tested in this older run. Mean accuracy is {said}."
            return Section(
                title, findings=[Finding("Is the movement in the plane enough?", answer)]
            )
        text = (
            "Training's movement is split into the part in the plane and the rest. Each part's "
            "share is how much of the gain from 'untrained' to 'trained' it gives alone. The "
            f"plane is enough where its share's interval is above {MOST:.0%} and it beats a random "
            f"plane. It is necessary where that of the rest is below {1 - MOST:.0%}."
        )
        caption = (
            f"Share of the gain, with {verdicts.level(results)} intervals. Empty where nothing was "
            "gained."
        )
        table = results.plane_shares
        grid = by_contrast(
            "plane_shares",
            caption,
            table,
            ["condition"],
            lambda r: interval(r.share, r.ci_low, r.ci_high),
        )
        return Section(title, text, list(_findings(results, beats["holds"])), tables=[grid])


def share_of_gain(part: np.ndarray, whole: np.ndarray, estimator: Estimator) -> Ratio:
    """The ratio of two gains in accuracy. There is none unless `whole` is a sure gain."""

    def mean(values: np.ndarray, most: float = 1.0) -> Estimate:
        return estimator.mean(values, Range(-most, most, is_share=True))

    if not (gain := mean(whole)).low > 0:
        return Ratio(np.nan, np.nan, np.nan)
    return fieller(
        mean(part).value / gain.value, lambda r: mean(part - r * whole, max(1, r, 1 - r))
    )


def _findings(results: "Results", beats: pd.Series) -> Iterator[Finding]:
    table = results.plane_shares
    questions = ("Is the movement in the plane enough?", "Is it necessary?")
    only, rest, random = (
        table[table["condition"] == name].set_index("contrast").dropna(subset="share")
        for name in _PARTS
    )
    if only.empty:
        yield from (
            Finding(q, "Not shown. Training gave no reliable gain to explain.") for q in questions
        )
        return
    beats = beats[only.index]
    enough, short = beats & (only["ci_low"] > MOST), only["ci_high"] < MOST
    skipped = table["contrast"].nunique() - len(only)
    yield Finding(
        questions[0],
        verdicts.verdict(results, judge(enough, only["ci_high"], MOST))
        + f" Alone it recovers {_shares(only)} of the gain, against "
        f"{whole_percent(random['share'].mean())} for a random plane, which it reliably beats in "
        f"{share_of(beats)}. Its share is surely above {MOST:.0%} in {enough.sum()}, and surely "
        "below in "
        f"{short.sum()}." + f" Left out for lack of a gain: {skipped}." * bool(skipped),
    )
    necessary, spared = rest["ci_high"] < 1 - MOST, rest["ci_low"] > 1 - MOST
    yield Finding(
        questions[1],
        verdicts.verdict(results, judge(necessary, 1 - rest["ci_low"], MOST))
        + f" Without it, the words keep {_shares(rest)} of the "
        f"gain. They surely keep more than {1 - MOST:.0%} in {share_of(spared)}.",
    )


def _shares(rows: pd.DataFrame) -> str:
    """One contrast's share with its interval. Of several, the mean and the lowest."""
    least = rows.loc[rows["share"].idxmin()]
    said = (
        f"{whole_percent(least['share'])} [{whole_percent(least['ci_low'])}, "
        f"{whole_percent(least['ci_high'])}]"
    )
    return (
        said
        if len(rows) == 1
        else f"on average {whole_percent(rows['share'].mean())} (least in {least.name}: {said})"
    )
