"""Which form the model prefers, in items that have no right answer."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.analyses.preferences_report import SPELLING, preferences_section
from wuglab.contract import Analysis, Cell, Sample, StoredResults, claims
from wuglab.contract.numbers import ALL
from wuglab.contract.piece import run_setting
from wuglab.contract.sections import Section
from wuglab.contract.statistics import (
    ACCURACY,
    RANGES,
    SMALLEST,
    Estimand,
    Estimate,
    Range,
    Runs,
    difference_range,
)
from wuglab.contract.study import NOWHERE, Problem

_MOST_LEVELS = 48
_ALMOST_ALL = 0.9


class Preferences(Analysis):
    """Which form wins, where none is wrong."""

    by: tuple[str, ...] = run_setting()

    columns = {
        "preferences": "condition by level form preferred ci_low ci_high probability "
        "probability_low probability_high n_items named_by",
        "leads": f"condition by level form rival {claims.TESTED} {claims.UNCERTAINTY} n_items "
        "n_shorter beyond beyond_low beyond_high p_beyond",
    }
    families = {"leads": ("condition", "by")}

    def applies(self, cell: Cell) -> bool:
        return cell.settings.asks_for_a_preference

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        """Two items that were given one value look like this."""
        if not any(item.kind == "option" for item in cell.items("test")):
            return
        forms = cell.estimator.rows.forms
        alike = pd.DataFrame({"item": forms.item, "form": forms.name})[forms.count > 1]
        if alike.duplicated(keep=False).mean() > _ALMOST_ALL:
            yield Problem(
                NOWHERE,
                f"by {forms.source}, each form stands several times in an item. If those are "
                "different items, such as two frames or words, give each a value of its own under "
                "options. If they all compete, name each form in a column, and put that in by.",
            )

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        rows: dict[str, list[dict[str, Any]]] = {"preferences": [], "leads": []}
        groups = [(ALL, ALL, np.arange(len(sample.item_of)), 1), *self._levels(sample)]
        for condition in sample.conditions:
            forms = _ByItem(sample, condition)
            views = [(forms, *group) for group in groups]
            if (halves := sample.forms.halves) is not None:
                views.append((_ByItem(sample, condition, halves), SPELLING, *groups[0][1:]))
            for view, by, level, places, family in views:
                labels = {"condition": condition, "by": by, "level": level}
                named = labels | {"named_by": sample.forms.source}
                rows["preferences"] += [named | row for row in view.shares(places)]
                rows["leads"] += [labels | row for row in view.lead(places, family)]
        return {name: pd.DataFrame(listed) for name, listed in rows.items()}

    def _levels(self, sample: Sample) -> Iterator[tuple[str, str, np.ndarray, int]]:
        """Of the columns that sort whole items, each with how many its column has."""
        for column in dict.fromkeys(sample.columns.factor(typed, "by") for typed in self.by):
            levels = list(sample.levels([column]))
            is_of_items = not sample.forms.varies_within_items(sample.rows[column])
            for named, places in levels if is_of_items and len(levels) <= _MOST_LEVELS else ():
                yield column, named[column], places, len(levels)

    def methods_in(self, results: StoredResults) -> str:
        levels = (
            ", with Holm's correction across levels" if results.leads["level"].nunique() > 1 else ""
        )
        return (
            "A form counted as preferred if it was reliably the likeliest in more items than each "
            f"other form{levels}."
        )

    def section(self, results: StoredResults) -> Section:
        return preferences_section(results)


class _Form(NamedTuple):
    """Each is [seeds, scores]. An item's values stand in its first row, and the rest are NaN."""

    preferred: np.ndarray
    probability: np.ndarray
    tokens: np.ndarray


