"""Ordinary text in any language: the model writes on after some of the study's own sentences."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from wuglab.models.network import Past
from wuglab.scoring.scorer import Scorer
from wuglab.seeding import named_rng
from wuglab.study.design import OrdinaryText
from wuglab.study.markup import parse

_SENTENCES, _TOKENS = 48, 14
_PROMPT_TOKENS = 16
_ROUNDS = 4  # A masked model fills this many interleaved sets of places, one after another.


def sentences_of(text: OrdinaryText, scorer: Scorer) -> tuple[str, ...]:
    """What the model writes is drawn from its own probabilities, by a named random stream."""
    if text.sentences:
        return text.sentences
    encoder, rng = scorer.model.encoder, named_rng("ordinary text")
    chosen = np.resize(rng.permutation(len(text.prompts)), _SENTENCES).tolist()
    prompts = [encoder.encode(parse(text.prompts[place]).pieces).ids for place in chosen]
    written = (_continued if encoder.causal else _filled)(scorer, prompts, rng)
    texts = (encoder.backend.decode(ids).replace("\ufffd", "") for ids in written.tolist())
    return tuple(filter(None, (" ".join(text.split()) for text in texts)))


def _continued(
    scorer: Scorer, prompts: Sequence[Sequence[int]], rng: np.random.Generator
) -> Tensor:
    """[prompts, tokens], from left to right. A prompt's novel words are left out of it."""
    network = scorer.network
    rows = [[start, *[i for i in rest if i >= 0][-_PROMPT_TOKENS:]] for start, *rest in prompts]
    past: Past | None = [] if scorer.shares_prefixes else None
    every = torch.arange(len(rows), device=network.device)
    for _ in range(_TOKENS):
        ids, mask = network.pad(rows, left=past is not None)
        ids = ids[:, -1:] if past else ids
        last = mask.sum(1) - 1 if past is None else torch.full_like(every, ids.shape[1] - 1)
        drawn = _drawn(scorer, network.states(ids, mask, (every, last), past=past), rng)
        rows = [[*row, token] for row, token in zip(rows, drawn.tolist(), strict=True)]
    return torch.tensor([row[-_TOKENS:] for row in rows])


def _filled(scorer: Scorer, prompts: Sequence[Sequence[int]], rng: np.random.Generator) -> Tensor:
    """[prompts, tokens], in a run of masks between each prompt and its closing token."""
    network, mask_token = scorer.network, scorer.model.encoder.mask
    rows = [
        [
            first,
            *(mask_token if i < 0 else i for i in text[-_PROMPT_TOKENS:]),
            *[mask_token] * _TOKENS,
            last,
        ]
        for first, *text, last in prompts
    ]
    ids, mask = network.pad(rows)
    places = mask.sum(1, keepdim=True) - 1 - _TOKENS + torch.arange(_TOKENS, device=ids.device)
    for turn in range(_ROUNDS):
        columns = places[:, turn::_ROUNDS]
        every = torch.arange(len(rows), device=ids.device).repeat_interleave(columns.shape[1])
        at = (every, columns.flatten())
        ids[at] = _drawn(scorer, network.states(ids, mask, at), rng)
    return ids.gather(1, places)


def _drawn(scorer: Scorer, states: Tensor, rng: np.random.Generator) -> Tensor:
    """By the Gumbel trick, under which rounding almost never changes the token."""
    ordinary = scorer.tensor(scorer.model.encoder.ordinary, torch.long)
    waits = rng.standard_exponential((len(states), len(ordinary)), np.float32).clip(min=1e-30)
    logits = scorer.head.real_logits(states)[:, ordinary]
    return ordinary[(logits - scorer.tensor(waits).log()).argmax(1)]
