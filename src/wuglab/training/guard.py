"""What keeps a novel word from taking over the vocabulary."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.words import OUTPUT

LIMITS = ("probability", "intrusion")  # In the order of `Guard.excess`.


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Where the guard stops a word.

    Args:
        probability: Its probability in its exposures.
        intrusion: The share of ordinary text that the words which are learned together may take.
        budget: A multiple of that share.
    """

    probability: float
    intrusion: float
    budget: float = 1.0


@dataclass(frozen=True)
class Guard:
    """Steps keep clear of the direction that all `ordinary` states share, and a word stops as soon
    as it reaches one of the `limits`."""

    ordinary: OrdinaryStates
    limits: Limits

    def without_mean_state(self, change: Tensor) -> Tensor:
        """A stack of changes, without their output side's part along the mean state."""
        levelled = change.clone()
        levelled[:, :, OUTPUT] = self.ordinary.without_mean_state(change[:, :, OUTPUT])
        return levelled

    def ceilings(self, start: Tensor) -> Tensor:
        """[runs, words]: the log of the share that each word may take. In a tiny vocabulary even
        a start exceeds the limit, so a word may always double what it began with."""
        share = math.log(self.limits.budget * self.limits.intrusion / start.shape[1])
        grown = self.ordinary.log_shares(start[:, :, OUTPUT]) + math.log1p(self.limits.budget)
        return grown.clamp(min=share)

    def excess(self, vectors: Tensor, confidence: Tensor, ceilings: Tensor) -> Tensor:
        """[runs, words, 2]: how far each word is past each of the two limits, in logs. Both grow
        about linearly along a step."""
        confidence = confidence.clamp(max=-1e-6)
        log_odds = confidence - torch.log(-torch.expm1(confidence))
        wanted = float(torch.tensor(self.limits.probability).logit())
        shares = self.ordinary.log_shares(vectors[:, :, OUTPUT])
        return torch.stack([log_odds - wanted, shares - ceilings], -1)