class _ByItem:
    """One condition's forms."""

    def __init__(self, sample: Sample, condition: str, halves: np.ndarray | None = None) -> None:
        """With `halves`, the forms of a pair go by those names, and not by their order."""
        self._sample = sample
        self._runs: Runs = sample.runs(condition)
        measures = ("preferred", "probability", "n_tokens")
        rows, names = _Form(*(sample.values(condition, m) for m in measures)), sample.forms.names
        if sample.forms.count.max() > 1:
            self._forms = {name: self._gathered(rows, name) for name in names}
        else:  # Each row is a pair, and has the values of its first half.
            tokens = rows.tokens + sample.values(condition, "extra_tokens")
            second = _Form(1 - rows.preferred, 1 - rows.probability, tokens)
            self._forms = dict(zip(names, (rows, second), strict=True))
            if halves is not None:
                self._forms = {
                    name: _Form(*np.where(halves[0] == name, rows, second))
                    for name in sorted(set(halves[0]) - {""})
                }

    def _gathered(self, rows: _Form, name: str) -> _Form:
        """An item's alternatives of one form add up, but for their lengths."""
        forms = self._sample.forms
        first_rows = np.unique(forms.item, return_index=True)[1]
        own = np.flatnonzero(forms.name == name)

        def by_item(values: np.ndarray, how: str) -> np.ndarray:
            joined = pd.DataFrame(values[:, own].T).groupby(forms.item[own]).agg(how)
            placed = np.full(values.shape, np.nan)
            placed[:, first_rows[joined.index]] = joined.to_numpy().T
            return placed

        return _Form(*map(by_item, rows, ("sum", "sum", "min")))

    def _mean(self, values: np.ndarray, scores: np.ndarray, scale: Range) -> Estimate:
        estimand = Estimand(self._sample.estimator, scores, np.zeros(values.shape[1], int))
        return estimand.estimate(values, scale, self._runs)

    def shares(self, places: np.ndarray) -> Iterator[dict[str, Any]]:
        for name, form in self._forms.items():
            if len(scores := _known(form.preferred, places)):
                wins = self._mean(form.preferred, scores, ACCURACY)
                share = self._mean(form.probability, scores, RANGES["probability"])
                row = {"form": name, "preferred": wins.value, **claims.bounds(wins)}
                row |= {"probability": share.value, "probability_low": share.low}
                n_items = self._sample.estimator.n_items(scores)
                yield row | {"probability_high": share.high, "n_items": n_items}

    def lead(self, places: np.ndarray, family: int) -> Iterator[dict[str, Any]]:
        """The form that wins most items, against the rival over which its lead is least sure."""
        offered = {n: f for n, f in self._forms.items() if len(_known(f.preferred, places))}
        leader = max(offered, key=lambda n: np.nansum(offered[n].preferred[:, places]), default="")
        rows = [self._over(leader, rival, places, family) for rival in offered if rival != leader]
        if rows:
            least_sure = min(rows, key=lambda row: np.nan_to_num(row["ci_low"], nan=-2))
            by_length = min(rows, key=lambda row: np.nan_to_num(row["beyond_low"], nan=-2))
            of_length = ("n_shorter", "beyond", "beyond_low", "beyond_high", "p_beyond")
            yield least_sure | {column: by_length[column] for column in of_length}

    def _over(self, leader: str, rival: str, places: np.ndarray, family: int) -> dict[str, Any]:
        """`beyond` is over the items in which the leader is no shorter."""
        first, second, sample = self._forms[leader], self._forms[rival], self._sample
        leads, scale = (
            _leads(first.preferred, second.preferred, places),
            difference_range("correct"),
        )
        row: dict[str, Any] = dict.fromkeys(Preferences.columns["leads"].split()[3:], np.nan)
        row |= {"form": leader, "rival": rival, "limited_by": "", "n_items": 0, "n_shorter": 0}
        if not len(scores := _known(leads, places)):
            return row
        is_shorter = (first.tokens < second.tokens)[0, scores] & (not sample.settings.per_token)
        lead = self._mean(leads, scores, scale)
        row |= claims.claim_row(lead, SMALLEST["lead"], family * sample.contrasts)
        row["n_items"] = sample.estimator.n_items(scores)
        row["n_shorter"] = sample.estimator.n_items(scores[is_shorter])
        if is_shorter.all():
            return row
        return row | claims.beyond_row(self._mean(leads, scores[~is_shorter], scale))


def _leads(first: np.ndarray, second: np.ndarray, places: np.ndarray) -> np.ndarray:
    """One form's wins less another's, in the items that offer both. A rare rival would leave that
    in doubt for ever. So if it does worse both there and where it is offered, the first form's
    other items count too."""
    leads, both = first - second, _known(first - second, places)
    is_weaker = np.nanmean(second[:, places]) < np.nanmean(first[:, places])
    if is_weaker and (not len(both) or leads[:, both].mean() > 0):
        either = ~(np.isnan(first) & np.isnan(second))
        return np.where(either, np.nan_to_num(first) - np.nan_to_num(second), np.nan)
    return leads


def _known(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return places[~np.isnan(values[0, places])]
