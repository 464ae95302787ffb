"""`wuglab sweep`: find what is missing, run it, and join the results."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wuglab import files
from wuglab.analyses.hypotheses import Hypotheses
from wuglab.api.given_model import GivenModel
from wuglab.api.results import Results
from wuglab.api.runner import Request
from wuglab.errors import InputError, raise_fatal
from wuglab.models import checkpoint
from wuglab.models.spec import ModelSpec
from wuglab.progress import Progress
from wuglab.report.publish import publish, renew
from wuglab.results import tables
from wuglab.results.checkpoints import corrected
from wuglab.results.folder import claimed, set_aside
from wuglab.results.identity import identity_of, study_record
from wuglab.results.manifest import Description, Manifest
from wuglab.results.manifest_file import write_manifest
from wuglab.seeding import digest
from wuglab.study.design import Study
from wuglab.study.loading import DEFAULT_STUDY, Source, load_study
from wuglab.study.versions import model_versions
from wuglab.sweeps.between_models import model_tests
from wuglab.sweeps.local import run_locally
from wuglab.sweeps.members import Member, completed, equal_weights, members_of
from wuglab.sweeps.slurm import Cluster, memory_for, run_on_slurm
from wuglab.sweeps.task import Task


def sweep(
    study: Source = DEFAULT_STUDY,
    *,
    models: Sequence[str] = (),
    revisions: Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    cluster: Cluster | None = None,
    jobs: int | None = None,
    shards: int = 1,
    trust_remote_code: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Run a study on each model at each revision, and return the joined results.

    A failed model does not stop the rest: `Results.failed` has its error. Models from earlier
    calls stay in the folder.

    Args:
        study: As for `run`.
        models: Names or folders, each perhaps as `NAME@REVISION`. Default: the study's.
        revisions: Each is run for each model, such as the checkpoints `step1000` and `step2000`.
        output: The sweep's folder. Default: one under `results/`.
        cluster: Sends the jobs to SLURM.
        jobs: How many run at once. Default: 1, or all on SLURM.
        shards: Splits each model's learners over so many jobs.
        trust_remote_code: Let the models run code of their own.
        quiet: Show no progress.
        **settings: As for `run`. `conditions` is a dict, as in a study file.
    """
    for one, several in (("model", models), ("revision", revisions)):
        if settings.get(one) and several:
            raise InputError(f"{one} would have no effect beside {one}s. List it there.")
    read = load_study(study, settings)
    raise_fatal(read.problems)
    if shards < 1 or (shards > 1 and not read.settings.learners):
        raise InputError("shards splits the learners over jobs. It needs learners, and 1 or more.")
    device = cluster.device_for(read.settings.device) if cluster else read.settings.device
    versions = model_versions(read.settings, models, revisions)
    specs = [ModelSpec(name, revision, dtype=read.settings.dtype) for name, revision in versions]
    identity = identity_of(read, read.settings)
    del identity["model"], identity["revision"], identity["label"]
    name = files.slug(f"{read.name}-sweep-{digest([identity, versions])[:8]}")
    folder = Path("results", name) if output is None else files.user_path(output)
    manifest: Manifest = {
        "kind": "sweep",
        "study": study_record(read),
        "settings": read.settings.shareable() | {"model": None},
        "identity": identity,
        "runs": [],
    }
    progress = Progress(quiet)
    with claimed(folder, manifest) as stored:
        if stored["complete"]:
            set_aside(Results(folder, stored).damaged_files())
        write_manifest(folder, stored, complete=False)
        members = members_of(specs, stored["runs"], read.settings.label)
        missing = [member for member in members if not member.is_current(folder, stored["runs"])]
        progress.say(f"{len(missing)} of {len(members)} models to run. Logs: {folder / 'logs'}")
        source = study if isinstance(study, pd.DataFrame) else os.fspath(study)
        given = settings | {"device": device}
        request = Request(source, given, trust_remote_code=trust_remote_code, in_sweep=True)
        errors = _Jobs(request, folder.absolute(), cluster, jobs, progress).run(missing, shards)
        places = {member.place for member in members}
        records = [r for r in stored["runs"] if not r["error"] and r["folder"] not in places]
        records += [member.record(errors.get(member, "")) for member in members]
        checked = [completed(record, folder, identity) for record in records]
        runs = [(record, results) for record, results in checked if results]
        if not runs:
            said = (f"{member.label}: {error}" for member, error in errors.items() if error)
            raise InputError("\n  ".join(["every model failed", *said]))
        for _, results in runs:
            renew(results, manifest["study"], progress)
        manifest |= {"runs": [record for record, _ in checked], "notes": list(equal_weights(runs))}
        for text in manifest["notes"]:
            progress.say(f"Note: {text}")
        conditions = {c["name"]: c for _, run in runs for c in run.manifest["conditions"]}
        joined = dict(_joined(folder, read, [results for _, results in runs]))
        manifest |= {"tables": joined, "files": {}, "conditions": list(conditions.values())}
        publish(Results(folder, manifest), progress)
        return Results(folder, write_manifest(folder, manifest, complete=True))


