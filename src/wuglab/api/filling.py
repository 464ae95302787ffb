"""Bringing a results folder to hold a run: by computing it, resuming it, or finding it there."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wuglab.api.results import Results, load
from wuglab.errors import InputError
from wuglab.experiment.execution import Execution, Shard
from wuglab.experiment.plan import Plan
from wuglab.experiment.record import with_methods
from wuglab.progress import Progress
from wuglab.report import publish
from wuglab.results.checkpoints import VECTORS, discard_checkpoints, scratch_in
from wuglab.results.folder import claimed, set_aside
from wuglab.results.manifest import Manifest
from wuglab.results.manifest_file import write_manifest
from wuglab.results.sameness import same_results

Filled = tuple[Path, Manifest]


@dataclass(frozen=True)
class Filling:
    plan: Plan
    manifest: Manifest
    progress: Progress
    leave_receipt: Callable[[Path, Manifest], None] | None

    def fill(self, folder: Path, shard: tuple[int, int] | None, wait: bool) -> Filled:
        """Gives the folder that holds the run. That is a new one beside `folder`, if the run had
        to be made again and came out differently. With `wait`, a folder in use is waited for."""
        with claimed(folder, self.manifest, wait) as stored:
            if stored["complete"] and not self._is_reusable(stored):
                return (folder, stored) if shard else self._run_again(Results(folder, stored))
            if stored["complete"] and (damaged := Results(folder, stored).damaged_files()):
                self._set_aside(damaged)
                stored = write_manifest(folder, self.manifest, complete=False)
            if stored["complete"]:
                self.progress.say(f"{folder} already holds this run, finished")
                stored = publish.renew(
                    Results(folder, stored), self.manifest["study"], self.progress
                )
                self._vouch(folder, stored)
                discard_checkpoints(folder)
            elif not shard:
                stored = self._finished(folder, self._computed(folder))
        if shard and not stored["complete"]:  # Shards work side by side, so none holds the folder.
            Execution(self.plan, folder, self.manifest, self.progress).compute(Shard(*shard))
        return folder, stored

    def _is_reusable(self, stored: Manifest) -> bool:
        """Whether the same code is known to have made the stored results."""
        ours = self.manifest["fingerprints"]
        drift = abs(stored["model"]["probe_score"] - self.manifest["model"]["probe_score"])
        same = stored.get("fingerprints") == ours and drift < self.plan.model.network.tolerance
        return same and all(ours.values())

    def _computed(self, folder: Path) -> Manifest:
        execution = Execution(self.plan, folder, self.manifest, self.progress)
        execution.compute()
        return execution.join()

    def _finished(self, folder: Path, manifest: Manifest) -> Manifest:
        """For a folder that has its tables and vectors."""
        self.progress.say("Writing the report")
        manifest = with_methods(self.plan, Results(folder, manifest))
        sections = publish.store_sections(Results(folder, manifest), self.plan.added_analyses)
        manifest = {**manifest, "files": {VECTORS: manifest["files"][VECTORS], **sections}}
        publish.publish(Results(folder, manifest), self.progress)
        self._vouch(folder, manifest)
        manifest = write_manifest(folder, manifest, complete=True)
        discard_checkpoints(folder)
        return manifest

    def _vouch(self, folder: Path, manifest: Manifest) -> None:
        if self.leave_receipt:
            self.leave_receipt(folder, manifest)

    def _set_aside(self, damaged: list[Path]) -> None:
        self.progress.say(f"Making again: {', '.join(path.name for path in damaged)}")
        for kept in set_aside(damaged):
            self.progress.say(f"The changed file is kept as {kept.name}")

    def _run_again(self, stored: Results) -> Filled:
        """Away from the stored results, which are never overwritten."""
        self.progress.say(f"Running again, since the code that made {stored.path} may have changed")
        scratch = scratch_in(stored.path) / "again"
        fresh = Results(scratch, self._computed(scratch))
        try:
            if same_results(stored, fresh):
                return self._confirmed(stored, fresh)
            for beside in _numbered(stored.path):
                if not beside.exists():
                    break
                with suppress(InputError):  # It holds something else, or is in use.
                    if same_results(load(beside), fresh):
                        with claimed(beside, self.manifest) as manifest:
                            return self._confirmed(Results(beside, manifest), fresh)
            manifest = self._finished(scratch, fresh.manifest)
            return Path(shutil.move(scratch, beside)), manifest
        finally:
            discard_checkpoints(stored.path)

    def _confirmed(self, stored: Results, fresh: Results) -> Filled:
        """The tables stay. The report is made again, since its code may have changed too."""
        self.progress.say(f"The results are those in {stored.path}")
        if damaged := [p for p in stored.damaged_files() if (fresh.path / p.name).exists()]:
            self._set_aside(damaged)
            for path in damaged:
                shutil.move(fresh.path / path.name, path)
        keys = ("study", "conditions", "analyses", "fingerprints")
        renewed: Any = {key: value for key, value in self.manifest.items() if key in keys}
        return stored.path, self._finished(stored.path, stored.manifest | renewed)


def _numbered(folder: Path) -> Iterator[Path]:
    folder = folder.resolve()
    return (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
