"""Novel words beside their model, ready for any sentence."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd

from wuglab.contract.live_rows import OF_FORMS, RowReader, beside, beside_their_rows
from wuglab.contract.numbers import percent
from wuglab.contract.word_tables import answer_table, surprisal_table
from wuglab.edits import Edit, as_edits
from wuglab.errors import InputError, describe, raise_fatal, suggest, tell
from wuglab.models.devices import exact_arithmetic
from wuglab.models.loading import LanguageModel
from wuglab.scoring import inspection, spelled
from wuglab.scoring.answers import MASKED_CANNOT_WRITE, MAX_TOKENS, Decoding, answers, check_prompts
from wuglab.scoring.intrusion import DAMAGE, OrdinaryStates, damage_said
from wuglab.scoring.queries import predict
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.similarity import NovelWord, Profiles
from wuglab.scoring.spelled_builder import versions
from wuglab.scoring.testing import StimulusSet, Test
from wuglab.scoring.writing import sentences_of
from wuglab.study import markup
from wuglab.study.design import Contrast, OrdinaryText
from wuglab.study.ordinary import shipped_text
from wuglab.study.sentences import Sentences, as_frame, texts_in
from wuglab.study.tables.reading import with_named_index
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


def _require_edited(scorer: Scorer) -> None:
    """An edit that finds no place beside others that do may be meant for other sentences."""
    scorer.require_edited()
    tell(scorer.editing.idle() if scorer.editing else ())


Method = TypeVar("Method", bound=Callable[..., Any])
_ASKED = "\0"  # The name of the place that `predict` is asked about.
_OF_READING = ("context", "chat", "system", "detokenize", "separator", "other_words")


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
        return Supplied(self.vectors, tuple(context), self.value.edits)

    @property
    def analogues(self) -> pd.DataFrame:
        """The known words that were averaged, for words made by analogy."""
        if self._analogues is None or self._analogues.empty:
            raise InputError("only words from learn(condition='analogy') have analogues.")
        return self._analogues.drop(columns="group")

    @_on_current_model
    def with_edits(self, *edits: Edit) -> "LiveWords":
        """The same words under these `edits` of the model's states, after any that they have."""
        edited = copy.copy(self)
        edited.value = self.value.with_edits(*edits)
        self._scorer.under(edited.value)  # For its checks.
        return edited

    @property
    def _reader(self) -> RowReader:
        rules, contrast, before = self._rules, self._contrast, self.value.context
        return RowReader(self.model, rules, contrast, before, self._context_column)

    @_on_current_model
    def score(
        self, sentences: Sentences, *, edits: Mapping[Any, Any] | None = None, **settings: Any
    ) -> pd.DataFrame:
        """Each sentence's log-probability under each seed's words, in nats.

        Args:
            sentences: A string, a list or a DataFrame. A DataFrame's rows may be pairs or choices,
                as in a study, and then also get a margin. Its columns are kept.
            edits: A dict of names, each with an `Edit` or a list of them, which may be empty. The
                sentences are scored under each in turn, and the column `edit` has its name.
            **settings: `score`, `per_token`, `ties`, `other_words`, `detokenize`, `separator`,
                `chat` and `system`, as in docs/reference.md, and `preference`. Also `context`,
                `options` and `answer`, which name columns of the DataFrame.
        """
        reader = self._reader.under(
            settings, (*_OF_READING, *OF_FORMS, "score", "per_token", "ties"), "scoring"
        )
        items, words = reader.items(sentences), self.value
        if edits is not None and not (isinstance(edits, Mapping) and edits):
            raise InputError("edits takes a dict, such as {'none': [], 'mine': edit}.")
        scorer = self._scorer.under(words, list(map(as_edits, (edits or {}).values())))
        if words.spellings:
            rotated = spelled.by_rotation(self._scorer, reader.builder, items, words)
            outcome = spelled.counterbalanced(rotated, words)
        else:
            test = Test(scorer, reader.rules, [StimulusSet(self._contrast, items, words.context)])
            outcome = test(scorer.tensor(words.stacked()))
            _require_edited(scorer)
        measures = ["logprob", "n_tokens"]
        if any(item.is_judged or item.bad for item in items):
            measures += ["logprob_other", "margin"]
        if any(item.is_judged for item in items):
            measures += ["correct"]
        if any(item.kind in ("option", "preference") for item in items):
            measures += ["probability", "preferred"]
        scores = pd.DataFrame({m: getattr(outcome, m).T.ravel().astype(float) for m in measures})
        scores.insert(0, "seed", np.resize(self.seeds, len(scores)))
        if edits:
            scores.insert(0, "edit", [name for _ in items for name in edits for _ in self.seeds])
        rows = [item for item in items for _ in outcome.logprob]
        return beside_their_rows(scores.astype({"n_tokens": int}), rows, sentences)

    @_on_current_model
    def surprisal(
        self, sentences: Sentences, *, correction: bool = True, **settings: Any
    ) -> pd.DataFrame:
        """Each word's surprisal under each seed's words, in bits. Positions count from 1.

        Args:
            sentences: As for `score`. Both sentences of a pair get rows.
            correction: In a causal model, whether a word includes the probability that it ends
                there. Without it, a word is the plain sum of its tokens.
            **settings: `context`, `chat`, `system`, `detokenize`, `separator` and `other_words`.
        """
        reader = self._reader.under(settings, _OF_READING, "surprisal")
        reader = replace(reader, rules=replace(reader.rules, score="sentence"))
        items = reader.items(sentences)
        scorer = self._scorer.under(self.value)
        table = surprisal_table(scorer, reader.builder, items, self.value, correction)
        _require_edited(scorer)
        columns = ["sentence", "seed", *["spellings"] * bool(self.value.spellings)]
        ours, rows = table[[*columns, "position", "word", "surprisal"]], table["row"]
        texts = ("sentence", "good", "bad")
        return beside_their_rows(ours, [items[row] for row in rows], sentences, without=texts)

    @_on_current_model
    def generate(
        self,
        prompts: Sentences,
        *,
        max_tokens: int = MAX_TOKENS,
        temperature: float | None = None,
        top_p: float = 1.0,
        samples: int = 1,
        seed: int | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """What a causal model writes after each prompt. It writes a novel word as `{name}`.

        Args:
            prompts: A string, a list, or a DataFrame with the column `prompt`. Its columns are
                kept, and a `context` is read before the prompt. One with `___` is asked of each
                word in turn.
            max_tokens: The most that a text has. It ends sooner if the model ends it.
            temperature: 0 takes the likeliest token each time. Above that, tokens are sampled.
                Default: 0, or 1 if you give any of the next three.
            top_p: Sample among the likeliest tokens that have this share of the probability.
            samples: How many texts for each prompt and each seed of the words.
            seed: Of the sampling. The same one gives the same texts. Default: 0.
            **settings: With `chat=True` the prompt is the user's turn, and the text is the
                model's answer. Also `system`, `context`, `detokenize` and `separator`.
        """
        if not self.model.causal:
            cure = "Use predict, which lists the likeliest words at a blank."
            raise InputError(f"{self.model.name} cannot generate: {MASKED_CANNOT_WRITE}. {cure}")
        how = Decoding.checked(max_tokens, temperature, top_p, samples, seed)
        reader = self._reader.under(settings, set(_OF_READING) - {"other_words"}, "generate")
        listed = reader.questions(prompts)
        problems = [
            problem
            for version in versions(self._scorer, reader.builder, self.value)
            for problem in check_prompts(version.builder, listed, self.value.context, self.model)
        ]
        raise_fatal(problems)
        tell(describe(problems))
        table = answer_table(
            answers(self._scorer, reader.builder, listed, self.value, how), self.value
        )
        unused = ["sample"] * (samples == 1) + ["spellings"] * (not self.value.spellings)
        rows, table = table.pop("question"), table.drop(columns=unused)
        if not isinstance(prompts, pd.DataFrame):
            return table
        return beside(table, with_named_index(prompts).iloc[rows], without=["prompt"])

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
        reader, frame = replace(self._reader, contrast=asking), as_frame(sentences, "test")
        frame = frame.drop(columns=[c for c in frame if str(c).casefold() == "category"])
        builder, spelling = reader.builder, self.model.encoder.spelling
        context = self.supplied.context_among({})  # With names for its blanks, since one is asked.
        items, queries, rows = reader.items(frame, whole=False), [], []
        for item in items:
            if markup.BLANK not in item.slots:
                raise InputError(f'no blank in "{item.sentence}". Write ___ where to predict.')
            ids = builder.in_context(item, Line(item.sentence), context)[0].ids
            query = predict(self.model.encoder, ids, ids.index(~len(self.names)))
            queries.append(query._replace(blank=query.targets[0].position))
        scorer = self._scorer.under(self.value)
        distributions = inspection.distributions(
            scorer, queries, scorer.tensor(self.value.stacked())
        )
        for item, logprobs in zip(items, distributions, strict=True):
            best = logprobs.topk(min(k, len(self.model.encoder.ordinary)))
            real = logprobs.shape[1] - len(self.names)
            for seed, tokens, values in zip(
                self.seeds, *(part.tolist() for part in best[::-1]), strict=True
            ):
                for rank, (token, logprob) in enumerate(zip(tokens, values, strict=True), 1):
                    word = spelling(token) if token < real else f"{{{self.names[token - real]}}}"
                    rows.append((item.sentence, seed, rank, word, np.exp(logprob), logprob))
        _require_edited(scorer)
        return pd.DataFrame(rows, columns="sentence seed rank word probability logprob".split())

    @_on_current_model
    def similarity(
        self, probes: Sentences, side: str | None = None, **settings: Any
    ) -> pd.DataFrame:
        """Each novel word's similarity to each known word, from -1 to 1.

        Args:
            probes: A known word or phrase, a list, or a DataFrame with the column `probe`.
            side: To compare the vectors of one side alone: `tied`, or else `input` or `output`.
            **settings: `similarity` is `states` or `vectors`. `language` is that of the sentences
                in which the states are read. Default: as when the words were learned, or else
                `states` and English.
        """
        vocabulary, words = self.model.vocabulary, self.value
        if side not in (None, *vocabulary.sides):
            raise InputError(f"side is '{side}'. {suggest(str(side), vocabulary.sides)}")
        if side and settings.setdefault("similarity", "vectors") != "vectors":
            raise InputError("side would have no effect: only vectors have one. Take it out.")
        reader = self._reader.under(settings, ("similarity", "language"), "similarity")
        listed, number = reader.probes(probes), vocabulary.sides.index(side) if side else OUTPUT
        profiles = Profiles(self._scorer.under(words), reader.rules, number)
        novel = [
            NovelWord(version.builder, words.context, version.vectors, place)
            for place in range(len(self.names))
            for version in versions(self._scorer, reader.builder, words)
        ]
        cosines = np.concatenate(profiles.of_novel(novel)) @ profiles.of_known(listed).T
        # A spelled word has a row for each rotation.
        cosines = cosines.reshape(len(self.names), len(self.seeds), -1, len(listed)).mean(2)
        cosines = cosines.swapaxes(1, 2)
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
        builder, queries, labels = self._reader.builder, [], []
        for item in self._reader.items(sentences):
            line = Line(item.sentence, item.category)
            sentence, start = builder.in_context(item, line, self.value.context)
            ids, blank = sentence.ids, builder.blank_in(sentence, start, line)
            places = [place for place, token in enumerate(ids) if token < 0 and place >= start]
            if not places:
                raise InputError(f'no novel word in "{item.sentence}". Write one as {{name}}.')
            queries.append(inspection.at_places(ids, places, blank))
            labels += [(item.sentence, self.names[~ids[place]], place) for place in places]
        scorer, stack = self._scorer.under(self.value), self._scorer.tensor(self.value.stacked())
        layers = inspection.states(scorer, queries, stack, layers=True).cpu().numpy()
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
            most = float(self._intrusion().max()) if self.vectors else 0.0
        if most > DAMAGE:
            tell([damage_said("These words", percent(most))])
        return self
