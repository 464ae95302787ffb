"""The one estimator: a weighted sum of scores, with its variance over every sampled unit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wuglab.inference.estimate import ANY, ITEMS, STARTS, Estimate, Range, Share, Source
from wuglab.inference.floors import Floors, Levels
from wuglab.inference.units import (
    Crossing,
    Unit,
    distinct_within,
    group_means,
    how_many,
    numbered,
    one_for_each,
)

_TINY = 1e-12


@dataclass(frozen=True)
class _Clustering:
    """The scores by one kind of unit. A *piece* is one unit's scores in one group, and residuals
    are taken from their group's fit."""

    unit: Unit
    groups: np.ndarray
    pieces: np.ndarray
    leverage: np.ndarray  # How much of each piece's own deviation the fit takes up.
    counted: np.ndarray | None  # Which units are not wholly within a coarser one. None for all.

    @cached_property
    def unit_of_piece(self) -> np.ndarray:
        return one_for_each(self.pieces, self.unit.labels)

    @cached_property
    def group_of_piece(self) -> np.ndarray:
        return one_for_each(self.pieces, self.groups)


class Comparison(ABC):
    """What is asked of some scores. It is set up once, and can then estimate any of their values.

    The variance is cluster-robust, with each residual scaled up by its leverage. The kinds of unit
    are taken from the coarsest on, and each adds what the earlier ones do not already hold.
    """

    weights: np.ndarray  # The estimate is their product with the values.
    _blocks: np.ndarray  # Scores whose weights differ only as their rows' weights do.

    def __init__(self, units: Sequence[Unit]) -> None:
        renumbered = (unit._replace(labels=numbered(unit.labels)) for unit in units)
        self._units = sorted(renumbered, key=lambda unit: how_many(unit.labels))

    @abstractmethod
    def _fit(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one kind of unit: the scores' groups and pieces, and the pieces' leverage."""

    @abstractmethod
    def _residuals(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _as_levels(self) -> Levels: ...

    def _limits(self, scale: Range) -> Range:
        """Of the estimate, given those of a score."""
        return ANY

    @cached_property
    def _clusterings(self) -> list[_Clustering]:
        kept: list[_Clustering] = []
        for unit in self._units:
            counted = np.ones(how_many(unit.labels), bool)
            for coarser in kept:
                counted &= distinct_within(unit.labels, coarser.unit.labels) > 1
            if counted.any():
                groups, pieces, leverage = self._fit(unit.labels)
                if unit.required or leverage.max() < 1 - _TINY:
                    some = None if counted.all() else counted
                    kept.append(_Clustering(unit, groups, pieces, leverage, some))
        return kept

    @cached_property
    def _crossings(self) -> list[list[list[Crossing]]]:
        """For each kind of unit, and each coarser one. The shared noise is overstated by block
        where blocks share their pairs, and as a whole where the blocks' weights differ in sign. So
        both are measured, and the less is taken."""
        blockings = [self._blocks] + [np.zeros_like(self._blocks)] * bool(self._blocks.any())
        return [
            [
                [Crossing.of(coarser.unit.labels, finer.unit.labels, b) for b in blockings]
                for coarser in self._clusterings[:place]
            ]
            for place, finer in enumerate(self._clusterings)
        ]

    def value(self, values: np.ndarray) -> float:
        return float(self.weights @ values)

    def estimate(self, values: np.ndarray, confidence: float, scale: Range = ANY) -> Estimate:
        """`scale` is the range of one score."""
        sources = self._sources(values)
        shares: tuple[Share, ...] = ()
        if scale.is_share and not math.isnan(sources[0].variance):
            shares = self._floors.shares(values, scale)
            if all(source.unit != ITEMS for source in sources):  # Their floor may still limit it.
                sources += (Source(ITEMS, how_many(self._items.labels), 0.0, 1.0),)
        return Estimate(self.value(values), confidence, sources, self._limits(scale), shares)

    @property
    def _items(self) -> Unit:
        return next(unit for unit in self._units if unit.name == ITEMS)

    @cached_property
    def _floors(self) -> Floors:
        others = {level.unit.name: level.unit for level in reversed(self._clusterings)}
        coarser = [unit for name, unit in others.items() if name not in (ITEMS, STARTS)]
        return Floors(self._as_levels(), self._blocks, self._items, coarser)

    def _sources(self, values: np.ndarray) -> tuple[Source, ...]:
        for clustering in self._clusterings:
            if clustering.leverage.max() > 1 - _TINY:
                return (Source(clustering.unit.name, 1, math.nan, 1.0),)
        sources: list[Source] = []
        wholes: list[float] = []
        for clustering, crossings in zip(self._clusterings, self._crossings, strict=True):
            influence = self.weights * self._residuals(values, clustering.groups)
            if clustering.counted is not None:
                influence *= clustering.counted[clustering.unit.labels]
            by_piece = np.bincount(clustering.pieces, influence) / np.sqrt(1 - clustering.leverage)
            whole = float((np.bincount(clustering.unit_of_piece, by_piece) ** 2).sum())
            # Of the noise that it shares with coarser kinds, only the most with any one is taken
            # off. That is exact for two kinds, and errs on the wide side for more.
            shared = [
                min(whole, coarser, *(crossing.shared_variance(influence) for crossing in each))
                for coarser, each in zip(wholes, crossings, strict=True)
            ]
            wholes.append(whole)
            unit, freedom = clustering.unit, self._freedom(clustering, by_piece)
            added = whole - max([0.0, *shared])
            sources.append(Source(unit.name, how_many(unit.labels), added, freedom))
        return tuple(sources)

    def _freedom(self, clustering: _Clustering, by_piece: np.ndarray) -> float:
        """Satterthwaite's, both for groups that vary alike and as they were seen to vary. A small
        group whose units happen to agree must not pass for a well-measured one."""
        group, unit = clustering.group_of_piece, clustering.unit_of_piece
        alike = np.bincount(clustering.pieces, np.abs(self.weights)) ** 2
        spreads = np.bincount(group, by_piece**2) / np.bincount(group, alike).clip(min=1e-300)
        found = []
        for parts in (alike, alike * spreads[group]):
            if parts.sum() > 1e-24:
                parts = parts / parts.sum()
                raised = parts / (1 - clustering.leverage)
                doubt = np.bincount(unit, parts) * np.bincount(unit, raised)
                found.append(1 / doubt.sum())
        return max(1.0, float(min(found)))


class Means(Comparison):
    """A sum of the levels' means, each times its coefficient. One level gives a plain mean.

    A level's mean is that of its strata, however many scores each has.
    """

    def __init__(
        self,
        units: Sequence[Unit],
        rows: np.ndarray,
        strata: np.ndarray,
        levels: np.ndarray | None = None,
        coefficients: Sequence[float] = (1.0,),
    ) -> None:
        """`rows` has each score's weight within its stratum, and `levels` the place of its
        coefficient."""
        super().__init__(units)
        self._levels = np.zeros(len(rows), np.int64) if levels is None else levels
        self._blocks = numbered(self._levels, strata)
        self._coefficients = np.array(coefficients, float)
        self._in_level = rows / np.bincount(self._blocks, rows)[self._blocks]
        self._in_level /= np.bincount(self._levels, self._in_level)[self._levels]
        self.weights = self._in_level * self._coefficients[self._levels]

    def _fit(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A stratum with one unit shows no spread, so its level is then fitted as a whole."""
        is_lone = distinct_within(self._blocks, labels)[self._blocks] == 1
        as_whole = np.bincount(self._levels, is_lone)[self._levels] > 0
        groups = numbered(self._levels, np.where(as_whole, -1, self._blocks))
        pieces = numbered(groups, labels)
        group = one_for_each(pieces, groups)
        share = np.bincount(pieces, self._in_level) / np.bincount(groups, self._in_level)[group]
        # The first holds for independent scores, and the second if a unit's scores all agree.
        return groups, pieces, np.maximum(share, 2 * share - np.bincount(group, share**2)[group])

    def _residuals(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return values - group_means(groups, values, self._in_level)[groups]

    def _as_levels(self) -> Levels:
        return Levels(self._levels, self._in_level, self._coefficients)

    def _limits(self, scale: Range) -> Range:
        ends = np.outer(self._coefficients, [scale.low, scale.high])
        return Range(ends.min(1).sum(), ends.max(1).sum()) if self._coefficients[1:].size else scale


class Slope(Comparison):
    """The least-squares slope of the values on `x`, within strata."""

    def __init__(
        self, units: Sequence[Unit], rows: np.ndarray, strata: np.ndarray, x: np.ndarray
    ) -> None:
        super().__init__(units)
        self._rows, self._strata = rows, numbered(strata)
        self._x = x - group_means(self._strata, x, rows)[self._strata]
        self._blocks = numbered(self._strata, x)
        self.weights = rows * self._x / (rows @ self._x**2)

    def _fit(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A unit's leverage on the slope, and, so far as its x is all to one side, on the mean."""
        on_slope = np.bincount(labels, self.weights * self._x)
        pieces = numbered(labels, self._strata)
        totals = np.bincount(self._strata, self._rows)[one_for_each(pieces, self._strata)]
        one_sided = np.bincount(pieces, self._rows * self._x) ** 2 / totals
        on_mean = np.bincount(one_for_each(pieces, labels), one_sided)
        on_mean = on_mean / np.bincount(labels, self._rows * self._x**2).clip(min=1e-300)
        return np.zeros_like(labels), labels, (on_slope + on_mean).clip(max=1)

    def _residuals(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        centred = values - group_means(self._strata, values, self._rows)[self._strata]
        return centred - self.value(values) * self._x

    def _as_levels(self) -> Levels:
        """The scores with a high x, against those with a low one."""
        sides, sizes = (self.weights > 0).astype(np.int64), np.abs(self.weights)
        coefficients = np.bincount(sides, self.weights)
        return Levels(sides, sizes / np.abs(coefficients)[sides], coefficients)
