"""The ratio of two means, such as a share of a gain, or a correlation."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy import optimize

from wuglab.inference.estimate import Estimate


class Ratio(NamedTuple):
    value: float
    low: float
    high: float


def fieller(value: float, excess: Callable[[float], Estimate]) -> Ratio:
    """Fieller's interval: every ratio r at which the numerator, less r times the denominator,
    could have a mean of zero. `excess(r)` estimates that mean."""
    if math.isnan(excess(value).error):
        return Ratio(value, math.nan, math.nan)

    def ruled_out(ratio: float) -> float:
        estimate = excess(ratio)
        return estimate.low if ratio < value else -estimate.high

    def limit(side: int) -> float:
        if ruled_out(near := value + side * 1e-6) > 0:
            return value
        for far in (value + side * distance for distance in (0.2, 1, 4, 30)):
            if ruled_out(far) > 0:
                return float(optimize.brentq(ruled_out, near, far, xtol=1e-4))
            near = far
        return side * math.inf

    return Ratio(value, limit(-1), limit(1))
