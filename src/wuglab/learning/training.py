"""Gradient descent on all seeds and rates at once, and the choice among the results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wuglab.errors import InputError
from wuglab.learning.objectives import Objective
from wuglab.study.settings import Settings

_BETAS, _EPSILON = (0.9, 0.999), 1e-8

Accuracy = Callable[[np.ndarray], np.ndarray]  # From vectors to [rates, seeds].
Watch = Callable[[np.ndarray, np.ndarray, np.ndarray], None]  # Vectors, loss, dev accuracy.


@dataclass(frozen=True)
class Learned:
    """Each seed's chosen vectors [seeds, words, sides, dim], and its rate and step."""

    vectors: np.ndarray
    rate: np.ndarray
    step: np.ndarray


def descend(
    start: np.ndarray, rates: np.ndarray, objective: Objective, settings: Settings
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The step, the vectors and their loss, from step 0 on. `rates` is [rates, seeds or 1].

    Adam is written out because every run has its own rate. It treats each coordinate alone,
    so runs in one tensor cannot affect each other. The next step overwrites the vectors.
    """
    vectors = torch.tensor(start, dtype=torch.float32).repeat(len(rates), 1, 1, 1, 1)
    rate = torch.tensor(rates, dtype=torch.float32)[..., None, None, None]
    mean, square = torch.zeros_like(vectors), torch.zeros_like(vectors)
    for step in range(settings.steps + 1):
        with torch.enable_grad():
            loss, gradient = objective(vectors, step)
        if not gradient.sum().isfinite():
            raise InputError(
                f"training overflowed at step {step}. Lower the rates, or use float32."
            )
        yield step, vectors.numpy(), loss.numpy()
        if settings.weight_decay:
            vectors *= 1 - rate * settings.weight_decay
        if settings.optimizer == "adam":
            gradient = _adam(mean, square, gradient, step + 1)
        vectors.addcmul_(gradient, rate, value=-1)


def _adam(mean: Tensor, square: Tensor, gradient: Tensor, count: int) -> Tensor:
    first, second = _BETAS
    mean.lerp_(gradient, 1 - first)
    square.mul_(second).addcmul_(gradient, gradient, value=1 - second)
    size = square.sqrt().div_((1 - second**count) ** 0.5).add_(_EPSILON)
    return torch.div(mean, size.mul_(1 - first**count), out=size)


def dev_steps(settings: Settings) -> list[int]:
    every = settings.dev_every or 1
    return sorted({*range(every, settings.steps, every), settings.steps})


def learn(
    start: np.ndarray,
    objective: Objective,
    dev: Accuracy | None,
    settings: Settings,
    watch: Watch | None = None,
) -> Learned:
    """Per seed, the best on dev. A tie goes to the later step, and then to the higher rate.

    With no dev items that is the last step at the highest rate.
    """
    rates = np.array(settings.rates)
    chosen = Learned(start.astype(np.float32), np.zeros(len(start)), np.zeros(len(start), int))
    best = np.full(len(start), -np.inf)
    candidates = set(dev_steps(settings)) if dev else {settings.steps}
    for step, vectors, loss in descend(start, rates[:, None], objective, settings):
        accuracy = np.full(loss.shape, np.nan)
        if dev and (step in candidates or (watch and settings.dev_every == 1)):
            accuracy = dev(vectors).round(10)  # Rounded, so that equal counts tie.
        if step in candidates:
            for rate, own, score in zip(rates, vectors, np.nan_to_num(accuracy), strict=True):
                better = score >= best
                best[better], chosen.vectors[better] = score[better], own[better]
                chosen.rate[better], chosen.step[better] = rate, step
        if watch:
            watch(vectors, loss, accuracy)
    return chosen


def learn_swapped(
    start: np.ndarray, like: Learned, categories: int, objective: Objective, settings: Settings
) -> np.ndarray:
    """Each category's word trained on the next category's exposures, as far as `like` went.

    Passing the exposures on is the same as passing the vectors back, so the objective stays.
    """
    order = np.arange(start.shape[1])
    order[:categories] = np.roll(order[:categories], 1)
    result = start.astype(np.float32)
    for step, vectors, _ in descend(start[:, order], like.rate[None], objective, settings):
        done = like.step == step
        result[done] = vectors[0, done][:, order.argsort()]
        if step == like.step.max():
            break
    return result
