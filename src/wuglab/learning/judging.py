"""From scores to right and wrong."""

from typing import NamedTuple

import numpy as np

# Margins smaller than this are float32 rounding, and count as ties.
TIE = 1e-4


class Outcome(NamedTuple):
    """Both are [..., items]."""

    margin: np.ndarray
    correct: np.ndarray


def judge(scores: np.ndarray, expected: np.ndarray, ties: str) -> Outcome:
    """From scores [..., options, items]. A tie for first place earns what a guess would."""
    is_expected = np.arange(scores.shape[-2])[:, None] == expected
    own = np.where(is_expected, scores, -np.inf).max(-2)
    margin = own - np.where(is_expected, -np.inf, scores).max(-2)
    correct = (margin > TIE).astype(np.float64)
    if ties == "chance" and (tied := np.abs(margin) <= TIE).any():
        level = scores >= own[..., None, :] - TIE
        correct[tied] = 1 / level.sum(-2)[tied]
    return Outcome(margin, correct)
