"""From a state to log-probabilities, over the real vocabulary plus one run's novel words."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_LOGITS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Head:
    """logit = link(state · weight + bias), where link(x) = cap tanh(scale x / cap)."""

    weight: Tensor
    bias: Tensor
    scale: float
    cap: float  # Infinite if the model does not soft-cap.

    def link(self, raw: Tensor) -> Tensor:
        if math.isinf(self.cap):
            return raw if self.scale == 1 else raw * self.scale
        return self.cap * torch.tanh(raw * (self.scale / self.cap))

    def real_logit(self, states: Tensor, tokens: Tensor) -> Tensor:
        return self.link((states * self.weight[tokens].float()).sum(-1) + self.bias[tokens])

    def novel_logits(self, states: Tensor, outputs: Tensor, bias: float) -> Tensor:
        """[..., words, positions], from states [..., positions, dim] and [..., words, dim]."""
        # Unlike `@`, einsum does not copy the states for each run that shares them.
        return self.link(torch.einsum("...wd,...pd->...wp", outputs, states) + bias)

    def logsumexp(self, states: Tensor) -> Tensor:
        """The log of the real vocabulary's summed odds, for states [positions, dim]."""
        return _LogSumExp.apply(states, self)


def log_probability(logit: Tensor, real_total: Tensor, novel_logits: Tensor) -> Tensor:
    """A target's log-probability, once the novel words [..., words, positions] join the softmax."""
    return logit - torch.logaddexp(real_total, novel_logits.logsumexp(-2))


class _LogSumExp(torch.autograd.Function):
    """Goes through the vocabulary in slices, and keeps none of the logits.

    The gradient is the mean output row under the softmax. It is summed slice by slice on the
    way forward, so the backward pass needs no logits either.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, head: Head) -> Tensor:
        total = torch.full(states.shape[:1], -math.inf, device=states.device)
        slope = torch.zeros_like(states)
        cast = states.to(head.weight.dtype)
        width = max(1024, _LOGITS_AT_ONCE // max(1, len(states)))
        for weight, bias in zip(head.weight.split(width), head.bias.split(width), strict=True):
            logits = head.link((cast @ weight.T).float().add_(bias))
            before, total = total, torch.logaddexp(total, logits.logsumexp(-1))
            if ctx.needs_input_grad[0]:
                shares = (logits - total[:, None]).exp_()
                if not math.isinf(head.cap):
                    shares *= 1 - (logits / head.cap) ** 2
                slope *= (before - total).exp()[:, None]
                slope += shares.to(weight.dtype) @ weight
        ctx.save_for_backward(slope * head.scale)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0][:, None] * ctx.saved_tensors[0], None
