"""Cells of one contrast whose words are made and scored together."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from wuglab.contract.cell import Cell, Setup
from wuglab.contract.condition import Condition
from wuglab.contract.piece import Piece
from wuglab.errors import InputError, suggest
from wuglab.plane.exemplars import Exemplars
from wuglab.progress import Advance
from wuglab.scoring.baselines import Baselines
from wuglab.scoring.frequency import Frequencies
from wuglab.scoring.outcomes import Outcome
from wuglab.scoring.spelled import by_rotation
from wuglab.scoring.testing import Test
from wuglab.study.design import Contrast
from wuglab.study.groups import with_groups
from wuglab.words import Context, Records, Words


class Cohort:
    def __init__(
        self,
        setup: Setup,
        contrasts: Sequence[Contrast],
        exemplars: Exemplars | None,
        conditions: Mapping[str, Condition],
        probed: Collection[str] = ("",),
    ) -> None:
        """`probed` names the learners that are also trained under other budgets."""
        self.setup, self.conditions, self._probed = setup, conditions, probed
        # A protocol that is spelled out runs as it is given, with all its words in one softmax.
        contrasts = list(map(with_groups, contrasts)) if setup.run.settings.guard else contrasts
        self.cells = [Cell(contrast, exemplars, self) for contrast in contrasts]
        self._words: dict[str, dict[Cell, Words] | None] = {}
        self.records: dict[tuple[str, Cell], Records] = {}
        self._outcomes: dict[str, dict[Cell, Outcome]] = {}
        self._testers: dict[object, Test] = {}
        self._baselines: dict[object, Baselines] = {}
        self._frequencies: dict[object, Frequencies] = {}
        self._rotated: dict[object, Outcome] = {}
        self._in_users_code = False

    @contextmanager
    def running(self, piece: Piece | None) -> Iterator[None]:
        """While a piece's code runs, or with None our own. A user's may change the model, so the
        model is checked each time that theirs hands over to ours."""
        self.check_model()
        before, self._in_users_code = self._in_users_code, bool(piece and piece.runs_users_code)
        try:
            yield
            self.check_model()
        finally:
            self._in_users_code = before

    def check_model(self) -> None:
        if self._in_users_code:
            self.setup.scorer.model.require_unchanged()

    def release(self) -> None:
        """Cells and their cohort hold each other, so their arrays would wait for the collector."""
        caches = (self._words, self._outcomes, self._testers, self._baselines, self._frequencies)
        for held in (self.cells, self.records, self._rotated, *caches):
            held.clear()

    def words(self, name: str) -> dict[Cell, Words]:
        if name not in self.conditions:
            raise InputError(f"no condition '{name}' here. {suggest(name, self.conditions)}")
        if name not in self._words:
            self._words[name] = None
            condition = self.conditions[name]
            cells = _parts(self.cells) if condition.by_group else self.cells
            with self.running(condition):
                given = zip(cells, condition.words_for(cells), strict=True)
                words = [self._kept(name, cell, value) for cell, value in given]
            self._words[name] = _with_wholes(cells, words)
        if (made := self._words[name]) is None:
            raise InputError(f"the condition '{name}' asks for its own words.")
        return made

    def _kept(self, condition: str, cell: Cell, given: Any) -> Words:
        """Its records stay here, so that another condition cannot pass them off as its own."""
        try:
            words = cell.as_words(given)
        except InputError as error:
            raise InputError(f"the condition '{condition}': {error}") from None
        self.records[condition, cell] = words.records or {}
        return replace(words, records=None) if words.records else words

    def at_other_budgets(self, name: str) -> dict[float, dict[Cell, Words]]:
        cells = [cell for cell in self.cells if cell.learner in self._probed]
        trained = self.conditions[name].at_other_budgets(_parts(cells)) if cells else {}
        made = {budget: _with_wholes(_parts(cells), words) for budget, words in trained.items()}
        return {budget: {cell: by_cell[cell] for cell in cells} for budget, by_cell in made.items()}

    def baselines(self, cell: Cell, start: str) -> Baselines:
        exchange = cell.settings.counterbalanced and self.conditions[start].is_exchangeable
        if (key := (exchange, _test_key(cell))) not in self._baselines:
            self._baselines[key] = Baselines(cell.builder, cell.items("test"), exchange)
        return self._baselines[key]

    def frequencies(self, cell: Cell) -> Frequencies:
        if (key := _test_key(cell)) not in self._frequencies:
            items = cell.items("test")
            self._frequencies[key] = Frequencies(cell.scorer, cell.builder, items, cell.ordinary)
        return self._frequencies[key]

    def by_rotation(self, cell: Cell, words: Words, split: str) -> Outcome:
        """Learners who have the same test rows share what their spellings score with no prompt."""
        rows = tuple(item.number for item in cell.items(split))
        if (key := (_test_key(cell), rows, words.spellings, words.context)) not in self._rotated:
            self._rotated[key] = by_rotation(cell.scorer, cell.builder, cell.items(split), words)
        return self._rotated[key]

    def tester(self, cells: Sequence[Cell], split: str, before: Sequence[Context]) -> Test:
        """A lone cell's are kept, since its analyses come back to them."""
        key = (*cells, split, *before)
        if key not in self._testers:
            stimulus_sets = [
                cell.stimuli(split, context) for cell, context in zip(cells, before, strict=True)
            ]
            test = Test(self.setup.scorer, cells[0].rules, stimulus_sets)
            if len(self.cells) > 1:
                return test
            self._testers[key] = test
        return self._testers[key]

    def outcomes(self, names: Sequence[str]) -> dict[str, dict[Cell, Outcome]]:
        if missing := [name for name in names if name not in self._outcomes]:
            with self.running(None):
                self._outcomes |= self.tested({name: self.words(name) for name in missing})
        return self._outcomes

    def tested(self, words: Mapping[str, Mapping[Cell, Words]]) -> dict[str, dict[Cell, Outcome]]:
        """Several sets of the same cells' words. They are scored in one call where they can be, so
        each prefix is computed once."""
        outcomes: dict[str, dict[Cell, Outcome]] = {name: {} for name in words}
        alone = [n for n in words if any(w.spellings or w.edits for w in words[n].values())]
        for name in alone:
            outcomes[name] = {cell: cell.test(value) for cell, value in words[name].items()}
        words = {name: by_cell for name, by_cell in words.items() if name not in alone}
        for cells, before, together in self._alike(words):
            test = self.tester(cells, "test", before)
            blocks = [(n, cell, name) for name in together for n, cell in enumerate(cells)]
            stacks = [words[name][cell].stacked() for _, cell, name in blocks]
            sizes = list(map(len, stacks))
            owners = np.repeat([0 if test.is_shared else n for n, _, _ in blocks], sizes)
            with cells[0].task("testing", test.work) as advance:
                outcome = self._scored_once(test, np.concatenate(stacks), owners, advance)
            for (_, cell, name), end, size in zip(blocks, np.cumsum(sizes), sizes, strict=True):
                outcomes[name][cell] = outcome[end - size : end, : len(cell.items("test"))]
        return outcomes

    def _alike(
        self, words: Mapping[str, Mapping[Cell, Words]]
    ) -> Iterator[tuple[list[Cell], list[Context], list[str]]]:
        """Cells with as many words, and the conditions that put one text before their tests."""
        given = [c for c in self.cells if words and all(c in made for made in words.values())]
        for count in sorted({len(cell.names) for cell in given}):
            cells = [cell for cell in given if len(cell.names) == count]
            by_context: dict[tuple[Context, ...], list[str]] = {}
            for name, by_cell in words.items():
                contexts = tuple(by_cell[cell].context for cell in cells)
                by_context.setdefault(contexts, []).append(name)
            for before, names in by_context.items():
                yield cells, list(before), names

    def _scored_once(
        self, test: Test, stack: np.ndarray, owners: np.ndarray, advance: Advance
    ) -> Outcome:
        """Equal runs, such as every seed's centroid, are one."""
        first: dict[tuple[int, bytes], int] = {}
        runs = enumerate(zip(owners, stack, strict=True))
        same_as = [first.setdefault((owner, run.tobytes()), n) for n, (owner, run) in runs]
        distinct, places = np.unique(same_as, return_inverse=True)
        tensor = self.setup.scorer.tensor
        return test(tensor(stack[distinct]), tensor(owners[distinct], torch.long), advance)[places]


def _test_key(cell: Cell) -> object:
    """Equal for learners who have the same words and test rows."""
    contrast, numbers = cell.contrast, (item.number for item in cell.items("test"))
    return contrast.words, contrast.groups, tuple(contrast.word_of.items()), *numbers


def _parts(cells: Sequence[Cell]) -> list[Cell]:
    return [part for cell in cells for part in cell.parts]


def _with_wholes(cells: Sequence[Cell], words: Sequence[Words]) -> dict[Cell, Words]:
    """Each cell's words, and for cells that are parts of another, that one's too."""
    made = dict(zip(cells, words, strict=True))
    for whole in dict.fromkeys(cell.whole for cell in cells if cell.whole is not cell):
        parts = [made[part] for part in whole.parts]
        made[whole] = Words.joined(whole.names, parts)
    return made
