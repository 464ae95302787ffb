"""What to feed a model, and which of its predictions to read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wuglab.models.encoder import Encoded, Encoder
from wuglab.study.spacing import is_affix

# A pass costs about as much as this many tokens, so less padding than that is worth having.
_PASS_IN_TOKENS = 32
TOKENS_PER_ROW = 16


class Target(NamedTuple):
    position: int
    token: int  # The k-th novel word is `~k`, here and in `Query.ids`.
    tally: int  # Which sum the log-probability is added to.
    rivals: tuple[int, ...] = ()  # The novel words in its softmax, unless all are.


class Query(NamedTuple):
    ids: tuple[int, ...]
    targets: tuple[Target, ...]
    owner: int = 0  # It is scored under the vectors of the runs that have this owner.
    common: int | None = None  # How many leading tokens it shares with others, if that is known.
    blank: int | None = None  # The position from which its sentence's blank is predicted.

    @property
    def sees_words(self) -> bool:
        return min(self.ids) < 0


def fixed_length(query: Query, causal: bool) -> int:
    """How many leading positions have states that no novel vector can change."""
    if query.common is not None:
        return query.common
    first = next((p for p, token in enumerate(query.ids) if token < 0), len(query.ids))
    return first if causal or first == len(query.ids) else 0


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """For how many tokens the two begin alike."""
    differing = (p for p, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def predict(encoder: Encoder, ids: tuple[int, ...], position: int, tally: int = 0) -> Query:
    """The token at one position: from the rest if masked, and from its prefix if causal."""
    if encoder.causal:
        return Query(ids[:position], (Target(position - 1, ids[position], tally),))
    masked = (*ids[:position], encoder.mask, *ids[position + 1 :])
    return Query(masked, (Target(position, ids[position], tally),))


def whole_sentence(
    encoder: Encoder, sentence: Encoded, start: int = 0, tally: int = 0
) -> list[Query]:
    """Every word from position `start` on.

    Masked models get the pseudo-log-likelihood, within-word left to right: a token is
    predicted with the later tokens of its own word masked too.
    """
    ids, words, _ = sentence
    scored = [p for p, word in enumerate(words) if word is not None and p >= start]
    if encoder.causal:
        return [Query(ids[:-1], tuple(Target(p - 1, ids[p], tally) for p in scored))]
    queries = []
    for p in scored:
        hidden = {q for q in range(p, len(ids)) if words[q] == words[p]}
        fed = tuple(encoder.mask if q in hidden else token for q, token in enumerate(ids))
        queries.append(Query(fed, (Target(p, ids[p], tally),)))
    return queries


def only_words(sentence: Encoded, spans: Iterable[range], affixes: bool = True) -> Encoded:
    """In which nothing is scored but the tokens in some spans, and with `affixes` the letters
    that touch those."""
    ids, _, texts = sentence

    def touch(before: int, after: int) -> bool:
        last, first = texts[before][-1:], texts[after][:1]  # Empty within a character.
        ends = ids[before] < 0 or not last or is_affix(last)
        begins = first == "{" if ids[after] < 0 else not first or is_affix(first)
        return (
            affixes
            and ends
            and begins
            and None not in (sentence.words[before], sentence.words[after])
        )

    word_at: dict[int, int] = {}
    for first, end in ((span.start, span.stop) for span in spans):
        while first > 0 and touch(first - 1, first):
            first -= 1
        while end < len(ids) and touch(end - 1, end):
            end += 1
        word_at |= dict.fromkeys(range(first, end), first)
    return sentence._replace(words=tuple(map(word_at.get, range(len(ids)))))


def randomly_masked(
    encoder: Encoder, sentence: Encoded, start: int, rng: np.random.Generator
) -> Query:
    """BERT's pretraining noise: 15% of the tokens are predicted. Of those, 80% are masked,
    10% replaced by a random token and 10% left as they are."""
    ids, targets = list(sentence.ids), []
    for position, word in enumerate(sentence.words):
        if word is not None and position >= start and rng.random() < 0.15:
            targets.append(Target(position, ids[position], 0))
            fate = rng.random()
            if fate < 0.8:
                ids[position] = encoder.mask
            elif fate < 0.9:
                ids[position] = encoder.ordinary[rng.integers(len(encoder.ordinary))]
    return Query(tuple(ids), tuple(targets))


def merged(queries: Iterable[Query]) -> list[Query]:
    """One query for each owner's distinct input and rivals."""
    targets: dict[tuple[Query, tuple[int, ...]], list[Target]] = {}
    for query in (query for query in queries if query.targets):
        key = (query._replace(targets=()), query.targets[0].rivals)
        targets.setdefault(key, []).extend(query.targets)
    return [query._replace(targets=tuple(listed)) for (query, _), listed in targets.items()]


def by_length(lengths: Sequence[int], most_rows: int, copies: int = 1) -> Iterator[slice]:
    """Cut ascending lengths into batches with little padding and a bounded number of tokens.

    Each row will be fed `copies` times. A batch depends only on where it starts.
    """
    start, tokens = 0, 0
    for end, length in enumerate(lengths):
        rows = end - start
        if rows and (
            (rows + 1) * copies > most_rows
            or (rows + 1) * copies * length > most_rows * TOKENS_PER_ROW
            or (rows * length - tokens) * copies > _PASS_IN_TOKENS
            or (length and not tokens)
        ):
            yield slice(start, end)
            start, tokens = end, 0
        tokens += length
    if lengths:
        yield slice(start, len(lengths))
