"""The units that scores were sampled over, and the sums by unit that a variance is made of."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Unit(NamedTuple):
    """A kind of thing that was sampled, such as items or learners.

    A level that has only one of a `required` kind gets no interval. If it has only one of another
    kind, that is taken to be the level's own by design, as when each level has its one context.
    """

    name: str  # In the plural.
    labels: np.ndarray  # Which one each score belongs to, as whole numbers.
    required: bool = True


def numbered(*columns: Any) -> np.ndarray:
    """A number from 0 for each distinct combination of the columns' values."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values = column if isinstance(column, np.ndarray | pd.Series) else pd.Series(column)
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0] if numbers.any() else codes
    return numbers


def how_many(labels: np.ndarray) -> int:
    """Of labels that are numbered from 0."""
    return int(labels.max()) + 1


def one_for_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each group's value, where a group's scores all have the same."""
    by_group = np.zeros(how_many(groups), values.dtype)
    by_group[groups] = values
    return by_group


def distinct_within(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many different labels each group has."""
    return np.bincount(one_for_each(numbered(groups, labels), groups))


def group_means(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.bincount(groups, weights * values) / np.bincount(groups, weights)


@dataclass(frozen=True)
class Crossing:
    """Two kinds of unit that cross, such as learners and the items that they share.

    The variance over learners and that over items both hold the noise of single learner-item
    pairs. This measures that noise, as the residual of a two-way table in each block of scores.
    """

    pairs: np.ndarray
    margins: tuple[np.ndarray, np.ndarray]  # For each pair, its row and its column in its block.
    blocks: np.ndarray  # For each pair.

    @staticmethod
    def of(first: np.ndarray, second: np.ndarray, blocks: np.ndarray) -> "Crossing":
        rows, columns = numbered(blocks, first), numbered(blocks, second)
        pairs = numbered(rows, columns)
        margins = (one_for_each(pairs, rows), one_for_each(pairs, columns))
        return Crossing(pairs, margins, one_for_each(pairs, blocks))

    def shared_variance(self, influence: np.ndarray) -> float:
        table = np.bincount(self.pairs, influence)
        owners = [one_for_each(margin, self.blocks) for margin in self.margins]
        rows, columns = (np.bincount(owner) for owner in owners)
        by_row, by_column = (
            np.bincount(owner, np.bincount(margin, table) ** 2)
            for owner, margin in zip(owners, self.margins, strict=True)
        )
        residual = np.bincount(self.blocks, table**2) - by_row / columns - by_column / rows
        residual += np.bincount(self.blocks, table) ** 2 / (rows * columns)
        freedom = (rows - 1) * (columns - 1)
        return float((residual * rows * columns / np.maximum(freedom, 1))[freedom > 0].sum())
