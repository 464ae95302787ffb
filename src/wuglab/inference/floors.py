"""The least doubt that right-or-wrong scores can leave, however well they happen to agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wuglab.inference.estimate import Range, Share
from wuglab.inference.units import Unit, group_means, numbered, one_for_each


class Levels(NamedTuple):
    """An estimate as a sum of the levels' means, each times its coefficient."""

    of_score: np.ndarray
    weights: np.ndarray  # Each score's, within its level.
    coefficients: np.ndarray


class Floors:
    """Items always have a floor. A coarser unit, such as a template, has it so far as each one's
    items are all right or all wrong together. For then it is that unit which was right or wrong."""

    def __init__(
        self, levels: Levels, blocks: np.ndarray, items: Unit, coarser: Sequence[Unit]
    ) -> None:
        self._levels, self._items, self._coarser = levels, items, coarser
        self._sizes = [self._effective_numbers(unit) for unit in (items, *coarser)]
        self._pieces = [numbered(levels.of_score, blocks, unit.labels) for unit in coarser]
        self._cells = [numbered(pieces, items.labels) for pieces in self._pieces]

    def _effective_numbers(self, unit: Unit) -> np.ndarray:
        """Kish's, for each level."""
        pieces = numbered(self._levels.of_score, unit.labels)
        squares = np.bincount(pieces, self._levels.weights) ** 2
        return 1 / np.bincount(one_for_each(pieces, self._levels.of_score), squares)

    def shares(self, values: np.ndarray, scale: Range) -> tuple[Share, ...]:
        of_score, weights, coefficients = self._levels
        means = np.bincount(of_score, weights * values)
        moves = coefficients * (np.array([[scale.low], [scale.high]]) - means)
        rooms = np.array([-moves.min(0), moves.max(0)])
        parts: list[np.ndarray] = [np.ones(len(means))]
        for pieces, cells in zip(self._pieces, self._cells, strict=True):
            ones = np.ones(len(values))
            by_item = group_means(cells, values, ones)[cells]
            deviations = by_item - group_means(pieces, by_item, ones)[pieces]
            spread = np.bincount(pieces, deviations**2)
            parts.append(np.bincount(of_score, weights * (spread < 1e-9)[pieces]))
        return tuple(
            Share(unit.name, float(size), (float(below), float(above)))
            for unit, sizes, part in zip(
                (self._items, *self._coarser), self._sizes, parts, strict=True
            )
            for size, below, above in zip(sizes, *(rooms * part), strict=True)
        )
