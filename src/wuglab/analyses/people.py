"""Correlation with people's judgements."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from wuglab.analyses import people_report
from wuglab.analyses.agreement import OVERALL_RATINGS, OVERALL_SHARES, Agreement
from wuglab.contract import Analysis, Cell, Sample, StoredResults
from wuglab.contract.claims import BEYOND
from wuglab.contract.numbers import ALL
from wuglab.contract.piece import run_setting
from wuglab.contract.sections import Section
from wuglab.contract.statistics import SETTLING, exact_rows
from wuglab.contract.study import EXPOSURE, OwnColumns, Problem, Study

_OUTCOME_OF = {"probe": "similarity", "unpaired": "logprob", "option": "probability"}
_CLEARLY_MORE = 0.1  # Of the variance in people's shares.


class People(Analysis):
    """Agreement with the ratings in the study's column `human`."""

    human: str = run_setting()
    by: tuple[str, ...] = run_setting()

    columns = {
        "correlations": f"condition group spearman ci_low ci_high n by outcome {BEYOND} {SETTLING} "
        "learned learned_low learned_high kinds",
        "judgements": "condition learner item human outcome value",
    }
    families = {"correlations": ("condition", "by", "group")}

    def applies(self, cell: Cell) -> bool:
        return bool(self.human)

    def methods_in(self, results: StoredResults) -> str:
        return people_report.methods(results)

    def check(self, study: Study) -> Iterator[Problem]:
        return OwnColumns(study).problems_with_ratings(self.human) if self.human else iter(())

    def pooled(self, sample: Sample) -> Mapping[str, pd.DataFrame]:
        column = sample.columns.factor(self.human, "human")
        human = sample.rows[column].to_numpy(float, na_value=np.nan)
        if np.isnan(human).all():
            return {}
        outcome = _OUTCOME_OF.get(sample.items[sample.item_of[~np.isnan(human)][0]].kind, "margin")
        if outcome == "probability" and not column.startswith(EXPOSURE):
            human = _as_shares(human, sample.forms.item)
        # A rating is of an item or of a learner, and the scores that share it are averaged.
        learners = np.array(sample.contrast.learners or [""], dtype=object)[sample.learner_of]
        row_learner = np.array([item.learner for item in sample.items], object)[sample.item_of]
        of_learners = column.startswith(EXPOSURE)
        # A row may be written out again for each rater.
        same = [row_learner, exact_rows(sample.items)[sample.item_of]]
        first_of_its_kind = sample.rows["item"].groupby(same).transform("min")
        rated = pd.DataFrame({"learner": row_learner, "item": first_of_its_kind, "human": human})
        rated = rated.assign(learner=learners, item=0) if of_learners else rated
        factors = [sample.columns.factor(typed, "by") for typed in self.by]
        groups = [("", ALL, np.arange(len(human)))]
        groups += [(f, named[f], some) for f in factors for named, some in sample.levels([f])]
        rows, points = [], []
        conditions, source = list(sample.conditions), ""
        if kinds := None if of_learners else _kinds(sample, outcome, human):
            source, rated = kinds[0], rated.assign(kind=kinds[1])
            conditions.append(OVERALL_SHARES if outcome == "probability" else OVERALL_RATINGS)
        for condition in conditions:
            agreement = Agreement(sample, condition, outcome, rated)
            labels = {"condition": condition, "outcome": outcome}
            for by, group, places in groups:
                rows += [
                    labels | {"by": by, "kinds": source} | row
                    for row in agreement.rows(group, places, not by)
                ]
            points.append(agreement.points().assign(**labels))
        columns = [c for c in self.columns["correlations"].split() if not c.endswith("_holm")]
        correlations = pd.DataFrame([{"limited_by": ""} | row for row in rows], columns=columns)
        return {"correlations": correlations, "judgements": pd.concat(points, ignore_index=True)}

    def section(self, results: StoredResults) -> Section | None:
        return people_report.section(results)


def _as_shares(human: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Whole numbers on all of each rated item's alternatives are counts."""
    cells = pd.Series(human)
    are_whole_items = (cells.isna().groupby(item).nunique() == 1).all()
    if not are_whole_items or (cells.dropna() % 1).any() or (cells < 0).any():
        return human
    return (cells / cells.groupby(item).transform("sum")).to_numpy()


def _kinds(sample: Sample, outcome: str, human: np.ndarray) -> tuple[str, np.ndarray] | None:
    """What people may like or dislike in any item, and each score's. To know only that is not to
    agree with them. It is the form, however the stimuli name that best, or a probe that most
    learners have."""
    if outcome == "probability":

        def explained(name: np.ndarray) -> float:
            left = human - pd.Series(human).groupby(name).transform("mean").to_numpy()
            return float(1 - np.nanvar(left) / max(np.nanvar(human), 1e-30))

        chosen, *others = sample.forms.namings
        best = max(others, key=lambda naming: explained(naming.name), default=chosen)
        is_better = explained(best.name) > explained(chosen.name) + _CLEARLY_MORE
        return (best if is_better else chosen)[:2]
    probes = np.array([item.probe.casefold() for item in sample.items], object)[sample.item_of]
    learners = pd.Series(sample.learner_of).groupby(probes).transform("nunique")[~np.isnan(human)]
    is_shared = learners.median() > max(2, len(sample.contrast.learners) / 2)
    return ("the probe", probes) if outcome == "similarity" and is_shared else None
