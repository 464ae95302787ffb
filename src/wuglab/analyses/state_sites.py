"""Where the interventions edit: at the novel word, or else at the blank where it is predicted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wuglab.analyses.state_directions import KnownWords, as_predicted, as_read, frames_of
from wuglab.contract import MAIN, Cell, Edit
from wuglab.contract.study import BLANK, Item, grouped
from wuglab.contract.vectors import INPUT, digest

WORD, AT_BLANK = "word", "blank"
MOST_SEEDS = 5  # Where the model reads the words, and so must read each seed's.
_FEWEST_ROWS = 2  # Of a category.


class Move(NamedTuple):
    """An edit that is made for each category."""

    layer: int
    along: str | None  # `category`, `exemplars` or `both`. None is the whole state.
    exchanges: bool  # Whether the value is the next category's, and else one midway between all.
    at_random: bool = False


# By condition, a stack and the moves to make. None edits nothing.
Asked = Mapping[str, tuple[np.ndarray, Sequence[Move | None]]]


def rows_to_edit(cell: Cell, most: int) -> list[Item]:
    """At `most` so many test rows of each category, or none unless each has a few."""
    contrast = cell.contrast
    rows = [
        row
        for row in sorted(cell.items("test"), key=lambda row: digest([row.context, row.sentences]))
        if row.is_judged and contrast.word_of.get(row.category) in contrast.words_of_good(row)
    ]
    at_blank = set(_with_a_blank_to_edit(cell, rows))
    usable = [row for n, row in enumerate(rows) if n in at_blank or not cell.hides_word_in(row)]
    return _of_each_category(cell, usable, most)


def _with_a_blank_to_edit(cell: Cell, rows: Sequence[Item]) -> list[int]:
    """Their places among the `rows`. An alternative's rivals may have no novel word, unless only
    novel words are scored."""
    if not any(frame.has_a_blank for frame, _ in frames_of(cell)):
        return []
    return [
        place
        for place, row in enumerate(rows)
        if row.has_a_blank and (row.kind != "option" or cell.hides_word_in(row))
    ]


def _of_each_category(cell: Cell, rows: Sequence[Item], most: int) -> list[Item]:
    by_category = grouped(rows, "category")
    groups = [by_category.get(name, [])[:most] for name in cell.contrast.categories]
    return [row for own in groups for row in own] if min(map(len, groups)) >= _FEWEST_ROWS else []


def site_of(cell: Cell, rows: Sequence[Item], known: KnownWords) -> "AtWord | AtBlank":
    """Whichever carries more of the trained words' margin: reading them, or predicting them."""
    trained = cell.words(MAIN).stacked()
    if all(map(cell.hides_word_in, rows)):
        whole = np.ones((len(trained), len(rows)))
        return AtBlank(cell, rows, known, trained, (whole, whole))
    trained, words = trained[:MOST_SEEDS], cell.names[: len(cell.contrast.categories)]
    exchange = [Edit.take(0, _following(words, n), at=word) for n, word in enumerate(words)]
    plain, exchanged = cell.under_edits(trained, [[], exchange], rows)
    by_reading = (plain.margin - exchanged.margin) / 2  # An exchange takes a part to its opposite.
    kept = _with_a_blank_to_edit(cell, rows)
    if at_blank := _of_each_category(cell, [rows[place] for place in kept], len(rows)):
        (alone,) = cell.under_edits(trained, [[]], at_blank, _score_of_blanks(at_blank))
        tokens = alone.n_tokens / plain.n_tokens[:, kept] if cell.settings.per_token else 1
        if _mean(alone.margin * tokens, at_blank) > _mean(by_reading, rows):
            reach = (alone.margin * tokens, plain.margin[:, kept])
            return AtBlank(cell, at_blank, known, trained, reach)
    return AtWord(cell, rows, known, trained, (by_reading, plain.margin))


def _following(words: Sequence[str], place: int) -> str:
    return f"{{{words[(place + 1) % len(words)]}}}"


def _score_of_blanks(rows: Sequence[Item]) -> str:
    return "slot" if all(row.is_choice for row in rows) else "words"


def _mean(values: np.ndarray, rows: Sequence[Item]) -> float:
    """Of [seeds, rows], over the categories."""
    categories = np.array([row.category for row in rows])
    return float(np.mean([values[:, categories == name].mean() for name in set(categories)]))


