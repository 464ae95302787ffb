"""Words learned by gradient descent on their exposures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from wuglab.contract import MAIN, OTHER_BUDGETS, START, Cell, Condition, Run, Words
from wuglab.contract.numbers import counted, listed
from wuglab.contract.objective import CrossEntropy, Objective, RandomMasking
from wuglab.contract.piece import Unused, Work, run_setting, setting
from wuglab.contract.study import InputError, Problem
from wuglab.contract.training import Training
from wuglab.contract.vectors import BUDGET, Limits, Optimiser

_RATES = (0.03, 0.1)  # In units of the vocabulary's spread.
_AUTHORS_RATES = (0.001, 0.01)


class Trained(Condition):
    """The start, trained on the exposures by gradient descent.

    An argument that is left out follows the study's setting of that name, or else its default.

    Args:
        name: With a name of its own, it runs beside `trained` and is tested against it.
        objective: What is lowered: an `Objective`. Or give `loss`.
        loss: `sentence` predicts every token of the exposures, and `slot` the novel words alone.
            `authors` is random masking. Default: `sentence` in a causal model, else `slot`.
        rates: Learning rates, among which dev chooses. If you give them, they are absolute and the
            guard is off, so that a published protocol runs as it is spelled out.
        rate_unit: `absolute`, or `spread` for multiples of the vocabulary's spread, which suit
            any model. Default: `spread`, unless you give rates, `sgd` or the loss `authors`. The
            default rates are 0.03 and 0.1 of the spread, or an absolute 0.001 and 0.01.
        steps: The most steps. Default: 70.
        optimizer: `adam` (the default) or `sgd`.
        weight_decay: Decoupled, and on the novel vectors alone. Default: 0.
        guard: Whether a word stops before it intrudes on ordinary text. Without it a word can take
            over the vocabulary, and scores then measure that damage.
        stop_probability: The guard stops a word that is this probable in its exposures.
            Default: 0.5.
        intrusion_limit: Or once the words take this share of ordinary text. Default: 0.0005.
        selection: `dev` (the default) keeps the best rate and step on the dev rows, and `last`
            keeps the last step at the highest rate.
        dev_every: The steps between looks at dev. Default: 1, or half the steps on the full path.
        start: The name of the condition whose words, and prompt, it starts from. Its gain is then
            measured from that. Default: `untrained`.
    """

    objective: Objective = setting()
    loss: str = setting()
    rates: tuple[float, ...] = setting()
    rate_unit: str = setting()
    steps: int = setting(70)
    optimizer: str = setting("adam")
    weight_decay: float = setting(0.0)
    guard: bool = setting()
    stop_probability: float = setting(0.5)
    intrusion_limit: float = setting(0.0005)
    selection: str = setting("dev")
    dev_every: int = setting()
    trajectories: bool = run_setting()
    start: str = setting(START)

    baselines: tuple[str, ...] = (START, "swapped")
    question = "Do the trained words generalise?"
    by_group = True
    training_protocol: Training

    def in_run(self, run: Run) -> Self:
        if {"objective", "loss"} <= vars(self).keys():
            raise InputError(f"the condition '{self.name}' has a loss and an objective. Keep one.")
        piece = super().in_run(run)
        if not isinstance(piece.start, str) or (self.name == MAIN and piece.start != START):
            raise InputError(f"start is a condition's name. For '{MAIN}' itself it is '{START}'.")
        limits = Limits(probability=piece.stop_probability, intrusion=piece.intrusion_limit)
        protocol = Training(
            objective=piece.objective,
            optimiser=Optimiser(piece.optimizer, piece.steps, piece.weight_decay),
            rates=piece.rates,
            rates_in_spreads=piece.rate_unit == "spread",
            limits=limits if piece.guard else None,
            dev_every=piece.dev_every if piece.selection == "dev" and run.has("dev") else None,
        )
        baselines = tuple(dict.fromkeys([piece.start, *piece.baselines]))
        piece.training_protocol, piece.baselines = protocol, baselines
        piece.uses_conditions = (piece.start,)
        return piece

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        if self.objective is None:
            is_masking = self.loss == "authors"
            yield "objective", RandomMasking() if is_masking else CrossEntropy(self.loss)
        if not isinstance(self.objective, Objective):
            raise InputError("objective takes an instance of wuglab.Objective, and only in Python.")
        self.objective = self.objective.in_run(run)
        self.loss = self.objective.name
        is_spelled_out = self.rates is not None or self.loss == "authors"
        yield "guard", not is_spelled_out
        yield "rate_unit", "absolute" if is_spelled_out or self.optimizer == "sgd" else "spread"
        # Where the words stay hidden, every rate takes them the same way, to the same stop.
        rates_differ = not run.hides_words("train", "dev", "test", loss=self.objective.scope)
        chooses = rates_differ and run.has("dev") and self.selection == "dev"
        relative = _RATES if chooses and not run.settings.learners else _RATES[:1]
        yield "rates", relative if self.rate_unit == "spread" else _AUTHORS_RATES
        yield "dev_every", 1 if run.hides_words("dev") else math.ceil(self.steps / 2)
        yield "trajectories", not run.settings.learners

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        if not self.guard:
            yield Unused("stop_probability intrusion_limit", "the guard is off", "guard rates loss")
        if self.selection == "last":
            yield Unused("dev_every dev_items", "selection is 'last'", "selection")
        if not run.has("dev"):
            yield Unused("dev_every dev_items", "there are no dev rows")

    def left_out(self, run: Run) -> Iterator[str]:
        if run.study.settings.dev_every is None and run.settings.dev_items and self.dev_every != 1:
            yield (
                f"selection at every step. It looks every {self.dev_every} steps and at the last "
                f"(dev_every), at up to {run.settings.dev_items} items per category (dev_items)."
            )

    def start_among(self, conditions: Mapping[str, Condition]) -> str:
        return self.start

    def applies(self, cell: Cell) -> bool:
        return bool(cell.names)

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        return self.training_protocol.problems_in(cell)

    def model_work(self, cell: Cell) -> Iterator[Work]:
        runs, passes = len(cell.seeds) * len(self.rates), self.training_protocol.usual_passes
        yield Work("train", runs * passes)
        yield Work("dev", runs * math.ceil(passes / 2 / self.dev_every))
        yield from super().model_work(cell)

    def methods(self) -> str:
        rates = listed(f"{rate:g}" for rate in self.rates)
        rates = f"rates {rates}" if self.rates[1:] else f"rate {rates}"
        unit = " times the spread of the vocabulary" if self.rate_unit == "spread" else ""
        optimiser = "Adam" if self.optimizer == "adam" else "SGD"
        optimiser += f" (weight decay {self.weight_decay:g})" if self.weight_decay else ""
        steps = ("at most " if self.guard else "") + counted(self.steps, "step")
        text = (
            f"trained, with {optimiser} for {steps} at the {rates}{unit}, on "
            f"{self.objective.methods()}."
        )
        if self.name == MAIN:  # The report says how its steps were selected.
            text = f"Only these vectors were {text}"
        else:
            kept = "last step at the highest rate" if self.rates[1:] else "last step"
            if self.training_protocol.dev_every:
                kept = f"best {'rate and ' if self.rates[1:] else ''}step on the dev items, "
                kept += f"looking every {counted(self.dev_every, 'step')}"
            opening = f"In the condition '{self.name}', the vectors of '{self.start}' were"
            text = f"{opening} {text} We kept the {kept}."
        if self.guard:
            text += (
                " So that a word did not become likely everywhere, the steps of its output vector "
                "were kept orthogonal to the model's mean state in ordinary text. It stopped when "
                f"its probability in its exposures reached {self.stop_probability:g}, or when it "
                f"had used its part of a budget of {100 * self.intrusion_limit:.3g}% of the "
                "probability in ordinary text."
            )
        return text

    def words(self, cell: Cell) -> Words:
        return Trained.words_for(self, [cell])[0]

    def words_for(self, cells: Sequence[Cell]) -> list[Words]:
        return self._train(self.training_protocol, cells, len(cells[0].seeds), self.trajectories)

    def at_other_budgets(self, cells: Sequence[Cell]) -> dict[float, list[Words]]:
        protocol = self.training_protocol
        stops = (cell.records(self.name, "stops") for cell in cells)
        if not protocol.limits or not any((table["reason"] == BUDGET).any() for table in stops):
            return {}
        limits = {budget: replace(protocol.limits, budget=budget) for budget in OTHER_BUDGETS}
        return {b: self._train(replace(protocol, limits=limits[b]), cells, 1) for b in limits}

    def _train(
        self, protocol: Training, cells: Sequence[Cell], seeds: int, keeps_steps: bool = False
    ) -> list[Words]:
        """A start that is the same for every seed has only one row."""
        starts = {cell: cell.words(self.start) for cell in cells}
        if any(cell.whole.words(self.start).edits for cell in cells):
            raise InputError(f"'{self.start}' has edits, and no word can be trained under those.")
        stacks = {c: w.stacked()[np.arange(seeds) % len(w.seeds)] for c, w in starts.items()}
        trained = zip(protocol.train(stacks, keeps_steps), starts.values(), strict=True)
        return [replace(words, context=start.context) for words, start in trained]
