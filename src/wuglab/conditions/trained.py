"""Words learned by gradient descent on their exposures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np
import torch

from wuglab.conditions.base import OTHER_BUDGETS, Condition
from wuglab.errors import raise_fatal
from wuglab.scoring.testing import Sheet
from wuglab.study.settings import Resolved
from wuglab.training import objectives
from wuglab.training.descent import Optimiser, Step, descend
from wuglab.training.guard import Guard
from wuglab.training.selection import Chosen, DevScore, Watch, choose
from wuglab.training.stops import BUDGET, StopLog, Stops
from wuglab.words import Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell

_LOSSES = {
    "slot": "the cross-entropy at the novel word's own positions, with dropout off",
    "sentence": "the cross-entropy of every token of the exposures, with dropout off",
    "authors": "the cross-entropy under 15% random masking (80/10/10), with dropout on and the "
    "gradient's norm clipped at 1",
}


class History(NamedTuple):
    """One entry for each step of each run. `word_loss` is [entries, words], and `places` is
    [entries, words, sides, 2], in the plane."""

    start: np.ndarray
    rate: np.ndarray
    step: np.ndarray
    loss: np.ndarray
    word_loss: np.ndarray
    dev: np.ndarray
    places: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class TrainedWords(Words):
    """With the rate and the step that were chosen for each seed."""

    rate: np.ndarray = field(kw_only=True)
    step: np.ndarray = field(kw_only=True)
    stops: Stops = field(kw_only=True)
    history: History | None = None


class Starts(NamedTuple):
    """Vectors to be trained, each with its seed and the number of its lesson."""

    vectors: np.ndarray
    seeds: Sequence[int]
    lessons: Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Trained(Condition):
    """The start, trained on the exposures by gradient descent."""

    optimiser: Optimiser
    rates: tuple[float, ...]
    in_spreads: bool  # Whether the rates are in units of the vocabulary's spread.
    loss: str
    limits: tuple[float, float] | None  # The guard's, if there is one.
    dev_every: int
    keeps_history: bool
    budget: float = 1.0  # A multiple of the guard's limit on intrusion.

    baselines = ("untrained", "swapped")
    question = "Do the trained words generalise?"
    by_group = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self:
        s = settings
        return cls(
            Optimiser(s.optimizer, s.steps, s.weight_decay),
            s.rates,
            s.rate_unit == "spread",
            s.loss,
            (s.stop_probability, s.intrusion_limit) if s.guard else None,
            s.dev_every,
            s.trajectories,
        )

    def applies(self, cell: "Cell") -> bool:
        return bool(cell.names)

    def methods(self) -> str:
        optimiser, rates = self.optimiser, ", ".join(f"{rate:g}" for rate in self.rates)
        opening = "Only" if self.name == "trained" else f"In the condition '{self.name}', only"
        text = (
            f"{opening} these vectors were trained, with "
            f"{'Adam' if optimiser.name == 'adam' else 'SGD'}"
            f" (weight decay {optimiser.weight_decay:g}) for {'at most ' * bool(self.limits)}"
            f"{optimiser.steps} steps at the rate{'s' * (len(self.rates) > 1)} {rates}"
            f"{' times the spread of the vocabulary' * self.in_spreads}, on {_LOSSES[self.loss]}."
        )
        if self.limits:
            text += (
                " The output vector's noise and steps were kept orthogonal to the model's mean "
                f"state. A word stopped when its probability in its exposures reached "
                f"{self.limits[0]:g}, or when it took its share of {self.limits[1]:.2%} of the "
                "probability in ordinary text. Where that budget stopped words, we trained one "
                "seed again under a quarter and four times of it."
            )
        return (
            f"{text} Where a word's frequency could move a score, its gain had also to exceed that "
            "of its start, made as frequent in ordinary text."
        )

    def words(self, cell: "Cell") -> Words:
        return self._trained([cell], len(cell.seeds))[0]

    def words_for(self, cells: Sequence["Cell"]) -> list[Words]:
        return self._trained(cells, len(cells[0].seeds))

    def at_other_budgets(self, cells: Sequence["Cell"]) -> dict[float, list[Words]]:
        words = (cast(TrainedWords, cell.words(self.name)) for cell in cells)
        if not any((own.stops.reason == BUDGET).any() for own in words):
            return {}
        return {
            budget: replace(self, budget=budget, keeps_history=False)._trained(cells, 1)
            for budget in OTHER_BUDGETS
        }

    def _trained(self, cells: Sequence["Cell"], seeds: int) -> list[Words]:
        """The first few seeds. Cells share a batch if they have as many words, and dev rows of
        one kind."""
        groups: dict[object, list[Cell]] = {}
        for cell in cells:
            dev = [item.kind == "unpaired" for item in cell.items("dev")[:1]]
            groups.setdefault((len(cell.names), *dev), []).append(cell)
        found: dict[Cell, Words] = {}
        for group in groups.values():
            found |= dict(zip(group, self._together(group, seeds), strict=True))
        return [found[cell] for cell in cells]

    def _together(self, cells: Sequence["Cell"], seeds: int) -> Iterator[Words]:
        first, numbers = cells[0], cells[0].seeds[:seeds]
        vectors = np.concatenate([cell.words("untrained").stacked()[:seeds] for cell in cells])
        starts = Starts(vectors, numbers * len(cells), np.arange(len(vectors)) // seeds)
        log = StopLog(len(vectors) * len(self.rates), len(first.names))
        sheets = [cell.sheet("dev") for cell in cells]
        dev = DevScore(first.scorer, first.rules, sheets) if sheets[0].items else None
        entries: list[History] = []
        with first.task("learning", self.optimiser.steps + 1) as advance:

            def watch(step: Step, scores: np.ndarray) -> None:
                advance(1)
                log.note(step)
                if self.keeps_history:
                    entries.append(self._entries(first, step, scores))

            chosen = self.learn(first, starts, [cell.sheet("train") for cell in cells], dev, watch)
        whole = History(*map(np.concatenate, zip(*entries, strict=True))) if entries else None
        stops = log.of(np.arange(len(vectors)) * len(self.rates) + chosen.rate, chosen.step)
        for number, cell in enumerate(cells):
            own = slice(number * seeds, (number + 1) * seeds)
            words = Words.from_stack(cell.names, numbers, chosen.vectors[own])
            history = whole and History(*(v[whole.start // seeds == number] for v in whole))
            yield TrainedWords(
                **vars(words),
                rate=np.array(self.rates)[chosen.rate[own]],
                step=chosen.step[own],
                stops=Stops(stops.step[own], stops.reason[own]),
                history=history and history._replace(start=history.start % seeds),
            )

    def _entries(self, cell: "Cell", step: Step, scores: np.ndarray) -> History:
        start, rate = np.divmod(step.runs.cpu().numpy(), len(self.rates))
        places = np.full((*step.vectors.shape[:3], 2), np.nan)
        for side, space in enumerate(cell.whole.spaces.values()):
            places[:, :, side] = space.coordinates(step.vectors[:, :, side].cpu().numpy())
        number, loss = np.full(len(start), step.number), step.loss.cpu().numpy()
        assert step.words is not None
        by_word = step.words.loss.cpu().numpy()
        by_word = np.where(np.isfinite(by_word), by_word, np.nan)
        return History(start, np.array(self.rates)[rate], number, loss, by_word, scores, places)

    def learn(
        self,
        cell: "Cell",
        starts: Starts,
        lessons: Sequence[Sheet],
        dev: DevScore | None,
        watch: Watch | None = None,
    ) -> Chosen:
        """Train each start at every rate on its own lesson, and choose among the results."""
        count = len(self.rates)
        runs = Starts(*(np.repeat(column, count, 0) for column in starts))  # type: ignore
        owners = cell.scorer.tensor(runs.lessons, torch.long)
        score = dev and (lambda vectors, some: dev(vectors, owners[some]))
        steps = self.descend(cell, runs, np.tile(self.rates, len(starts.vectors)), lessons)
        return choose(steps, count, score, self.dev_every, watch)

    def descend(
        self, cell: "Cell", runs: Starts, rates: np.ndarray, lessons: Sequence[Sheet]
    ) -> Iterator[Step]:
        scorer, spread = cell.scorer, cell.model.vocabulary.spread
        owners = scorer.tensor(runs.lessons, torch.long)
        rules = replace(cell.rules, loss=self.loss)
        raise_fatal(rules.problems_with(cell.model.causal))
        if self.loss == "authors":
            objective = objectives.random_masking(scorer, rules, lessons, owners, runs.seeds)
        else:
            objective = objectives.cross_entropy(scorer, rules, lessons, owners)
        unit = np.sqrt((spread**2).mean(-1)) if self.in_spreads else np.ones(len(spread))
        guard = Guard(cell.ordinary, *self.limits, self.budget) if self.limits else None
        start, by_side = scorer.tensor(runs.vectors), scorer.tensor(rates[:, None] * unit)
        return descend(start, by_side, objective, self.optimiser, guard)
