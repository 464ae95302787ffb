"""An estimate, with the doubt that each kind of sampled unit leaves in it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy  # Its parts load on first use, so stored results open without them.

ITEMS, STARTS = "items", "starts"
BELOW, ABOVE = 0, 1
_FEW = 3  # This many units can agree by luck.
_ROUNDING = 1e-9


class Range(NamedTuple):
    """The least and the most that a score can be."""

    low: float = -math.inf
    high: float = math.inf
    is_share: bool = False  # Whether scores are right-or-wrong, or a difference of two such.


ANY = Range()
ACCURACY = Range(0.0, 1.0, is_share=True)


def difference_range(measure: str) -> Range:
    return Range(-1.0, 1.0, is_share=True) if measure == "correct" else ANY


class Source(NamedTuple):
    """What one kind of unit adds to the variance. That is NaN if there is only one such unit."""

    unit: str
    number: int
    variance: float
    freedom: float


class Share(NamedTuple):
    """One of the accuracies that an estimate is made of, with its effective number of units."""

    unit: str
    size: float
    room: tuple[float, float]  # How far the estimate would fall, and rise, were it at a limit.


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. `p` inverts the same interval, so the two never disagree."""

    value: float
    confidence: float
    sources: tuple[Source, ...]
    limits: Range = ANY
    shares: tuple[Share, ...] = ()

    @property
    def error(self) -> float:
        return math.sqrt(sum(source.variance for source in self.sources))

    @property
    def low(self) -> float:
        return self.value - self.reach(BELOW, 1 - self.confidence)

    @property
    def high(self) -> float:
        return self.value + self.reach(ABOVE, 1 - self.confidence)

    def p(self, null: float = 0.0) -> float:
        """Two-sided: the level at which the interval just reaches `null`."""
        side, gap = int(null > self.value), abs(self.value - null)
        if math.isnan(self.error):
            return math.nan
        if gap <= self.reach(side, 1.0) + _ROUNDING:
            return 1.0
        if gap >= self.reach(side, 1e-30):
            return 1e-30
        return float(10 ** scipy.optimize.brentq(lambda x: self.reach(side, 10**x) - gap, -30, 0))

    def reach(self, side: int, alpha: float) -> float:
        """How far the interval extends on one side."""
        reach = math.hypot(*self._by_source(alpha))
        if math.isnan(reach):
            return math.nan
        if self.limits.is_share:
            reach = max(reach, self._binomial(side, alpha, reach))
        reach = max([reach, *self._unseen(side, alpha).values()])
        return min(abs(self.limits[side] - self.value), reach)

    def _by_source(self, alpha: float) -> list[float]:
        """Each kind of unit has its own Student's t, as in Banerjee's interval. One t on pooled
        degrees of freedom is too narrow whenever two or three units happen to agree."""
        return [
            -float(scipy.special.stdtrit(source.freedom, alpha / 2)) * math.sqrt(source.variance)
            for source in self.sources
        ]

    def _binomial(self, side: int, alpha: float, reach: float) -> float:
        """An accuracy near a limit has more doubt toward the middle. This is the exact binomial
        interval for the number of independent scores that would give the same width."""
        span = self.limits.high - self.limits.low
        room = abs(self.limits[side] - self.value) / span
        if not (0.5 < room < 1 - _ROUNDING and reach > _ROUNDING):
            return 0.0
        size = room * (1 - room) * (scipy.special.ndtri(alpha / 2) * span / reach) ** 2
        if not size > _ROUNDING:
            return 0.0
        limit = scipy.special.betaincinv(size * room, size * (1 - room) + 1, alpha / 2)
        return span * (room - float(limit))

    def _unseen(self, side: int, alpha: float) -> dict[str, float]:
        """A small sample may miss a kind of unit altogether, and then its spread shows too little
        doubt. If the largest share that it could have missed scored at the limit, the estimate
        would move by this much. For a perfect score that is the exact binomial bound."""
        moves: dict[str, list[float]] = {}
        for unit, size, room in self.shares:
            moves.setdefault(unit, []).append(room[side] * (1 - (alpha / 2) ** (1 / size)))
        return {unit: math.hypot(*each) for unit, each in moves.items()}

    @property
    def limiting(self) -> Source:
        """The kind of unit that does most to widen the interval."""
        for source in self.sources:
            if math.isnan(source.variance):
                return source
        alpha = 1 - self.confidence
        floors = self._unseen(BELOW if self.value > 0 else ABOVE, alpha)
        reaches = zip(self.sources, self._by_source(alpha), strict=True)
        return max(reaches, key=lambda pair: max(pair[1], floors.get(pair[0].unit, 0)))[0]

    def with_more(self, units: Collection[str], times: float) -> "Estimate":
        """As it would be with `times` as many of some units, if they were like those in hand."""
        sources = tuple(
            Source(unit, round(number * times), variance / times, (freedom + 1) * times - 1)
            if unit in units
            else Source(unit, number, variance, freedom)
            for unit, number, variance, freedom in self.sources
        )
        shares = (s._replace(size=s.size * times) if s.unit in units else s for s in self.shares)
        return replace(self, sources=sources, shares=tuple(shares))

    def with_few_in_doubt(self) -> "Estimate":
        """With the whole floor that items have, for any other unit of which there are few."""
        few = {s.unit: s.number for s in self.sources if s.unit != ITEMS and s.number <= _FEW}
        rooms = [share.room for share in self.shares if share.unit == ITEMS]
        added = (Share(unit, number, room) for unit, number in few.items() for room in rooms)
        return replace(self, shares=(*(s for s in self.shares if s.unit not in few), *added))

    def with_doubt_of(self, other: "Estimate", unit: str) -> "Estimate":
        """With the variance that another estimate owes to a unit that this one averaged over."""
        added = (source for source in other.sources if source.unit == unit)
        return replace(self, sources=(*self.sources, *added))


def mean_of(values: np.ndarray, unit: str, confidence: float) -> Estimate:
    """Student's interval for one value from each unit. One unit gives none."""
    variance = values.var(ddof=1) / len(values) if len(values) > 1 else math.nan
    source = Source(unit, len(values), float(variance), max(1, len(values) - 1))
    return Estimate(float(values.mean()), confidence, (source,))
