"""A sweep's models: what each is called, where its run lies, and whether that is still current."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wuglab import files
from wuglab.api.results import Results, load
from wuglab.errors import InputError
from wuglab.models import hub
from wuglab.models.spec import ModelSpec
from wuglab.report.methods import methods
from wuglab.report.summary import summary_of
from wuglab.results.report_files import is_incomplete
from wuglab.seeding import digest
from wuglab.study.versions import ModelVersion

Record = dict[str, Any]  # A model's entry in the manifest, which names no folder of the user's.

_SWITCHED_OFF = ("controls", "robustness")  # A run turns these off where they do not apply.
_FOLDERS = re.compile(r"(?<![\w.:/\\-])(?:[A-Za-z]:|~|\.{1,2})?[/\\](?:[^\s/\\]+[/\\])+")


@dataclass(frozen=True)
class Member:
    spec: ModelSpec
    name: str

    @property
    def label(self) -> str:
        return str(ModelVersion(self.name, self.spec.revision))

    @property
    def place(self) -> str:
        return f"runs/{files.slug(self.label)}-{_key(self.spec)}"

    @property
    def stamp(self) -> str:
        """Changes whenever the model's files may have. The job then compares the weights."""
        if not self.spec.folder:
            return getattr(hub.snapshot(self.spec), "name", "")
        listed = ((p.name, p.stat()) for p in sorted(self.spec.folder.iterdir()) if p.exists())
        return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in listed])

    def is_current(self, sweep: Path, earlier: Sequence[Record]) -> bool:
        results = finished(sweep / self.place)
        if results is None or is_incomplete(results.path):
            return False
        if not self.spec.folder:
            return self.stamp in ("", results.manifest["model"]["commit"])
        return any((run["folder"], run["stamp"]) == (self.place, self.stamp) for run in earlier)

    def record(self, error: str) -> Record:
        stamp = "" if error else self.stamp
        error = _FOLDERS.sub("", error.replace(self.spec.name, self.name))
        named = {"model": self.name, "revision": self.spec.revision, "label": self.label}
        place = {"folder": self.place, "key": _key(self.spec)}
        return named | place | {"stamp": stamp, "error": error}


def _key(spec: ModelSpec) -> str:
    return digest([str(spec.folder.resolve()) if spec.folder else spec.name, spec.revision])[:6]


def members_of(
    specs: Sequence[ModelSpec], earlier: Sequence[Record], label: str | None
) -> list[Member]:
    """Folders of the same name are told apart by a number for each folder that they lie in."""
    specs = list({_key(spec): spec for spec in specs}.values())
    if label and len({spec.name for spec in specs}) > 1:
        raise InputError("label names one model, and this sweep has several. Take it out.")
    named = {run["key"]: run["model"] for run in earlier if not run["error"]}
    uses = Counter((spec.label, spec.revision) for spec in specs if _key(spec) not in named)
    uses.update((run["model"], run["revision"]) for run in earlier if not run["error"])
    parents = [spec.folder.resolve().parent for spec in specs if spec.folder]
    clashing = {
        spec.folder.resolve().parent for spec in specs if spec.folder and uses[spec.label, None] > 1
    }
    first = len({n.partition("/")[0] for n in named.values() if re.match(r"folder\d+/", n)})
    numbers = {
        run: first + n
        for n, run in enumerate(dict.fromkeys(p for p in parents if p in clashing), 1)
    }

    def name(spec: ModelSpec) -> str:
        number = spec.folder and numbers.get(spec.folder.resolve().parent)
        return named.get(_key(spec)) or label or (f"folder{number}/" if number else "") + spec.label

    return [Member(spec, name(spec)) for spec in specs]


def finished(folder: Path) -> Results | None:
    try:
        results = load(folder)
    except InputError:
        return None
    return None if results.damaged_files() else results


def completed(
    record: Record, sweep: Path, identity: Mapping[str, Any]
) -> tuple[Record, Results | None]:
    """With what the run found and its methods, or else with why the run cannot be used."""
    if record["error"]:
        return record, None
    if (results := finished(sweep / record["folder"])) is None:
        return record | {"error": "its results are missing or damaged. Sweep over it again."}, None
    theirs = results.manifest["identity"]
    fixed = (key for key in identity if identity[key] is not None and key not in _SWITCHED_OFF)
    if any(theirs[key] != identity[key] for key in fixed):
        error = f"the study changed while it waited. Delete {record['folder']}."
        return record | {"error": error}, None
    said = {"found": " ".join(summary_of(results).found), "methods": methods(results)}
    return record | said | {"left_out": results.manifest["left_out"]}, results


def equal_weights(runs: Sequence[tuple[Record, Results]]) -> Iterator[str]:
    by_weights: dict[str, list[str]] = {}
    for record, results in runs:
        by_weights.setdefault(results.manifest["model"]["sample_hash"], []).append(record["label"])
    for labels in by_weights.values():
        if labels[1:]:
            yield f"{' and '.join(labels)} have the same weights, so they count as one model."
