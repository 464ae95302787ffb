"""Carrying out a plan into a results folder."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wuglab.contract.analysis import Analysis
from wuglab.contract.sample import Sample
from wuglab.contract.score_rows import ScoreRows
from wuglab.experiment.cohort import Cohort
from wuglab.experiment.plan import ContrastPlan, Plan
from wuglab.experiment.scores import scores_of
from wuglab.experiment.table_register import Frames, TableRegister
from wuglab.progress import Progress
from wuglab.results import checkpoints
from wuglab.results.checkpoints import SCORES, VECTORS, Checkpoint
from wuglab.results.manifest import Manifest
from wuglab.scoring.intrusion import ordinary_queries
from wuglab.scoring.testing import slot_queries
from wuglab.seeding import digest


class Shard(NamedTuple):
    """One of `total` jobs that share out a run's chunks of learners."""

    number: int
    total: int


class Execution:
    def __init__(self, plan: Plan, folder: Path, manifest: Manifest, progress: Progress) -> None:
        self._manifest, known = manifest, manifest["fingerprints"]
        self._made_by = digest(known) if all(known.values()) else uuid.uuid4().hex
        self._plan, self._folder, self._progress = plan, folder, progress
        # A bar for each contrast is of use only where a contrast is slow, and comes in one piece.
        watched = progress if plan.is_slow and not plan.settings.learners else Progress(quiet=True)
        self._setup = replace(plan.setup, progress=watched)
        usual = (p for p in plan.resolution.built_in.values() if isinstance(p, Analysis))
        self._tables = TableRegister([*usual, *plan.added_analyses])

    def _chunks(self, number: int) -> list[Checkpoint]:
        names = (f"{number}-{chunk}" for chunk in range(self._plan.contrasts[number].chunks))
        return [Checkpoint.of(self._folder, name, self._made_by) for name in names]

    def _pooled(self, number: int) -> Checkpoint:
        return Checkpoint.of(self._folder, str(number), self._made_by)

    def compute(self, shard: Shard | None = None) -> None:
        """All that is not yet on disk and whole. A shard does only its chunks."""
        plan, say = self._plan, self._progress.say
        numbers = range(len(plan.contrasts))
        chunks = [(n, k, parts) for n in numbers for k, parts in enumerate(self._chunks(n))]
        chunks = chunks[shard.number :: shard.total] if shard else chunks
        left = [chunk for chunk in chunks if not chunk[2].is_whole()]
        if len(left) < len(chunks):
            unit = "chunks of learners" if plan.settings.learners else "contrasts"
            say(f"Resuming: {len(left)} of {len(chunks)} {unit} are left")
        if left and not plan.settings.learners:
            self._read_slots((part.cohort(self._setup) for part in plan.contrasts), self._progress)
        # Small numpy and torch calls alternate, whose idle threads would spin against each other.
        with threadpool_limits(1, "blas"):
            for number, part in enumerate(plan.contrasts):
                parts = [(k, checkpoint) for n, k, checkpoint in left if n == number]
                if parts:
                    say(f"Contrast {number + 1} of {len(numbers)}: {part.contrast.name}")
                    self._compute_chunks(part, parts)
                if not shard and (parts or not self._pooled(number).is_whole()):
                    self._pool(number, part)

    def _read_slots(self, cohorts: Iterable[Cohort], progress: Progress) -> None:
        scorer, queries = self._setup.scorer, []
        if self._plan.study.has_exposures:
            queries += ordinary_queries(scorer.model, self._setup.text.sentences)
        for place, cell in (pair for cohort in cohorts for pair in enumerate(cohort.cells)):
            for stimuli in map(cell.stimuli, ("train", "dev", "test")):
                # The rows that learners share are taken from the first alone.
                rows = [item for item in stimuli.items if item.learner or not place]
                queries += slot_queries(scorer, cell.rules, stimuli._replace(items=rows))
        scorer.prepare(queries, progress)

    def _compute_chunks(self, part: ContrastPlan, chunks: list[tuple[int, Checkpoint]]) -> None:
        learners = len(part.contrast.learners)
        with self._progress.task(f"{learners:,} learners", len(chunks) * bool(learners)) as advance:
            for chunk, checkpoint in chunks:
                cohort = part.cohort(self._setup, chunk)
                if learners:
                    self._read_slots([cohort], Progress(quiet=True))
                arrays = {SCORES: scores_of(cohort), VECTORS: dict(_vectors(cohort))}
                frames: Frames = {}
                for analysis in part.analyses:
                    frames |= self._tables_of(analysis, cohort)
                self._plan.model.require_unchanged()
                checkpoint.save(
                    frames, self._tables.columns, self._labels(part), arrays, self._tables.owners
                )
                cohort.release()
                advance(1)

    def _pool(self, number: int, part: ContrastPlan) -> None:
        plan, chunks = self._plan, [chunk.place / SCORES for chunk in self._chunks(number)]
        rows = ScoreRows(part.contrast, self._setup.columns)
        sample = Sample(rows, self._setup, part.conditions, chunks, len(plan.contrasts))
        frames: Frames = {}
        for analysis in part.analyses:
            frames |= self._tables.stored(analysis, analysis.pooled(sample))
            frames |= self._tables.claims(analysis, sample)
        self._pooled(number).save(
            frames, self._tables.columns, self._labels(part), {}, self._tables.owners
        )

    def _tables_of(self, analysis: Analysis, cohort: Cohort) -> Frames:
        tables: dict[str, list[pd.DataFrame]] = {}
        with cohort.running(analysis):
            for cell in cohort.cells:
                given = self._tables.stored(analysis, analysis.tables(cell), bool(cell.learner))
                for name, frames in given.items():
                    named = (f.assign(learner=cell.learner) if cell.learner else f for f in frames)
                    tables.setdefault(name, []).extend(named)
        return {name: [pd.concat(frames)] for name, frames in tables.items()}

    def _labels(self, part: ContrastPlan) -> dict[str, str]:
        settings = self._plan.settings
        revision = settings.revision or ""
        return {"model": settings.label, "contrast": part.contrast.name, "revision": revision}

    def join(self) -> Manifest:
        """Write the tables and vectors, and give the manifest that describes them."""
        numbers = range(len(self._plan.contrasts))
        parts = [part for n in numbers for part in (*self._chunks(n), self._pooled(n))]
        columns, families = self._tables.columns, self._tables.families
        tables = checkpoints.join_tables(self._folder, parts, columns, families)
        vectors = checkpoints.join_vectors(self._folder, parts, self._plan.settings.first_seed)
        return {**self._manifest, "tables": tables, "files": {VECTORS: vectors}}


def _vectors(cohort: Cohort) -> Iterator[tuple[str, np.ndarray]]:
    for cell in cohort.cells:
        prefix = "/".join(filter(None, [cell.contrast.name, cell.learner]))
        for condition in cohort.conditions:
            for word, vectors in cell.words(condition).vectors.items():
                yield f"{prefix}/{condition}/{word}", vectors.astype(np.float32)
