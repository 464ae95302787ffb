"""Finding a finished run without loading its model.

A run leaves a receipt in its folder: a hash of what was asked, of the model's files and of the
code. Where no receipt fits, the model is loaded and the run's identity decides.
"""

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wuglab import files
from wuglab.api.results import Results, load
from wuglab.errors import InputError
from wuglab.installation import code_hash
from wuglab.models import hub
from wuglab.models.spec import ModelSpec
from wuglab.results.identity import identity_of, study_record
from wuglab.results.manifest import Manifest
from wuglab.results.report_files import is_incomplete
from wuglab.seeding import digest
from wuglab.study.design import Study

_NAME = ".wuglab-receipt.json"


class Receipt:
    """For a study on a model that is given by name. Make it before the model is loaded."""

    def __init__(self, study: Study, spec: ModelSpec, in_sweep: bool) -> None:
        given = sorted(study.settings.model_fields_set - {"device", "batch_size"})
        self._asked = [identity_of(study, study.settings), given, study_record(study), in_sweep]
        self.spec, self._folder_state = spec, _state_of(spec.folder)
        self._is_unpatched = "torch" not in sys.modules  # Else its code may have been changed.

    def finished(self, candidates: Iterable[Path], named_by_us: bool) -> Results | None:
        """The first of the folders that holds this run, whole and with its report."""
        receipts = {folder: receipt for folder in candidates if (receipt := _read(folder))}
        if receipts and not self.spec.folder:
            hub.refresh(self.spec)
        request = self._request()
        for folder, receipt in receipts.items():
            has_its_name = receipt["name"] == folder.name or not named_by_us
            if receipt["request"] == request and has_its_name:
                with suppress(InputError):
                    results = load(folder)
                    if self._vouches_for(results, receipt):
                        return results
        return None

    def _vouches_for(self, results: Results, receipt: dict[str, object]) -> bool:
        if receipt["run"] != _run_of(results.manifest):
            return False
        if results.damaged_files() or is_incomplete(results.path):
            return False
        return bool(self._is_unpatched and receipt["unpatched"]) or receipt["code"] == self._code()

    def leave(self, folder: Path, manifest: Manifest, name: str) -> None:
        """`name` is the one that we would give the folder."""
        snapshot = hub.snapshot(self.spec)  # Another job may have fetched a newer commit since.
        is_known = manifest["model"]["commit"] == (snapshot and snapshot.name)
        if is_known and all(manifest["fingerprints"].values()) and (code := self._code()):
            receipt = {"request": self._request(), "run": _run_of(manifest), "name": name}
            whole = receipt | {"code": code, "unpatched": self._is_unpatched}
            with suppress(OSError):  # Without it, the model is loaded once more.
                files.write(folder / _NAME, json.dumps(whole))

    def _request(self) -> str:
        model_files = self._folder_state or _state_of(hub.snapshot(self.spec))
        return digest([self._asked, model_files, code_hash()])

    def _code(self) -> str | None:
        """Of the model's modules as they would be built now. None if that cannot be known."""
        from wuglab.models import stock
        from wuglab.models.fingerprint import fingerprint

        if self.spec.folder and (self.spec.folder / "adapter_config.json").exists():
            return None  # Its base model lies elsewhere.
        with suppress(InputError), stock.explained(self.spec):
            local = ModelSpec(str(hub.local_folder(self.spec)))
            empty = stock.skeleton(local, stock.load_config(local))
            built = fingerprint(empty, with_weights=False)
            return digest([built.build, built.renamed]) if built.is_identified else None
        return None


def _run_of(manifest: Manifest) -> str:
    return digest([manifest.get(key) for key in ("identity", "fingerprints", "model")])


def _state_of(folder: Path | None) -> list[object]:
    """A file cannot be written, replaced or given an older date without a change to these."""
    paths = {*folder.glob("*"), *hub.weight_files(folder)} if folder else ()
    found = ((path.name, path.stat()) for path in sorted(paths) if path.is_file())
    return [(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found]


def _read(folder: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError):
        receipt = dict(json.loads((folder / _NAME).read_bytes()))
        if receipt.keys() == {"request", "run", "name", "code", "unpatched"}:
            return receipt
    return {}
