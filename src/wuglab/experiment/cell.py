"""One contrast and learner: what a condition or an analysis is given to work on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from wuglab.conditions.base import Condition
from wuglab.errors import InputError, suggest
from wuglab.experiment.estimator import Estimator
from wuglab.plane.exemplars import Exemplars
from wuglab.plane.space import PLANE, Space, fit_space
from wuglab.progress import Advance, Progress
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.scoring.outcomes import Outcome
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import Sheet, Test
from wuglab.seeding import digest, named_rng
from wuglab.study.design import Contrast, Item, OrdinaryText
from wuglab.study.settings import Resolved
from wuglab.training.selection import DevScore
from wuglab.words import Line, Words, words_from_vectors

if TYPE_CHECKING:
    from wuglab.live import LiveWords


@dataclass(frozen=True)
class Setup:
    """What all the cells of a run share."""

    settings: Resolved
    scorer: Scorer
    text: OrdinaryText
    progress: Progress = field(default=Progress(quiet=True))

    @cached_property
    def ordinary(self) -> OrdinaryStates:
        return OrdinaryStates(self.scorer, self.text.sentences)


class Cell:
    """docs/python.md lists what users may rely on."""

    def __init__(self, contrast: Contrast, pool: Exemplars | None, cohort: "Cohort") -> None:
        self.contrast, self.pool, self._cohort = contrast, pool, cohort
        self.settings, self.scorer = cohort.setup.settings, cohort.setup.scorer
        self.model, self.rules = self.scorer.model, Rules.of(self.settings)
        self.names, self.seeds = contrast.words, self.settings.seed_numbers
        self.learner = contrast.learner
        self.builder = QueryBuilder(self.model.encoder, self.rules, contrast)

    @property
    def conditions(self) -> Mapping[str, Condition]:
        return self._cohort.conditions

    @property
    def ordinary(self) -> OrdinaryStates:
        return self._cohort.setup.ordinary

    def items(self, split: str) -> list[Item]:
        """Of dev, only those that selection looks at."""
        return self._dev if split == "dev" else self.contrast.split(split)

    @cached_property
    def _dev(self) -> list[Item]:
        """At most `dev_items` of each category, whatever the rows' order."""
        items = self.contrast.split("dev") if self.settings.selection == "dev" else []
        if self.settings.dev_items is None:
            return items
        groups: dict[tuple[str, bool], list[Item]] = {}
        for item in sorted(items, key=lambda item: digest(item.sentences)):
            groups.setdefault((item.category, item.unacceptable), []).append(item)
        return [item for key in sorted(groups) for item in groups[key][: self.settings.dev_items]]

    @cached_property
    def dev_score(self) -> DevScore | None:
        return DevScore(self.scorer, self.rules, [self.sheet("dev")]) if self._dev else None

    def sheet(self, split: str, before: tuple[Line, ...] = ()) -> Sheet:
        return Sheet(self.contrast, self.items(split), before)

    def words(self, condition: str) -> Words:
        """Another condition's words, which are made once."""
        return self._cohort.words(condition)[self]

    def outcome(self, condition: str) -> Outcome:
        """A condition's scores on the test rows."""
        return self._cohort.outcomes([condition])[condition][self]

    def as_words(self, words: Words | Mapping[str, Any]) -> Words:
        sides, dim = self.model.vocabulary.mean.shape
        if not isinstance(words, Words):
            vectors = getattr(words, "vectors", words)  # Live words have them too.
            if not isinstance(vectors, Mapping):
                raise InputError(
                    f"expected Words or a dict of vectors, not {type(words).__name__}."
                )
            return words_from_vectors(vectors, self.names, self.seeds, sides, dim)
        shape = (len(words.seeds), len(self.names), sides, dim)
        fits = words.names == self.names and words.seeds in (self.seeds, self.seeds[:1])
        if not fits or words.stacked().shape != shape or not np.isfinite(words.stacked()).all():
            raise InputError(f"the words must be finite, and be {self.names} with the run's seeds.")
        return words

    def test(self, words: Words | Mapping[str, Any] | np.ndarray, split: str = "test") -> Outcome:
        """The scores of any words, or of a stack of them [runs, words, sides, dim]."""
        if isinstance(words, np.ndarray):
            return self.tester(split)(self.scorer.tensor(words))
        words = self.as_words(words)
        return self.tester(split, words.context)(self.scorer.tensor(words.stacked()))

    def tester(self, split: str = "test", before: tuple[Line, ...] = ()) -> Test:
        if not self.items(split):
            raise InputError(f"{self.contrast.name} has no {split} rows to score.")
        return self._cohort.tester([self], split, [before])

    def live(self, words: Words | Mapping[str, Any] | str) -> "LiveWords":
        """Words, or a condition's, ready to score any sentence."""
        from wuglab.live import LiveWords

        value = self.words(words) if isinstance(words, str) else self.as_words(words)
        return LiveWords(self.scorer, self.rules, self.contrast, value)

    @cached_property
    def estimator(self) -> Estimator:
        categories = [item.category for item in self.items("test")]
        return Estimator(self.contrast.name, categories, self.settings)

    @cached_property
    def exemplars(self) -> Exemplars | None:
        """Those that the plane is fitted to, or None if the contrast has no plane."""
        settings = self.settings
        at_random = settings.exemplar_order == "random"
        rng = named_rng("exemplars", self.contrast.name) if at_random else None
        return self.pool and self.pool.with_forms(settings.exemplar_forms).choose(
            settings.n_exemplars, rng
        )

    @cached_property
    def spaces(self) -> dict[str, Space]:
        """Each side's plane."""
        if self.exemplars is None:
            return {}
        vocabulary, dims = self.model.vocabulary, max(PLANE, self.settings.region_dims)
        points = vocabulary.vectors(self.exemplars.tokens.tolist()).astype(np.float64)
        return {
            side: fit_space(points[:, number], self.exemplars.labels, dims)
            for number, side in enumerate(vocabulary.sides)
        }

    def start_and_end(self, side: str) -> tuple[np.ndarray, np.ndarray]:
        """The categories' words [seeds, categories, dim] on one side, before and after training."""
        number, count = self.model.vocabulary.sides.index(side), len(self.contrast.categories)
        start, end = (
            self.words(name).sides[number][:, :count] for name in ("untrained", "trained")
        )
        return start, end

    def task(self, label: str, total: int) -> AbstractContextManager[Advance]:
        return self._cohort.setup.progress.task(f"{self.contrast.name}: {label}", total)


