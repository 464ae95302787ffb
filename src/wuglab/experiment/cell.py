"""One contrast and learner: what a condition or an analysis is given to work on."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wuglab.conditions.base import Condition
from wuglab.errors import InputError, suggest
from wuglab.experiment.estimator import Estimator
from wuglab.experiment.score_rows import ScoreRows
from wuglab.plane.exemplars import Exemplars
from wuglab.plane.space import PLANE, Space, fit_space
from wuglab.progress import Advance, Progress
from wuglab.scoring.baselines import Baselines, Scores
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.scoring.outcomes import Outcome
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import Sheet, Test
from wuglab.scoring.writing import sentences_of
from wuglab.seeding import digest, named_rng
from wuglab.study.columns import OwnColumns
from wuglab.study.design import Contrast, Item, OrdinaryText
from wuglab.study.groups import parts_of
from wuglab.study.rows import SPLITS
from wuglab.study.settings import Resolved
from wuglab.training.selection import DevScore
from wuglab.words import Line, Supplied, Words, words_from_vectors

if TYPE_CHECKING:
    from wuglab.experiment.cohort import Cohort
    from wuglab.live import LiveWords


@dataclass(frozen=True)
class Setup:
    """What all the cells of a run share."""

    settings: Resolved
    scorer: Scorer
    text: OrdinaryText
    columns: OwnColumns
    progress: Progress = field(default=Progress(quiet=True))

    @cached_property
    def ordinary(self) -> OrdinaryStates:
        return OrdinaryStates(self.scorer, sentences_of(self.text, self.scorer))


class Cell:
    """docs/python.md lists what users may rely on."""

    def __init__(
        self,
        contrast: Contrast,
        pool: Exemplars | None,
        cohort: "Cohort",
        whole: "Cell | None" = None,
    ) -> None:
        """A cell that has only one group of another's words names that one as its `whole`."""
        self.contrast, self.pool, self._cohort, self._whole = contrast, pool, cohort, whole
        self.settings, self.scorer = cohort.setup.settings, cohort.setup.scorer
        self.model, self.rules = self.scorer.model, Rules.of(self.settings)
        self.names, self.seeds = contrast.words, self.settings.seed_numbers
        self.learner = contrast.learner
        self.builder = QueryBuilder(self.model.encoder, self.rules, contrast)

    @property
    def whole(self) -> "Cell":
        return self._whole or self

    @property
    def parts(self) -> list["Cell"]:
        """A cell for each group of words that are learned together."""
        return self._parts or [self]

    @cached_property
    def _parts(self) -> list["Cell"]:
        return [Cell(part, None, self._cohort, self) for part in parts_of(self.contrast)]

    @property
    def conditions(self) -> Mapping[str, Condition]:
        return self._cohort.conditions

    @property
    def ordinary(self) -> OrdinaryStates:
        return self._cohort.setup.ordinary

    def items(self, split: str) -> list[Item]:
        """A new list each time. Of dev, it has only the rows that selection looks at."""
        if split not in SPLITS:
            raise InputError(f"no split '{split}'. {suggest(split, SPLITS)}")
        return list(self._dev) if split == "dev" else self.contrast.split(split)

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
        made = self._cohort.words(condition)
        return made[self] if self in made else made[self.whole].only(self.names)

    def outcome(self, condition: str) -> Outcome:
        """A condition's scores on the test rows."""
        return self._cohort.outcomes([condition])[condition][self].copy()

    def as_words(self, words: Any) -> Words:
        """From `Words`, live words or a dict of vectors."""
        sides, dim = self.model.vocabulary.mean.shape
        if not isinstance(words, Words):
            given = Supplied.of(words)
            words = words_from_vectors(given.vectors, self.names, self.seeds, sides, dim)
            words = replace(words, context=given.context_among(self.contrast.word_of))
        shape = (len(words.seeds), len(self.names), sides, dim)
        fits = words.names == self.names and words.seeds in (self.seeds, self.seeds[:1])
        if not fits or words.stacked().shape != shape or not np.isfinite(words.stacked()).all():
            raise InputError(f"the words must be finite, and be {self.names} with the run's seeds.")
        self.builder.require_readable(words.context)
        return words

    def test(self, words: Words | Mapping[str, Any] | np.ndarray, split: str = "test") -> Outcome:
        """The scores of any words, or of a stack of them [runs, words, sides, dim]."""
        self._cohort.check_model()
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

        def unchanged(scorer: Scorer) -> Scorer:
            scorer.model.require_unchanged()
            return scorer

        value = self.words(words) if isinstance(words, str) else self.as_words(words)
        text, context = self._cohort.setup.text, self.settings.context
        return LiveWords(self.scorer, unchanged, self.rules, self.contrast, value, text, context)

    @cached_property
    def estimator(self) -> Estimator:
        rows = ScoreRows(self.contrast, self._cohort.setup.columns)
        return Estimator(rows, self.settings, self.settings.random_starts and bool(self.names))

    @property
    def baselines(self) -> Baselines:
        return self._cohort.baselines(self)

    def as_frequent(self, words: Words, start: str = "untrained") -> Scores:
        """A start's scores, were each of its words as frequent in ordinary text as those given."""
        shares = self._cohort.frequencies(self).log_shares(self.words(start), words)
        return self.baselines.as_frequent(self.outcome(start), *shares)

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
