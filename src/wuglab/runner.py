"""`run`, `check` and `download`: a study on one model, from its files to its results."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wuglab import files
from wuglab.errors import NOWHERE, InputError, Problem, any_fatal, describe, raise_fatal
from wuglab.models.spec import ModelSpec
from wuglab.progress import Progress
from wuglab.results.folder import stored_manifest
from wuglab.results.stored import Results, load
from wuglab.seeding import digest
from wuglab.study.design import Study
from wuglab.study.loading import DEFAULT_STUDY, Source, load_study
from wuglab.study.versions import model_versions

# The rest is imported once the study has been read, since torch takes seconds to load.
if TYPE_CHECKING:
    from wuglab.experiment.plan import Plan
    from wuglab.lab import Lab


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
        verdict = f"{len(faults)} to correct before it can run." if faults else "Ready to run."
        return "\n".join(filter(None, [self.plan, *lines, verdict]))


@dataclass(frozen=True)
class Request:
    """What a call asks for. In a sweep, a `shard` (its number, of how many) does only some of the
    learners."""

    study: Source
    settings: Mapping[str, Any]
    model: Any = None
    tokenizer: Any = None
    conditions: Any = ()
    analyses: Any = ()
    trust_remote_code: bool = False
    in_sweep: bool = False
    shard: tuple[int, int] | None = None

    @property
    def holds_model(self) -> bool:
        return self.model is not None and not isinstance(self.model, str | os.PathLike)

    def read(self) -> Study:
        if not self.holds_model:
            return load_study(self.study, {**self.settings, "model": self.model})
        from wuglab.lab import Lab, model_name

        if not isinstance(self.model, Lab):
            return load_study(self.study, {**self.settings, "model": model_name(self.model)})
        if self.tokenizer is not None:
            raise InputError("tokenizer would have no effect: a Lab has its own. Give it to Lab().")
        return load_study(self.study, self.model.settings(self.settings))

    def lab(self, study: Study) -> "Lab":
        from wuglab.lab import Lab

        if isinstance(self.model, Lab):
            return self.model
        options = {key: getattr(study.settings, key) for key in ("revision", "device", "dtype")}
        if self.holds_model and "revision" not in study.overridden:
            options["revision"] = None
        model = self.model if self.holds_model else study.settings.model
        return Lab(model, self.tokenizer, trust_remote_code=self.trust_remote_code, **options)

    def plan(self, study: Study, lab: "Lab") -> "Plan":
        from wuglab.experiment.extras import extras_of
        from wuglab.experiment.plan import make_plan
        from wuglab.scoring.slot_path import SlotStates

        extras = extras_of(self.conditions, self.analyses, self.in_sweep)
        model = lab.model
        return make_plan(study, model, SlotStates(model, on_disk=True), extras)


def run(
    study: Source = DEFAULT_STUDY,
    *,
    model: Any = None,
    tokenizer: Any = None,
    conditions: Any = (),
    analyses: Any = (),
    output: str | os.PathLike[str] | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Run a study, or resume it, and return its results.

    `study` may be a DataFrame. `model` is a name, a folder, a `Lab` or a loaded model, which is
    left unchanged. `conditions` and `analyses` add the user's own. Any setting can be given by
    name, and overrides the study's. With no `output`, each distinct run gets its own folder under
    `results/`.
    """
    request = Request(study, settings, model, tokenizer, conditions, analyses, trust_remote_code)
    return carry_out(request, output, Progress(quiet))


def carry_out(
    request: Request, output: str | os.PathLike[str] | None, progress: Progress
) -> Results:
    study = request.read()
    raise_fatal(study.problems)
    if output is not None:
        stored_manifest(files.user_path(output))
    progress.say(f"Loading {study.settings.model}")
    lab = request.lab(study)

    from wuglab.experiment.outline import outline
    from wuglab.experiment.record import manifest_for
    from wuglab.filling import Filling
    from wuglab.models import whereabouts
    from wuglab.models.devices import exact_arithmetic

    with exact_arithmetic():
        plan = request.plan(study, lab)
        raise_fatal(plan.problems)
        if not progress.quiet:
            progress.say(
                "\n".join([outline(plan), *(f"Note: {n}" for n in describe(plan.problems))])
            )
        manifest = manifest_for(plan)
        if local := lab.spec.folder:
            whereabouts.remember(manifest["model"]["weights_hash"], local)
        key = digest([manifest["identity"], manifest["fingerprints"]])[:8]
        name = f"{study.name}-{Path(plan.settings.label).name}-{key}"
        folder = Path("results", files.slug(name)) if output is None else files.user_path(output)
        filling = Filling(plan, manifest, progress)
        found, manifest = filling.fill(folder, request.shard, wait=request.in_sweep)
    if not found.samefile(folder) and output is not None:
        stored, ours = load(folder).manifest.get("fingerprints", {}), manifest["fingerprints"]
        doubtful = [name for name, own in ours.items() if not own or own != stored.get(name)]
        raise InputError(
            f"{folder} holds other results, and they are kept. The numbers differ, so the "
            f"{' or the '.join(doubtful or ['model'])} has changed, or is random. The new results "
            f"are in {found}."
        )
    return Results(found, manifest, plan.extras.analyses, lab if request.holds_model else None)


def check(
    study: Source = DEFAULT_STUDY,
    *,
    model: Any = None,
    tokenizer: Any = None,
    conditions: Any = (),
    analyses: Any = (),
    trust_remote_code: bool = False,
    **settings: Any,
) -> Checked:
    """Make the checks that `run` makes, without training."""
    request = Request(study, settings, model, tokenizer, conditions, analyses, trust_remote_code)
    read = request.read()

    from wuglab.experiment.outline import outline
    from wuglab.models.devices import exact_arithmetic

    try:
        lab = request.lab(read)
        with exact_arithmetic():
            plan = request.plan(read, lab)
            return Checked(outline(plan), plan.problems)
    except InputError as error:
        return Checked("", (*read.problems, Problem(NOWHERE, str(error))))


def download(
    study: Source = DEFAULT_STUDY,
    *,
    models: Sequence[str] = (),
    revisions: Sequence[str] = (),
    trust_remote_code: bool = False,
) -> list[str]:
    """Fetch a study's data and models into the caches, for use offline. Gives their names.

    No model is built, so a login node with little memory will do.
    """
    from wuglab.models import hub, stock

    wanted = model_versions(load_study(study, {}).settings, models, revisions)
    for version in wanted:
        spec = ModelSpec(version.model, version.revision, trust_remote_code=trust_remote_code)
        stock.load_config(spec)
        stock.load_tokenizer(spec)
        with stock.quiet(), stock.explained(spec):
            hub.fetch(spec)
    return [str(version) for version in wanted]
