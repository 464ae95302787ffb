"""Spearman's rank correlation, with an interval."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special


class Correlation(NamedTuple):
    spearman: float
    ci_low: float
    ci_high: float
    n: int


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = pd.Series(values).rank().to_numpy()
    return ranks - ranks.mean()


def _rho(x: np.ndarray, y: np.ndarray) -> float:
    spread = np.linalg.norm(x) * np.linalg.norm(y)
    return float(np.clip(x @ y / spread, -1, 1)) if spread else np.nan


def _fisher(rho: np.ndarray) -> np.ndarray:
    return np.arctanh(rho.clip(-0.999, 0.999))


def spearman(x: np.ndarray, y: np.ndarray, confidence: float) -> Correlation:
    """For independent pairs: Fisher's z, with the standard error of Bonett & Wright (2000)."""
    rho, n = _rho(_ranks(x), _ranks(y)), len(x)
    if n <= 3:
        return (
            Correlation(rho, -1.0, 1.0, n) if not np.isnan(rho) else Correlation(rho, rho, rho, n)
        )
    # A perfect ranking has an infinite z. Its interval is that of the nearest imperfect one.
    nearest = 1 - 12 / (n**3 - n)
    reach = special.ndtri((1 + confidence) / 2) * np.sqrt((1 + rho**2 / 2) / (n - 3))
    low, high = np.tanh(np.arctanh(np.clip(rho, -nearest, nearest)) + np.array([-reach, reach]))
    return Correlation(rho, float(np.minimum(low, rho)), float(np.maximum(high, rho)), n)


def clustered_spearman(
    x: np.ndarray,
    y: np.ndarray,
    clusters: np.ndarray,
    confidence: float,
    resamples: int,
    rng: np.random.Generator,
) -> Correlation:
    """For pairs that come in clusters, numbered from 0: whole clusters are resampled."""
    x, y = _ranks(x), _ranks(y)
    if np.isnan(rho := _rho(x, y)):
        return Correlation(rho, rho, rho, len(x))
    sums = np.array(
        [np.bincount(clusters, own) for own in (np.ones(len(x)), x, y, x * x, y * y, x * y)]
    )
    count = sums.shape[1]
    drawn = np.array([sums[:, rng.integers(count, size=count)].sum(1) for _ in range(resamples)])
    _, mx, my, xx, yy, xy = (drawn / drawn[:, :1]).T
    resampled = (xy - mx * my) / np.sqrt(((xx - mx**2) * (yy - my**2)).clip(min=1e-30))
    # On Fisher's z, where the spread depends little on the correlation, with Student's t.
    centre, spread = _fisher(np.array(rho)), _fisher(resampled).std(ddof=1)
    reach = special.stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt(count / (count - 1)) * spread
    low, high = min(rho, np.tanh(centre - reach)), max(rho, np.tanh(centre + reach))
    return Correlation(rho, float(low), float(high), len(x))
