"""`run`, `check` and `download`: a study on one model, from its files to its results."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wuglab import files
from wuglab.api.given_model import GivenModel
from wuglab.api.receipts import Receipt
from wuglab.api.results import Results, load
from wuglab.errors import NOWHERE, InputError, Problem, any_fatal, describe, raise_fatal
from wuglab.models import known_folders
from wuglab.models.spec import ModelSpec
from wuglab.progress import Progress
from wuglab.report import helpers
from wuglab.results.folder import stored_manifest
from wuglab.seeding import digest
from wuglab.study.design import Study
from wuglab.study.loading import DEFAULT_STUDY, Source, load_study
from wuglab.study.versions import model_versions

# The rest is imported once the study has been read, since torch takes seconds to load.
if TYPE_CHECKING:
    from wuglab.api.lab import Lab
    from wuglab.experiment.plan import Plan

_RESULTS = Path("results")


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
    model: GivenModel = GivenModel()
    conditions: Any = ()
    analyses: Any = ()
    trust_remote_code: bool = False
    in_sweep: bool = False
    shard: tuple[int, int] | None = None

    def read(self) -> Study:
        if self.model.lab:
            return load_study(self.study, self.model.lab.settings(self.settings))
        return load_study(self.study, {**self.settings, "model": self.model.name})

    def lab(self, study: Study) -> "Lab":
        from wuglab.api.lab import Lab

        options = {key: getattr(study.settings, key) for key in ("revision", "device", "dtype")}
        if self.model.loaded is not None and "revision" not in study.overridden:
            options["revision"] = None
        model = replace(self.model, name=study.settings.model)
        return model.lab or Lab(model, trust_remote_code=self.trust_remote_code, **options)

    def receipt(self, study: Study) -> Receipt | None:
        """None where the run has a part that only the loaded model can vouch for."""
        given, settings = self.model, study.settings
        in_memory = any(part is not None for part in (given.lab, given.loaded, given.tokenizer))
        has_pieces = any(own not in ((), [], None) for own in (self.conditions, self.analyses))
        if in_memory or has_pieces or self.trust_remote_code or self.shard:
            return None
        return Receipt(study, ModelSpec(settings.model, settings.revision), self.in_sweep)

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

    Args:
        study: A table's path, a `study.yaml` or its folder, a built-in name, or a DataFrame.
        model: A name, a folder, a `Lab` or a loaded model, which is left unchanged. Default: the
            study's.
        tokenizer: For a loaded model whose own cannot be found.
        conditions: More ways to get the words, such as `wuglab.Trained(name="hard", rates=[0.01])`,
            a `Condition` of your own, or a dict of vectors.
        analyses: More tables and sections, each an `Analysis`.
        output: The results folder. Default: one under `results/` for each distinct run.
        trust_remote_code: Let the model run code of its own.
        quiet: Show no progress.
        **settings: Any in docs/reference.md, such as `seeds=5`. They override the study's.
    """
    request = Request(
        study, settings, GivenModel.of(model, tokenizer), conditions, analyses, trust_remote_code
    )
    return carry_out(request, output, Progress(quiet))


def carry_out(
    request: Request, output: str | os.PathLike[str] | None, progress: Progress
) -> Results:
    study = request.read()
    raise_fatal(study.problems)
    if output is not None:
        stored_manifest(files.user_path(output))
    places = _RESULTS.glob("*") if output is None else [files.user_path(output)]
    receipt = request.receipt(study)
    if receipt and (finished := receipt.finished(places, named_by_us=output is None)):
        said = f"{finished.path} already holds this run, finished"
        progress.say("\nNote: ".join([said, *finished.manifest["notes"]]))
        known_folders.remember(finished.manifest["model"]["weights_hash"], receipt.spec.folder)
        return finished
    progress.say(f"Loading {study.settings.model}")

    from wuglab.api.filling import Filling
    from wuglab.experiment.outline import outline
    from wuglab.experiment.record import manifest_for
    from wuglab.models.devices import exact_arithmetic

    helpers.start()
    lab = request.lab(study)
    with exact_arithmetic():
        plan = request.plan(study, lab)
        raise_fatal(plan.problems)
        if not progress.quiet:
            progress.say("\nNote: ".join([outline(plan), *describe(plan.problems)]))
        manifest = manifest_for(plan)
        known_folders.remember(manifest["model"]["weights_hash"], lab.spec.folder)
        key = digest([manifest["identity"], manifest["fingerprints"]])[:8]
        name = files.slug(f"{study.name}-{Path(plan.settings.label).name}-{key}")
        folder = _RESULTS / name if output is None else files.user_path(output)
        leave_receipt = partial(receipt.leave, name=name) if receipt else None
        filling = Filling(plan, manifest, progress, leave_receipt)
        holder, manifest = filling.fill(folder, request.shard, wait=request.in_sweep)
    if not holder.samefile(folder) and output is not None:
        stored, ours = load(folder).manifest.get("fingerprints", {}), manifest["fingerprints"]
        doubtful = [name for name, value in ours.items() if not value or value != stored.get(name)]
        raise InputError(
            f"{folder} holds other results, and they are kept. The numbers differ, so the "
            f"{' or the '.join(doubtful or ['model'])} has changed, or is random. The new results "
            f"are in {holder}."
        )
    results = Results(holder, manifest)
    results.own_analyses = plan.added_analyses
    results.lab = lab if request.model.lab or request.model.loaded is not None else None
    return results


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
    """Make the checks that `run` makes, without training. Print what it gives, or read its `ok`.

    Args:
        study, model, tokenizer, conditions, analyses, trust_remote_code, **settings: As for `run`.
    """
    request = Request(
        study, settings, GivenModel.of(model, tokenizer), conditions, analyses, trust_remote_code
    )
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

    Args:
        study: As for `run`.
        models: Names on the hub, each perhaps as `NAME@REVISION`. Default: the study's.
        revisions: Each is fetched of each model.
        trust_remote_code: Let a model run code of its own.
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