def _joined(
    folder: Path, study: Study, runs: Sequence[Results]
) -> Iterator[tuple[str, Description]]:
    """Each table of the runs, end to end. `tests` also gets the tests between the models."""
    for name in runs[0].manifest["tables"]:
        sources = [(run.path / f"{name}.csv", run.manifest["tables"][name]) for run in runs]
        path = folder / f"{name}.csv"
        if name == "tests" and runs[1:]:
            between = corrected(model_tests(study, runs), ["family"])
            frames = [*(run.tests for run in runs), between]
            yield name, tables.write_table(path, frames, Hypotheses.columns[name].split(), {})
        else:
            yield name, tables.join_tables(path, sources)


@dataclass(frozen=True)
class _Jobs:
    request: Request
    folder: Path
    cluster: Cluster | None
    at_once: int | None
    progress: Progress

    def run(self, members: Sequence[Member], shards: int) -> Mapping[Member, str]:
        """Each member's error. Shards leave their learners in the member's folder, and one more
        job then joins them."""
        errors: dict[Member, str] = {}
        parts = [(member, (n, shards)) for member in members for n in range(shards) if shards > 1]
        for (member, (number, _)), error in self._dispatch(parts):
            self._say(f"{member.label}, shard {number + 1} of {shards}", error)
            errors[member] = errors.get(member) or error
        for (member, _), error in self._dispatch([(m, None) for m in members if not errors.get(m)]):
            self._say(member.label, error)
            errors[member] = error
        return errors

    def _say(self, what: str, error: str) -> None:
        self.progress.say(f"{what}: {f'failed: {error}' if error else 'finished'}")

    def _dispatch(self, parts: Sequence[tuple[Member, Any]]) -> Iterator[tuple[Any, str]]:
        tasks = []
        for member, shard in parts:
            named = {"revision": member.spec.revision, "label": member.name}
            settings = {k: v for k, v in self.request.settings.items() if k != "model"} | named
            request = replace(
                self.request, settings=settings, model=GivenModel(member.spec.name), shard=shard
            )
            tasks.append(Task(request, self.folder / member.place))
        logs = self.folder / "logs"
        if self.cluster and tasks:
            outcomes = run_on_slurm(tasks, logs, self._sized(self.cluster, parts), self.at_once)
        else:
            outcomes = run_locally(tasks, logs, self.at_once or 1, self.request.settings["device"])
        return ((parts[number], error) for number, error in outcomes)

    def _sized(self, cluster: Cluster, parts: Sequence[tuple[Member, Any]]) -> Cluster:
        if cluster.memory_gb or cluster.leaves_to_environment("memory_gb"):
            return cluster
        sizes = {member.label: checkpoint.held_bytes(member.spec) for member, _ in parts}
        memory = memory_for(max(size or 0 for size in sizes.values()))
        for label in (label for label, size in sizes.items() if size is None):
            self.progress.say(
                f"Note: {label} is not downloaded, so its size is unknown. Each job asks for "
                f"{memory} GB. Run `wuglab download` first, or pass --memory."
            )
        return replace(cluster, memory_gb=memory)
