"""`run`, `check` and `download`: a study on one model, from its files to its results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wuglab import files
from wuglab.errors import NOWHERE, InputError, Problem, any_fatal, describe, raise_fatal
from wuglab.progress import Progress
from wuglab.seeding import digest
from wuglab.study.design import Study
from wuglab.study.loading import DEFAULT_STUDY, Source, load_study
from wuglab.study.versions import model_versions

# The rest is imported once the study has been read, since torch takes seconds to load.
if TYPE_CHECKING:
    from wuglab.experiment.plan import Plan
    from wuglab.results.stored import Results


@dataclass(frozen=True)
class Checked:
    """What would run, and every problem found."""

    plan: str
    problems: tuple[Problem, ...]

    @property
    def ok(self) -> bool:
        return not any_fatal(self.problems)

    def __str__(self) -> str:
        notes = describe(problem for problem in self.problems if not problem.fatal)
        faults = describe(problem for problem in self.problems if problem.fatal)
        lines = [*(f"Note: {line}" for line in notes), *(f"Error: {line}" for line in faults)]
        errors = len(faults)
        verdict = f"{errors} to correct before it can run." if errors else "Ready to run."
        return "\n".join(filter(None, [self.plan, *lines, verdict]))


def run(
    study: Source = DEFAULT_STUDY,
    *,
    model: Any = None,
    tokenizer: Any = None,
    output: Source | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> "Results":
    """Run a study, or resume it, and return its results.

    `model` is a name, a folder or a loaded model, which is left unchanged. Any setting can be
    given by name, and overrides the study's. With no `output`, each distinct run gets its own
    folder under `results/`.
    """
    read, loaded, tokenizer = _read(study, model, tokenizer, settings)
    raise_fatal(read.problems)
    from wuglab.results.folder import stored_manifest

    if output is not None:
        stored_manifest(Path(output).expanduser())
    progress = Progress(quiet)
    progress.say(f"Loading {read.settings.model}")
    plan = _plan(read, loaded, tokenizer, trust_remote_code)
    raise_fatal(plan.problems)
    progress.say(_describe(plan))
    for line in describe(plan.problems):
        progress.say(f"Note: {line}")
    return _execute(plan, output, progress)


def check(
    study: Source = DEFAULT_STUDY,
    *,
    model: Any = None,
    tokenizer: Any = None,
    trust_remote_code: bool = False,
    **settings: Any,
) -> Checked:
    """Make the checks that `run` makes, without training."""
    read, loaded, tokenizer = _read(study, model, tokenizer, settings)
    try:
        plan = _plan(read, loaded, tokenizer, trust_remote_code)
    except InputError as error:
        return Checked("", (*read.problems, Problem(NOWHERE, str(error))))
    return Checked(_describe(plan), plan.problems)


def download(
    study: Source = DEFAULT_STUDY,
    *,
    models: Sequence[str] = (),
    revisions: Sequence[str] = (),
    trust_remote_code: bool = False,
) -> list[str]:
    """Fetch a study's data and models into the caches, for use offline. Gives their names."""
    from wuglab.models.loading import load_stock

    settings = load_study(study, {}).settings
    wanted = model_versions(settings, models, revisions)
    for version in wanted:
        # Loading fetches just the files that a run will ask for, and proves that they suffice.
        load_stock(settings.model_copy(update=version._asdict()), trust_remote_code)
    return [str(version) for version in wanted]


def _read(
    study: Source, model: Any, tokenizer: Any, settings: dict[str, Any]
) -> tuple[Study, Any, Any]:
    """The study, and the model and tokenizer if the caller has loaded them."""
    if "contrast" in settings:
        settings["contrasts"] = settings.pop("contrast")
    if model is None or isinstance(model, str | os.PathLike):
        return load_study(study, {"model": model, **settings}), None, tokenizer
    if isinstance(model, tuple):
        model, tokenizer = model
    name = getattr(model, "name_or_path", "") or type(model).__name__
    return load_study(study, {"model": name, **settings}), model, tokenizer


def _plan(study: Study, loaded: Any, tokenizer: Any, trust_remote_code: bool) -> "Plan":
    from wuglab.experiment.plan import make_plan
    from wuglab.models.loading import load_model

    return make_plan(study, load_model(study.settings, loaded, tokenizer, trust_remote_code))


def _describe(plan: "Plan") -> str:
    from wuglab.experiment.cost import estimate

    timed = plan.path == "full" and not any_fatal(plan.problems)
    return f"{plan.describe()}\n{estimate(plan)}" if timed else plan.describe()


def _execute(plan: "Plan", output: Source | None, progress: Progress) -> "Results":
    from wuglab.experiment.contrast import run_contrast
    from wuglab.experiment.record import manifest_for
    from wuglab.learning.engine import Engine
    from wuglab.models.slots import SlotStates
    from wuglab.report.publish import publish
    from wuglab.results.folder import Parts, claimed
    from wuglab.results.manifest import write_manifest
    from wuglab.results.stored import Results
    from wuglab.results.tables import extra_names

    model, settings, manifest = plan.model, plan.settings, manifest_for(plan)
    name = f"{plan.study.name}-{Path(model.name).name}-{digest(manifest['identity'])[:8]}"
    folder = Path("results", files.slug(name)) if output is None else Path(output).expanduser()
    parts = Parts(folder, len(plan.jobs))
    with claimed(folder, manifest) as stored:
        if stored["complete"]:
            progress.say(f"{folder} already holds this run, finished")
        else:
            todo = [(n, job) for n, job in enumerate(plan.jobs) if not parts.has(n)]
            if len(todo) < len(plan.jobs):
                progress.say(f"Resuming: {len(todo)} of {len(plan.jobs)} contrasts are left")
            queries = (query for job in plan.jobs for query in job.slot_queries())
            engine = Engine(
                model, settings, SlotStates(model, queries, settings.batch_size, progress)
            )
            extra = extra_names(column for item in plan.study.items for column in item.extra)
            for number, job in todo:
                progress.say(f"Contrast {number + 1} of {len(plan.jobs)}: {job.contrast.name}")
                tables, vectors = run_contrast(engine, job, extra, progress)
                labels = {
                    "model": model.name,
                    "revision": settings.revision or "",
                    "contrast": job.contrast.name,
                }
                parts.save(
                    number, {n: table.assign(**labels) for n, table in tables.items()}, vectors
                )
            parts.join()
            progress.say("Writing the report")
            publish(Results(folder, manifest))
            stored = write_manifest(folder, manifest, complete=True)
        parts.discard()
    return Results(folder, stored)
