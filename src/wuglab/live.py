"""Novel words beside their model, ready for any sentence."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from wuglab.errors import InputError, Problem, describe, raise_fatal, suggest
from wuglab.experiment.checks import check_rules, check_sentences
from wuglab.models.devices import exact_arithmetic
from wuglab.scoring import inspection
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import Sheet, Test
from wuglab.scoring.writing import sentences_of
from wuglab.study import markup
from wuglab.study.design import Contrast, Item, OrdinaryText
from wuglab.study.ordinary import shipped_text
from wuglab.study.rows import sentence_faults
from wuglab.study.settings import Settings, parse_settings
from wuglab.study.stimuli import LAYOUT, items_of
from wuglab.study.tables.reading import read_table
from wuglab.words import OUTPUT, Line, Words

Sentences: TypeAlias = str | Iterable[str] | pd.DataFrame
_ASKED = "\0"  # The name of the place that `predict` is asked about.


def as_frame(sentences: Sentences, split: str) -> pd.DataFrame:
    """With a `split` column, unless it has one."""
    if not isinstance(sentences, pd.DataFrame):
        listed = [sentences] if isinstance(sentences, str) else list(sentences)
        if not all(isinstance(sentence, str) for sentence in listed):
            raise InputError("expected a sentence, a list of sentences or a DataFrame.")
        sentences = pd.DataFrame({"sentence": listed})
    has_split = any(str(column).strip().casefold() == "split" for column in sentences)
    return sentences if has_split else sentences.assign(split=split)


def tell(notes: Iterable[str]) -> None:
    for text in notes:
        warnings.warn(text, stacklevel=3)


class LiveWords:
    """What `Lab.learn`, `Lab.words` and `Results.words` give. Every method gives a DataFrame."""

    def __init__(
        self,
        scorer: Scorer,
        rules: Rules,
        contrast: Contrast,
        value: Words,
        text: OrdinaryText | None = None,
    ) -> None:
        """`text` is where intrusion is measured by default. Without one, that is in English."""
        self._scorer, self._rules, self.value, self._text = scorer, rules, value, text
        self._contrast = replace(contrast, items=())
        self.model, self.names, self.seeds = scorer.model, value.names, value.seeds

    def __repr__(self) -> str:
        return f"{self.value!r} in {self.model.name}"

    @property
    def vectors(self) -> dict[str, np.ndarray]:
        """[seeds, dim] under each word's name, and in an untied model also `NAME/output`."""
        return self.value.vectors

    @property
    def analogues(self) -> pd.DataFrame:
        """The known words that were averaged, for words made by analogy."""
        from wuglab.analyses.analogues import analogue_table

        return analogue_table(self.value, self.model)

    @exact_arithmetic()
    def score(self, sentences: Sentences, **settings: Any) -> pd.DataFrame:
        """Each sentence's log-probability under each seed's words, in nats.

        A DataFrame's rows may be pairs or choices, as in a study, and then also get a margin.
        Its columns are kept. The settings are those of scoring, and `context`.
        """
        frame, given = as_frame(sentences, "test"), parse_settings(settings)
        if idle := sorted(
            settings.keys() - {*Rules.__annotations__, "context"} | settings.keys() & {"loss"}
        ):
            raise InputError(f"{idle[0]} would have no effect on scoring. Take it out.")
        rules = replace(self._rules, **{k: getattr(given, k) for k in settings if k != "context"})
        items = self._items(frame, given, rules)
        sheet = Sheet(self._contrast, items, self.value.context)
        outcome = Test(self._scorer, rules, [sheet])(self._scorer.tensor(self.value.stacked()))
        measures = ["logprob", "n_tokens"]
        if any(item.kind != "unpaired" for item in items):
            measures += ["logprob_other", "margin", "correct"]
        found = pd.DataFrame(
            {name: getattr(outcome, name).T.ravel().astype(float) for name in measures}
        )
        found.insert(0, "seed", np.tile(self.seeds, len(items)))
        own = (
            frame
            if isinstance(sentences, pd.DataFrame) and frame is sentences
            else frame.drop(columns="split")
        )
        own = own.rename(columns={name: f"user_{name}" for name in found})
        rows = np.repeat([(item.where.row or 0) - 1 for item in items], len(self.seeds))
        return own.iloc[rows].reset_index(drop=True).join(found.astype({"n_tokens": int}))

    @exact_arithmetic()
    def predict(self, sentences: Sentences, k: int = 10) -> pd.DataFrame:
        """The `k` likeliest tokens at each sentence's blank. A novel word is written `{name}`.

        A causal model sees only what stands before the blank.
        """
        if k < 1:
            raise InputError(f"k is {k}. Ask for at least one word.")
        asking = Contrast("", (), {"": _ASKED}, (*self.names, _ASKED))
        builder, rows = QueryBuilder(self.model.encoder, self._rules, asking), []
        for item in self._plain_items(sentences, asking):
            if markup.BLANK not in item.slots:
                raise InputError(
                    f'no blank in "{item.sentence}". Write ___ at the place to predict.'
                )
            ids = builder.in_context(item, Line(item.sentence), self._named_context())[0].ids
            stack = self._scorer.tensor(self.value.stacked())
            found = inspection.distribution(self._scorer, ids, ids.index(~len(self.names)), stack)
            best = found.topk(min(k, len(self.model.encoder.ordinary)))
            real = found.shape[1] - len(self.names)
            for seed, tokens, values in zip(
                self.seeds, *(own.tolist() for own in best[::-1]), strict=True
            ):
                for rank, (token, logprob) in enumerate(zip(tokens, values, strict=True), 1):
                    is_real = token < real
                    word = (
                        self.model.encoder.spelling(token)
                        if is_real
                        else f"{{{self.names[token - real]}}}"
                    )
                    rows.append((item.sentence, seed, rank, word, np.exp(logprob), logprob))
        return pd.DataFrame(
            rows, columns=["sentence", "seed", "rank", "word", "probability", "logprob"]
        )

    @exact_arithmetic()
    def similarity(self, probes: Sentences, side: str | None = None) -> pd.DataFrame:
        """Each novel word's cosine with each known word, about the vocabulary's mean.

        A probe of several tokens is their mean. In an untied model `side` is `output` or `input`.
        """
        vocabulary = self.model.vocabulary
        if isinstance(probes, pd.DataFrame):
            if "probe" not in probes:
                raise InputError("the DataFrame has no column 'probe'. Add it.")
            probes = probes["probe"]
        listed = [markup.tidy(str(p)) for p in ([probes] if isinstance(probes, str) else probes)]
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

    @exact_arithmetic()
    def states(self, sentences: Sentences) -> pd.DataFrame:
        """The hidden state at each novel word, by seed and layer. Layer 0 is the embedding's."""
        builder, rows = QueryBuilder(self.model.encoder, self._rules, self._contrast), []
        for item in self._items(as_frame(sentences, "test"), Settings(), self._rules):
            line = Line(item.sentence, item.category)
            (ids, _), start = builder.in_context(item, line, self.value.context)
            places = [place for place, token in enumerate(ids) if token < 0 and place >= start]
            if not places:
                raise InputError(f'no novel word in "{item.sentence}". Write one as {{name}}.')
            stack = self._scorer.tensor(self.value.stacked())
            found = inspection.layer_states(self._scorer, ids, places, stack).cpu().numpy()
            for place, seed, layer in np.ndindex(len(places), len(self.seeds), found.shape[2]):
                word, state = self.names[~ids[places[place]]], found[seed, place, layer]
                rows.append((item.sentence, word, places[place], self.seeds[seed], layer, state))
        return pd.DataFrame(
            rows, columns=["sentence", "word", "position", "seed", "layer", "state"]
        )

    @exact_arithmetic()
    def intrusion(self, sentences: Iterable[str] | None = None) -> pd.DataFrame:
        """The share of the probability that the words take together in ordinary text, by seed."""
        if sentences is None:
            sentences = sentences_of(self._text or shipped_text("en"), self._scorer)
        listed = [sentences] if isinstance(sentences, str) else list(sentences)
        outputs = self._scorer.tensor(self.value.sides[OUTPUT])
        shares = OrdinaryStates(self._scorer, listed).intrusion(outputs, self._contrast.softmaxes)
        return pd.DataFrame({"seed": self.seeds, "intrusion": shares.cpu().double().numpy()})

    def _named_context(self) -> list[Line]:
        """The words' own context, with names for its blanks: `predict` has its own use for one."""
        word_of = self._contrast.word_of
        return [
            Line(text.replace(markup.BLANK, f"{{{word_of.get(category, '')}}}"))
            for text, category in self.value.context
        ]

    def _plain_items(self, sentences: Sentences, contrast: Contrast) -> list[Item]:
        frame = as_frame(sentences, "test")
        frame = frame.drop(columns=[c for c in frame if str(c).casefold() == "category"])
        return self._items(frame, Settings(), self._rules, contrast)

    def _items(
        self,
        frame: pd.DataFrame,
        settings: Settings,
        rules: Rules,
        contrast: Contrast | None = None,
    ) -> list[Item]:
        """The rows as test items, after the checks that a run makes."""
        problems = list(check_rules(rules, self.model))
        table = read_table(frame, LAYOUT, None, problems)
        table.known["split"] = ["test"] * len(table.places)
        if len(table.places) < len(frame) or frame.empty:
            raise_fatal(problems)
            raise InputError("there is no sentence to score.")
        items = []
        for item in items_of(table, settings, problems):
            faults = list(sentence_faults(item, needs_word=False))
            problems += faults
            items += [] if faults else [self._with_word(item, contrast or self._contrast, problems)]
        raise_fatal(problems)
        problems += check_sentences(items, rules, self.model)
        raise_fatal(problems)
        tell(describe(problem for problem in problems if "differ in length" not in problem.text))
        return items

    def _with_word(self, item: Item, contrast: Contrast, problems: list[Problem]) -> Item:
        """A blank is its category's word. With no category, it is the only word that there is."""
        known = [word.casefold() for word in self.names]
        for name in sorted(item.names - set(known)):
            problems.append(
                Problem(item.where, f"no novel word {{{name}}}. {suggest(name, known)}")
            )
        if markup.BLANK not in item.slots:
            return item
        categories = {category.casefold(): category for category in contrast.word_of}
        alone = next(iter(categories)) if len(categories) == 1 and not item.category else None
        category = categories.get(item.category.casefold() if alone is None else alone)
        if category is None:
            text = "which word fills the blank? Write it as {name}, or give the row a category"
            problems.append(Problem(item.where, f"{text} ({', '.join(categories)})."))
            return item
        chooses = item.is_choice and contrast.one_word_each
        return replace(
            item,
            category=category,
            kind="unpaired" if item.is_choice and not chooses else item.kind,
        )
