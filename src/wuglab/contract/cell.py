"""One contrast and learner: what a condition, an objective or an analysis is given to work on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wuglab.arrays import as_rows
from wuglab.contract import cell_states
from wuglab.contract.estimator import Estimator
from wuglab.contract.live import Conventions, LiveWords
from wuglab.contract.run import MAIN, START, Run
from wuglab.contract.score_rows import ScoreRows
from wuglab.contract.word_tables import surprisal_table
from wuglab.edits import as_edits
from wuglab.errors import InputError, Problem, suggest
from wuglab.plane.exemplars import Exemplars
from wuglab.plane.space import PLANE, Space, fit_space
from wuglab.progress import Advance, Progress
from wuglab.scoring import inspection, spelled
from wuglab.scoring.answers import Question, check_prompts
from wuglab.scoring.baselines import Baselines, Scores
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.checks import check_prompt, checked_queries, rows_to_score
from wuglab.scoring.frequency import Frequencies
from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.scoring.outcomes import Outcome
from wuglab.scoring.places import Places
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.spelled_builder import versions
from wuglab.scoring.substitutes import Substitutes, rank_substitutes
from wuglab.scoring.sums import LogProbabilities
from wuglab.scoring.testing import StimulusSet, Test
from wuglab.scoring.writing import sentences_of
from wuglab.seeding import digest, named_rng
from wuglab.study.columns import OwnColumns
from wuglab.study.design import Contrast, Item, OrdinaryText
from wuglab.study.groups import parts_of
from wuglab.study.markup import BLANK
from wuglab.study.options import with_their_alternatives
from wuglab.study.relearning import real_words
from wuglab.study.rows import SPLITS
from wuglab.training.selection import DevScore
from wuglab.words import INPUT, Context, Line, Records, Supplied, Words, words_from_vectors

_KEPT_SENTENCE_SETS = 512


@dataclass(frozen=True)
class Setup:
    """What all the cells of a run share."""

    run: Run
    scorer: Scorer
    text: OrdinaryText
    columns: OwnColumns
    progress: Progress = field(default=Progress(quiet=True))

    @cached_property
    def ordinary(self) -> OrdinaryStates:
        return OrdinaryStates(self.scorer, sentences_of(self.text, self.scorer))


class Maker(Protocol):
    """What makes and scores the words of several cells at once."""

    setup: Setup
    conditions: Mapping[str, Any]
    records: dict[tuple[str, "Cell"], Records]

    def check_model(self) -> None: ...
    def words(self, name: str) -> dict["Cell", Words]: ...
    def outcomes(self, names: Sequence[str]) -> dict[str, dict["Cell", Outcome]]: ...
    def tester(self, cells: Sequence["Cell"], split: str, before: Sequence[Context]) -> Test: ...
    def by_rotation(self, cell: "Cell", words: Words, split: str) -> Outcome: ...
    def baselines(self, cell: "Cell", start: str) -> Baselines: ...
    def frequencies(self, cell: "Cell") -> Frequencies: ...


class Cell:
    """One contrast and learner, on the model. What it gives is a copy, or cannot be changed.

    A *stack* is an array or tensor [runs, words, sides, dim]. Its words are in the order of
    `names`. A tied model has one side, and an untied one has an input and an output side.

    Attributes:
        names: The novel words.
        seeds: The run's seeds.
        learner: Its name, which is empty in a study without learners.
        contrast: Its `name`, `categories`, and `word_of` each category.
        settings: The run's, with every default filled in.
        causal: Whether the model is causal, and else it is masked.
        vocabulary: The known words' vectors, with their `mean` and `spread`.
        conditions: The run's conditions, by name.
        all_exemplars: Every usable exemplar, or None if the contrast has no plane.
    """

    def __init__(
        self,
        contrast: Contrast,
        exemplars: Exemplars | None,
        maker: Maker,
        whole: "Cell | None" = None,
    ) -> None:
        self.contrast = contrast
        self.all_exemplars = exemplars
        self._maker = maker
        self._whole = whole
        self.settings, self.scorer = maker.setup.run.settings, maker.setup.scorer
        self.model, self.rules = self.scorer.model, Rules.of(self.settings)
        self.causal, self.vocabulary = self.model.causal, self.model.vocabulary
        self.names, self.seeds = contrast.words, self.settings.seed_numbers
        self.learner, self.conditions = contrast.learner, MappingProxyType(maker.conditions)
        self.builder = QueryBuilder(self.model.encoder, self.rules, contrast)
        text, context_column = maker.setup.text, self.settings.context
        self.conventions = Conventions(self.rules, contrast, text, context_column)
        self._at_slots = replace(self.builder, rules=replace(self.rules, loss="slot"))
        self._sentence_sets: dict[object, LogProbabilities] = {}

    @property
    def whole(self) -> "Cell":
        """The cell that this one is a part of, or else itself."""
        return self._whole or self

    @property
    def parts(self) -> list["Cell"]:
        """A cell for each group of words that are learned together."""
        return list(self._parts) or [self]

    @cached_property
    def _parts(self) -> list["Cell"]:
        return [Cell(part, None, self._maker, self) for part in parts_of(self.contrast)]

    @property
    def ordinary(self) -> OrdinaryStates:
        """The model's states in ordinary text, where the words' intrusion is measured."""
        return self._maker.setup.ordinary

    def items(self, split: str) -> list[Item]:
        """The rows of `split`: train, dev, test or spare. Of dev, those that selection looks at."""
        if split not in SPLITS:
            raise InputError(f"no split '{split}'. {suggest(split, SPLITS)}")
        if split != "dev":
            return self.contrast.split(split)
        return list(self.dev_items) if self.settings.selection == "dev" else []

    @cached_property
    def dev_items(self) -> list[Item]:
        """At most so many of each category, whatever the rows' order."""
        items = self.contrast.split("dev")
        if self.settings.dev_items is None:
            return items
        groups: dict[tuple[str, bool], list[Item]] = {}
        for item in sorted(items, key=lambda item: digest(item.sentences)):
            if item.kind != "option" or item.is_answer:
                groups.setdefault((item.category, item.unacceptable), []).append(item)
        chosen = [item for key in sorted(groups) for item in groups[key][: self.settings.dev_items]]
        return with_their_alternatives(chosen, items)

    def stimuli(self, split: str, before: Context = ()) -> StimulusSet:
        """The rows of a `split` as the scorer takes them, with any text `before` each."""
        return StimulusSet(self.contrast, self.items(split), before)

    def words(self, condition: Any) -> Words:
        """The words of the run's `condition` of that name, which are made once. Or those of a
        `Condition` object, such as `wuglab.Trained(steps=5)`, which are made anew."""
        if not isinstance(condition, str):
            piece = condition.in_run(self._maker.setup.run)
            cells = self.parts if piece.by_group else [self]
            parts = list(map(Cell.as_words, cells, piece.words_for(cells)))
            return Words.joined(self.names, parts) if parts[1:] else replace(parts[0], records=None)
        made = self._maker.words(condition)
        return made[self] if self in made else made[self.whole].only(self.names)

    def records(self, condition: str, table: str) -> pd.DataFrame:
        """The `table` that a `condition` kept on the way, such as `stops`. `group` numbers the
        parts. It is empty if the condition keeps none."""
        return _end_to_end(self._records(condition, table))

    def all_records(self, table: str) -> pd.DataFrame:
        """That `table` of every condition that keeps it. If several do, `condition` says whose."""
        kept = {name: parts for name in self.conditions if (parts := self._records(name, table))}
        labels = {name: {"condition": name} if len(kept) > 1 else {} for name in kept}
        return _end_to_end([part | labels[name] for name in kept for part in kept[name]])

    def _records(self, condition: str, table: str) -> list[dict[str, Any]]:
        self._maker.words(condition)
        makers = [self] if (condition, self) in self._maker.records else self.parts
        kept = (self._maker.records.get((condition, cell), {}).get(table) for cell in makers)
        return [{**columns, "group": number} for number, columns in enumerate(kept) if columns]

    def outcome(self, condition: str) -> Outcome:
        """The scores of the `condition` of that name on the test rows."""
        return self._maker.outcomes([condition])[condition][self].copy()

    def as_words(self, words: Any) -> Words:
        """`words` are `Words`, live words, a dict of vectors, or a stack with 1 or all seeds."""
        sides, dim = self.vocabulary.mean.shape
        if isinstance(words, np.ndarray | Tensor):
            stack, shape = as_rows(words), (len(self.names), sides, dim)
            if stack.shape not in (shape, (1, *shape), (len(self.seeds), *shape)):
                wanted = f"[seeds, words, sides, dim], here {[len(self.seeds), *shape]}"
                raise InputError(f"a stack must be {wanted}. It is {list(stack.shape)}.")
            stack = np.broadcast_to(stack, (len(self.seeds), *shape))
            words = Words.from_stack(self.names, self.seeds, stack)
        elif not isinstance(words, Words):
            given = Supplied.of(words)
            words = words_from_vectors(given.vectors, self.names, self.seeds, sides, dim)
            context = given.context_among(self.contrast.word_of)
            words = replace(words, context=context, edits=given.edits)
        fits = words.names == self.names and words.seeds in (self.seeds, self.seeds[:1])
        if words.spellings:
            fits = fits and words.seeds == self.seeds
        else:
            stack, expected = words.stacked(), (len(words.seeds), len(self.names), sides, dim)
            fits = fits and stack.shape == expected and bool(np.isfinite(stack).all())
        if not fits:
            raise InputError(f"the words must be finite, and be {self.names} with the run's seeds.")
        self.builder.require_readable(words.context)
        self.scorer.under(words)  # For its checks.
        return words

    def tensor(self, values: Any) -> Tensor:
        """An array of `values` as a float32 tensor on the model's device."""
        return self.scorer.tensor(values)

    def test(self, words: Any, split: str = "test") -> Outcome:
        """The scores of `words` on the rows of `split`. They may also be a stack of any runs."""
        self._maker.check_model()
        if not self.items(split):
            raise InputError(f"{self.contrast.name} has no {split} rows to score.")
        if isinstance(words, np.ndarray | Tensor):
            return self._maker.tester([self], split, [()])(self._stack(words).detach())
        words = self.as_words(words)
        if words.spellings:
            return spelled.counterbalanced(self._maker.by_rotation(self, words, split), words)
        if words.edits:
            return self.under_edits(words, [()], self.items(split))[0]
        return self._maker.tester([self], split, [words.context])(self.tensor(words.stacked()))

    def under_edits(
        self, words: Any, edits: Sequence[Any], rows: Sequence[Item], score: str | None = None
    ) -> list[Outcome]:
        """The scores under each of several edits. What lies below them is computed once for all.

        Args:
            words: As for `test`.
            edits: Each is an `Edit` or a list of them, which may be empty.
            rows: From `items`.
            score: `slot`, `words` or `sentence`, in place of the run's.
        """
        self._maker.check_model()
        if isinstance(words, np.ndarray | Tensor):
            words = Words.from_stack(self.names, range(len(words)), as_rows(self._stack(words)))
        else:
            words = self.as_words(words)
        if score not in (None, "slot", "words", "sentence"):
            raise InputError(f"score is {score!r}. Give 'slot', 'words' or 'sentence'.")
        builder = replace(self.builder, rules=replace(self.rules, score=score or self.rules.score))
        sets, progress = list(map(as_edits, edits)), self._maker.setup.progress
        return cell_states.outcomes_under(self.scorer, builder, words, sets, rows, progress)

    @property
    def layers(self) -> range:
        """Those whose states can be edited. In some models there are none."""
        return range(self.model.blocks.count if self.model.blocks else 0)

    def _stack(self, vectors: Any) -> Tensor:
        shape = (len(self.names), *self.vocabulary.mean.shape)
        if tuple(getattr(vectors, "shape", ())[1:]) != shape:
            raise InputError(f"expected a stack [runs, words, sides, dim] that ends in {shape}.")
        return self.tensor(vectors)

    def dev_scores(self, vectors: Any) -> np.ndarray:
        """[runs]: what selection on dev goes by, for a stack of `vectors`."""
        score = DevScore(self.scorer, self.rules, [self.stimuli("dev")], reused=False)
        return score(self._stack(vectors), self.scorer.tensor([0] * len(vectors), torch.long))

    def logprobs(
        self, vectors: Any, rows: Any, column: str | None = None, score: str = "sentence"
    ) -> Tensor:
        """[runs, rows]: log-probabilities in nats, with a gradient to the vectors.

        Args:
            vectors: A stack.
            rows: Sentences, or rows from `items`, which are read after their context.
            column: A column of the rows to read in place of their sentence.
            score: `sentence` sums over every token, and `words` over the novel words alone.
        """
        return self.summed(rows, column, score).differentiable(self._stack(vectors))

    def summed(self, rows: Any, column: str | None, score: str) -> LogProbabilities:
        """What `logprobs` computes for these `rows`, `column` and `score`. It is kept, since
        training asks for the same sentences at every step."""
        items, rules = rows_to_score(rows, column), replace(self.rules, score=score)
        if not items or score not in ("sentence", "words"):
            raise InputError("give at least one sentence, and 'sentence' or 'words' as the score.")
        key = (score, *((item.context, item.sentence, item.category) for item in items))
        if key not in self._sentence_sets:
            self._maker.check_model()
            if len(self._sentence_sets) > _KEPT_SENTENCE_SETS:
                self._sentence_sets.clear()
            queries = checked_queries(replace(self.builder, rules=rules), items, self.model)
            self._sentence_sets[key] = LogProbabilities(self.scorer, queries, len(items), True)
        return self._sentence_sets[key]

    def states(self, vectors: Any, row: Item | str | list[Item], word: str) -> np.ndarray:
        """[runs, layers, width]: the hidden states at a novel word. Layer 0 is the embedding's.

        Args:
            vectors: A stack. To read a known word there, give the novel word its vector.
            row: A sentence, or a row from `items`. A list gives [runs, rows, layers, width].
            word: One of `names`. If it stands several times, its last place is read. Or `___`,
                for the place from which the blank is predicted.
        """
        self._maker.check_model()
        rows = row if isinstance(row, list) else [row]
        queries = [cell_states.at_word(self.scorer, self.builder, each, word) for each in rows]
        states = inspection.states(self.scorer, queries, self._stack(vectors), layers=True)
        return (states if isinstance(row, list) else states[:, 0]).cpu().numpy()

    def gradients(self, vectors: Any, row: Item | str, outputs: Any) -> np.ndarray:
        """[outputs, layers, width]: at each layer, the direction in which the state at the blank
        most raises the logit of a word.

        Args:
            vectors: A stack with one run, for any other novel word in the row.
            row: A sentence, or a row from `items`.
            outputs: [outputs, dim]: those words' output vectors, or differences between some.
        """
        self._maker.check_model()
        query = cell_states.at_word(self.scorer, self.builder, row, BLANK)
        inputs, outputs = self._stack(vectors)[0, :, INPUT], self.tensor(as_rows(outputs))
        return inspection.gradients(self.scorer, query, inputs, outputs).cpu().numpy()

    def hides_words(self, *splits: str) -> bool:
        """Whether the model predicts the novel words in these `splits` without seeing any."""
        rows = (item for split in splits for item in self.items(split))
        return self.scorer.shortcuts and all(map(self._at_slots.rules.hides_words, rows))

    def hides_word_in(self, row: Item) -> bool:
        """Whether the model scores a `row` without ever reading a novel word."""
        queries = (q for line in self.builder.options(row) for q in self.builder.queries(row, line))
        return not any(query.sees_words for query in queries)

    def places(self, split: str) -> Places:
        """The states from which the novel words are predicted, in a `split` that `hides_words`."""
        self._maker.check_model()
        if not (rows := self.items(split)) or not self.hides_words(split):
            raise InputError(f"the {split} rows show a novel word to the model, or there are none.")
        return Places(self.scorer, [q for i in rows for q in self._at_slots.own_queries(i)])

    def substitutes(self, most: int) -> Substitutes:
        """For each novel word, at `most` so many known words that fit all its exposures best."""
        self._maker.check_model()
        lesson, hidden = self.stimuli("train"), real_words(self.whole.contrast).values()
        return rank_substitutes(self.scorer, self.rules, lesson, self.ordinary, most, hidden)

    @property
    def exposures_as_prompt(self) -> Context:
        rows = self.items("train")
        return tuple(
            Line(t, row.category) for row in rows for t in (row.context, row.sentence) if t
        )

    def problems_after(self, context: Context | Words) -> Iterator[Problem]:
        """The test rows that are too long after a `context`, or after that of some `Words`."""
        builders = [self.builder]
        if isinstance(context, Words):
            builders = [version.builder for version in versions(self.scorer, self.builder, context)]
            context = context.context
        for builder in builders:
            yield from check_prompt(builder, self.items("test"), context, self.model)

    def problems_asking(self, prompts: Sequence[str], before: Context = ()) -> Iterator[Problem]:
        """Whatever would keep the model from writing on after some `prompts`, with a text `before`
        each."""
        return check_prompts(self.builder, list(map(Question, prompts)), before, self.model)

    @property
    def main_conditions(self) -> list[str]:
        """The names of those that the report asks about, and of their starts."""
        return [name for name, c in self.conditions.items() if c.question != "" or c.is_start]

    def surprisal(self, words: Words) -> pd.DataFrame:
        """Of each word of the test rows under some `words`, as in the table of that name."""
        self._maker.check_model()
        items = self.items("test")
        table = surprisal_table(self.scorer.under(words), self.builder, items, words, True)
        rows = [items[row] for row in table.pop("row")]
        of_rows = {"item": "number", "category": "category", "context": "context"}
        labels = {column: [getattr(row, n) for row in rows] for column, n in of_rows.items()}
        return table.assign(**labels, option=np.where(table["option"] > 0, "bad", "good"))

    def live(self, words: Any) -> LiveWords:
        """`words` as for `as_words`, or a condition's name, ready to score any sentence."""
        value = self.words(words) if isinstance(words, str) else self.as_words(words)
        analogues = self.records(words, "analogues") if isinstance(words, str) else None

        return LiveWords(self.scorer, value, self.conventions, analogues=analogues)

    @cached_property
    def estimator(self) -> Estimator:
        """Intervals over this cell's own test rows."""
        return Estimator(ScoreRows(self.contrast, self._maker.setup.columns), self.settings)

    def baselines(self, start: str = START) -> Baselines:
        """What follows from the scores of the condition `start`, with no further pass."""
        return self._maker.baselines(self, start)

    def as_frequent(self, words: Words, start: str = START) -> Scores:
        """The scores of the condition `start`, were it as frequent in ordinary text as `words`."""
        first, baselines = self.words(start), self.baselines(start)
        actual, wanted = self._maker.frequencies(self).log_shares(first, words)
        if first.spellings and words.spellings:  # Each rotation is judged by itself.
            rotated = self._maker.by_rotation(self, first, "test")
            scores = baselines.as_frequent(rotated, actual, wanted)
            return {measure: spelled.by_seed(values, words) for measure, values in scores.items()}
        actual, wanted = spelled.by_seed(actual, first), spelled.by_seed(wanted, words)
        return baselines.as_frequent(self.outcome(start), actual, wanted)

    @cached_property
    def exemplars(self) -> Exemplars | None:
        """Those that the plane is fitted to, or None if the contrast has no plane."""
        settings = self.settings
        at_random = settings.exemplar_order == "random"
        rng = named_rng("exemplars", self.contrast.name) if at_random else None
        usable = self.all_exemplars and self.all_exemplars.with_forms(settings.exemplar_forms)
        return usable and usable.choose(settings.n_exemplars, rng)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        """Each side's plane."""
        if self.exemplars is None:
            return {}
        points = self.vocabulary.vectors(self.exemplars.tokens.tolist()).astype(np.float64)
        return {
            side: fit_space(points[:, number], self.exemplars.labels, PLANE)
            for number, side in enumerate(self.vocabulary.sides)
        }

    def start_and_end(self, side: str) -> tuple[np.ndarray, np.ndarray]:
        """The categories' words [seeds, categories, dim] on one `side`, untrained and trained."""
        number, count = self.vocabulary.sides.index(side), len(self.contrast.categories)
        start, end = (self.words(name).sides[number][:, :count] for name in (START, MAIN))
        return start, end

    def task(self, label: str, total: int) -> AbstractContextManager[Advance]:
        """A progress bar with this `label`, which gives a function to advance it up to `total`."""
        return self._maker.setup.progress.task(f"{self.contrast.name}: {label}", total)


def _end_to_end(parts: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    tables = [pd.DataFrame(columns) for columns in parts or [{}]]
    return pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]
