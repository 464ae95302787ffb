"""What a contrast's exemplars share at each layer: the directions that the interventions edit.

Every exemplar is put into the exposures of every category, so the frames themselves cancel.
"""

from typing import NamedTuple

import numpy as np

from wuglab.contract import Cell
from wuglab.contract.study import Item, grouped
from wuglab.contract.vectors import OUTPUT, digest

FEWEST_EXEMPLARS = 4  # Of a category: two to fit to, and two to hold out.
MOST_HELD_OUT = 8  # Of a category.
NEAREST = 5
_FRAMES = 2  # Exposures of each category.


def frames_of(cell: Cell) -> list[tuple[Item, int]]:
    """Some exposures, each with the place of its category's word among the novel ones."""
    contrast, frames = cell.contrast, []
    rows = grouped(sorted(cell.items("train"), key=lambda row: digest(row.sentences)), "category")
    for place, category in enumerate(contrast.categories):
        own = [i for i in rows.get(category, ()) if cell.names[place] in contrast.words_of_good(i)]
        frames += [(row, place) for row in own[:_FRAMES]]
    return frames


class KnownWords:
    """The exemplars, of which some are held out of the fit.

    Attributes:
        fitted: [exemplars, sides, dim].
        held_out: [exemplars, categories, sides, dim].
        neutral: [sides, dim]: a word of no category, midway between the categories' means.
    """

    def __init__(self, cell: Cell) -> None:
        assert cell.exemplars is not None
        known = cell.exemplars
        vectors = cell.vocabulary.vectors(known.tokens.tolist())
        count = int(np.clip(known.counts.min() // 3, FEWEST_EXEMPLARS // 2, MOST_HELD_OUT))
        groups = (np.flatnonzero(known.labels == label) for label in range(known.categories))
        spaced = (np.arange(count) + 0.5) / count  # Through each list, from frequent to rare.
        held = np.array([group[(spaced * len(group)).astype(int)] for group in groups]).T
        is_fitted = ~np.isin(np.arange(len(vectors)), held)
        self.held_out, self.fitted = vectors[held], vectors[is_fitted]
        self._labels = known.labels[is_fitted]
        self.neutral = self._means(self.fitted).mean(0)

    def _means(self, exemplars: np.ndarray) -> np.ndarray:
        return np.array([exemplars[self._labels == n].mean(0) for n in np.unique(self._labels)])

    def between(self, exemplars: np.ndarray) -> np.ndarray:
        """[categories - 1, width]: from the first category's mean to the others', given a point
        for each of the fitted `exemplars`."""
        means = self._means(exemplars)
        return means[1:] - means[0]

    def nearest(self, points: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """[points, some, width]: the `exemplars` that are most like each of the `points` by cosine,
        in what they have beyond the categories' centre and directions."""
        centre, between = self._means(exemplars).mean(0), self.between(exemplars)
        own, known = (_without(part - centre, between) for part in (points, exemplars))
        cosines = own @ known.T / np.linalg.norm(known, axis=1).clip(min=1e-30)
        count = min(NEAREST, len(known) // 2)
        return known[np.argsort(-cosines, axis=1, kind="stable")[:, :count]]


def _without(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return points - points @ np.linalg.pinv(directions) @ directions


class Directions(NamedTuple):
    """Each has the layers as its first axis, and the directions and the width as its last."""

    category: np.ndarray
    exemplars: np.ndarray  # What the learned words' nearest exemplars have beyond that.


def as_read(cell: Cell, known: KnownWords, trained: np.ndarray) -> Directions:
    """From the words' mean states in the frames. Each seed of the `trained` words [seeds,
    categories, sides, dim] has exemplars of its own at each layer: those of all its words."""
    vectors = np.concatenate([known.fitted, trained.reshape(-1, *trained.shape[2:])])
    total, frames = np.zeros(1), frames_of(cell)
    for row, place in frames:
        stack = np.tile(known.neutral, (len(vectors), len(cell.names), 1, 1))
        stack[:, place] = vectors
        total = total + cell.states(stack, row, cell.names[place])
    exemplars, own = np.split(total.swapaxes(0, 1) / len(frames), [len(known.fitted)], 1)
    nearest = np.array(list(map(known.nearest, own, exemplars)))
    by_seed = nearest.reshape(len(nearest), len(trained), -1, nearest.shape[-1])
    return Directions(np.array(list(map(known.between, exemplars))), by_seed)


def as_predicted(cell: Cell, known: KnownWords, trained: np.ndarray) -> Directions:
    """A word that is predicted has no state, but there is a direction in which the blank's state
    favours it. The exemplars are those of every category's word, in its mean over the seeds."""
    outputs = known.fitted[:, OUTPUT]
    between, nearest = known.between(outputs), known.nearest(trained.mean(0)[:, OUTPUT], outputs)
    asked = np.concatenate([between, *nearest])
    others = np.tile(known.neutral, (1, len(cell.names), 1, 1))
    frames = [row for row, _ in frames_of(cell) if row.has_a_blank]
    gradients = np.array([cell.gradients(others, row, asked) for row in frames], np.float64)
    category, exemplars = np.split(gradients.mean(0).swapaxes(0, 1), [len(between)], 1)
    return Directions(category, np.array(list(map(_without, exemplars, category))))
