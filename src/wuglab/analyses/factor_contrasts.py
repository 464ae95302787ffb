"""The contrasts that a study's `by` columns ask for: differences, interactions and trends."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from wuglab.experiment.estimator import Estimand, Estimator
from wuglab.inference.units import distinct_within, numbered
from wuglab.study.tables.values import MISSING

CROSSED, REST = " × ", "the rest"
MOST_LEVELS = 48  # A column of text with more is not tested.
_FEW_LEVELS = 12  # Up to this many are compared pair by pair, and crossed with other columns.
_MOST_PAIRS = 12  # Of two columns' pairs of levels. Beyond it, each is set against the first alone.


class Factor(NamedTuple):
    name: str
    levels: list[str]
    codes: np.ndarray  # Each score's place among the levels, or -1 if its cell is empty.
    numbers: np.ndarray | None  # Each score's value, in a column of numbers.

    @staticmethod
    def of(column: pd.Series, usable: np.ndarray) -> "Factor":
        cells = column.astype(object).where(usable)
        codes, values = pd.factorize(cells.mask(cells.isin(["", MISSING])), sort=True)
        levels = [level_name(value) for value in values]
        is_numeric = column.dtype.kind in "iuf" and len(levels) > 2
        numbers = column.to_numpy(float, na_value=np.nan) if is_numeric else None
        return Factor(str(column.name), levels, codes, numbers)


def level_name(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


class Hypothesis(NamedTuple):
    kind: str
    by: str
    level: str
    baseline: str
    estimand: Estimand

    @property
    def family(self) -> str:
        """The tests that answer one question, and are corrected together."""
        if self.kind == "interaction":
            return f"interaction of {self.by}"
        return f"within {self.by}" if CROSSED in self.by else self.by


def hypotheses(
    estimator: Estimator, columns: Sequence[str], usable: np.ndarray, categories: np.ndarray
) -> Iterator[Hypothesis]:
    """Over the `usable` scores. `categories` are the strata that a level's mean is taken over."""
    factors = [Factor.of(estimator.rows.table[name], usable) for name in dict.fromkeys(columns)]
    few = [factor for factor in factors if 1 < len(factor.levels) <= _FEW_LEVELS]
    maker = _Maker(estimator, few, categories)
    for factor in factors:
        if factor.numbers is not None:
            yield maker.trend(factor, factor.numbers)
        if len(factor.levels) <= _FEW_LEVELS:
            for pair in combinations(range(len(factor.levels)), 2):
                yield from maker.between("difference", [factor], [pair])
        elif factor.numbers is None and len(factor.levels) <= MOST_LEVELS:
            yield from (maker.against_the_rest(factor, n) for n in range(len(factor.levels)))
    for crossed in (*combinations(few, 2), *([few] if len(few) == 3 else ())):
        pairs = [list(combinations(range(len(factor.levels)), 2)) for factor in crossed]
        if math.prod(map(len, pairs)) > _MOST_PAIRS:
            pairs = [[pair for pair in own if pair[0] == 0] for own in pairs]
        for chosen in product(*pairs):
            yield from maker.between("interaction", crossed, chosen)
        if len(crossed) == 2 and len(few) <= 3:  # Each column within each level of the other.
            held = [[(n, n) for n in range(len(factor.levels))] for factor in crossed]
            for chosen in (*product(pairs[0], held[1]), *product(held[0], pairs[1])):
                yield from maker.between("difference", crossed, chosen)


class _Maker(NamedTuple):
    estimator: Estimator
    adjusters: Sequence[Factor]
    categories: np.ndarray

    def between(
        self, kind: str, factors: Sequence[Factor], pairs: Sequence[tuple[int, int]]
    ) -> Iterator[Hypothesis]:
        """The second of each factor's pair of levels less the first, or a difference of such
        differences. A factor whose pair has one level twice is held at it. Every cell is needed."""
        corners = list(product(*(dict.fromkeys(pair) for pair in pairs)))
        levels = np.full(len(self.categories), -1)
        for place, corner in enumerate(corners):
            inside = np.all([f.codes == n for f, n in zip(factors, corner, strict=True)], 0)
            if not inside.any():
                return
            levels[inside] = place
        signs = [
            math.prod(1 if n == pair[1] else -1 for n, pair in zip(corner, pairs, strict=True))
            for corner in corners
        ]
        baseline, level = (
            CROSSED.join(f.levels[n] for f, n in zip(factors, corner, strict=True))
            for corner in (corners[0], corners[-1])
        )
        estimand = Estimand(self.estimator, *self._like_with_like(factors, levels), levels, signs)
        yield Hypothesis(kind, CROSSED.join(f.name for f in factors), level, baseline, estimand)

    def against_the_rest(self, factor: Factor, place: int) -> Hypothesis:
        levels = np.where(factor.codes < 0, -1, factor.codes == place)
        estimand = Estimand(
            self.estimator, *self._like_with_like([factor], levels), levels, (-1, 1)
        )
        return Hypothesis("difference", factor.name, factor.levels[place], REST, estimand)

    def trend(self, factor: Factor, numbers: np.ndarray) -> Hypothesis:
        """Within the other columns' levels, if it varies within most of them."""
        scores, strata = np.flatnonzero(factor.codes >= 0), self._strata([factor])
        groups = numbered(strata[scores])
        if (distinct_within(groups, factor.codes[scores])[groups] > 1).mean() < 0.5:
            strata = np.zeros_like(strata)
        estimand = Estimand(self.estimator, scores, strata, x=numbers)
        return Hypothesis("trend", factor.name, "per unit", "", estimand)

    def _strata(self, factors: Sequence[Factor]) -> np.ndarray:
        names = {factor.name for factor in factors}
        others = (factor.codes for factor in self.adjusters if factor.name not in names)
        return numbered(
            *([] if "category" in names else [self.categories]), *others, self.categories * 0
        )

    def _like_with_like(
        self, factors: Sequence[Factor], levels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scores to compare, and their strata. So that one column's effect is not taken for
        another's, levels are compared in the other columns' cells that they all have, with equal
        weights. If those hold under half of the scores, the other columns are ignored."""
        scores, strata = np.flatnonzero(levels >= 0), self._strata(factors)
        groups = numbered(strata[scores])
        common = distinct_within(groups, levels[scores])[groups] == levels.max() + 1
        return (scores[common], strata) if common.mean() >= 0.5 else (scores, self.categories)
