"""The steps of many runs, in one tensor [runs, words, sides, dim]."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from wuglab.errors import InputError
from wuglab.training.guard import Guard
from wuglab.training.objectives import Fit, Fitter

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


@dataclass(frozen=True)
class Optimiser:
    """How the vectors follow the gradient.

    Args:
        name: `adam` or `sgd`.
        steps: The most that it takes.
        weight_decay: Decoupled from the gradient.
    """

    name: str
    steps: int
    weight_decay: float


class WordStates(NamedTuple):
    """Each is [runs, words]."""

    loss: Tensor  # At the word's own places.
    limit: Tensor  # The place in the guard's `LIMITS` of the one that has stopped it, or else -1.


class Step(NamedTuple):
    """The runs that took this step. Step 0 is the start."""

    number: int
    runs: Tensor
    vectors: Tensor
    loss: Tensor
    is_last: Tensor
    words: WordStates | None = None


class _Adam:
    """Written out because every run has its own rate. It treats each coordinate alone, so runs
    in one tensor cannot affect each other."""

    def __init__(self, like: Tensor) -> None:
        self._mean, self._square = torch.zeros_like(like), torch.zeros_like(like)

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        first, second = _BETAS
        self._mean.lerp_(gradient, 1 - first)
        self._square.mul_(second).addcmul_(gradient, gradient, value=1 - second)
        size = self._square.sqrt().div_((1 - second**step) ** 0.5).add_(_EPSILON)
        return torch.div(self._mean, size.mul_(1 - first**step), out=size)


def descend(
    start: Tensor, rates: Tensor, fitter: Fitter, optimiser: Optimiser, guard: Guard | None
) -> Iterator[Step]:
    """`rates` is [runs, sides]. Under a guard each word stops by itself, and a run ends when all
    its words have."""
    vectors, rates = start, rates[:, None, :, None]
    runs = torch.arange(len(start), device=start.device)
    fit = fitter(vectors, runs, 0)
    moving = torch.ones(start.shape[:2], dtype=torch.bool, device=start.device)
    ceilings = guard.ceilings(start) if guard else start
    excess = guard.excess(vectors, fit.confidence, ceilings) if guard else start.new_zeros(0)
    adam = _Adam(start) if optimiser.name == "adam" else None
    limit = torch.full_like(moving, -1, dtype=torch.long)

    def taken(number: int, is_last: Tensor) -> Step:
        words = WordStates(-fit.confidence[runs], limit[runs])
        return Step(number, runs, vectors[runs], fit.loss[runs], is_last, words)

    yield taken(0, torch.zeros_like(moving[:, 0]))

    def refit(some: Tensor, step: int) -> None:
        for whole, part in zip(fit, fitter(vectors[some], some, step), strict=True):
            whole[some] = part
        if guard:
            excess[some] = guard.excess(vectors[some], fit.confidence[some], ceilings[some])

    for step in range(1, optimiser.steps + 1):
        _require_finite(fit, step - 1)
        change = guard.without_mean_state(fit.gradient) if guard else fit.gradient
        if adam:
            change = adam.direction(change, step)
            change = guard.without_mean_state(change) if guard else change
        if optimiser.weight_decay:
            change = change + optimiser.weight_decay * vectors
        before, vectors = vectors, vectors - change * (rates * moving[:, :, None, None])
        earlier = excess.clone()
        refit(runs, step)
        if guard:
            stopping = moving & (excess > 0).any(-1)
            if stopping.any():
                kept, reached = _share_within_limits(earlier, excess).min(-1)
                limit = reached.where(stopping, limit)
                vectors = before.lerp(vectors, kept.where(stopping, 1)[:, :, None, None])
                refit(stopping.any(1).nonzero()[:, 0], step)
                moving &= ~stopping
        is_last = ~moving[runs].any(1) | (step == optimiser.steps)
        yield taken(step, is_last)
        if not len(runs := runs[~is_last]):
            break


def _share_within_limits(before: Tensor, after: Tensor) -> Tensor:
    """A word's last step is shortened to end at the first limit. Were it whole, rounding could
    decide between two steps, and move the scores by far more than rounding."""
    share = (before / (before - after)).where(before < 0, 0)
    return share.where(after > 0, 1)


def _require_finite(fit: Fit, step: int) -> None:
    if not fit.gradient.sum().isfinite():
        cure = "Lower the rates, use float32, or look for a root of zero in your own objective."
        raise InputError(f"training overflowed at step {step}. {cure}")
