"""The exemplars' principal components, and the categories' regions in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

PLANE = 2


@dataclass(frozen=True)
class Space:
    """One side's exemplars [n, dim], their categories, and their first components [k, dim]."""

    points: np.ndarray
    labels: np.ndarray
    mean: np.ndarray
    axes: np.ndarray

    @cached_property
    def centroids(self) -> np.ndarray:
        return np.array([self.points[self.labels == c].mean(0) for c in np.unique(self.labels)])

    def coordinates(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes[:PLANE].T

    def inside(self, displacement: np.ndarray) -> np.ndarray:
        """The part that lies in the plane."""
        return displacement @ self.axes[:PLANE].T @ self.axes[:PLANE]

    def draw(
        self, rngs: list[np.random.Generator], dims: int, count: int = 1, shuffled: bool = False
    ) -> np.ndarray:
        """[count, rngs, categories, dim], from the Gaussian fitted to each category's exemplars
        in the first `dims` components.

        A sum of the centred exemplars with standard normal weights, over sqrt(n - 1), has
        exactly their sample covariance, even a singular one.
        """
        axes = self.axes[:dims] if dims < len(self.mean) else np.eye(len(self.mean))
        scores = ((self.points - self.mean) @ axes.T).astype(np.float64)
        drawn = np.empty((count, len(rngs), len(self.centroids), len(axes)))
        for number, place in np.ndindex(count, len(rngs)):
            normal = rngs[place].standard_normal(len(self.labels))
            labels = rngs[place].permutation(self.labels) if shuffled else self.labels
            for category in range(len(self.centroids)):
                members = labels == category
                z = normal[members]
                weights = 1 / len(z) + (z - z.mean()) / np.sqrt(len(z) - 1)
                drawn[number, place, category] = weights @ scores[members]
        return self.mean + (drawn.reshape(-1, len(axes)) @ axes).reshape(*drawn.shape[:3], -1)


def fit_space(points: np.ndarray, labels: np.ndarray, dims: int | None = None) -> Space:
    """PCA, with all its components unless `dims` is given, in the points' own precision."""
    mean = points.mean(0)
    axes = _components(points - mean, dims)[: len(points) - 1]
    # A component's sign is arbitrary. Fixed so that the first category lies at the low end.
    first = points[labels == 0].mean(0) - mean
    return Space(points, labels, mean, axes * np.where(axes @ first > 0, -1, 1)[:, None])


def _components(centred: np.ndarray, dims: int | None) -> np.ndarray:
    """The one with the most variance first."""
    if dims is None or dims >= min(centred.shape):
        return scipy.linalg.svd(centred, full_matrices=False)[2]
    start = np.random.RandomState(0).uniform(-1, 1, min(centred.shape))
    return np.ascontiguousarray(scipy.sparse.linalg.svds(centred, dims, v0=start)[2][::-1])
