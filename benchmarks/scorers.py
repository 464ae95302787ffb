"""Ordinary text scored by wuglab and by minicons, through the same call."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import wuglab

# From rows of `sentence`, and perhaps `bad` or `context`, to log-probabilities [rows, halves].
Score = Callable[[pd.DataFrame], np.ndarray]
BATCH = {"causal": 32, "masked": 4}  # A masked model reads a copy of the sentence for each token.


def by_wuglab(model: str, kind: str) -> Score:
    lab = wuglab.Lab(model, device="cpu")

    def score(rows: pd.DataFrame) -> np.ndarray:
        settings = {"context": "context"} if "context" in rows else {}
        scores = lab.score(rows, score="sentence", **settings)
        return scores.filter(["logprob", "logprob_other"]).to_numpy()

    return score


def by_minicons(model: str, kind: str) -> Score:
    """In batches of sentences of like length."""
    from minicons import scorer

    options: dict[str, Any] = {"reduction": lambda tokens: tokens.sum().item()}
    if kind == "causal":
        judge = scorer.IncrementalLMScorer(model)
        options["bos_token"] = True
    else:
        judge = scorer.MaskedLMScorer(model)
        judge.tokenizer.batch_encode_plus = judge.tokenizer  # minicons calls it by its old name.
        options["PLL_metric"] = "within_word_l2r"

    def score(rows: pd.DataFrame) -> np.ndarray:
        halves = rows.filter(["sentence", "bad"]).to_numpy()
        texts, scores = halves.ravel(), np.empty(halves.size)
        order = np.argsort([len(ids) for ids in judge.tokenizer(list(texts)).input_ids])
        for start in range(0, len(order), BATCH[kind]):
            batch = order[start : start + BATCH[kind]]
            if "context" in rows:
                contexts = list(rows["context"].iloc[batch // halves.shape[1]])
                scores[batch] = judge.conditional_score(contexts, list(texts[batch]), **options)
            else:
                scores[batch] = judge.sequence_score(list(texts[batch]), **options)
        return scores.reshape(halves.shape)

    return score
