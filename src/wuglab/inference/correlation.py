"""Spearman's rank correlation as a ratio of means, so that it has the same units as any mean."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from wuglab.inference.ratio import Ratio
from wuglab.inference.units import group_means, how_many

_POINTS_PER_COVARIATE = 4


class Terms(NamedTuple):
    """For each score. The correlation is the mean of `products` over that of `squares`."""

    products: np.ndarray
    squares: np.ndarray
    weights: np.ndarray


def _standard_ranks(values: np.ndarray, covariates: np.ndarray | None) -> np.ndarray | None:
    """Without what the covariates predict. None if nothing is left to vary."""
    ranks = pd.Series(values).rank().to_numpy()
    ranks = ranks - ranks.mean()
    if covariates is not None:
        ranks = ranks - covariates @ np.linalg.lstsq(covariates, ranks, rcond=None)[0]
    return ranks / ranks.std() if ranks.std() > 1e-6 else None


def smooth_basis(covariates: np.ndarray) -> np.ndarray | None:
    """From [points, covariates], columns that can follow any smooth curve in the first, and a rise
    or fall in the others. None if they do not vary."""
    varying = [column for column in covariates.T if np.ptp(column) > 0]
    if not varying:
        return None
    first, *others = (pd.Series(column).rank(pct=True).to_numpy() for column in varying)
    columns = np.array([first, *others, varying[0] / np.ptp(varying[0]), first**2, first**3]).T
    columns = columns[:, : max(1, len(covariates) // _POINTS_PER_COVARIATE)]
    return columns - columns.mean(0)


def terms_of(
    points: np.ndarray,
    ratings: np.ndarray,
    values: np.ndarray,
    covariates: np.ndarray | None = None,
    distinct: int | None = None,
) -> Terms | None:
    """Each score of values [seeds, scores] belongs to a rated point, whose value is their mean.
    `ratings` and `covariates` are by point, and `distinct` is the number of items if the points
    repeat them. None if the correlation is undefined."""
    weights = 1 / np.bincount(points)[points]
    means = group_means(points, values.mean(0), weights)
    x, y = (_standard_ranks(side, covariates) for side in (ratings, means.round(6)))
    if x is None or y is None:
        return None
    # A score stands as far from its point's rank as a line through the ranks would put it. So
    # learners and starts that disagree show in the variance.
    spread = y[points] + (values - means[points]) / means.std()
    products, squares, count = x[points] * spread, (x**2 + y**2)[points] / 2, how_many(points)
    # The means and each covariate take up a degree of freedom, which the products do not show.
    fitted, rho = 2 if covariates is None else 2 + covariates.shape[1], float(x @ y) / count
    sampled = min(count, distinct or count)
    products = rho + (products - rho) * np.sqrt(sampled / max(sampled - fitted, 0.5))
    return Terms(products, squares, weights / count)


def of_independent_points(rho: float, n: int, confidence: float) -> Ratio:
    """Fisher's z, with the standard error of Bonett & Wright (2000)."""
    if n <= 3:
        return Ratio(rho, -1.0, 1.0)
    # A perfect ranking has an infinite z. Its interval is that of the nearest imperfect one.
    nearest = 1 - 12 / (n**3 - n)
    reach = special.ndtri((1 + confidence) / 2) * np.sqrt((1 + rho**2 / 2) / (n - 3))
    low, high = np.tanh(np.arctanh(np.clip(rho, -nearest, nearest)) + np.array([-reach, reach]))
    return Ratio(rho, float(min(low, rho)), float(max(high, rho)))
