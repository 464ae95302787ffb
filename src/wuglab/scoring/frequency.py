"""How much more frequent some words are than their start, wherever they stand."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wuglab.models.encoder import Encoded
from wuglab.scoring import inspection, spelled
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.intrusion import OrdinaryStates, every_place, log_shares_at
from wuglab.scoring.queries import Query
from wuglab.scoring.scorer import Scorer
from wuglab.seeding import digest
from wuglab.study.design import Item
from wuglab.study.markup import as_plain_text
from wuglab.words import OUTPUT, Line, Words

_TEST_SENTENCES = 24
_AFTER_A_PROMPT = 12  # Sentences. Each must be read again for each seed.


class Frequencies:
    """For the words that some test rows hold."""

    def __init__(
        self, scorer: Scorer, builder: QueryBuilder, items: Sequence[Item], ordinary: OrdinaryStates
    ) -> None:
        self._scorer, self._builder, self._items, self._ordinary = scorer, builder, items, ordinary
        self._groups = builder.contrast.softmaxes
        self._spelled: dict[object, np.ndarray] = {}

    def log_shares(self, start: Words, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """[seeds, words] for each: the log of its share of ordinary text. Spelled words have a row
        for each rotation.

        A word can also become frequent in just the kind of text that a study is written in. If it
        has risen by more at the test sentences' other places, that rise is taken.
        """
        edits_text = any(not edit.is_at_words for edit in (*words.edits, *start.edits))
        if words.context or words.spellings or start.spellings or edits_text:
            return self._after_prompt(start), self._after_prompt(words)
        outputs = [self._scorer.tensor(side.sides[OUTPUT]) for side in (start, words)]
        before, after = (self._ordinary.log_shares(side, self._groups) for side in outputs)
        if self._other_places is not None:
            states, totals = self._other_places
            low, high = (
                log_shares_at(self._scorer, states, totals, side, self._groups) for side in outputs
            )
            after = torch.maximum(after, before + high - low)
        return before.cpu().numpy(), after.cpu().numpy()

    @cached_property
    def _other_places(self) -> tuple[Tensor, Tensor] | None:
        """The states at the known words of some test rows. Choices need none, since their words
        are set against each other."""
        model, filler = self._scorer.model, self._scorer.network.filler
        rows = {(i.context, i.sentence): i for i in self._items if not (i.is_choice or i.probe)}
        encoded = []
        for item in (rows[key] for key in sorted(rows, key=digest)[:_TEST_SENTENCES]):
            line = Line(item.sentence, item.category)
            (ids, words, _), start = self._builder.in_context(item, line)
            known = (w if p >= start and ids[p] >= 0 else None for p, w in enumerate(words))
            encoded.append(Encoded(tuple(filler if i < 0 else i for i in ids), tuple(known)))
        queries = every_place(model, encoded)
        return self._scorer.slot_states(queries) if queries else None

    def _after_prompt(self, words: Words) -> np.ndarray:
        """In a few ordinary sentences, each after the words' context. A prompt that holds a word
        makes it more frequent, and so may an edit, for which each place is the blank in turn."""
        scorer, sentences, encoded = self._scorer, self._ordinary.sentences[:_AFTER_A_PROMPT], []
        if words.spellings:
            if (key := (words.spellings, words.context)) not in self._spelled:
                self._spelled[key] = spelled.log_shares(scorer, self._builder, sentences, words)
            return self._spelled[key]
        for sentence in sentences:
            text = as_plain_text(sentence)
            row = Item(0, "test", "unpaired", "", text)
            (ids, places, _), start = self._builder.in_context(row, Line(text), words.context)
            encoded.append(Encoded(ids, (None,) * start + places[start:]))
        vectors, queries = scorer.tensor(words.stacked()), every_place(scorer.model, encoded, 1)
        if not queries:  # The prompt leaves no room.
            return self._ordinary.log_shares(vectors[:, :, OUTPUT], self._groups).cpu().numpy()
        if words.edits:
            queries = [Query(q.ids, (t,), blank=t.position) for q in queries for t in q.targets]
        shares, read = [], inspection.states(scorer.under(words), queries, vectors)
        for run, states in zip(vectors, read, strict=True):
            totals, outputs = scorer.head.logsumexp(states), run[None, :, OUTPUT]
            shares.append(log_shares_at(scorer, states, totals, outputs, self._groups))
        return torch.cat(shares).cpu().numpy()
