"""Ordinary text in any language: the model writes on after some of the study's own sentences."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.scoring.queries import by_length
from wuglab.scoring.scorer import Scorer
from wuglab.seeding import named_rng
from wuglab.study.design import OrdinaryText
from wuglab.study.markup import parse

_SENTENCES, _TOKENS = 40, 14
_PROMPT_TOKENS = 16
_ROUNDS = 4  # A masked model fills this many interleaved sets of places, one after another.


def sentences_of(text: OrdinaryText, scorer: Scorer) -> tuple[str, ...]:
    return text.sentences or scorer.fitting(lambda: _written(scorer, text.prompts))


def _written(scorer: Scorer, prompts: Sequence[str]) -> tuple[str, ...]:
    """Each token is drawn from the model's own probabilities, by a named random stream."""
    encoder, rng = scorer.model.encoder, named_rng("ordinary text")
    chosen = np.resize(rng.permutation(len(prompts)), _SENTENCES).tolist()
    rows, starts = [], []
    for prompt in (prompts[place] for place in chosen):
        ids, words = encoder.encode(parse(prompt).pieces)
        inside = [place for place, word in enumerate(words) if word is not None]
        # A novel word is left out of a causal prompt, and is a mask in a masked one.
        text = [
            ids[p] if ids[p] >= 0 else encoder.mask
            for p in inside
            if ids[p] >= 0 or not encoder.causal
        ]
        before = [*ids[: inside[0]], *text[-_PROMPT_TOKENS:]]
        rows.append(
            before
            if encoder.causal
            else [*before, *[encoder.mask] * _TOKENS, *ids[inside[-1] + 1 :]]
        )
        starts.append(len(before))
    for turn in range(_TOKENS if encoder.causal else _ROUNDS):
        if encoder.causal:
            places = [[len(row) - 1] for row in rows]
        else:
            places = [list(range(start + turn, start + _TOKENS, _ROUNDS)) for start in starts]
        drawn = iter(_drawn(scorer, _states(scorer, rows, places), rng))
        for row, own in zip(rows, places, strict=True):
            for place in own:
                row[place + encoder.causal : place + encoder.causal + 1] = [next(drawn)]
    texts = (
        encoder.backend.decode(row[s : s + _TOKENS]) for row, s in zip(rows, starts, strict=True)
    )
    return tuple(filter(None, (" ".join(text.replace("\ufffd", "").split()) for text in texts)))


def _states(scorer: Scorer, rows: list[list[int]], places: list[list[int]]) -> Tensor:
    network, found = scorer.network, []
    for part in by_length([max(map(len, rows))] * len(rows), scorer.most_rows):
        at = scorer.tensor([(n, p) for n, own in enumerate(places[part]) for p in own], torch.long)
        found.append(network.states(*network.pad(rows[part]), (at[:, 0], at[:, 1])))
    return torch.cat(found)


def _drawn(scorer: Scorer, states: Tensor, rng: np.random.Generator) -> list[int]:
    """By the Gumbel trick, under which rounding almost never changes the token."""
    ordinary = scorer.model.encoder.ordinary
    logits = scorer.head.real_logits(states)[:, ordinary].cpu().numpy()
    noise = -np.log(rng.standard_exponential(logits.shape, np.float32).clip(min=1e-30))
    return [ordinary[place] for place in (logits + noise).argmax(1)]
