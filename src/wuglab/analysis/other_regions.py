"""How much the regions' accuracy rests on the word list and on the number of dimensions."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import pandas as pd

from wuglab.analysis.accuracy import interval_row
from wuglab.analysis.conditions import region
from wuglab.analysis.known import FEWEST, Known
from wuglab.analysis.space import Space, fit_space
from wuglab.seeding import named_rng
from wuglab.statistics import Resampler
from wuglab.study.settings import Settings

SIZES = (10, 25, 50, 100, 250, 500)
RANDOM_LISTS = 5

Correct = Callable[[np.ndarray], np.ndarray]  # Vectors [seeds, words, 1, dim] to [seeds, items].

# Both analyses run on the slot path, where the output side alone is ever read.


def by_exemplars(
    known: Known,
    lookup: Callable[[list[int]], np.ndarray],
    name: tuple[str, str],
    correct: Correct,
    resampler: Resampler,
    settings: Settings,
) -> pd.DataFrame:
    """A random list is itself a draw, so there the interval resamples lists, not seeds."""

    def scores(chosen: Known, name: tuple[str, str]) -> np.ndarray:
        space = fit_space(
            lookup(chosen.tokens.tolist())[:, -1], chosen.labels, settings.region_dims
        )
        return correct(region(space, name, settings.seed_numbers, settings.region_dims)[:, :, None])

    rows = []
    for forms in ("forms", "lemmas"):
        pool = known.with_forms(forms)
        sizes = sorted({min(size, int(pool.counts.min())) for size in SIZES})
        for order, size in product(("frequent", "random"), [s for s in sizes if s >= FEWEST]):
            if order == "frequent":
                found = scores(pool.choose(size), name)
            else:
                names = [(name[0], f"{forms} {size} {n}") for n in range(RANDOM_LISTS)]
                found = np.array(
                    [scores(pool.choose(size, named_rng("list", *n)), n).mean(0) for n in names]
                )
            rows.append(
                {
                    "order": order,
                    "forms": forms,
                    "exemplars": size,
                    **interval_row(found, resampler),
                }
            )
    return pd.DataFrame(rows)


def by_dimensions(
    space: Space,
    name: tuple[str, str],
    seeds: Sequence[int],
    correct: Correct,
    resampler: Resampler,
) -> pd.DataFrame:
    drawn, full = space.draw(name, seeds), len(space.mean)
    counts = [2**n for n in range(full.bit_length()) if 2**n < len(space.axes)]
    return pd.DataFrame(
        {
            "dimensions": dims,
            **interval_row(correct(space.flatten(drawn, dims)[:, :, None]), resampler),
        }
        for dims in [*counts, full]
    )
