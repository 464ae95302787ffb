"""What training lowers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wuglab.contract.cell import Cell
from wuglab.contract.piece import Piece, setting
from wuglab.contract.run import Run
from wuglab.errors import InputError
from wuglab.scoring.rules import Rules
from wuglab.scoring.scorer import Scorer
from wuglab.scoring.testing import StimulusSet
from wuglab.study.design import Item
from wuglab.training import objectives
from wuglab.training.objectives import Fit, Fitter, TrainingRuns


class Lesson(NamedTuple):
    """A cell's words, and the exposures that they are to learn from."""

    cell: Cell
    exposures: Sequence[Item]


@dataclass(frozen=True)
class Batch:
    """Some runs that learn from the same exposures. A *run* is one seed at one rate.

    Attributes:
        cell: That of the words which are learned together.
        exposures: The rows to learn from. They are not always the cell's own train rows.
        vectors: A stack [runs, words, sides, dim] that requires a gradient.
        start: The same runs' vectors before training.
    """

    cell: Cell
    exposures: Sequence[Item]
    vectors: Tensor
    start: Tensor

    def logprobs(self, column: str | None = None, score: str = "sentence") -> Tensor:
        """[runs, exposures]. `column` and `score` are as for `Cell.logprobs`."""
        return self.cell.logprobs(self.vectors, self.exposures, column, score)


class Objective(Piece):
    """What `Trained` lowers. Write `loss`, and give the class a docstring for the report."""

    scope = "sentence"  # The value of `loss` that shows the model as much.

    def __init_subclass__(cls) -> None:
        """A parent's quick way, and its words about it, do not hold for another loss."""
        super().__init_subclass__()
        for name in {"fitter", "methods"} - vars(cls).keys() if "loss" in vars(cls) else ():
            if getattr(cls, name).__module__.startswith("wuglab."):
                setattr(cls, name, vars(Objective)[name])

    def loss(self, batch: Batch) -> Tensor:
        """[runs]: the loss of each run in the `batch`, from that run's vectors alone."""
        raise NotImplementedError(f"the objective '{self.name}' has no method loss(self, batch)")

    def methods(self) -> str:
        text = self.description.rstrip(".") or "user-defined"
        # Numbers and single words. Other text may be a path, which no report holds.
        fields = [f"; {k}: {v}" for k, v in vars(self).items() if re.fullmatch(r"[\w.+-]+", str(v))]
        return f"the objective '{self.name}' ({text[0].lower()}{text[1:]}{''.join(fields)})"

    def fitter(self, lessons: Sequence[Lesson], runs: TrainingRuns) -> Fitter:
        """Trains the `runs` on their `lessons`. The guard reads the words' probability
        at their own places, whatever the loss."""
        at_slots = CrossEntropy(loss="slot").fitter(lessons, runs)

        def fit(vectors: Tensor, active: Tensor, step: int) -> Fit:
            loss, gradient = vectors.new_empty(len(vectors)), torch.empty_like(vectors)
            for number in runs.lessons[active].unique().tolist():
                (cell, exposures), rows = lessons[number], runs.lessons[active] == number
                batch = Batch(cell, exposures, vectors[rows], runs.start[active[rows]])
                loss[rows], gradient[rows] = self._with_gradient(batch)
            return Fit(loss, gradient, at_slots(vectors, active, step).confidence)

        return fit

    def _with_gradient(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            batch.vectors.requires_grad_()
            loss = self.loss(batch)
            if getattr(loss, "shape", None) != batch.vectors.shape[:1] or not loss.requires_grad:
                raise InputError(
                    f"the objective '{self.name}' must give a tensor with one loss for each run, "
                    "computed in torch from batch.vectors or batch.logprobs()."
                )
            return loss.detach().float(), torch.autograd.grad(loss.sum(), batch.vectors)[0]


class CrossEntropy(Objective):
    """The mean cross-entropy of the exposures' tokens.

    Args:
        loss: `sentence` predicts every token, and `slot` the novel words alone. Default: as the
            run's own `trained` would.
    """

    scope: str = setting(key="loss", argument="loss")

    def __init__(self, loss: str | None = None) -> None:
        super().__init__(loss=loss)

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        yield "scope", "sentence" if run.causal and run.settings.score == "sentence" else "slot"
        if self.scope == "authors":
            raise InputError("CrossEntropy takes the loss 'slot' or 'sentence'.")
        vars(self).update({"name": self.scope} if self.is_built_in else {})

    def loss(self, batch: Batch) -> Tensor:
        score = "words" if self.scope == "slot" else "sentence"
        tokens = batch.cell.summed(batch.exposures, None, score).counts.sum()
        return -batch.logprobs(score=score).sum(1) / tokens

    def methods(self) -> str:
        if self.scope == "slot":
            return "the cross-entropy at the novel word's own positions, with dropout off"
        return "the cross-entropy of every token of the exposures, with dropout off"

    def fitter(self, lessons: Sequence[Lesson], runs: TrainingRuns) -> Fitter:
        """All the lessons in one pass."""
        return objectives.cross_entropy(*_for_scorer(lessons, self.scope), runs.lessons)


class RandomMasking(Objective):
    """The loss of Kim & Smolensky, which is BERT's in pretraining. It needs a masked model."""

    name = scope = "authors"

    def methods(self) -> str:
        return (
            "the cross-entropy under 15% random masking (80/10/10), with dropout on and the "
            "gradient's norm clipped at 1"
        )

    def fitter(self, lessons: Sequence[Lesson], runs: TrainingRuns) -> Fitter:
        return objectives.random_masking(*_for_scorer(lessons, "authors"), runs.lessons, runs.seeds)


def _for_scorer(lessons: Sequence[Lesson], loss: str) -> tuple[Scorer, Rules, list[StimulusSet]]:
    first = lessons[0].cell
    stimuli = [StimulusSet(cell.contrast, exposures) for cell, exposures in lessons]
    return first.scorer, replace(first.rules, loss=loss), stimuli
