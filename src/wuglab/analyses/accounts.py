"""Which account predicts the trained word's margins, item by item."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wuglab.contract import MAIN, Analysis, Cell, Run, StoredResults, Tables, drawing
from wuglab.contract.numbers import listed, whole_percent
from wuglab.contract.sections import Axes, Finding, Plot, Section, by_contrast
from wuglab.contract.statistics import NOT_SAMPLED, Ratio
from wuglab.contract.verdicts import confidence_of

ACCOUNTS = {
    "memory": "the remembered context",
    "analogy": "the analogous words",
    "centroid": "the prototype",
}
_FEWEST_ITEMS = 10


class Accounts(Analysis):
    """How much of the trained words' margins each other condition predicts."""

    uses_conditions = ("analogy",)
    switched_on_by = ("controls", "analogy")
    columns = {"accounts": "account measure share ci_low ci_high n_items"}
    needs = f"They need {_FEWEST_ITEMS} blanks or pairs, two in each category, and two accounts."

    def is_wanted(self, run: Run) -> bool:
        return super().is_wanted(run) and not run.settings.learners

    def applies(self, cell: Cell) -> bool:
        judged = pd.Series([i.category for i in cell.items("test") if i.is_judged])
        has_rivals = len(ACCOUNTS.keys() & cell.conditions.keys()) > 1
        return has_rivals and len(judged) >= _FEWEST_ITEMS and judged.value_counts().min() > 1

    def tables(self, cell: Cell) -> Tables:
        names = (name for name in (MAIN, *ACCOUNTS) if name in cell.conditions)
        margins = {name: cell.outcome(name).margin.mean(0, dtype=np.float64) for name in names}
        judged = ~np.isnan(trained := margins.pop(MAIN))
        predictors = {name: margin[judged] for name, margin in margins.items()}

        def ratio(part: np.ndarray, whole: np.ndarray) -> Ratio:
            both = np.full((2, 1, len(judged)), np.nan)
            both[:, 0, judged] = part, whole
            return cell.estimator.ratio(both[0], both[1], NOT_SAMPLED)

        strata = cell.estimator.categories[judged]
        return pd.DataFrame(list(shares_of_variance(trained[judged], predictors, strata, ratio)))

    def methods_in(self, results: StoredResults) -> str:
        present = listed(
            f"'{name}'" for name in ACCOUNTS if name in set(results.accounts["account"])
        )
        return (
            "Within each category, we regressed the trained words' item margins on those of the "
            f"conditions {present}, and took each one's share of the variance by leave-one-out "
            "cross-validation."
        )

    def section(self, results: StoredResults) -> Section:
        table = results.accounts

        def draw(ax: Axes, rows: pd.DataFrame) -> None:
            accounts = list(table["account"].unique())
            drawing.dot_rows(ax, rows, "share", "account", accounts, by="measure")
            ax.set(xlabel="Share of the variance", xlim=(-0.1, 1.02))

        present = [
            f"{said} ('{name}')" for name, said in ACCOUNTS.items() if name in set(table["account"])
        ]
        text = (
            "A trained word does better on some items than on others. These accounts predict "
            f"which: {listed(present)}. An account's share is of the differences among items of "
            "one category. Its unique share is what the others cannot predict."
        )
        caption = f"Cross-validated shares of variance, with {confidence_of(results)} intervals."
        keys = ["measure", "account"]
        grid = by_contrast("accounts", caption, table, keys, "share", True)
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
    for (account, measure), part in explained.items():
        share, low, high = ratio(part, total)
        limits = {"ci_low": max(low, -1.0), "ci_high": min(high, 1.0)}
        row = {"account": account, "measure": measure, "share": share}
        yield row | limits | {"n_items": len(part)}


def finding(table: pd.DataFrame) -> Finding:
    """An account leads in a contrast if its unique share's interval lies above zero and above
    those of the others."""
    unique, leaders = table[table["measure"] == "unique"], []
    for _, rows in unique.groupby("contrast"):
        best = rows.loc[rows["share"].idxmax()]
        if best["ci_low"] > max(0, rows.drop(best.name)["ci_high"].max()):
            leaders.append(best["account"])
    contrasts, wins = table["contrast"].nunique(), pd.Series(leaders, dtype=object).value_counts()
    answer = "None clearly leads."
    if len(wins) and 2 * wins.iloc[0] > contrasts:
        leader = ACCOUNTS[wins.index[0]].capitalize()
        where = f", which leads in {wins.iloc[0]} of {contrasts}" if contrasts > 1 else ""
        answer = f"{leader}{where}."
    means = table.groupby(["account", "measure"])["share"].mean()
    texts, present = means.map(whole_percent), (name for name in ACCOUNTS if name in means)
    shares = [f"{ACCOUNTS[n]} {texts[n, 'alone']} ({texts[n, 'unique']} unique)" for n in present]
    answer += f" The shares of the variance among items are: {', '.join(shares)}."
    if answer.startswith("The remembered"):
        answer += " Training moves a word along that very context's state, so this is expected."
    return Finding("Which account predicts the trained word?", answer)
