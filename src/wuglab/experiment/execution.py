"""Carrying out a plan into a results folder."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wuglab import analyses, files
from wuglab.analyses.base import Analysis
from wuglab.errors import InputError
from wuglab.experiment.cohort import Cohort
from wuglab.experiment.own_tables import declared_columns, named_tables
from wuglab.experiment.plan import ContrastPlan, Plan
from wuglab.experiment.sample import Sample
from wuglab.experiment.score_rows import ScoreRows
from wuglab.experiment.scores import scores_of
from wuglab.progress import Progress
from wuglab.results import checkpoints
from wuglab.results.checkpoints import SCORES, VECTORS, Checkpoint
from wuglab.results.manifest import Manifest
from wuglab.scoring.intrusion import ordinary_queries
from wuglab.scoring.testing import slot_queries
from wuglab.seeding import digest

Frames = dict[str, Iterable[pd.DataFrame]]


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
        slow = plan.path == "full" or plan.settings.in_context
        watched = progress if slow and not plan.settings.learners else Progress(quiet=True)
        self._setup = replace(plan.setup, progress=watched)
        everything = [*(kind() for kind in analyses.BUILT_IN), *plan.extras.analyses]
        self._declared = {n: c for own in everything for n, c in declared_columns(own).items()}
        self._families = {n: keys for own in everything for n, keys in own.families.items()}
        self._owners = {name: own.name for own in everything for name in own.columns}

    def _chunks(self, number: int) -> list[Checkpoint]:
        names = (f"{number}-{chunk}" for chunk in range(self._plan.contrasts[number].chunks))
        return [Checkpoint.of(self._folder, name, self._made_by) for name in names]

    def _pooled(self, number: int) -> Checkpoint:
        return Checkpoint.of(self._folder, str(number), self._made_by)

    def compute(self, shard: Shard | None = None) -> None:
        """All that is not yet on disk and whole. A shard does only its chunks."""
        plan, say = self._plan, self._progress.say
        numbers = range(len(plan.contrasts))
        chunks = [(n, k, own) for n in numbers for k, own in enumerate(self._chunks(n))]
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
                own = [(k, checkpoint) for n, k, checkpoint in left if n == number]
                if own:
                    say(f"Contrast {number + 1} of {len(numbers)}: {part.contrast.name}")
                    self._compute_chunks(part, own)
                if not shard and (own or not self._pooled(number).is_whole()):
                    self._pool(number, part)

    def _read_slots(self, cohorts: Iterable[Cohort], progress: Progress) -> None:
        scorer, queries = self._setup.scorer, []
        if self._plan.study.has_exposures:
            queries += ordinary_queries(scorer.model, self._setup.text.sentences)
        for place, cell in (pair for cohort in cohorts for pair in enumerate(cohort.cells)):
            for sheet in map(cell.sheet, ("train", "dev", "test")):
                # The rows that learners share are taken from the first alone.
                own = [item for item in sheet.items if item.learner or not place]
                queries += slot_queries(scorer, cell.rules, sheet._replace(items=own))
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
                    frames |= self._owned(analysis, _tables_of(analysis, cohort))
                self._plan.model.require_unchanged()
                checkpoint.save(frames, self._declared, self._labels(part), arrays, self._owners)
                cohort.release()
                advance(1)

    def _pool(self, number: int, part: ContrastPlan) -> None:
        plan, chunks = self._plan, [own.place / SCORES for own in self._chunks(number)]
        rows = ScoreRows(part.contrast, self._setup.columns)
        sample = Sample(rows, self._setup, part.conditions, chunks, len(plan.contrasts))
        frames: Frames = {}
        for analysis in part.analyses:
            found = named_tables(analysis, analysis.pooled(sample))
            frames |= self._owned(analysis, {name: _pieces(own) for name, own in found.items()})
        self._pooled(number).save(frames, self._declared, self._labels(part), {}, self._owners)

    def _owned(self, analysis: Analysis, frames: Frames) -> Frames:
        for name in frames:
            owner = self._owners.setdefault(name, analysis.name)
            if owner != analysis.name or files.slug(name) != name or name != name.lower():
                raise InputError(
                    f"the analysis '{analysis.name}' needs another name for its table '{name}': "
                    "one in lower case, fit for a file, that no other analysis has."
                )
        return frames

    def _labels(self, part: ContrastPlan) -> dict[str, str]:
        settings = self._plan.settings
        revision = settings.revision or ""
        return {"model": settings.label, "contrast": part.contrast.name, "revision": revision}

    def join(self) -> Manifest:
        """Write the tables and vectors, and give the manifest that describes them."""
        numbers = range(len(self._plan.contrasts))
        parts = [own for n in numbers for own in (*self._chunks(n), self._pooled(n))]
        tables = checkpoints.join_tables(self._folder, parts, self._declared, self._families)
        vectors = checkpoints.join_vectors(self._folder, parts, self._plan.settings.first_seed)
        return self._manifest | {"tables": tables, "files": {VECTORS: vectors}}


def _vectors(cohort: Cohort) -> Iterator[tuple[str, np.ndarray]]:
    for cell in cohort.cells:
        prefix = "/".join(filter(None, [cell.contrast.name, cell.learner]))
        for condition in cohort.conditions:
            for word, vectors in cell.words(condition).vectors.items():
                yield f"{prefix}/{condition}/{word}", vectors.astype(np.float32)


def _pieces(table: pd.DataFrame | Iterable[pd.DataFrame]) -> Iterable[pd.DataFrame]:
    return [table] if isinstance(table, pd.DataFrame) else table


def _tables_of(analysis: Analysis, cohort: Cohort) -> Frames:
    found: dict[str, list[pd.DataFrame]] = {}
    with cohort.running(analysis):
        for cell in cohort.cells:
            given = analysis.tables(cell)
            for name, table in named_tables(analysis, given, bool(cell.learner)).items():
                labelled = table.assign(learner=cell.learner) if cell.learner else table
                found.setdefault(name, []).append(labelled)
    return {name: [pd.concat(own)] for name, own in found.items()}
