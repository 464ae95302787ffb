"""All the work for one contrast: learn, derive the conditions, test, analyse."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wuglab.analysis import accuracy, conditions, other_regions
from wuglab.analysis.movement import movement_summary, movement_table
from wuglab.analysis.other_exposures import Retrainer
from wuglab.analysis.paths import Recorder, neighbour_table
from wuglab.analysis.space import PLANE, Space, fit_space
from wuglab.experiment.plan import Job
from wuglab.learning.engine import Engine
from wuglab.learning.initial import initial_vectors
from wuglab.learning.judging import Outcome
from wuglab.learning.objectives import objective_for
from wuglab.learning.training import learn, learn_swapped
from wuglab.learning.trials import Trials
from wuglab.progress import Progress
from wuglab.seeding import named_rng
from wuglab.statistics import Resampler

Tables = dict[str, pd.DataFrame]


def run_contrast(
    engine: Engine, job: Job, extra: Mapping[str, str], progress: Progress
) -> tuple[Tables, dict[str, np.ndarray]]:
    """The tables, and the tested vectors under their names in the results."""
    if engine.settings.in_context or not all(
        map(job.prompts.on_slot_path, ("train", "dev", "test"))
    ):
        return _ContrastRun(engine, job, progress).run(extra)
    # The slot path is over before a bar could be read. It alternates small numpy and torch
    # calls, whose idle threads would spin against each other.
    with threadpool_limits(1, "blas"):
        return _ContrastRun(engine, job, Progress(quiet=True)).run(extra)


class _ContrastRun:
    def __init__(self, engine: Engine, job: Job, progress: Progress) -> None:
        self._engine, self._job, self._settings = engine, job, engine.settings
        self._contrast, self._vocabulary = job.contrast, engine.model.vocabulary
        self._seeds = self._settings.seed_numbers
        self._progress = progress
        self._test = Trials(engine, job.prompts, "test")
        self._dev = Trials(engine, job.prompts, "dev") if job.prompts.items("dev") else None
        self._known = job.exemplars
        self._spaces: dict[str, Space] = {}
        if self._known:
            points = self._vocabulary.vectors(self._known.tokens.tolist())
            dims = None if self._settings.robustness else max(PLANE, self._settings.region_dims)
            for n, side in enumerate(self._vocabulary.sides):
                self._spaces[side] = fit_space(points[:, n], self._known.labels, dims)

    def run(self, extra: Mapping[str, str]) -> tuple[Tables, dict[str, np.ndarray]]:
        settings, test = self._settings, self._test
        vectors, trajectories = self._learn()
        self._derive(vectors)
        vectors = {name: vectors[name] for name in self._job.conditions}
        outcomes = self._score(vectors)
        rng = named_rng("bootstrap", self._contrast.name)
        resampler = Resampler(test.strata, settings.confidence, settings.resamples, rng)
        start, trained = vectors["untrained"], vectors["trained"]
        tables = {
            "summary": accuracy.summary_table(outcomes, resampler, test.chance),
            "comparisons": accuracy.comparison_table(outcomes, resampler, test.chance),
            "trajectories": trajectories,
            **self._plane_tables(start, trained),
            **(self._robustness(resampler) if settings.robustness else {}),
        }
        tables["items"], tables["item_summary"] = accuracy.item_tables(
            outcomes, test.items, self._seeds, extra
        )
        if not settings.paper_only:
            words = self._contrast.words
            tables["neighbours"] = neighbour_table(
                self._vocabulary, words, start, trained, self._seeds
            )
        return tables, {
            f"{self._contrast.name}/{name}/{word}{'/output' * side}": own[:, n, side].copy()
            for name, own in vectors.items()
            for n, word in enumerate(self._contrast.words)
            for side in range(own.shape[2])
        }

    def _learn(self) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
        settings, contrast, dev = self._settings, self._contrast, self._dev
        start = initial_vectors(self._engine.model, contrast, settings, self._seeds)
        objective = objective_for(self._engine, self._job.prompts)
        recorder = Recorder(list(self._spaces.values()))
        with self._progress.task(f"{contrast.name}: learning", settings.steps + 1) as advance:

            def watch(vectors: np.ndarray, loss: np.ndarray, accuracy: np.ndarray) -> None:
                recorder(vectors, loss, accuracy)
                advance(1)

            select = (lambda vectors: dev(vectors).correct @ dev.weights) if dev else None
            learned = learn(start, objective, select, settings, watch)
        vectors = {"untrained": start, "in-context": start, "trained": learned.vectors}
        if "swapped" in self._job.conditions:
            vectors["swapped"] = learn_swapped(
                start, learned, len(contrast.categories), objective, settings
            )
        return vectors, recorder.table(contrast, self._vocabulary.sides, learned, settings)

    def _derive(self, vectors: dict[str, np.ndarray]) -> None:
        """Add the conditions that come from the plane. Words with no category stay as trained."""
        seeds, dims = self._seeds, self._settings.region_dims
        for n, (side, space) in enumerate(self._spaces.items()):
            name, own = (self._contrast.name, side), np.s_[:, : len(self._contrast.categories), n]
            found = {"region": conditions.region(space, name, seeds, dims)}
            if self._settings.controls:
                found |= conditions.controls(space, name, seeds, dims)
                found |= conditions.interventions(
                    space, name, seeds, vectors["untrained"][own], vectors["trained"][own]
                )
            for condition, values in found.items():
                vectors.setdefault(condition, vectors["trained"].copy())[own] = values

    def _score(self, vectors: dict[str, np.ndarray]) -> dict[str, Outcome]:
        """All conditions in one call, so that the full path computes each prefix once."""
        groups = [(self._test, [name for name in vectors if name != "in-context"])]
        if "in-context" in vectors:
            groups.append(
                (Trials(self._engine, self._job.prompts, "test", in_context=True), ["in-context"])
            )
        outcomes: dict[str, Outcome] = {}
        work = sum(trials.work for trials, _ in groups)
        with self._progress.task(f"{self._contrast.name}: testing", work) as advance:
            for trials, names in groups:
                found = trials(np.stack([vectors[name] for name in names]), advance)
                outcomes |= {
                    name: Outcome(found.margin[n], found.correct[n]) for n, name in enumerate(names)
                }
        return {name: outcomes[name] for name in vectors}

    def _plane_tables(self, start: np.ndarray, trained: np.ndarray) -> Tables:
        if not (known := self._known):
            return {}
        categories, moved, placed = self._contrast.categories, [], []
        for n, (side, space) in enumerate(self._spaces.items()):
            own = np.s_[:, : len(categories), n]
            moved.append(
                movement_table(space, start[own], trained[own], categories, self._settings).assign(
                    side=side
                )
            )
            table = pd.DataFrame(space.coordinates(space.points), columns=["pc1", "pc2"])
            placed.append(
                table.assign(
                    category=[categories[c] for c in known.labels], word=known.words, side=side
                )
            )
        movement = pd.concat(moved)
        summary = movement_summary(movement, start.shape[-1], self._settings.confidence)
        return {"movement": movement, "movement_summary": summary, "exemplars": pd.concat(placed)}

    def _robustness(self, resampler: Resampler) -> Tables:
        retrainer = Retrainer(self._engine, self._job.prompts, self._dev, self._test)
        tables = {
            "robustness_exposures": retrainer.by_sentence(),
            "robustness_counts": retrainer.by_count(resampler),
        }
        if pool := self._job.pool:
            side = self._vocabulary.sides[-1]
            name = (self._contrast.name, side)

            def correct(vectors: np.ndarray) -> np.ndarray:
                return self._test(vectors).correct

            tables["robustness_exemplars"] = other_regions.by_exemplars(
                pool, self._vocabulary.vectors, name, correct, resampler, self._settings
            )
            tables["robustness_dimensions"] = other_regions.by_dimensions(
                self._spaces[side], name, self._seeds, correct, resampler
            )
        return tables
