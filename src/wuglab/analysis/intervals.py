"""Intervals and tests for a mean over seeds and items."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from wuglab.learning.judging import category_weights


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    error: float
    freedom: float
    items: int

    def p(self, null: float) -> float:
        """Two-sided. With no variation at all, a sign test over the items."""
        gap = abs(self.value - null)
        if self.error > 0:
            return float(2 * special.stdtr(self.freedom, -gap / self.error))
        return min(1.0, 2 * 0.5**self.items) if gap > 1e-9 else 1.0


def seed_interval(values: np.ndarray, confidence: float) -> tuple[float, float]:
    """The t interval of a mean over seeds alone."""
    if len(values) < 2:
        return np.nan, np.nan
    half = _t(len(values) - 1, confidence) * values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() - half, values.mean() + half


def _t(freedom: float, confidence: float) -> float:
    return float(special.stdtrit(freedom, (1 + confidence) / 2))


class Resampler:
    """Resamples seeds, and items within their category.

    That bootstrap alone is too wide when most noise lies in the single cells, which it counts
    three times, and too narrow with few seeds. So it gives the interval's shape, and the
    unbiased crossed-effects standard error with Student's t gives the width.
    """

    def __init__(
        self, strata: np.ndarray, confidence: float, resamples: int, rng: np.random.Generator
    ) -> None:
        self.weights = category_weights(strata)
        self.confidence = confidence
        self._groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        self._entropy = int(rng.integers(2**63))
        self._items = np.empty((resamples, len(strata)))
        for group in self._groups:
            self._items[:, group] = _shares(rng, len(group), resamples) / len(self._groups)
        self._seeds: dict[int, np.ndarray] = {}

    def accuracy(self, correct: np.ndarray) -> Estimate:
        found = self.mean(correct, (0, 1))
        if found.error == 0 and round(found.value, 9) in (0, 1):
            # Resampling a perfect score shows no doubt; the exact binomial bound does.
            reach = 1 - ((1 - self.confidence) / 2) ** (1 / found.items)
            return replace(found, low=max(0, found.value - reach), high=min(1, found.value + reach))
        return found

    def mean(self, values: np.ndarray, bounds: tuple[float, float] = (-1, 1)) -> Estimate:
        """From values [seeds, items]."""
        seeds, items = values.shape
        value = float(values.mean(0) @ self.weights)
        error, freedom = self._error(values)
        if seeds not in self._seeds:
            rng = np.random.default_rng([self._entropy, seeds])
            self._seeds[seeds] = _shares(rng, seeds, len(self._items))
        resampled = ((self._items @ values.T) * self._seeds[seeds]).sum(1) - value
        below, above = np.abs(
            np.quantile(resampled, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        )
        skew = below / (below + above) if below + above > 1e-12 else 0.5
        width = 2 * _t(freedom, self.confidence) * error
        low, high = np.clip([value - skew * width, value + (1 - skew) * width], *bounds)
        return Estimate(value, float(low), float(high), error, freedom, items)

    def _error(self, values: np.ndarray) -> tuple[float, float]:
        """The standard error and its degrees of freedom (Satterthwaite).

        The variances over seed means and over item means each contain the cells' own noise,
        so it is taken off once.
        """
        seeds = len(values)
        by_seed = (values @ self.weights).var(ddof=1) / seeds if seeds > 1 else 0.0
        by_item = by_cell = 0.0
        for group in self._groups:
            block, scale = values[:, group], len(group) * len(self._groups) ** 2
            if len(group) == 1:
                by_item += 0.25 / scale  # One item shows no spread: take the most there can be.
                continue
            by_item += block.mean(0).var(ddof=1) / scale
            if seeds > 1:
                residual = block - block.mean(0) - block.mean(1, keepdims=True) + block.mean()
                by_cell += (residual**2).sum() / ((seeds - 1) * (len(group) - 1) * seeds * scale)
        variance = max(by_seed + by_item - by_cell, by_seed, by_item)
        if variance < 1e-20:
            return 0.0, 1.0
        item_freedom = max(1, values.shape[1] - len(self._groups))
        doubt = by_seed**2 / max(1, seeds - 1) + by_item**2 / item_freedom
        return float(np.sqrt(variance)), float(variance**2 / doubt)


def _shares(rng: np.random.Generator, size: int, resamples: int) -> np.ndarray:
    """[resamples, size]: each unit's share of a resample."""
    drawn = rng.integers(size, size=(resamples, size)) + size * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=resamples * size).reshape(resamples, size) / size


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
