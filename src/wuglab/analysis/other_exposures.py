"""How much the trained words' accuracy rests on which exposures they saw, and how many."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wuglab.analysis.accuracy import interval_row
from wuglab.learning.engine import Engine
from wuglab.learning.initial import initial_vectors
from wuglab.learning.objectives import slot_objective
from wuglab.learning.prompts import Prompts
from wuglab.learning.training import Accuracy, learn
from wuglab.learning.trials import Trials
from wuglab.seeding import named_rng
from wuglab.statistics import Resampler, category_weights
from wuglab.study.design import Contrast, Item
from wuglab.study.markup import fingerprint

COUNTS = (1, 2, 4, 8, 16)
_RUNS_AT_ONCE = 100  # Few enough for the optimiser's tensors to stay in the processor's cache.


def exposure_pools(contrast: Contrast, sets: int) -> list[list[Item]]:
    """Each category's other exposures: its spares, with its dev items if the spares are few."""
    in_use = {fingerprint(item.sentence) for item in contrast.split("train")}

    def pools(items: list[Item]) -> list[list[Item]]:
        distinct = {(i.category, fingerprint(i.sentence)): i for i in items}
        ordered = [distinct[key] for key in sorted(distinct) if key[1] not in in_use]
        return [[item for item in ordered if item.category == c] for c in contrast.categories]

    spares = pools(contrast.split("spare"))
    if min(map(len, spares)) >= max(COUNTS) and math.prod(map(len, spares)) >= sets:
        return spares
    return pools(contrast.split("dev") + contrast.split("spare"))


class Retrainer:
    """Trains each run on exposures of its own, with the study's rule of selection."""

    def __init__(self, engine: Engine, prompts: Prompts, dev: Trials | None, test: Trials) -> None:
        self._engine, self._prompts, self._dev, self._test = engine, prompts, dev, test
        self._name = prompts.contrast.name
        self._pools = exposure_pools(prompts.contrast, engine.settings.exposure_sets)
        self._dev_sentences = np.array(
            [fingerprint(i.sentence) for i in dev.items] if dev else [], object
        )

    def correct(self, exposures: Sequence[Sequence[Item]], seeds: Sequence[int]) -> np.ndarray:
        """[runs, test items]"""
        engine, prompts = self._engine, self._prompts
        start = initial_vectors(engine.model, prompts.contrast, engine.settings, seeds)[:, :, -1:]
        found = []
        for first in range(0, len(seeds), _RUNS_AT_ONCE):
            part = slice(first, first + _RUNS_AT_ONCE)
            queries = [[prompts.slot_query(item) for item in own] for own in exposures[part]]
            dev = self._dev_without(exposures[part])
            learned = learn(start[part], slot_objective(engine, queries), dev, engine.settings)
            found.append(self._test(learned.vectors).correct)
        return np.concatenate(found)

    def _dev_without(self, exposures: Sequence[Sequence[Item]]) -> Accuracy | None:
        """Dev accuracy, leaving out for each run the sentences that it trains on."""
        if (dev := self._dev) is None:
            return None
        taught = [[fingerprint(item.sentence) for item in own] for own in exposures]
        used = np.array([~np.isin(self._dev_sentences, own) for own in taught], dtype=float)
        weights = category_weights(dev.strata, used)
        for stratum in np.unique(dev.strata):  # With a category used up, nothing is selected.
            weights[~used[:, dev.strata == stratum].any(1)] = 0
        return lambda vectors: (dev(vectors).correct * weights).sum(-1)

    def by_sentence(self) -> pd.DataFrame:
        """Distinct sets of one exposure per category, which use each sentence about equally."""
        settings, rng = self._engine.settings, named_rng("exposure sets", self._name)
        wanted = min(settings.exposure_sets, math.prod(map(len, self._pools)))
        chosen: dict[tuple[int, ...], None] = {}
        while len(chosen) < wanted:
            columns = [np.resize(rng.permutation(len(pool)), wanted) for pool in self._pools]
            chosen |= dict.fromkeys(zip(*columns, strict=True))
        sets = [[pool[n] for pool, n in zip(self._pools, row, strict=True)] for row in chosen][
            :wanted
        ]
        if not sets:
            return pd.DataFrame()
        seeds = list(settings.seed_numbers[: settings.exposure_seeds])
        correct = self.correct([own for own in sets for _ in seeds], seeds * len(sets))
        accuracy = (correct @ self._test.weights).reshape(len(sets), -1).mean(1)
        return pd.DataFrame(
            {
                "set": n,
                "category": item.category,
                "item": item.number,
                "sentence": item.sentence,
                "accuracy": accuracy[n],
                "n_seeds": len(seeds),
            }
            for n, own in enumerate(sets)
            for item in own
        )

    def by_count(self, resampler: Resampler) -> pd.DataFrame:
        """Each seed draws its own exposures, and a larger number extends a smaller one."""
        seeds = self._engine.settings.seed_numbers
        rngs = [named_rng("exposure counts", self._name, seed) for seed in seeds]
        drawn = [
            [[p[n] for n in rng.permutation(len(p))[: max(COUNTS)]] for p in self._pools]
            for rng in rngs
        ]
        rows = []
        for count in (count for count in COUNTS if count <= min(map(len, self._pools))):
            exposures = [[item for pool in own for item in pool[:count]] for own in drawn]
            rows.append(
                {"exposures": count, **interval_row(self.correct(exposures, seeds), resampler)}
            )
        return pd.DataFrame(rows)
