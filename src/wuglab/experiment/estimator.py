"""Means of test scores with their intervals, in whichever design the study has."""

from collections.abc import Sequence

import numpy as np

from wuglab import statistics
from wuglab.seeding import named_rng
from wuglab.statistics import ACCURACY, DIFFERENCE, Bounds, Estimate, Resampler
from wuglab.study.settings import Resolved


class Estimator:
    """Takes values [seeds, scores]. Scores that are NaN, or not in `where`, are left out.

    Accuracies are means over categories. Outcomes with no bounds are plain means over scores.
    `clusters` has each score's learner and item, in a study with learners.
    """

    def __init__(
        self,
        name: str,
        categories: Sequence[str] | np.ndarray,
        settings: Resolved,
        clusters: Sequence[np.ndarray] = (),
    ) -> None:
        self._name, self._settings, self._clusters = name, settings, clusters
        self.strata = np.unique(np.asarray(categories), return_inverse=True)[1]
        self._resamplers: dict[bytes, Resampler] = {}

    def accuracy(self, correct: np.ndarray, where: np.ndarray | None = None) -> Estimate:
        return self.mean(correct, ACCURACY, where)

    def gain(self, correct: np.ndarray, baseline: np.ndarray) -> Estimate:
        """In accuracy, paired by seed and item."""
        return self.mean(correct - baseline, DIFFERENCE)

    def mean(
        self, values: np.ndarray, bounds: Bounds = None, where: np.ndarray | None = None
    ) -> Estimate:
        kept = ~np.isnan(values[0]) & (True if where is None else where)
        values = values[:, kept].astype(np.float64)
        strata = self.strata[kept] if bounds else np.zeros(values.shape[1], int)
        confidence = self._settings.confidence
        if self._clusters:
            clusters = [labels[kept] for labels in self._clusters]
            return statistics.clustered_mean(values, strata, clusters, confidence, bounds)
        if (key := strata.tobytes()) not in self._resamplers:
            if len(self._resamplers) > 8:
                self._resamplers.clear()
            rng = named_rng("bootstrap", self._name)
            self._resamplers[key] = Resampler(strata, confidence, self._settings.resamples, rng)
        return self._resamplers[key].mean(values, bounds)

    def by_seed(self, correct: np.ndarray) -> np.ndarray:
        """Each seed's accuracy."""
        kept = ~np.isnan(correct[0])
        return correct[:, kept] @ statistics.category_weights(self.strata[kept])