def _along(move: Move, category: np.ndarray, exemplars: np.ndarray) -> np.ndarray | None:
    for_each = np.broadcast_to(category, (*exemplars.shape[:-2], *category.shape))
    both = np.concatenate([for_each, exemplars], -2)
    return {"category": category, "exemplars": exemplars, "both": both, None: None}[move.along]


class _Site:
    """
    Attributes:
        trained: The stack of the seeds that are used.
        reach: [seeds, rows]: the part of the margin that passes through this place, and all of it.
        whole_layer: That at which the whole state is all that the place has.
    """

    whole_layer = 0

    def __init__(
        self,
        cell: Cell,
        rows: Sequence[Item],
        known: KnownWords,
        trained: np.ndarray,
        reach: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.rows, self.trained, self.reach = rows, trained, reach
        self._cell, self._known, self._words = cell, known, cell.names[: len(known.held_out[0])]
        self._prepare(trained[:, : len(self._words)])

    def _prepare(self, own: np.ndarray) -> None:
        raise NotImplementedError


class AtWord(_Site):
    """A value is taken from another word in the very same sentence: the next category's, or one
    midway between the run's own words. A value from elsewhere could push them all one way, and so
    cost their margin along a direction in which they never differed."""

    place = WORD

    def _prepare(self, own: np.ndarray) -> None:
        self._directions = as_read(self._cell, self._known, own)

    def margins(self, asked: Asked) -> dict[str, np.ndarray]:
        """[moves, runs, rows] for each condition."""
        margins = {}
        for condition, (stack, moves) in asked.items():
            midway = stack[:, : len(self._words), INPUT].mean(1)
            edits = [list(self._edits(move, midway)) if move else [] for move in moves]
            outcomes = self._cell.under_edits(stack, edits, self.rows)
            margins[condition] = np.array([outcome.margin for outcome in outcomes])
        return margins

    def _edits(self, move: Move, midway: np.ndarray) -> Iterator[Edit]:
        """Runs of other words than the trained ones get those seeds' nearest exemplars in turn."""
        category, exemplars = (by_layer[move.layer] for by_layer in self._directions)
        along = _along(move, category, exemplars[np.arange(len(midway)) % len(exemplars)])
        for place, word in enumerate(self._words):
            other = _following(self._words, place) if move.exchanges else midway
            edit = Edit.take(move.layer, other, along=along, at=word)
            yield edit.at_random(move.along, draws=len(midway)) if move.at_random else edit


class AtBlank(_Site):
    """A value is taken from the mean state at the blanks of the next category's rows, or of all.
    Only the novel words' own places are scored."""

    place = AT_BLANK

    def _prepare(self, own: np.ndarray) -> None:
        cell, self._groups = self._cell, list(grouped(self.rows, "category").values())
        self._directions, self.whole_layer = as_predicted(cell, self._known, own), cell.layers[-1]
        states = (cell.states(self.trained[:1], rows, BLANK)[0] for rows in self._groups)
        self._means = np.array([of_rows.mean(0) for of_rows in states])

    def margins(self, asked: Asked) -> dict[str, np.ndarray]:
        """No state there depends on the word, so the conditions share their passes."""
        stack = np.concatenate([stack for stack, _ in asked.values()])
        every = list(dict.fromkeys(move for _, moves in asked.values() for move in moves))
        parts = []
        for category, rows in enumerate(self._groups):
            edits = [[self._edit(move, category)] if move else [] for move in every]
            outcomes = self._cell.under_edits(stack, edits, rows, _score_of_blanks(self.rows))
            parts.append([outcome.margin for outcome in outcomes])
        ends = np.cumsum([len(stack) for stack, _ in asked.values()])
        by_condition = zip(asked, np.split(np.concatenate(parts, 2), ends[:-1], 1), strict=True)
        return {name: own[list(map(every.index, asked[name][1]))] for name, own in by_condition}

    def _edit(self, move: Move, category: int) -> Edit:
        along = _along(move, *(by_layer[move.layer] for by_layer in self._directions))
        means = self._means[:, move.layer]
        state = means[(category + 1) % len(means)] if move.exchanges else means.mean(0)
        edit = Edit.set(move.layer, state, along=along, at=BLANK)
        return edit.at_random(move.along) if move.at_random else edit
