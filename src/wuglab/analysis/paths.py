"""Where the novel words were: step by step in the plane, and among the known words."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from wuglab.analysis.space import PLANE, Space
from wuglab.learning.training import Learned
from wuglab.models.vocabulary import Vocabulary
from wuglab.study.design import Contrast
from wuglab.study.settings import Settings

NEIGHBOURS = 8
NEIGHBOUR_SEEDS = 5


class Recorder:
    """Watches training, and keeps of each step only the loss, dev accuracy and place."""

    def __init__(self, spaces: Sequence[Space]) -> None:
        self._spaces = spaces
        self._steps: list[np.ndarray] = []

    def __call__(self, vectors: np.ndarray, loss: np.ndarray, accuracy: np.ndarray) -> None:
        row = np.full((*vectors.shape[:-1], 2 + PLANE), np.nan)
        row[..., 0], row[..., 1] = loss[..., None, None], accuracy[..., None, None]
        for side, space in enumerate(self._spaces):
            row[..., side, 2:] = space.coordinates(vectors[..., side, :])
        self._steps.append(row)

    def table(
        self, contrast: Contrast, sides: Sequence[str], learned: Learned, settings: Settings
    ) -> pd.DataFrame:
        values = np.stack(self._steps, 1).transpose(2, 0, 1, 3, 4, 5)
        index = pd.MultiIndex.from_product(
            [settings.seed_numbers, settings.rates, range(len(self._steps)), contrast.words, sides],
            names=["seed", "rate", "step", "word", "side"],
        )
        columns = ["loss", "dev_accuracy", "pc1", "pc2"]
        table = pd.DataFrame(values.reshape(len(index), -1), index, columns).reset_index()
        place = table["seed"].to_numpy() - settings.first_seed
        chosen = (table["rate"] == learned.rate[place]) & (table["step"] == learned.step[place])
        categories = {word: contrast.category_of(word) for word in contrast.words}
        return table.assign(category=table["word"].map(categories), selected=chosen.astype(int))


def neighbour_table(
    vocabulary: Vocabulary,
    words: Sequence[str],
    start: np.ndarray,
    end: np.ndarray,
    seeds: Sequence[int],
) -> pd.DataFrame:
    vectors = np.stack([start[:NEIGHBOUR_SEEDS], end[:NEIGHBOUR_SEEDS]], 2)
    labels = list(product(seeds[:NEIGHBOUR_SEEDS], words, ("before", "after")))
    rows = []
    for n, side in enumerate(vocabulary.sides):
        found = vocabulary.nearest(vectors[..., n, :].reshape(len(labels), -1), n, NEIGHBOURS)
        for label, nearest in zip(labels, found, strict=True):
            rows += [(*label, side, rank, *pair) for rank, pair in enumerate(nearest, 1)]
    return pd.DataFrame(
        rows, columns=["seed", "word", "when", "side", "rank", "neighbour", "cosine"]
    )
