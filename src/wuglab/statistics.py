"""Intervals and tests for a mean over seeds, learners and items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

Bounds = tuple[float, float] | None  # The least and most that a value can be, if it has limits.
ACCURACY, DIFFERENCE = (0.0, 1.0), (-1.0, 1.0)
# More units than this are resampled in blocks, which keeps the bootstrap's memory bounded.
_MOST_BLOCKS = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean with its interval. `p` inverts the same interval, so the two never disagree."""

    value: float
    confidence: float
    error_below: float
    error_above: float
    freedom: float
    bounds: Bounds = None
    counts: Sequence[int] = ()  # Of the items in each category.

    @property
    def low(self) -> float:
        return self.value - self._reach(0, 1 - self.confidence)

    @property
    def high(self) -> float:
        return self.value + self._reach(1, 1 - self.confidence)

    def p(self, null: float) -> float:
        """Two-sided: the level at which the interval just reaches `null`."""
        side, gap = int(null > self.value), abs(self.value - null)
        if np.isnan(self.error_below):
            return np.nan
        if gap <= self._reach(side, 1.0) + 1e-12:
            return 1.0
        if gap >= self._reach(side, 1e-30):
            return 1e-30
        exponent = optimize.brentq(lambda x: self._reach(side, 10**x) - gap, -30, 0)
        return float(10**exponent)

    def _reach(self, side: int, alpha: float) -> float:
        """How far the interval extends below (side 0) or above (side 1)."""
        error = (self.error_below, self.error_above)[side]
        reach = error * float(-special.stdtrit(self.freedom, alpha / 2))
        if self.bounds is None:
            return reach
        room = abs(self.bounds[side] - self.value)
        return min(room, max(reach, self._unseen(room, alpha)))

    def _unseen(self, room: float, alpha: float) -> float:
        """The floor. A sample may miss a kind of item altogether, and then its spread shows
        too little doubt. If the largest share that it could have missed scored at the limit,
        the mean would move by this much. For a perfect score that is the exact binomial bound.
        """
        assert self.bounds is not None
        counts = np.array(self.counts)
        effective = len(counts) ** 2 / (1 / counts).sum()  # Kish's size, for equal weights.
        # An unseen item can turn one of a difference's two conditions around, so it lies at
        # most half the range away.
        room = room / (self.bounds[1] - self.bounds[0])
        return float(room * (1 - (alpha / 2) ** (1 / effective)))


def category_weights(strata: np.ndarray, used: np.ndarray | None = None) -> np.ndarray:
    """Item weights that make accuracy the mean over categories. `used` is [..., items]."""
    used = np.ones(len(strata)) if used is None else used
    weights = np.zeros(used.shape)
    for stratum in np.unique(strata):
        own = used[..., strata == stratum]
        weights[..., strata == stratum] = own / np.maximum(own.sum(-1, keepdims=True), 1)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1)


def seed_estimate(values: np.ndarray, confidence: float) -> Estimate:
    """The t interval of a mean over seeds alone. One seed gives none."""
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return Estimate(float(values.mean()), confidence, error, error, max(1, len(values) - 1))


