"""What each intervention moves, as a share of what editing everything would."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from wuglab.analyses.state_directions import KnownWords
from wuglab.analyses.state_sites import AtBlank, AtWord, Move
from wuglab.contract import MAIN, START, Cell
from wuglab.contract.statistics import Estimand, Estimate, Ratio, Runs, Unit

HELD_OUT = "exemplar"
REMOVE_DIRECTION, REMOVE_EXEMPLARS = "remove-direction", "remove-exemplars"
MOST, LITTLE = 0.5, 0.2  # Shares of a margin.
# Each edit: what it is along, whether it exchanges the words' values, and whether it is random.
EDITS = {
    "direction": ("category", True, False),
    "random": ("category", True, True),
    "whole": (None, True, False),
    "remove-direction": ("category", False, False),
    "remove-direction-random": ("category", False, True),
    "remove-exemplars": ("exemplars", False, False),
    "remove-exemplars-random": ("exemplars", False, True),
    "remove-both": ("both", False, False),
}
EDITS_OF = {MAIN: list(EDITS), START: ["direction"], HELD_OUT: ["direction"]}


class Shares:
    """An exchange is held against exchanging the whole state, and a removal against making the
    whole state alike in all categories, at the layer where that is all there is. The untrained
    words have no margin to speak of, and are held against the trained words'. Categories count
    alike."""

    def __init__(
        self, cell: Cell, site: AtWord | AtBlank, known: KnownWords, layers: Sequence[int]
    ) -> None:
        self.layers, self._site, self._alpha = layers, site, 1 - cell.settings.confidence
        place_of = {row.number: place for place, row in enumerate(cell.items("test"))}
        self._places, self._width = [place_of[row.number] for row in site.rows], len(place_of)
        self.n_items = cell.estimator.n_items(np.array(self._places))
        self._estimand = Estimand(cell.estimator, np.array(self._places), cell.estimator.categories)
        held_out = np.repeat(site.trained[:1], len(known.held_out), 0)
        held_out[:, : known.held_out.shape[1]] = known.held_out
        start = cell.words(START).stacked()[: len(site.trained)]
        self._stacks = {MAIN: site.trained, START: start, HELD_OUT: held_out}
        self._held_out = [Unit("known words", np.arange(len(held_out)))]
        self._moved: dict[tuple[str, Move], np.ndarray] = {}
        self.measured: list[tuple[str, str, int]] = []
        self.of = cache(self._of)
        self._measure([(c, edit, n) for c in EDITS_OF for edit in EDITS_OF[c] for n in layers])
        # What the held-out words lose is a control, needed only where there may be a cost.
        costly = (n for n in layers if self.of(MAIN, REMOVE_EXEMPLARS, n).high >= LITTLE)
        if self.has_margin(MAIN):
            self._measure([(HELD_OUT, REMOVE_EXEMPLARS, layer) for layer in costly])

    def _measure(self, wanted: Sequence[tuple[str, str, int]]) -> None:
        """Each is a condition, an edit and a layer."""
        moves: dict[str, list[Move]] = {}
        for condition, edit, layer in wanted:
            wholes = [] if condition == START else map(self._whole, ("direction", REMOVE_DIRECTION))
            own = [*moves.get(condition, wholes), Move(layer, *EDITS[edit])]
            moves[condition] = list(dict.fromkeys(own))
        asked = {name: (self._stacks[name], [None, *own]) for name, own in moves.items()}
        for name, (unedited, *edited) in self._site.margins(asked).items() if asked else ():
            for move, margins in zip(moves[name], edited, strict=True):
                self._moved[name, move] = self._by_test_row(unedited - margins)
        self.measured += wanted

    def _by_test_row(self, values: np.ndarray) -> np.ndarray:
        spread = np.full((len(values), self._width), np.nan)
        spread[:, self._places] = values
        return spread

    def _whole(self, edit: str) -> Move:
        return Move(self._site.whole_layer, None, EDITS[edit][1])

    def _part(self, condition: str, edit: str, layer: int) -> np.ndarray:
        return self._moved[condition, Move(layer, *EDITS[edit])]

    def _all(self, condition: str, edit: str) -> np.ndarray:
        return self._moved[MAIN if condition == START else condition, self._whole(edit)]

    def _runs(self, condition: str) -> Runs:
        return self._held_out if condition == HELD_OUT else None

    def _mean(self, condition: str, values: np.ndarray) -> Estimate:
        return self._estimand.estimate(values, runs=self._runs(condition))

    def _ratio(self, condition: str, part: np.ndarray, whole: np.ndarray) -> Ratio:
        """It has no bounds if the whole could be zero."""
        total = self._mean(condition, whole)
        if total.low <= 0 <= total.high or not total.value:
            value = self._mean(condition, part).value / total.value if total.value else math.nan
            return Ratio(value, -math.inf, math.inf)
        return self._estimand.ratio(part, whole, self._runs(condition))

    def _of(self, condition: str, edit: str, layer: int) -> Ratio:
        part = self._part(condition, edit, layer)
        return self._ratio(condition, part, self._all(condition, edit))

    def after(self, removal: str, layer: int) -> Ratio:
        """What the trained words lose by the other removal, once this `removal` has been made."""
        both, first = (self._part(MAIN, edit, layer) for edit in ("remove-both", removal))
        return self._ratio(MAIN, both - first, self._all(MAIN, removal))

    def has_margin(self, condition: str) -> bool:
        """Whether its words surely lose by the whole exchange, and by the whole removal."""
        wholes = (self._all(condition, edit) for edit in ("direction", REMOVE_DIRECTION))
        return all(self._mean(condition, whole).low > 0 for whole in wholes)

    @property
    def reach(self) -> Ratio:
        """The share of the trained words' margin that passes through the edited place at all."""
        return self._ratio(MAIN, *map(self._by_test_row, self._site.reach))

    def exceeds(self, edit: str, layer: int, bound: float, searched: bool = False) -> bool:
        """Whether the trained words' share is surely above a `bound`. For a layer that was
        `searched` for, that is corrected for all of them."""
        excess = self._mean(MAIN, self._part(MAIN, edit, layer) - bound * self._all(MAIN, edit))
        tests = len(self.layers) if searched else 1
        return excess.value > 0 and excess.p(0) < self._alpha / tests

    def at_random(self, edit: str, layer: int) -> float:
        """The share of its random control, or zero if that helps the words."""
        control = "random" if edit == "direction" else f"{edit}-random"
        return max(0, self.of(MAIN, control, layer).value)
