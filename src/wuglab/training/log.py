"""What training records: the chosen rate and step, why each word stopped, and every step."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from wuglab.plane.space import Space
from wuglab.study.design import Contrast
from wuglab.training.descent import Step
from wuglab.training.guard import LIMITS
from wuglab.training.selection import Chosen
from wuglab.words import Records

BUDGET = LIMITS[1]
_REASONS = np.array([*LIMITS, "steps"])  # A word that met no limit has the place -1.


class Log:
    """For starts that each have a run at every rate."""

    def __init__(
        self, shape: tuple[int, ...], rates: Sequence[float], spaces: Sequence[Space] | None
    ) -> None:
        """`shape` is that of the stack of starts. Each step is kept unless `spaces` is None."""
        self._rates, self._spaces = np.array(rates), spaces
        self._ends = np.zeros((shape[0] * len(rates), shape[1]), int)
        self._limits = np.full_like(self._ends, -1)
        self._steps: list[tuple[np.ndarray, ...]] = []

    def note(self, step: Step, dev_scores: np.ndarray) -> None:
        assert step.words is not None
        runs = step.runs.cpu().numpy()
        self._ends[runs] = np.where(self._limits[runs] < 0, step.number, self._ends[runs])
        self._limits[runs] = step.words.limit.cpu().numpy()
        if self._spaces is not None:
            places = np.full((*step.vectors.shape[:3], 2), np.nan)
            for side, space in enumerate(self._spaces):
                places[:, :, side] = space.coordinates(step.vectors[:, :, side].cpu().numpy())
            losses = (step.loss.cpu().numpy(), step.words.loss.cpu().numpy())
            self._steps.append((runs, np.full(len(runs), step.number), *losses, dev_scores, places))

    def records(
        self,
        chosen: Chosen,
        starts: np.ndarray,
        seeds: Sequence[int],
        contrast: Contrast,
        sides: Sequence[str],
    ) -> Records:
        """Of the `starts` that are one learner's, with a seed for each."""
        runs, steps = starts * len(self._rates) + chosen.rate[starts], chosen.step[starts, None]
        reasons = np.where(steps < self._ends[runs], "dev", _REASONS[self._limits[runs]])
        stops = {"seed": np.repeat(seeds, len(contrast.words)), "word": contrast.words * len(seeds)}
        stops |= {"step": np.minimum(self._ends[runs], steps).ravel(), "reason": reasons.ravel()}
        training = {"seed": seeds, "rate": self._rates[chosen.rate[starts]], "step": steps[:, 0]}
        records: dict[str, Any] = {"training": training, "stops": stops}
        if not self._steps:
            return records
        run, number, loss, word_loss, dev, places = self._all_steps
        entries = np.flatnonzero(np.isin(run // len(self._rates), starts))
        entries = entries[np.lexsort((number[entries], run[entries]))]
        entry, word, side = np.indices((len(entries), *places.shape[1:3])).reshape(3, -1)
        entry = entries[entry]
        start, rate = np.divmod(run[entry], len(self._rates))
        is_accuracy = all(item.kind != "unpaired" for item in contrast.split("dev"))
        records["trajectories"] = {
            "seed": np.array(seeds)[start - starts[0]],
            "rate": self._rates[rate],
            "step": number[entry],
            "category": np.array(list(map(contrast.category_of, contrast.words)))[word],
            "word": np.array(contrast.words)[word],
            "side": np.array(sides)[side],
            "loss": loss[entry],
            "dev_accuracy": dev[entry] if is_accuracy else np.nan,
            "pc1": places[entry, word, side, 0],
            "pc2": places[entry, word, side, 1],
            "selected": 1 * ((rate == chosen.rate[start]) & (number[entry] == chosen.step[start])),
            "dev_score": dev[entry],
            "word_loss": np.nan_to_num(word_loss[entry, word], nan=np.nan, posinf=np.nan),
        }
        return records

    @cached_property
    def _all_steps(self) -> list[np.ndarray]:
        return [np.concatenate(column) for column in zip(*self._steps, strict=True)]
