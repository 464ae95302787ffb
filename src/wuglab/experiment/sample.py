"""All the test scores of one contrast, over its learners."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors

from wuglab.conditions.base import Condition
from wuglab.experiment.cell import Setup
from wuglab.experiment.estimator import NOT_SAMPLED, Estimator, Runs
from wuglab.experiment.score_rows import ScoreRows
from wuglab.experiment.scores import FREQUENCY, OVER_DRAWS, stored_as
from wuglab.scoring.outcomes import nothing


class Sample:
    """Values are [seeds, scores], read from the chunks that `scores_of` gave."""

    def __init__(
        self,
        rows: ScoreRows,
        setup: Setup,
        conditions: Mapping[str, Condition],
        chunks: Sequence[Path],
        contrasts: int,
    ) -> None:
        """`contrasts` is how many the run has, over which each test is corrected."""
        self.setup, self.conditions, self.contrasts = setup, conditions, contrasts
        self.settings = settings = setup.settings
        self.contrast, self.columns, self.items = rows.contrast, rows.columns, rows.items
        self.item_of, self.learner_of = rows.item_of, rows.learner_of
        self.rows, self.measures = rows.table, rows.measures
        self.estimator = Estimator(
            rows, settings, settings.random_starts and bool(rows.contrast.words)
        )
        self._chunks = chunks
        self._widths = [int(width[0]) for width in self._read("width")]

    def _read(self, key: str, chunks: int | None = None) -> list:
        found = []
        for path in self._chunks[:chunks]:
            with safetensors.safe_open(path, "np") as stored:
                found.append(stored.get_tensor(key) if key in stored.keys() else None)  # noqa: SIM118
        return found

    def _joined(self, key: str) -> np.ndarray | None:
        parts = self._read(key)
        seeds = next((len(part) for part in parts if part is not None), 0)
        filled = (
            nothing((seeds, width)) if part is None else part
            for part, width in zip(parts, self._widths, strict=True)
        )
        return np.concatenate(list(filled), 1) if seeds else None

    def seeds(self, condition: str) -> np.ndarray:
        return self._read(f"{condition}/seeds", 1)[0]

    def draws(self, condition: str) -> int:
        """How many draws each seed stands for."""
        found = self._read(f"{condition}/draws", 1)[0]
        return 1 if found is None else int(found[0])

    def runs(self, *conditions: str) -> Runs:
        """What the rows of these conditions' values, or of their difference, were sampled over."""
        is_seeded = any(self.conditions[name].is_seeded for name in conditions)
        return None if is_seeded or len(self.seeds(conditions[0])) > 1 else NOT_SAMPLED

    def values(self, condition: str, measure: str, all_draws: bool = True) -> np.ndarray:
        """A measure of `Outcome`. For a null, each seed's value is the mean over its draws."""
        found = self._joined(stored_as(condition, measure, OVER_DRAWS)) if all_draws else None
        found = self._joined(stored_as(condition, measure)) if found is None else found
        return nothing((len(self.seeds(condition)), len(self.item_of))) if found is None else found

    def as_frequent(self, condition: str, measure: str) -> np.ndarray | None:
        """The start, made as frequent as the condition's words. None if frequency cannot matter."""
        return self._joined(stored_as(condition, measure, FREQUENCY))

    def start_for(self, condition: str, measure: str) -> np.ndarray:
        """The start as it is, unless frequency can matter."""
        found = self.as_frequent(condition, measure)
        start = self.conditions[condition].start_among(self.conditions)
        return self.values(start, measure) if found is None else found

    def budget_change(
        self, condition: str, measure: str, budget: float, beyond_frequency: bool
    ) -> np.ndarray:
        """[scores]: what another budget changes on the first seed. NaN where it was not tried."""
        other = self._joined(stored_as(condition, measure, budget=budget))
        if other is None:
            return nothing(self.item_of.shape)
        change = other[0] - self.values(condition, measure)[0]
        own = self.as_frequent(condition, measure) if beyond_frequency else None
        theirs = self._joined(stored_as(condition, measure, FREQUENCY, budget))
        return change if own is None or theirs is None else change - (theirs[0] - own[0])

    def lengths(self, measure: str) -> np.ndarray:
        """[scores]: the tokens that are scored, or for a margin how many more its rival has."""
        counted = "n_tokens" if measure == "logprob" else "extra_tokens"
        return np.nan_to_num(self.values("untrained", counted)[0])
