"""Learning a word and scoring sentences on a random Llama, beside the plain loop."""

from itertools import islice
from typing import Any, NamedTuple

import hardware
import inputs
import numpy as np
import pandas as pd
import torch
from differences import require_same
from plain import Plain
from sizes import Shape, Size

import wuglab

_EXPOSURE, *_SENTENCES = islice(inputs.exposures(), 65)
_TOLERANCE = 1e-4  # As a share of the lowest log-probability, since rounding grows with it.
_SPARE_BYTES = 2e9


class Timing(NamedTuple):
    learning: float
    scoring: float
    memory: str
    scores: pd.DataFrame  # The first seed's.

    def __str__(self) -> str:
        return f"learning {self.learning:.1f} s, scoring {self.scoring:.1f} s, {self.memory}"


def time_llama(shape: Shape, size: Size, device: torch.device) -> str:
    weights, for_wuglab, for_plain = _bytes_needed(shape)
    free = hardware.free_bytes(device)

    def shortage(needed: float) -> str:
        return f"SKIPPED. It needs about {needed / 1e9:.0f} GB, and {free / 1e9:.0f} GB are free."

    if free < for_wuglab:
        return shortage(for_wuglab)
    tokenizer = inputs.causal_tokenizer()
    model = inputs.random_model("llama", shape, torch.bfloat16, device)
    ours, vectors, loading = _in_wuglab(model, tokenizer, size, device)
    lines = [
        f"{weights / 1e9:.1f} GB in bfloat16. {size.seeds} seeds take {size.steps} steps on one "
        f"exposure, and score {len(_SENTENCES)} sentences.",
        f"wuglab: {ours}, after {loading:.1f} s to check the model",
    ]
    if free < for_plain:
        return "\n".join([*lines, f"The plain loop: {shortage(for_plain)}"])

    hardware.release(device)
    plain = Plain(model, tokenizer, [inputs.WORD], 0)
    del model  # Its copy is widened only once it is gone, so that an 8B model fits in 80 GB.
    hardware.release(device)
    plain.model.float()
    theirs = _in_plain_loop(plain, vectors, size, device)
    tolerance = _TOLERANCE * theirs.scores.logprob.abs().max()
    agreement = require_same({"scores": theirs.scores}, {"scores": ours.scores}, tolerance)
    lines += [
        f"The plain loop in float32, extrapolated from one seed: {theirs}",
        f"The plain loop, over wuglab: learning {theirs.learning / ours.learning:.1f}, "
        f"scoring {theirs.scoring / ours.scoring:.1f}. Of their scores, {agreement}.",
    ]
    return "\n".join(lines)


def _bytes_needed(shape: Shape) -> tuple[int, float, float]:
    """By the weights, by wuglab, and by the plain loop. That one has the weights in float32, and
    for each word table a gradient, Adam's two moments and their temporary copies."""
    model = inputs.random_model("llama", shape, torch.bfloat16, torch.device("meta"))
    weights = sum(weight.nbytes for weight in model.parameters())
    sides = 1 if shape["tie_word_embeddings"] else 2
    tables = 4 * sides * shape["vocab_size"] * shape["hidden_size"]
    return weights, 1.3 * weights + _SPARE_BYTES, 2 * weights + 5 * tables + _SPARE_BYTES


def _in_wuglab(
    model: Any, tokenizer: Any, size: Size, device: torch.device
) -> tuple[Timing, np.ndarray, float]:
    """Also the first seed's vectors [words, sides, dim], and the seconds that a `Lab` takes."""
    inputs.empty_cache()
    hardware.release(device)
    lab, loading = hardware.timed(lambda: wuglab.Lab(model, tokenizer, device=str(device)), device)
    settings = {"seeds": size.seeds, "steps": size.steps, "rates": inputs.RATE}
    words, learning = hardware.timed(lambda: lab.learn(_EXPOSURE, **settings), device)
    scores, scoring = hardware.timed(lambda: words.score(_SENTENCES), device)
    scores = scores.query("seed == 0")[["sentence", "logprob"]]
    sides = (words.vectors.get(key) for key in (inputs.WORD, f"{inputs.WORD}/output"))
    vectors = np.array([[side[0] for side in sides if side is not None]])
    return Timing(learning, scoring, hardware.peak_memory(device), scores), vectors, loading


def _in_plain_loop(plain: Plain, vectors: np.ndarray, size: Size, device: torch.device) -> Timing:
    """It scores with wuglab's `vectors`, so that the two can be compared."""

    def learn(steps: int) -> None:
        list(plain.train(plain.exposure_loss([_EXPOSURE], False), inputs.RATE, steps))

    @torch.no_grad()
    def score() -> list[float]:
        return [plain.token_scores(sentence).sum().item() for sentence in _SENTENCES]

    learn(1)  # What only the first step costs must not be multiplied by the seeds.
    hardware.release(device)
    _, learning = hardware.timed(lambda: learn(size.steps), device)
    plain.vectors = vectors
    logprobs, scoring = hardware.timed(score, device)
    scores = pd.DataFrame({"sentence": _SENTENCES, "logprob": logprobs})
    return Timing(learning * size.seeds, scoring * size.seeds, hardware.peak_memory(device), scores)
