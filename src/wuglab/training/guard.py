"""What keeps a novel word from taking over the vocabulary."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from wuglab.scoring.intrusion import OrdinaryStates
from wuglab.words import OUTPUT

LIMITS = ("probability", "intrusion")  # In the order of `Guard.excess`.


@dataclass(frozen=True)
class Guard:
    """Steps keep clear of the direction that all states share, and a word stops as soon as it
    is probable in its exposures or begins to intrude on ordinary text."""

    ordinary: OrdinaryStates
    stop_probability: float
    intrusion_limit: float  # For the words that are learned together.
    budget: float = 1.0  # A multiple of what the words may take.

    def level(self, change: Tensor) -> Tensor:
        """Of a change to vectors [runs, words, sides, dim]."""
        levelled = change.clone()
        levelled[:, :, OUTPUT] = self.ordinary.level(change[:, :, OUTPUT])
        return levelled

    def ceilings(self, start: Tensor) -> Tensor:
        """[runs, words]: the log of the share that each word may take. In a tiny vocabulary even
        a start exceeds the limit, so a word may always double what it began with."""
        share = math.log(self.budget * self.intrusion_limit / start.shape[1])
        grown = self.ordinary.log_shares(start[:, :, OUTPUT]) + math.log1p(self.budget)
        return grown.clamp(min=share)

    def excess(self, vectors: Tensor, confidence: Tensor, ceilings: Tensor) -> Tensor:
        """[runs, words, 2]: how far each word is past each of the two limits, in logs. Both grow
        about linearly along a step."""
        confidence = confidence.clamp(max=-1e-6)
        log_odds = confidence - torch.log(-torch.expm1(confidence))
        wanted = float(torch.tensor(self.stop_probability).logit())
        shares = self.ordinary.log_shares(vectors[:, :, OUTPUT])
        return torch.stack([log_odds - wanted, shares - ceilings], -1)
