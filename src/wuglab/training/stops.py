"""When each word stopped, and why."""

from typing import NamedTuple

import numpy as np

from wuglab.training.descent import Step
from wuglab.training.guard import LIMITS

BUDGET = LIMITS[1]
_REASONS = np.array([*LIMITS, "steps"])  # A word that met no limit has the place -1.


class Stops(NamedTuple):
    """Each is [starts, words]."""

    step: np.ndarray
    reason: np.ndarray


class StopLog:
    def __init__(self, runs: int, words: int) -> None:
        self._step, self._limit = np.zeros((runs, words), int), np.full((runs, words), -1)

    def note(self, step: Step) -> None:
        assert step.words is not None
        runs = step.runs.cpu().numpy()
        self._step[runs] = np.where(self._limit[runs] < 0, step.number, self._step[runs])
        self._limit[runs] = step.words.limit.cpu().numpy()

    def of(self, runs: np.ndarray, chosen_steps: np.ndarray) -> Stops:
        """Of some runs at the steps that dev chose, which may be before a word's end."""
        ends, chosen = self._step[runs], chosen_steps[:, None]
        reasons = np.where(chosen < ends, "dev", _REASONS[self._limit[runs]])
        return Stops(np.minimum(ends, chosen), reasons)
