"""All the test scores of one contrast, over its learners."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors

from wuglab.conditions.base import Condition
from wuglab.experiment.cell import Cohort
from wuglab.experiment.estimator import Estimator
from wuglab.scoring.outcomes import nothing
from wuglab.study.columns import OwnColumns
from wuglab.study.design import Contrast, grouped
from wuglab.study.settings import Resolved

_OVER_DRAWS = ("correct", "margin")


def scores_of(cohort: Cohort) -> dict[str, np.ndarray]:
    """A cohort's share of the sample, as it is kept on disk."""
    cells, outcomes = cohort.cells, cohort.outcomes(list(cohort.conditions))
    numbers = [[item.number for item in cell.items("test")] for cell in cells]
    arrays = {"items": np.concatenate(numbers), "sizes": np.array(list(map(len, numbers)))}
    for name, condition in cohort.conditions.items():
        for measure in outcomes[name][cells[0]].measures():
            values = np.concatenate([getattr(outcomes[name][cell], measure) for cell in cells], 1)
            if not np.isnan(values).all():
                arrays[f"{name}/{measure}"] = np.ascontiguousarray(values, np.float32)
        arrays[f"{name}/seeds"] = np.array(cells[0].words(name).seeds)
        if condition.is_null and cohort.setup.settings.null_draws > 1:
            arrays |= _over_draws(cohort, condition)
    return arrays


def _over_draws(cohort: Cohort, condition: Condition) -> dict[str, np.ndarray]:
    """One pair of random vectors can be right or wrong on most items, so a null needs hundreds of
    draws to be read as one. Each seed stands for several."""
    means: dict[str, list[np.ndarray]] = {measure: [] for measure in _OVER_DRAWS}
    for cell in cohort.cells:
        draws = condition.draws(cell, cohort.setup.settings.null_draws)
        sums = np.zeros((len(_OVER_DRAWS), len(cell.seeds), len(cell.items("test"))), np.float32)
        for outcome in map(cell.test, draws):
            sums += [getattr(outcome, measure) for measure in _OVER_DRAWS]
        for measure, own in zip(_OVER_DRAWS, sums, strict=True):
            means[measure].append(own / len(draws))
    found = {f"{condition.name}/all {m}": np.concatenate(own, 1) for m, own in means.items()}
    return found | {f"{condition.name}/draws": np.array([len(draws)])}


class Sample:
    """A *score* is one learner's on one test row. Values are [seeds, scores]."""

    def __init__(
        self,
        contrast: Contrast,
        settings: Resolved,
        conditions: Mapping[str, Condition],
        columns: OwnColumns,
        chunks: Sequence[Path],
    ) -> None:
        self.contrast, self.settings, self.conditions = contrast, settings, conditions
        self.columns, self._chunks = columns, chunks
        self.items = contrast.split("test")
        numbers, sizes = (np.concatenate(self._read(key)) for key in ("items", "sizes"))
        self.item_of = np.searchsorted([item.number for item in self.items], numbers)
        self.learner_of = np.repeat(np.arange(len(sizes)), sizes)

    def _read(self, key: str, chunks: int | None = None) -> list:
        found = []
        for path in self._chunks[:chunks]:
            with safetensors.safe_open(path, "np") as stored:
                found.append(stored.get_tensor(key) if key in stored.keys() else None)  # noqa: SIM118
        return found

    def seeds(self, condition: str) -> np.ndarray:
        return self._read(f"{condition}/seeds", 1)[0]

    def draws(self, condition: str) -> int:
        """How many draws each seed stands for."""
        found = self._read(f"{condition}/draws", 1)[0]
        return 1 if found is None else int(found[0])

    def values(self, condition: str, measure: str, all_draws: bool = True) -> np.ndarray:
        """A field of `Outcome`. For a null, each seed's value is the mean over its draws."""
        over_draws = all_draws and measure in _OVER_DRAWS and self.draws(condition) > 1
        parts = self._read(f"{condition}/{'all ' * over_draws}{measure}")
        seeds, widths = len(self.seeds(condition)), map(len, self._read("items"))
        filled = (
            nothing((seeds, n)) if own is None else own
            for own, n in zip(parts, widths, strict=True)
        )
        return np.concatenate(list(filled), 1)

    @cached_property
    def measures(self) -> list[str]:
        """Those that the study's rows have, the main one first."""
        kinds = {item.kind for item in self.items}
        found = ["correct", "margin"] if kinds & {"choice", "pair"} else []
        return found + ["logprob"] * ("unpaired" in kinds) + ["similarity"] * ("probe" in kinds)

    @cached_property
    def estimator(self) -> Estimator:
        categories = np.unique([item.category for item in self.items], return_inverse=True)[1]
        clusters = [self.learner_of, self.item_of] if self.contrast.learners else []
        return Estimator(self.contrast.name, categories[self.item_of], self.settings, clusters)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """What each score is of: its learner and item, and the user's columns."""
        items, learners = self.items, self.contrast.learners
        texts = {n: [getattr(item, n) for item in items] for n in ("category", "sentence", "bad")}
        of_items = pd.DataFrame(texts, dtype="category").assign(item=[i.number for i in items])
        parts = [own.iloc[self.item_of] for own in (of_items, self.columns.of_items(items))]
        exposures = self.contrast.split("train")
        if learners:
            by_learner = grouped(exposures, "learner")
            own = self.columns.of_exposures([by_learner[learner] for learner in learners])
            own.insert(0, "learner", pd.Categorical(learners))
            parts.append(own.iloc[self.learner_of])
        else:
            by_category = grouped(exposures, "category")
            categories = of_items["category"].cat
            groups = [by_category.get(name, exposures) for name in categories.categories]
            parts.append(self.columns.of_exposures(groups).iloc[categories.codes])
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
