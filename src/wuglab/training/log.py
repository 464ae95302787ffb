"""What training records: the chosen rate and step, why each word stopped, and every step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wuglab.models.memo import Arrays
from wuglab.plane.space import Space
from wuglab.study.design import Contrast
from wuglab.training.descent import Step
from wuglab.training.guard import LIMITS
from wuglab.words import Records

BUDGET = LIMITS[1]
_REASONS = np.array([*LIMITS, "steps"])  # A word that met no limit has the place -1.
_OF_STEPS = ("run", "number", "loss", "word_loss", "dev", "places")


class Log:
    """For starts that each have a run at every rate."""

    def __init__(
        self, shape: tuple[int, ...], rates: Sequence[float], spaces: Sequence[Space] | None
    ) -> None:
        """`shape` is that of the stack of starts. Each step is kept unless `spaces` is None."""
        self._spaces = spaces
        self._ends = np.zeros((shape[0] * len(rates), shape[1]), int)
        self._limits = np.full_like(self._ends, -1)
        self._steps: list[tuple[np.ndarray, ...]] = []

    @property
    def arrays(self) -> Arrays:
        """All that it has noted."""
        columns = map(np.concatenate, zip(*self._steps, strict=True))
        noted = dict(zip(_OF_STEPS, columns, strict=bool(self._steps)))
        return {"ends": self._ends, "limits": self._limits, **noted}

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


def records_of(
    noted: Arrays,
    all_rates: Sequence[float],
    starts: np.ndarray,
    seeds: Sequence[int],
    contrast: Contrast,
    sides: Sequence[str],
) -> Records:
    """Of the `starts` that are one learner's, with a seed for each. `noted` has a log's arrays, and
    the chosen `rate` and `step` of every start."""
    rates, chosen_rate, chosen_step = np.array(all_rates), noted["rate"], noted["step"]
    runs, steps = starts * len(rates) + chosen_rate[starts], chosen_step[starts, None]
    ends = noted["ends"][runs]
    reasons = np.where(steps < ends, "dev", _REASONS[noted["limits"][runs]])
    stops = {"seed": np.repeat(seeds, len(contrast.words)), "word": contrast.words * len(seeds)}
    stops |= {"step": np.minimum(ends, steps).ravel(), "reason": reasons.ravel()}
    training = {"seed": seeds, "rate": rates[chosen_rate[starts]], "step": steps[:, 0]}
    records: dict[str, Any] = {"training": training, "stops": stops}
    if "places" not in noted:
        return records
    run, number, loss, word_loss, dev, places = (noted[name] for name in _OF_STEPS)
    entries = np.flatnonzero(np.isin(run // len(rates), starts))
    entries = entries[np.lexsort((number[entries], run[entries]))]
    entry, word, side = np.indices((len(entries), *places.shape[1:3])).reshape(3, -1)
    entry = entries[entry]
    start, rate = np.divmod(run[entry], len(rates))
    is_accuracy = all(item.kind != "unpaired" for item in contrast.split("dev"))
    records["trajectories"] = {
        "seed": np.array(seeds)[start - starts[0]],
        "rate": rates[rate],
        "step": number[entry],
        "category": np.array(list(map(contrast.category_of, contrast.words)))[word],
        "word": np.array(contrast.words)[word],
        "side": np.array(sides)[side],
        "loss": loss[entry],
        "dev_accuracy": dev[entry] if is_accuracy else np.nan,
        "pc1": places[entry, word, side, 0],
        "pc2": places[entry, word, side, 1],
        "selected": 1 * ((rate == chosen_rate[start]) & (number[entry] == chosen_step[start])),
        "dev_score": dev[entry],
        "word_loss": np.nan_to_num(word_loss[entry, word], nan=np.nan, posinf=np.nan),
    }
    return records
