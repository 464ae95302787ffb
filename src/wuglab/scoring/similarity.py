"""How alike a novel word and a known one are: the cosine of their profiles.

By `vectors`, a word's *profile* is the direction of its output vector from the vocabulary's mean.
By `states`, the direction of its state in the carriers is added to that. A state is in the output
vectors' space, so each word's vector is also held against what the model expects beside the other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.models.encoder import Encoder
from wuglab.scoring import inspection
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.queries import Query
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.spelled_builder import SpelledBuilder
from wuglab.study.carriers import carriers
from wuglab.study.design import Contrast, Item
from wuglab.words import OUTPUT, Context, Line

_REFERENCE_WORDS = 64
_ALONE = Contrast("", (), {}, ("word",))
_ROW = Item(0, "test", "unpaired", "", "")


class NovelWord(NamedTuple):
    """The word at a `place` among a builder's, under some runs' `vectors`."""

    builder: QueryBuilder
    before: Context
    vectors: Tensor
    place: int

    @property
    def spelling(self) -> str:
        return (
            self.builder.spellings[self.place] if isinstance(self.builder, SpelledBuilder) else ""
        )


def in_carriers(builder: QueryBuilder, place: int, before: Context = ()) -> Iterator[Query]:
    """The word at a `place` among the builder's in each carrier, which is always plain text."""
    contrast, encoder = builder.contrast.with_blanks(), builder.encoder
    builder = replace(builder, rules=replace(builder.rules, chat=False), contrast=contrast)
    for text in carriers(builder.rules.language):
        text = text.partition("{_}")[0].rstrip() if encoder.causal else text
        ids = builder.in_context(_ROW, Line(text, contrast.blanks[place]), before)[0].ids
        from_the_end = 0 if encoder.causal else ids[::-1].index(encoder.mask)
        yield inspection.at_places(ids, [len(ids) - 1 - from_the_end])


def with_known_word(encoder: Encoder, rules: Rules, tokens: Sequence[int]) -> Iterator[Query]:
    """The carriers, with these `tokens` in the word's place."""
    for ids, (target,), *_ in in_carriers(QueryBuilder(encoder, rules, _ALONE), 0):
        place = ids.index(~0)
        filled = (*ids[:place], *tokens, *ids[place + 1 :])
        yield inspection.at_places(filled, [target.position + len(tokens) - 1])


class Profiles:
    """Each has length 1, and depends on its own word alone."""

    def __init__(self, scorer: Scorer, rules: Rules, side: int = OUTPUT) -> None:
        self._scorer, self._side, self._vocabulary = scorer, side, scorer.model.vocabulary
        self._by_states = rules.similarity == "states"
        self._alone = QueryBuilder(scorer.model.encoder, rules, _ALONE)

    def of_known(self, words: Sequence[str]) -> np.ndarray:
        """[words, dim]. The vector of a word of several tokens is their mean."""
        tokens = self._alone.encoder.in_mid_sentence(words)
        states = self._known_states(tokens) if self._by_states else None
        return self._profiles(self._vocabulary.word_vectors(words), states)

    def of_novel(self, words: Sequence[NovelWord]) -> list[np.ndarray]:
        """For each, [runs, dim]."""
        states = self._novel_states(words) if self._by_states else [None] * len(words)
        return list(map(self._profiles, map(self._vectors, words), states))

    def _vectors(self, word: NovelWord) -> np.ndarray:
        if word.spelling:
            return self._vocabulary.word_vectors([word.spelling])
        return word.vectors[:, word.place].cpu().numpy()

    def _profiles(self, vectors: np.ndarray, states: np.ndarray | None) -> np.ndarray:
        direction = _unit(vectors[:, self._side] - self._vocabulary.mean[self._side])
        if states is None:
            return direction
        mean, spread = self._reference
        return _unit(direction + _unit((states - mean) / spread))

    @cached_property
    def _reference(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread of the states of words from all over the vocabulary. Without
        them, what the carriers and a few huge dimensions give every word would drown the rest."""
        encoder = self._alone.encoder
        tokens = list(encoder.whole_words) or encoder.ordinary
        places = np.linspace(0, len(tokens) - 1, _REFERENCE_WORDS).astype(int)
        states = self._known_states([[tokens[place]] for place in places])
        return states.mean(0), states.std(0).clip(min=1e-3 * states.std(0).mean() + 1e-30)

    def _known_states(self, words: Sequence[Sequence[int]]) -> np.ndarray:
        encoder, rules = self._alone.encoder, self._alone.rules
        queries = [query for tokens in words for query in with_known_word(encoder, rules, tokens)]
        states = self._scorer.slot_states(queries)[0]
        return states.unflatten(0, (len(words), -1)).mean(1).cpu().double().numpy()

    def _novel_states(self, words: Sequence[NovelWord]) -> list[np.ndarray | None]:
        """Those with no prompt, spelling or edit read the same tokens, and so go together."""
        states: list[np.ndarray | None] = [None] * len(words)
        plain = [n for n, word in enumerate(words) if not (word.before or word.spelling)]
        if plain and not self._scorer.editing:
            stacks = [words[n].vectors[:, words[n].place, None] for n in plain]
            together = self._read(NovelWord(self._alone, (), torch.cat(stacks), 0))
            ends = np.cumsum(list(map(len, stacks)))[:-1]
            for number, part in zip(plain, np.split(together, ends), strict=True):
                states[number] = part
        pairs = zip(words, states, strict=True)
        return [self._read(word) if known is None else known for word, known in pairs]

    def _read(self, word: NovelWord) -> np.ndarray:
        queries, scorer = list(in_carriers(word.builder, word.place, word.before)), self._scorer

        def read() -> dict[str, np.ndarray]:
            return {
                "states": inspection.states(scorer, queries, word.vectors).mean(1).cpu().numpy()
            }

        if word.before:  # Each learner's would be a file of its own.
            return read()["states"]
        return scorer.remembered(lambda: ["carriers", queries, word.vectors], read)["states"]


def _unit(rows: np.ndarray) -> np.ndarray:
    """A row that is zero but for rounding has no direction, and stays so."""
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-4)
