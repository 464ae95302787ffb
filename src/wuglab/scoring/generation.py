"""A causal model writes on after many prompts at once, with novel words in its vocabulary."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wuglab.models.loading import LanguageModel
from wuglab.models.stepping import Stepper
from wuglab.scoring import inspection
from wuglab.scoring.readings import padded
from wuglab.scoring.scorer import Scorer
from wuglab.seeding import named_rng
from wuglab.words import INPUT, OUTPUT

_CACHED_TOKENS = 8  # So many times as many as a pass may have. Keys and values are a small part.


class Prompt(NamedTuple):
    """In `ids`, and in what is written, the k-th of a table's words is `~k`."""

    ids: tuple[int, ...]
    words: tuple[int, ...] = ()  # Those that the model may write.
    stream: tuple[object, ...] = ()  # The name of the random stream that it is sampled by.


@dataclass(frozen=True)
class Writer:
    """
    Attributes:
        table: The novel words [words, sides, dim].
        temperature: 0 takes the likeliest token.
        top_p: A sample is from the fewest tokens that have this much of the probability.
        stops: The tokens that end a text, and are no part of it.
        among: The real tokens that may be written, unless all may.
    """

    scorer: Scorer
    table: Tensor
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    stops: Collection[int] = ()
    among: Sequence[int] = ()

    def continued(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        """The tokens after each prompt. None depends on the other prompts, beyond rounding."""
        written: dict[int, list[int]] = {}

        def the_rest() -> None:
            for batch in self._batches(prompts, set(range(len(prompts))) - written.keys()):
                written.update(zip(batch, self._written([prompts[n] for n in batch]), strict=True))

        self.scorer.within_memory(the_rest)
        return [written[place] for place in range(len(prompts))]

    def _batches(self, prompts: Sequence[Prompt], left: set[int]) -> Iterator[list[int]]:
        """The longest first, so that each batch's first row says how many fit."""
        order = sorted(left, key=lambda place: (-len(prompts[place].ids), prompts[place].ids))
        room = _CACHED_TOKENS * self.scorer.tree_tokens()
        while order:
            longest = len(prompts[order[0]].ids) + self.max_tokens
            rows = min(self.scorer.most_rows, max(1, room // longest))
            yield order[:rows]
            order = order[rows:]

    def _written(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        limit, reader = self.scorer.model.max_tokens, self._reader([p.ids for p in prompts])
        streams = [named_rng(*prompt.stream) for prompt in prompts if self.temperature]
        words, is_word = padded([prompt.words for prompt in prompts], self.table.device)
        written: list[list[int]] = [[] for _ in prompts]
        rows = list(range(len(prompts)))
        while True:
            logits = self._logits(reader.states, words[rows], is_word[rows])
            if self.temperature:
                logits = _nucleus(logits / self.temperature, self.top_p)
                logits += self._noise(logits, prompts, streams, rows)
            kept, real = [], logits.shape[1] - words.shape[1]
            for place, (row, best) in enumerate(zip(rows, logits.argmax(1).tolist(), strict=True)):
                token = best if best < real else ~prompts[row].words[best - real]
                if token in self.stops:
                    continue
                written[row].append(token)
                if len(written[row]) < min(self.max_tokens, limit - len(prompts[row].ids)):
                    kept.append(place)
            if not (rows := [rows[place] for place in kept]):
                return written
            reader.step(kept, [written[row][-1] for row in rows])

    def _reader(self, rows: Sequence[tuple[int, ...]]) -> "Stepper | _Rereader":
        scorer = self.scorer
        network, longest = scorer.network, max(map(len, rows)) + self.max_tokens
        is_short = min(longest, network.max_tokens) <= network.longest_shared
        if is_short and scorer.shortcuts and not scorer.editing and scorer.model.steps:
            # Recurrent layers may not go on from a cache with several tokens at once.
            return Stepper(network, rows, self.table[:, INPUT], share=network.reads_trees)
        return _Rereader(scorer, rows, self.table)

    @cached_property
    def _among(self) -> Tensor:
        return self.scorer.tensor(self.among, torch.long)

    def _logits(self, states: Tensor, words: Tensor, is_word: Tensor) -> Tensor:
        """[rows, real tokens and then each row's own words]"""
        head, outputs = self.scorer.head, self.table[:, OUTPUT][words]
        real = head.real_logits(states)
        if self.among:
            real = torch.full_like(real, -torch.inf).index_copy_(
                1, self._among, real[:, self._among]
            )
        novel = head.novel_logits(states[:, None], outputs, self.scorer.bias)[:, :, 0]
        return torch.cat([real, novel.where(is_word, -torch.inf)], 1)

    def _noise(
        self,
        logits: Tensor,
        prompts: Sequence[Prompt],
        streams: Sequence[np.random.Generator],
        rows: Sequence[int],
    ) -> Tensor:
        """A row draws as many numbers whatever words the other rows have."""
        noise, real = np.zeros(logits.shape, np.float32), len(self.scorer.head.weight)
        for place, row in enumerate(rows):
            width = real + len(prompts[row].words)
            noise[place, :width] = gumbel(streams[row], (width,))
        return self.scorer.tensor(noise)


def _nucleus(logits: Tensor, share: float) -> Tensor:
    if share == 1:
        return logits
    ranked = logits.sort(descending=True).values
    last = (ranked.softmax(1).cumsum(1) < share).sum(1, keepdim=True).clamp(max=ranked.shape[1] - 1)
    return logits.where(logits >= ranked.gather(1, last), -torch.inf)


def ends_of_text(model: LanguageModel, in_chat: bool) -> frozenset[int]:
    """Some models leave the end of a turn out of their `ends`. Their template has it."""
    turn = model.encoder.chat.end_of_turn if in_chat else None
    return model.ends if turn is None else model.ends | {turn}


def gumbel(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """The highest logit, once this is added, is a sample. Rounding almost never changes which."""
    return -np.log(rng.standard_exponential(tuple(shape), np.float32).clip(min=1e-30))


class _Rereader:
    """As a `Stepper`, under edits or where a model's cache cannot be used. It reads all again at
    each step. A prompt's blank is where the text goes on."""

    def __init__(self, scorer: Scorer, rows: Sequence[tuple[int, ...]], table: Tensor) -> None:
        self._read, self._rows = partial(inspection.states, scorer, vectors=table[None]), rows
        self._blanks = [len(row) - 1 for row in rows]

    @property
    def states(self) -> Tensor:
        rows = zip(self._rows, self._blanks, strict=True)
        return self._read([inspection.at_places(r, [len(r) - 1], blank) for r, blank in rows])[0]

    def step(self, kept: Sequence[int], tokens: Sequence[int]) -> None:
        self._rows = [(*self._rows[row], token) for row, token in zip(kept, tokens, strict=True)]
        self._blanks = [self._blanks[row] for row in kept]
