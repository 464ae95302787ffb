"""Novel words beside their model, ready for any sentence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from wuglab.contract.numbers import percent
from wuglab.errors import InputError, Problem, describe, raise_fatal, suggest, tell
from wuglab.models.devices import exact_arithmetic
from wuglab.models.loading import LanguageModel
from wuglab.scoring import inspection
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.checks import check_prompt, check_sentences
from wuglab.scoring.intrusion import DAMAGE, OrdinaryStates, damage_said
from wuglab.scoring.queries import predict
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import StimulusSet, Test
from wuglab.scoring.writing import sentences_of
from wuglab.study import markup
from wuglab.study.design import Contrast, Item, OrdinaryText
from wuglab.study.ordinary import shipped_text
from wuglab.study.rows import sentence_faults
from wuglab.study.sentences import Sentences, as_frame, has_column, texts_in
from wuglab.study.settings import Settings, parse_settings
from wuglab.study.stimuli import LAYOUT, items_of
from wuglab.study.tables.reading import read_table
from wuglab.study.tables.values import without_missing
from wuglab.words import OUTPUT, Line, Supplied, Words


class Conventions(NamedTuple):
    """How the words were learned or tested, which holds for new sentences too."""

    rules: Rules
    contrast: Contrast
    ordinary: OrdinaryText | None = None  # Where intrusion is measured. Without one, in English.
    context_column: str | None = None


def _unchanged(scorer: Scorer) -> Scorer:
    scorer.model.require_unchanged()
    return scorer


Method = TypeVar("Method", bound=Callable[..., Any])
_ASKED = "\0"  # The name of the place that `predict` is asked about.
_AS_LEARNED = "\0"  # The column of contexts that the words were learned or tested with.


def _on_current_model(method: Method) -> Method:
    @wraps(method)
    def call(self: "LiveWords", *arguments: Any, **options: Any) -> Any:
        with exact_arithmetic():
            self._scorer = self._refreshed(self._scorer)
            return method(self, *arguments, **options)

    return cast(Method, call)


class LiveWords:
    """What `Lab.learn`, `Lab.words` and `Results.words` give. Each method gives a DataFrame."""

    def __init__(
        self,
        scorer: Scorer,
        value: Words,
        conventions: Conventions,
        refreshed: Callable[[Scorer], Scorer] = _unchanged,
        analogues: pd.DataFrame | None = None,
    ) -> None:
        """`refreshed` gives a scorer for the model as it is at each call."""
        self._rules, contrast, self._text, self._context_column = conventions
        self._scorer = scorer
        self.value = value
        self._refreshed = refreshed
        self._analogues = analogues
        self._contrast = replace(contrast, items=())
        self.names, self.seeds = value.names, value.seeds

    @property
    def model(self) -> LanguageModel:
        return self._scorer.model

    def __repr__(self) -> str:
        return f"{self.value!r} in {self.model.name}"

    @property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under each word's name, and in an untied model also `NAME/output`."""
        return self.value.vectors

    @property
    def supplied(self) -> Supplied:
        """As a condition of a run takes them."""
        word_of = self._contrast.word_of
        context = (Line(text, word_of.get(category, "")) for text, category in self.value.context)
        return Supplied(self.vectors, tuple(context))

    @property
    def analogues(self) -> pd.DataFrame:
        """The known words that were averaged, for words made by analogy."""
        if self._analogues is None or self._analogues.empty:
            raise InputError("only words from learn(condition='analogy') have analogues.")
        return self._analogues.drop(columns="group")

    @_on_current_model
    def score(self, sentences: Sentences, **settings: Any) -> pd.DataFrame:
        """Each sentence's log-probability under each seed's words, in nats.

        Args:
            sentences: A string, a list or a DataFrame. A DataFrame's rows may be pairs or choices,
                as in a study, and then also get a margin. Its columns are kept.
            **settings: `score`, `per_token`, `ties`, `other_words`, `detokenize` and `separator`,
                as in docs/reference.md, and `context`, which names a column of the DataFrame.
        """
        frame, given = as_frame(sentences, "test"), parse_settings(settings)
        if idle := sorted(
            settings.keys() - {*Rules.__annotations__, "context"} | settings.keys() & {"loss"}
        ):
            raise InputError(f"{idle[0]} would have no effect on scoring. Take it out.")
        rules = replace(self._rules, **{k: getattr(given, k) for k in settings if k != "context"})
        items = self._items(frame, rules, given.context if "context" in settings else _AS_LEARNED)
        sheet = StimulusSet(self._contrast, items, self.value.context)
        outcome = Test(self._scorer, rules, [sheet])(self._scorer.tensor(self.value.stacked()))
        measures = ["logprob", "n_tokens"]
        if any(item.kind != "unpaired" for item in items):
            measures += ["logprob_other", "margin", "correct"]
        scores = pd.DataFrame({m: getattr(outcome, m).T.ravel().astype(float) for m in measures})
        scores.insert(0, "seed", np.tile(self.seeds, len(items)))
        had_split = isinstance(sentences, pd.DataFrame) and has_column(sentences, "split")
        kept = frame if had_split else frame.drop(columns="split")
        kept = kept.rename(columns={name: f"user_{name}" for name in scores})
        rows = np.repeat([(item.where.row or 0) - 1 for item in items], len(self.seeds))
        return kept.iloc[rows].reset_index(drop=True).join(scores.astype({"n_tokens": int}))

    @_on_current_model
    def predict(self, sentences: Sentences, k: int = 10) -> pd.DataFrame:
        """The `k` likeliest tokens at each sentence's blank. A novel word is written `{name}`.

        Args:
            sentences: A string, a list or a DataFrame, each with one `___`. A causal model sees
                only what stands before it.
            k: How many tokens to list for each sentence and seed.
        """
        if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
            raise InputError(f"k is {k!r}. Ask for a whole number of words, and at least one.")
        asking = Contrast("", (), {"": _ASKED}, (*self.names, _ASKED))
        builder, rows = QueryBuilder(self.model.encoder, self._rules, asking), []
        spelling = self.model.encoder.spelling
        context = self.supplied.context_among({})  # With names for its blanks, since one is asked.
        items, queries = self._plain_items(sentences, asking), []
        for item in items:
            if markup.BLANK not in item.slots:
                raise InputError(f'no blank in "{item.sentence}". Write ___ where to predict.')
            ids = builder.in_context(item, Line(item.sentence), context)[0].ids
            queries.append(predict(self.model.encoder, ids, ids.index(~len(self.names))))
        stack = self._scorer.tensor(self.value.stacked())
        distributions = inspection.distributions(self._scorer, queries, stack)
        for item, logprobs in zip(items, distributions, strict=True):
            best = logprobs.topk(min(k, len(self.model.encoder.ordinary)))
            real = logprobs.shape[1] - len(self.names)
            for seed, tokens, values in zip(
                self.seeds, *(part.tolist() for part in best[::-1]), strict=True
            ):
                for rank, (token, logprob) in enumerate(zip(tokens, values, strict=True), 1):
                    word = spelling(token) if token < real else f"{{{self.names[token - real]}}}"
                    rows.append((item.sentence, seed, rank, word, np.exp(logprob), logprob))
        return pd.DataFrame(rows, columns="sentence seed rank word probability logprob".split())

    @_on_current_model
    def similarity(self, probes: Sentences, side: str | None = None) -> pd.DataFrame:
        """Each novel word's cosine with each known word, about the vocabulary's mean.

        Args:
            probes: A known word, a list, or a DataFrame with the column `probe`. A word of several
                tokens is their mean.
            side: In an untied model, `output` (the default) or `input`.
        """
        vocabulary = self.model.vocabulary
        listed = [markup.tidy(probe) for probe in texts_in(probes, "probe")]
        pieces = self.model.encoder.in_mid_sentence([probe or " " for probe in listed])
        for probe, ids in zip(listed, pieces, strict=True):
            if not probe or not ids or self.model.encoder.unknown in ids:
                raise InputError(f"the probe '{probe}' is empty, or unknown to {self.model.name}.")
        if side not in (None, *vocabulary.sides):
            raise InputError(f"side is '{side}'. {suggest(str(side), vocabulary.sides)}")
        number = OUTPUT if side is None else vocabulary.sides.index(side)
        known = vocabulary.word_vectors(listed).reshape(-1, *vocabulary.mean.shape)[:, number]
        cosines = vocabulary.cosines(self.value.sides[number], known, number).transpose(1, 2, 0)
        index = pd.MultiIndex.from_product(
            [self.names, listed, self.seeds], names=["word", "probe", "seed"]
        )
        return pd.DataFrame({"similarity": cosines.ravel()}, index).reset_index()

    @_on_current_model
    def states(self, sentences: Sentences) -> pd.DataFrame:
        """The hidden state at each novel word, by seed and layer. Layer 0 is the embedding's.

        Args:
            sentences: A string, a list or a DataFrame, each with a novel word.
        """
        builder = QueryBuilder(self.model.encoder, self._rules, self._contrast)
        queries, labels = [], []
        for item in self._items(as_frame(sentences, "test"), self._rules):
            line = Line(item.sentence, item.category)
            (ids, _), start = builder.in_context(item, line, self.value.context)
            places = [place for place, token in enumerate(ids) if token < 0 and place >= start]
            if not places:
                raise InputError(f'no novel word in "{item.sentence}". Write one as {{name}}.')
            queries.append(inspection.at_places(ids, places))
            labels += [(item.sentence, self.names[~ids[place]], place) for place in places]
        stack = self._scorer.tensor(self.value.stacked())
        layers = inspection.states(self._scorer, queries, stack, layers=True).cpu().numpy()
        rows = [
            (*labels[place], self.seeds[seed], layer, layers[seed, place, layer])
            for place, seed, layer in np.ndindex(len(labels), len(self.seeds), layers.shape[2])
        ]
        return pd.DataFrame(rows, columns="sentence word position seed layer state".split())

    @_on_current_model
    def intrusion(self, sentences: Sentences | None = None) -> pd.DataFrame:
        """The share of the probability that the words take together in ordinary text, by seed.

        Args:
            sentences: Text with no novel word. Default: that which the guard read, or English.
        """
        listed = None if sentences is None else self._ordinary(sentences)
        return pd.DataFrame({"seed": self.seeds, "intrusion": self._intrusion(listed)})

    def _ordinary(self, sentences: Sentences) -> list[str]:
        listed = [markup.as_written(text).strip() for text in texts_in(sentences, "sentence")]
        if not any(listed):
            raise InputError("the sentences are empty.")
        marks = {markup.BLANK, *(name.casefold() for name in self.names)}
        for text in listed:
            if marks.intersection(markup.slots_of(text)):
                raise InputError(f'"{text[:80]}" is not ordinary text: it has a novel word.')
            if len(self.model.encoder.encode((text,)).ids) > self.model.max_tokens:
                raise InputError(
                    f'"{text[:80]}" is longer than the {self.model.max_tokens} tokens that '
                    f"{self.model.name} takes. Split it."
                )
        return list(filter(None, listed))

    def _intrusion(self, sentences: Sequence[str] | None = None) -> np.ndarray:
        sentences = sentences or sentences_of(self._text or shipped_text("en"), self._scorer)
        outputs = self._scorer.tensor(self.value.sides[OUTPUT])
        states = OrdinaryStates(self._scorer, sentences)
        return states.intrusion(outputs, self._contrast.softmaxes).cpu().double().numpy()

    def with_damage_told(self) -> "LiveWords":
        """Gives the warning that a run's report would."""
        with exact_arithmetic():
            most = float(self._intrusion().max()) if self.names else 0.0
        if most > DAMAGE:
            tell([damage_said("These words", percent(most))])
        return self

    def _plain_items(self, sentences: Sentences, contrast: Contrast) -> list[Item]:
        frame = as_frame(sentences, "test")
        frame = frame.drop(columns=[c for c in frame if str(c).casefold() == "category"])
        return self._items(frame, self._rules, contrast=contrast)

    def _items(
        self,
        frame: pd.DataFrame,
        rules: Rules,
        context: str | None = _AS_LEARNED,
        contrast: Contrast | None = None,
    ) -> list[Item]:
        """The rows as test items, after the checks that a run makes."""
        problems = list(rules.problems_with(self.model.causal))
        table = read_table(frame, LAYOUT, None, problems)
        if context == _AS_LEARNED:
            filled = {n.casefold() for n, cells in table.own.items() if any(without_missing(cells))}
            learned = self._context_column
            context = learned if learned and learned.casefold() in filled else None
        table.known["split"] = ["test"] * len(table.places)
        if len(table.places) < len(frame) or frame.empty:
            raise_fatal(problems)
            raise InputError("there is no sentence to score.")
        items = []
        for item in items_of(table, Settings(context=context), problems):
            faults = list(sentence_faults(item, needs_word=False))
            problems += faults
            items += [] if faults else [self._with_word(item, contrast or self._contrast, problems)]
        raise_fatal(problems)
        problems += check_sentences(items, rules, self.model)
        raise_fatal(problems)
        if contrast is None:  # `predict` reads only a part of each sentence.
            builder = QueryBuilder(self.model.encoder, rules, self._contrast)
            raise_fatal(check_prompt(builder, items, self.value.context, self.model))
        tell(describe(problem for problem in problems if "differ in length" not in problem.text))
        return items

    def _with_word(self, item: Item, contrast: Contrast, problems: list[Problem]) -> Item:
        """A blank is its category's word. With no category, it is the only word that there is."""
        known = [word.casefold() for word in self.names]
        for name in sorted(item.names - set(known)):
            problems += [Problem(item.where, f"no novel word {{{name}}}. {suggest(name, known)}")]
        if markup.BLANK not in item.slots:
            return item
        categories = {category.casefold(): category for category in contrast.word_of}
        alone = next(iter(categories)) if len(categories) == 1 and not item.category else None
        category = categories.get(item.category.casefold() if alone is None else alone)
        if category is None:
            text = "which word fills the blank? Write it as {name}, or give the row a category"
            problems.append(Problem(item.where, f"{text} ({', '.join(categories)})."))
            return item
        kind = "unpaired" if item.is_choice and not contrast.one_word_each else item.kind
        return replace(item, category=category, kind=kind)
