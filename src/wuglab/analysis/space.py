"""The exemplars' principal components, and the categories' regions in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import svds

from wuglab.seeding import named_rng

PLANE = 2


@dataclass(frozen=True)
class Space:
    """One side's exemplars [n, dim], their categories, and their components [k, dim]."""

    points: np.ndarray
    labels: np.ndarray
    mean: np.ndarray
    axes: np.ndarray

    @property
    def centroids(self) -> np.ndarray:
        return np.array([self.points[self.labels == c].mean(0) for c in np.unique(self.labels)])

    def coordinates(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.axes[:PLANE].T

    def inside(self, displacement: np.ndarray, dims: int = PLANE) -> np.ndarray:
        """The part that lies in the first `dims` components."""
        if dims >= len(self.mean):
            return displacement
        return displacement @ self.axes[:dims].T @ self.axes[:dims]

    def flatten(self, vectors: np.ndarray, dims: int) -> np.ndarray:
        return self.mean + self.inside(vectors - self.mean, dims)

    def draw(
        self, name: Sequence[object], seeds: Sequence[int], shuffled: bool = False
    ) -> np.ndarray:
        """[seeds, categories, dim], from the Gaussian fitted to each category's exemplars.

        A sum of the centred exemplars with standard normal weights, over sqrt(n - 1), has
        exactly their sample covariance, even a singular one. Flattened, it is a draw from the
        Gaussian fitted in those components.
        """
        weights = np.zeros((len(seeds), self.labels.max() + 1, len(self.labels)))
        for own, seed in zip(weights, seeds, strict=True):
            rng = named_rng("region", *name, seed)
            normal = rng.standard_normal(len(self.labels))
            labels = rng.permutation(self.labels) if shuffled else self.labels
            for category, row in enumerate(own):
                z = normal[labels == category]
                row[labels == category] = 1 / len(z) + (z - z.mean()) / np.sqrt(len(z) - 1)
        return (weights.reshape(-1, len(self.labels)) @ self.points).reshape(*weights.shape[:2], -1)


def fit_space(points: np.ndarray, labels: np.ndarray, dims: int | None = None) -> Space:
    """PCA. With `dims`, only that many components are found, which is much quicker."""
    points = points.astype(np.float64)
    centred = points - (mean := points.mean(0))
    if dims and dims * 20 < min(centred.shape):
        axes = svds(centred, dims, v0=named_rng("pca").standard_normal(min(centred.shape)))[2][::-1]
    elif len(centred) < centred.shape[1] / 2:
        axes = np.linalg.svd(centred, full_matrices=False)[2]
    else:
        axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1]
    axes = axes[: len(points) - 1]
    # A component's sign is arbitrary. Fixed so that the first category lies at the low end.
    first = centred[labels == 0].mean(0)
    return Space(points, labels, mean, axes * np.where(axes @ first > 0, -1, 1)[:, None])
