"""Which account predicts the trained word's margins, item by item."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.analyses.verdicts import level
from wuglab.experiment.estimator import NOT_SAMPLED
from wuglab.inference.ratio import Ratio
from wuglab.report import drawing
from wuglab.report.numbers import interval, whole_percent
from wuglab.report.sections import Finding, Plot, Section, by_contrast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from wuglab.experiment.cell import Cell
    from wuglab.results.stored import Results
    from wuglab.study.settings import Resolved

ACCOUNTS = {
    "memory": "the remembered context",
    "analogy": "the analogous words",
    "centroid": "the prototype",
}
_FEWEST_ITEMS = 10


@dataclass(frozen=True)
class Accounts(Analysis):
    """Within category, we regressed the trained words' item margins on those of the remembered
    context, the analogous words and the prototype, and took each one's share of the variance by
    leave-one-out cross-validation."""

    columns = {"accounts": "account measure share ci_low ci_high n_items"}
    needs = (
        f"They need {_FEWEST_ITEMS} blanks or pairs, at least two in each category, on the slot "
        "path."
    )

    @classmethod
    def from_settings(cls, settings: "Resolved") -> Self | None:
        return cls() if settings.controls and settings.analogy and not settings.learners else None

    def applies(self, cell: "Cell") -> bool:
        judged = pd.Series([i.category for i in cell.items("test") if i.is_judged])
        enough = len(judged) >= _FEWEST_ITEMS and judged.value_counts().min() > 1
        return enough and {"memory", "analogy"} <= cell.conditions.keys()

    def tables(self, cell: "Cell") -> Tables:
        margins = {
            name: cell.outcome(name).margin.mean(0, dtype=np.float64)
            for name in ("trained", *ACCOUNTS)
            if name in cell.conditions
        }
        judged = ~np.isnan(trained := margins.pop("trained"))
        predictors = {name: own[judged] for name, own in margins.items()}

        def ratio(part: np.ndarray, whole: np.ndarray) -> Ratio:
            both = np.full((2, 1, len(judged)), np.nan)
            both[:, 0, judged] = part, whole
            return cell.estimator.ratio(both[0], both[1], NOT_SAMPLED)

        strata = cell.estimator.categories[judged]
        return pd.DataFrame(list(shares_of_variance(trained[judged], predictors, strata, ratio)))

    def section(self, results: "Results") -> Section | None:
        if not results.has("accounts"):
            return None
        table = results.accounts

        def draw(ax: "Axes", rows: pd.DataFrame) -> None:
            drawing.dot_rows(
                ax, rows, "share", "account", list(table["account"].unique()), by="measure"
            )
            ax.set(xlabel="Share of the variance", xlim=(-0.1, 1.02))

        text = (
            "A trained word does better on some items than on others. Three accounts predict "
            "which: the remembered context ('memory'), the analogous words ('analogy') and the "
            "prototype ('centroid'). An account's share is of the differences among items of one "
            "category. Its unique share is what the others cannot predict."
        )
        caption = f"Cross-validated shares of the variance, with {level(results)} intervals."
        keys = ["measure", "account"]
        grid = by_contrast(
            "accounts", caption, table, keys, lambda r: interval(r.share, r.ci_low, r.ci_high), True
        )
        plot = Plot("accounts", caption, draw, table, height=1.0)
        return Section("Accounts of the trained word", text, [finding(table)], [plot], [grid])


def shares_of_variance(
    target: np.ndarray,
    predictors: Mapping[str, np.ndarray],
    strata: np.ndarray,
    ratio: Callable[[np.ndarray, np.ndarray], Ratio],
) -> Iterator[dict[str, Any]]:
    """Each predictor's share `alone` and `unique`, and that of `all` together. `ratio` estimates
    the ratio of two means over the items."""
    _, groups, sizes = np.unique(strata, return_inverse=True, return_counts=True)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(groups, values) / sizes)[groups]

    def errors(names: list[str]) -> np.ndarray:
        """Each item's squared error when it is left out of the fit: its residual over one less
        its leverage."""
        design = np.array([centred(predictors[name]) for name in names]).reshape(-1, len(target)).T
        inverse = np.linalg.pinv(design)
        residual = centred(target) - design @ (inverse @ centred(target))
        leverage = 1 / sizes[groups] + (design * inverse.T).sum(1)
        return (residual / (1 - leverage).clip(min=1e-9)) ** 2

    total, every = errors([]), list(predictors)
    if not total.mean() > 0:
        return
    explained = {(name, "alone"): total - errors([name]) for name in every}
    with_all = errors(every)
    explained["all", "alone"] = total - with_all
    for name in every:
        explained[name, "unique"] = errors([other for other in every if other != name]) - with_all
    for (account, measure), own in explained.items():
        share, low, high = ratio(own, total)
        limits = {"ci_low": max(low, -1.0), "ci_high": min(high, 1.0)}
        yield {
            "account": account,
            "measure": measure,
            "share": share,
            **limits,
            "n_items": len(own),
        }


def finding(table: pd.DataFrame) -> Finding:
    """An account leads in a contrast if its unique share's interval lies above zero and above
    those of the others."""
    unique, leaders = table[table["measure"] == "unique"], []
    for _, own in unique.groupby("contrast"):
        best = own.loc[own["share"].idxmax()]
        if best["ci_low"] > max(0, own.drop(best.name)["ci_high"].max()):
            leaders.append(best["account"])
    contrasts, wins = table["contrast"].nunique(), pd.Series(leaders, dtype=object).value_counts()
    answer = "None clearly leads."
    if len(wins) and 2 * wins.iloc[0] > contrasts:
        answer = (
            f"{ACCOUNTS[wins.index[0]].capitalize()}, which leads in {wins.iloc[0]} of {contrasts}."
        )
    means = table.groupby(["account", "measure"])["share"].mean()
    shares = [
        f"{said} {whole_percent(means[name, 'alone'])} ({whole_percent(means[name, 'unique'])} "
        "unique)"
        for name, said in ACCOUNTS.items()
        if (name, "alone") in means
    ]
    answer += f" The shares of the variance among items are: {', '.join(shares)}."
    if answer.startswith("The remembered"):
        answer += (
            " Training moves a word along that very context's state, so this is to be expected."
        )
    return Finding("Which account predicts the trained word?", answer)
