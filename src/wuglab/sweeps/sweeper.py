"""`wuglab sweep`: find what is missing, run it, and join the results."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wuglab import files
from wuglab.errors import InputError, raise_fatal
from wuglab.progress import Progress
from wuglab.report.methods import methods
from wuglab.results import tables
from wuglab.results.folder import claimed
from wuglab.results.manifest import NAME, identity_of, read_manifest, study_record, write_manifest
from wuglab.results.stored import Results
from wuglab.seeding import digest
from wuglab.study.loading import DEFAULT_STUDY, Source, load_study
from wuglab.study.versions import ModelVersion, model_versions
from wuglab.sweeps.jobs import Cluster, Task, run_tasks

_RESOLVED = ("controls", "robustness")  # A run turns these off where they do not apply.


def sweep(
    study: Source = DEFAULT_STUDY,
    *,
    models: Sequence[str] = (),
    revisions: Sequence[str] = (),
    output: Source | None = None,
    cluster: Cluster | None = None,
    jobs: int | None = None,
    trust_remote_code: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Results:
    """Run a study on each model at each revision, and return the joined results.

    With `cluster` the jobs go to SLURM. `jobs` is how many run at once. A failed model does not
    stop the rest: `Results.failed` has its error. Models from earlier calls stay in the folder.
    """
    from wuglab.report.publish import publish

    read = load_study(study, settings)
    raise_fatal(read.problems)
    wanted = model_versions(read.settings, models, revisions)
    identity = identity_of(read, read.settings)
    del identity["model"], identity["revision"]
    name = files.slug(f"{read.name}-sweep-{digest([identity, wanted])[:8]}")
    folder = Path("results", name) if output is None else Path(output).expanduser()
    manifest: dict[str, Any] = {
        "kind": "sweep",
        "study": study_record(read),
        "settings": read.settings.model_dump(mode="json"),
        "identity": identity,
        "runs": [],
    }
    progress = Progress(quiet)
    with claimed(folder, manifest) as stored:
        earlier = [
            ModelVersion(r["model"], r["revision"]) for r in stored["runs"] if not r["error"]
        ]
        missing = [version for version in wanted if not _is_current(folder, version)]
        write_manifest(folder, stored, complete=False)
        progress.say(f"{len(missing)} of {len(wanted)} models to run. Logs: {folder / 'logs'}")
        common = settings | {"trust_remote_code": trust_remote_code}
        tasks = [
            Task(
                os.fspath(study),
                common | version._asdict() | {"output": folder.absolute() / _place(version)},
            )
            for version in missing
        ]
        errors = {}
        for number, error in run_tasks(tasks, folder.absolute() / "logs", cluster, jobs):
            errors[missing[number]] = error
            progress.say(f"{missing[number]}: {f'failed: {error}' if error else 'finished'}")
        versions = dict.fromkeys([*(v for v in earlier if v not in wanted), *wanted])
        manifest["runs"] = [
            _record(folder, version, errors.get(version, "")) for version in versions
        ]
        finished = [folder / run["folder"] for run in manifest["runs"] if not run["error"]]
        if not finished:
            raise InputError(
                "\n  ".join(["every model failed", *(f"{v}: {e}" for v, e in errors.items())])
            )
        for table in tables.COLUMNS:
            with files.replacing(folder / f"{table}.csv") as scratch:
                tables.join_files([place / f"{table}.csv" for place in finished], scratch)
        publish(Results(folder, manifest))
        return Results(folder, write_manifest(folder, manifest, complete=True))


def _place(version: ModelVersion) -> str:
    return f"runs/{files.slug(str(version))}-{digest(version)[:6]}"


def _is_current(folder: Path, version: ModelVersion) -> bool:
    """Finished, and not older than its model's folder. If older, the job compares the weights."""
    place = folder / _place(version)
    if not (read_manifest(place) or {}).get("complete"):
        return False
    finished = (place / NAME).stat().st_mtime
    return all(
        path.stat().st_ctime <= finished for path in Path(version.model).expanduser().glob("*")
    )


def _record(folder: Path, version: ModelVersion, error: str) -> dict[str, Any]:
    """A model's entry in the manifest. A run that was made with other stimuli is an error."""
    record = {**version._asdict(), "label": str(version), "folder": _place(version), "error": error}
    own, ours = read_manifest(folder / _place(version)), read_manifest(folder)
    if error or not own or not own["complete"]:
        return record | {"error": error or "its results are missing. Run the sweep again."}
    assert ours is not None
    if any(
        own["identity"][key] != value
        for key, value in ours["identity"].items()
        if value is not None and key not in _RESOLVED
    ):
        return record | {
            "error": f"the study changed while it waited. Delete {folder / _place(version)}."
        }
    return record | {"methods": methods(own), "left_out": own["left_out"]}