class Cohort:
    """Cells of one contrast whose words are made and scored together."""

    def __init__(
        self,
        setup: Setup,
        contrasts: Sequence[Contrast],
        pool: Exemplars | None,
        conditions: Mapping[str, Condition],
    ) -> None:
        self.setup, self.conditions = setup, conditions
        self.cells = [Cell(contrast, pool, self) for contrast in contrasts]
        self._words: dict[str, dict[Cell, Words] | None] = {}
        self._outcomes: dict[str, dict[Cell, Outcome]] = {}
        self._testers: dict[object, Test] = {}

    def release(self) -> None:
        """Cells and their cohort hold each other, so their arrays would wait for the collector."""
        for held in (self.cells, self._words, self._outcomes, self._testers):
            held.clear()

    def words(self, name: str) -> dict[Cell, Words]:
        if name not in self.conditions:
            raise InputError(
                f"this run has no condition '{name}'. {suggest(name, self.conditions)}"
            )
        if name not in self._words:
            self._words[name] = None
            found = self.conditions[name].words_for(self.cells)
            try:
                self._words[name] = {
                    c: c.as_words(w) for c, w in zip(self.cells, found, strict=True)
                }
            except InputError as error:
                raise InputError(f"the condition '{name}': {error}") from None
        if (made := self._words[name]) is None:
            raise InputError(f"the condition '{name}' asks for its own words.")
        return made

    def tester(self, cells: Sequence[Cell], split: str, before: Sequence[tuple[Line, ...]]) -> Test:
        """A lone cell's are kept, since its analyses come back to them."""
        key = (*cells, split, *before)
        if key not in self._testers:
            sheets = [cell.sheet(split, own) for cell, own in zip(cells, before, strict=True)]
            test = Test(self.setup.scorer, cells[0].rules, sheets)
            if len(self.cells) > 1:
                return test
            self._testers[key] = test
        return self._testers[key]

    def outcomes(self, names: Sequence[str]) -> dict[str, dict[Cell, Outcome]]:
        """Conditions are scored in one call where they can be, so each prefix is computed once."""
        words = {name: self.words(name) for name in names if name not in self._outcomes}
        self._outcomes |= {name: {} for name in words}
        for cells, before, together in self._alike(words):
            test = self.tester(cells, "test", before)
            blocks = [(n, cell, name) for name in together for n, cell in enumerate(cells)]
            stacks = [words[name][cell].stacked() for _, cell, name in blocks]
            sizes = list(map(len, stacks))
            owners = np.repeat([0 if test.is_shared else n for n, _, _ in blocks], sizes)
            with cells[0].task("testing", test.work) as advance:
                found = self._scored_once(test, np.concatenate(stacks), owners, advance)
            for (_, cell, name), end, size in zip(blocks, np.cumsum(sizes), sizes, strict=True):
                self._outcomes[name][cell] = found[end - size : end, : len(cell.items("test"))]
        return self._outcomes

    def _alike(
        self, words: Mapping[str, Mapping[Cell, Words]]
    ) -> Iterator[tuple[list[Cell], list[tuple[Line, ...]], list[str]]]:
        """Cells with as many words, and the conditions that put one text before their tests."""
        for count in sorted({len(cell.names) for cell in self.cells}):
            cells = [cell for cell in self.cells if len(cell.names) == count]
            by_context: dict[tuple[tuple[Line, ...], ...], list[str]] = {}
            for name, own in words.items():
                by_context.setdefault(tuple(own[cell].context for cell in cells), []).append(name)
            for before, names in by_context.items():
                yield cells, list(before), names

    def _scored_once(
        self, test: Test, stack: np.ndarray, owners: np.ndarray, advance: Advance
    ) -> Outcome:
        """Equal runs, such as every seed's centroid or every learner's start, are one."""
        first: dict[tuple[int, bytes], int] = {}
        runs = enumerate(zip(owners, stack, strict=True))
        same_as = [first.setdefault((owner, run.tobytes()), n) for n, (owner, run) in runs]
        distinct, places = np.unique(same_as, return_inverse=True)
        tensor = self.setup.scorer.tensor
        return test(tensor(stack[distinct]), tensor(owners[distinct], torch.long), advance)[places]
