"""The known words that could have stood where a novel word stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.models.ordered import add_at
from wuglab.models.vocabulary import Vocabulary
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.scoring.queries import Query, Target, predict
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer, no_words
from wuglab.scoring.sums import LogProbabilities
from wuglab.scoring.testing import StimulusSet
from wuglab.study.relearning import forms_among
from wuglab.words import Line

# A causal model's candidates: so many from the prefix, and where that is weak or empty, more
# from among the words that are probable in ordinary text. A prefix is weak if its candidates
# hold less than half of what it gives to whole words.
_FROM_PREFIX, _WIDENED, _WEAK = 300, 600, 0.5


@dataclass(frozen=True)
class Substitutes:
    """For each novel word: the `tokens` of whole words, the best first, and the sums of their
    `logprobs` in its exposures."""

    vocabulary: Vocabulary
    tokens: list[list[int]]
    logprobs: list[list[float]]

    def means(self, counts: Sequence[int]) -> np.ndarray:
        """A stack with a run for each of the `counts`: the mean of so many of the best."""
        ranked = [self.vocabulary.vectors(tokens[: max(counts)]) for tokens in self.tokens]
        return np.array([[vectors[:count].mean(0) for vectors in ranked] for count in counts])


class _Use(NamedTuple):
    """A word's first place in one exposure of a causal model."""

    ids: tuple[int, ...]  # With the best known word in the place of each other novel word.
    place: int
    scored: tuple[int, ...]  # The positions from there on that count.
    predicted: Tensor | None  # Each whole word's log-probability there, unless it comes first.


def rank_substitutes(
    scorer: Scorer,
    rules: Rules,
    lesson: StimulusSet,
    ordinary: OrdinaryStates,
    most: int,
    hidden: Iterable[str],
) -> Substitutes:
    """For each novel word. A substitute must fit all of the word's places in all its exposures, and
    be no form of a `hidden` word."""
    words = scorer.model.encoder.whole_words
    barred = forms_among(words.values(), hidden)
    whole = scorer.tensor([token for token in words if words[token] not in barred], torch.long)
    rules = replace(rules, loss="slot", other_words="masked")
    builder = QueryBuilder(scorer.model.encoder, rules, lesson.contrast)
    if scorer.model.causal:
        uses = _uses(scorer, builder, lesson, whole)
        found = [_by_whole_exposure(scorer, word, whole, ordinary) for word in uses]
    else:
        queries = [query for item in lesson.items for query in builder.own_queries(item)]
        whose = scorer.tensor([~query.targets[0].token for query in queries], torch.long)
        sums = torch.zeros(len(lesson.contrast.words), len(whole), device=whole.device)
        add_at(sums, whose, _predicted(scorer, queries, whole))
        found = [(whole, word) for word in sums]
    best = [(tokens, scores.topk(min(most, len(scores)))) for tokens, scores in found]
    ranked = [tokens[top.indices].tolist() for tokens, top in best]
    return Substitutes(scorer.model.vocabulary, ranked, [top.values.tolist() for _, top in best])


def _predicted(scorer: Scorer, queries: Sequence[Query], whole: Tensor) -> Tensor:
    states, totals = scorer.slot_states(queries)
    return scorer.head.real_logits(states)[:, whole] - totals[:, None]


def _uses(
    scorer: Scorer, builder: QueryBuilder, lesson: StimulusSet, whole: Tensor
) -> list[list[_Use]]:
    uses: list[list[_Use]] = [[] for _ in lesson.contrast.words]
    for item in lesson.items:
        (ids, words, _), start = builder.in_context(item, Line(item.sentence, item.category))
        opening = start if builder.rules.in_chat else 1
        best: dict[int, int] = {}
        firsts = []
        for place, token in enumerate(ids):
            if token < 0 and token not in best:
                prefix = tuple(best.get(i, i) for i in ids[:place])
                query = predict(scorer.model.encoder, (*prefix, token), place)
                predicted = _predicted(scorer, [query], whole)[0]
                best[token] = int(whole[predicted.argmax()])
                firsts.append((token, place, predicted if place != opening else None))
        for token, place, first in firsts:
            filled = tuple(i if i == token else best.get(i, i) for i in ids)
            # In first place a word is spelled in another way, so its own probability is left out.
            counted = place + (first is None)
            scored = tuple(p for p in range(counted, len(ids)) if words[p] is not None)
            uses[~token].append(_Use(filled, place, scored, first))
    return uses


def _by_whole_exposure(
    scorer: Scorer, uses: Sequence[_Use], whole: Tensor, ordinary: OrdinaryStates
) -> tuple[Tensor, Tensor]:
    candidates = _candidates(uses, whole, ordinary)
    tokens = whole[candidates]
    queries = []
    for tally, token in enumerate(tokens.tolist()):
        for use in uses:
            ids = tuple(token if i < 0 else i for i in use.ids)
            targets = tuple(Target(p - 1, ids[p], tally) for p in use.scored)
            queries.append(Query(ids[:-1], targets, common=min(use.place, len(ids) - 1)))
    sums = LogProbabilities(scorer, queries, len(tokens), reused=False)
    scores = sums(no_words(scorer), whole.new_zeros(1))[0]
    if opening := sum(use.predicted is None for use in uses):
        scores += opening * ordinary.known_shares[tokens].log()
    return tokens, scores


def _candidates(uses: Sequence[_Use], whole: Tensor, ordinary: OrdinaryStates) -> Tensor:
    """Places among the whole words."""
    chosen: list[int] = []
    if predictions := [use.predicted for use in uses if use.predicted is not None]:
        best = torch.stack(predictions).sum(0).softmax(0).topk(min(_FROM_PREFIX, len(whole)))
        if best.values.sum() >= _WEAK:
            return best.indices
        chosen = best.indices.tolist()
    common = ordinary.known_shares[whole].argsort(descending=True)[:_WIDENED].tolist()
    return whole.new_tensor(list(dict.fromkeys(chosen + common))[:_WIDENED])
