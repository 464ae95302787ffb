"""Each word's surprisal in its sentence. A word is what stands between spaces."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.models.encoder import Encoded
from wuglab.models.head import log_probability
from wuglab.scoring import inspection
from wuglab.scoring.builder import QueryBuilder
from wuglab.scoring.generation import ends_of_text
from wuglab.scoring.queries import Query, Target
from wuglab.scoring.readings import rivals_of, target_logits
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.sums import LogProbabilities
from wuglab.study.design import Item
from wuglab.study.spacing import is_unspaced
from wuglab.words import OUTPUT, Context, Line

_VALUES_AT_ONCE = 2**26  # Of states.


class Word(NamedTuple):
    row: int  # Which of the sentences it is in.
    position: int  # From 1.
    text: str
    tokens: range  # Their places in the sentence, after its context.


def surprisals(
    scorer: Scorer,
    builder: QueryBuilder,
    rows: Sequence[tuple[Item, Line]],
    before: Context,
    vectors: Tensor,
    correction: bool = True,
) -> tuple[list[Word], np.ndarray]:
    """The words of each row's line, and their surprisals [runs, words] in bits."""
    builder = replace(builder, rules=replace(builder.rules, score="sentence"))
    read = [builder.in_context(item, line, before) for item, line in rows]
    words = [list(_words(row, *sentence)) for row, sentence in enumerate(read)]
    if correction and scorer.model.causal:
        rivals = [builder.rivals(item, before) for item, _ in rows]
        size = _VALUES_AT_ONCE * len(rows) // sum(len(s.ids) - start for s, start in read)
        size = max(1, size // (len(vectors) * scorer.network.dim))
        parts = (slice(first, first + size) for first in range(0, len(rows), size))
        sentences = [sentence for sentence, _ in read]
        breaks = {*builder.encoder.spaced, *ends_of_text(scorer.model, builder.rules.in_chat)}
        corrected = partial(_corrected, scorer, vectors, breaks)
        blanks = [builder.blank_in(*own, line) for own, (_, line) in zip(read, rows, strict=True)]
        logprobs = np.concatenate(
            [corrected(sentences[p], words[p], rivals[p], blanks[p]) for p in parts], 1
        )
    else:
        queries = [builder.queries(item, line, 0, before) for item, line in rows]
        logprobs = _summed(scorer, queries, words, vectors)
    return [word for some in words for word in some], logprobs / -math.log(2)


def _words(row: int, sentence: Encoded, start: int) -> Iterator[Word]:
    """In a script without spaces, each token that begins a new character begins a word. A word
    that is only a mask is never scored, but keeps its position."""
    start = start or int(not sentence.texts[0])  # A start token is part of no word.
    firsts, so_far, texts = [start], "", sentence.texts
    for place in range(start, len(texts)):
        joint = so_far[-1:] + texts[place][:1]
        is_break = any(map(str.isspace, joint)) or is_unspaced(joint)
        if so_far.strip() and texts[place] and is_break:
            firsts, so_far = [*firsts, place], ""
        so_far += texts[place]
    for position, (first, end) in enumerate(pairwise([*firsts, len(texts)]), 1):
        if any(word is not None for word in sentence.words[first:end]):
            yield Word(row, position, "".join(texts[first:end]).strip(), range(first, end))


def _summed(
    scorer: Scorer, queries: Sequence[list[Query]], words: Sequence[list[Word]], vectors: Tensor
) -> np.ndarray:
    """[runs, words]: the log-probabilities of each word's tokens, added up."""
    flat, shift = [word for some in words for word in some], int(scorer.model.causal)
    tally_of = {(word.row, p): tally for tally, word in enumerate(flat) for p in word.tokens}
    by_word = [
        query._replace(
            targets=tuple(
                t._replace(tally=tally_of[row, t.position + shift]) for t in query.targets
            )
        )
        for row, some in enumerate(queries)
        for query in some
    ]
    sums = LogProbabilities(scorer, by_word, len(flat), reused=False)
    return sums(vectors, scorer.tensor([0] * len(vectors), torch.long)).cpu().double().numpy()


def _corrected(
    scorer: Scorer,
    vectors: Tensor,
    breaks: set[int],
    sentences: Sequence[Encoded],
    words: Sequence[list[Word]],
    rivals: Sequence[tuple[int, ...]],
    blanks: Sequence[int | None],
) -> np.ndarray:
    """As `_summed`. But where a token carries the space before it, it also says that the last word
    has ended. That probability is moved to the word that it ends (Pimentel & Meister 2024; Oh &
    Schuler 2024)."""
    queries = []
    for (ids, _, _), some, among, blank in zip(sentences, words, rivals, blanks, strict=True):
        following = enumerate([*ids[some[0].tokens.start :], 0], some[0].tokens.start - 1)
        targets = tuple(Target(p, token, 0, among) for p, token in following)
        queries.append(Query(ids, targets, blank=blank))
    logprobs, breaking = _token_scores(scorer, queries, vectors, breaks)
    columns, first_target = [], 0
    for (ids, _, texts), some, query in zip(sentences, words, queries, strict=True):
        is_break = [
            t[:1].isspace() and (i < 0 or i in breaks) for i, t in zip(ids, texts, strict=True)
        ]
        is_break.append(not is_unspaced(some[-1].text[-1:]))
        shift = first_target - some[0].tokens.start
        for first, end in ((word.tokens.start, word.tokens.stop) for word in some):
            moved = is_break[end] * breaking[:, end + shift]
            moved -= is_break[first] * breaking[:, first + shift]
            columns.append(logprobs[:, first + shift : end + shift].sum(1) + moved)
        first_target += len(query.targets)
    return np.stack(columns, 1)


def _token_scores(
    scorer: Scorer, queries: Sequence[Query], vectors: Tensor, breaks: set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """[runs, targets]: each target's log-probability, and that of any break between words there."""
    head, targets = scorer.head, [target for query in queries for target in query.targets]
    states = inspection.states(scorer, queries, vectors)
    # Before a novel word all runs have one state, and so have sentences that begin alike.
    as_bytes = states.flatten(0, 1).cpu().numpy().view(f"V{4 * states.shape[2]}")[:, 0]
    _, distinct, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    sums = head.logsumexp_among(states.flatten(0, 1)[distinct], list(breaks))
    totals, of_breaks = (part[places].view(states.shape[:2]) for part in sums)
    tokens = scorer.tensor([target.token for target in targets], torch.long)[None]
    rivals, outputs = rivals_of(targets, states.device)[None], vectors[:, :, OUTPUT]
    logit, novel = target_logits(head, states, tokens, rivals, outputs, scorer.bias)
    breaking = torch.logaddexp(of_breaks, novel.logsumexp(1))
    both = log_probability(torch.stack([logit, breaking]), totals, novel).cpu().double().numpy()
    return both[0], both[1]