class Resampler:
    """Means of values [runs, items], where both are samples. Items are drawn within category.

    A bootstrap over both is too wide when most noise lies in the single cells, which it counts
    three times, and too narrow with few runs. So it gives the interval's shape, and the
    unbiased crossed-effects standard error with Student's t gives the width.
    """

    def __init__(
        self, strata: np.ndarray, confidence: float, resamples: int, rng: np.random.Generator
    ) -> None:
        self.weights = category_weights(strata)
        self.confidence = confidence
        self._groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        self._entropy, self._resamples = int(rng.integers(2**63)), resamples
        most = max(2, _MOST_BLOCKS // len(self._groups))
        self._blocks = [min(len(group), most) for group in self._groups]
        shares = [_shares(rng, count, resamples) for count in self._blocks]
        self._item_shares = np.concatenate(shares, 1) / len(self._groups)
        self._run_shares: dict[int, np.ndarray] = {}

    def accuracy(self, correct: np.ndarray) -> Estimate:
        return self.mean(correct, ACCURACY)

    def difference(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """Between two accuracies, paired by run and item."""
        return self.mean(first - second, DIFFERENCE)

    def mean(self, values: np.ndarray, bounds: Bounds = None) -> Estimate:
        value = float(values.mean(0) @ self.weights)
        error, freedom = self._error(values, bounds)
        below = self._share_below(values)
        counts = [len(group) for group in self._groups]
        errors = (2 * below * error, 2 * (1 - below) * error)
        return Estimate(value, self.confidence, *errors, freedom, bounds, counts)

    def _share_below(self, values: np.ndarray) -> float:
        """How much of the bootstrap's interval lies below its middle."""
        pairs = zip(self._groups, self._blocks, strict=True)
        blocks = np.concatenate([_block_means(values[:, group], n) for group, n in pairs], 1)
        blocks = _block_means(blocks.T, min(len(blocks), _MOST_BLOCKS))
        runs = blocks.shape[1]
        if runs not in self._run_shares:
            rng = np.random.default_rng([self._entropy, runs])
            self._run_shares[runs] = _shares(rng, runs, self._resamples)
        resampled = ((self._item_shares @ blocks) * self._run_shares[runs]).sum(1)
        tails = [(1 - self.confidence) / 2, (1 + self.confidence) / 2]
        below, above = np.abs(np.quantile(resampled - resampled.mean(), tails))
        return float(below / (below + above)) if below + above > 1e-12 else 0.5

    def _error(self, values: np.ndarray, bounds: Bounds) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom over runs and categories.

        The variances over run means and over item means each contain the cells' own noise,
        so it is taken off once.
        """
        runs, strata = len(values), len(self._groups)
        counts = np.array([len(group) for group in self._groups])
        by_run = (values @ self.weights).var(ddof=1) / runs if runs > 1 else 0.0
        by_category = self._spreads(values.mean(0), counts, bounds) / (counts * strata**2)
        by_item, by_cell = by_category.sum(), 0.0
        for group in self._groups:
            if runs > 1 and len(group) > 1:
                block = values[:, group]
                residual = block - block.mean(0) - block.mean(1, keepdims=True) + block.mean()
                by_cell += (residual**2).sum() / ((runs - 1) * (len(group) - 1) * block.size)
        variance = np.max([by_run + by_item - by_cell / strata**2, by_run, by_item])
        if not variance > 1e-20:
            return (np.nan if np.isnan(variance) else 0.0), 1.0
        # A small category whose items happen to agree must not pass for a well-measured one,
        # so its degrees of freedom also count at the share that its size would give it.
        by_size = by_item / counts / (1 / counts).sum()
        freedom = np.maximum(counts - 1, 1)
        doubt = max((by_category**2 / freedom).sum(), (by_size**2 / freedom).sum())
        doubt += by_run**2 / max(1, runs - 1)
        return float(np.sqrt(variance)), float(variance**2 / doubt)

    def _spreads(self, means: np.ndarray, counts: np.ndarray, bounds: Bounds) -> np.ndarray:
        """Each category's variance among items. A low one is drawn toward the pooled variance,
        as if by two more items. A lone item shows none, and gets the most there can be."""
        squares = np.array([means[group].var() * len(group) for group in self._groups])
        pooled = squares.sum() / max(1, (counts - 1).sum())
        own = squares / np.maximum(counts - 1, 1)
        spreads = np.maximum(own, (squares + 2 * pooled) / (counts + 1))
        widest = np.nan if bounds is None else (bounds[1] - bounds[0]) ** 2 / 4
        return np.where(counts > 1, spreads, widest)


def clustered_mean(
    values: np.ndarray,
    strata: np.ndarray,
    clusters: Sequence[np.ndarray],
    confidence: float,
    bounds: Bounds = None,
) -> Estimate:
    """The mean of values [seeds, scores], where each score belongs to a learner and an item.

    `clusters` has the two kinds of label. Learners may share their items or have their own, so
    the variance is the two-way cluster-robust one (Cameron, Gelbach & Miller 2011), with that
    over seeds added.
    """
    weights, scores = category_weights(strata), values.mean(0)
    _, stratum = np.unique(strata, return_inverse=True)
    means = np.bincount(stratum, scores) / np.bincount(stratum)
    pulls = weights * (scores - means[stratum])  # Each score's pull on the mean.
    sums = [np.bincount(np.unique(labels, return_inverse=True)[1], pulls) for labels in clusters]
    counts = np.array([len(own) for own in sums])
    by_cluster = np.array([own @ own for own in sums]) * counts / np.maximum(counts - 1, 1)
    by_seed = (values @ weights).var(ddof=1) / len(values) if len(values) > 1 else 0.0
    variance = max(by_cluster.sum() - pulls @ pulls, *by_cluster) + by_seed
    doubt = (by_cluster**2 / np.maximum(counts - 1, 1)).sum() + by_seed**2 / max(1, len(values) - 1)
    error = np.sqrt(variance) if len(scores) > 1 else np.nan
    freedom = float(variance**2 / doubt) if variance > 1e-20 else 1.0
    units = [int(min(counts[counts > 1], default=1))]
    return Estimate(float(weights @ scores), confidence, error, error, freedom, bounds, units)


def share_of_gain(
    part: np.ndarray, whole: np.ndarray, mean: Callable[[np.ndarray, Bounds], Estimate]
) -> tuple[float, float, float]:
    """The ratio of two gains in accuracy, with Fieller's interval: every ratio r for which
    `part - r whole` could have a mean of zero. There is none unless `whole` is a sure gain."""
    gain = mean(whole, DIFFERENCE)
    if not gain.low > 0:
        return np.nan, np.nan, np.nan
    ratio = mean(part, DIFFERENCE).value / gain.value

    def beyond(r: float, side: int) -> float:
        found = mean(part - r * whole, (-max(1, r, 1 - r), max(1, r, 1 - r)))
        return found.low if side < 0 else -found.high

    def limit(side: int) -> float:
        far = next(
            (ratio + side * d for d in (0.3, 3, 30) if beyond(ratio + side * d, side) > 0), None
        )
        if far is None:
            return side * np.inf
        return float(optimize.brentq(beyond, ratio, far, args=(side,), xtol=1e-4))

    return ratio, limit(-1), limit(1)


def _block_means(values: np.ndarray, count: int) -> np.ndarray:
    """The means of `count` interleaved blocks of the columns."""
    if values.shape[1] == count:
        return values
    return np.stack([values[:, first::count].mean(1) for first in range(count)], 1)


def _shares(rng: np.random.Generator, size: int, resamples: int) -> np.ndarray:
    """[resamples, size]: each unit's share of a resample."""
    drawn = rng.integers(size, size=(resamples, size)) + size * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=resamples * size).reshape(resamples, size) / size


def holm(p: np.ndarray) -> np.ndarray:
    """A missing p-value stays missing, and is not counted in the family."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
