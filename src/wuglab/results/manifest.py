"""`manifest.json`: what a folder holds, and whether it is whole."""

import hashlib
import json
from pathlib import Path
from typing import Any

from wuglab import __version__, files
from wuglab.errors import InputError
from wuglab.seeding import digest
from wuglab.study import authors
from wuglab.study.design import Study
from wuglab.study.settings import PATHS, Settings

FORMAT_VERSION = 1
NAME = "manifest.json"
Manifest = dict[str, Any]


def read_manifest(folder: Path) -> Manifest | None:
    """None if the folder has no manifest of ours."""
    try:
        manifest = json.loads((folder / NAME).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        return None
    if (
        not isinstance(manifest["format_version"], int)
        or manifest["format_version"] > FORMAT_VERSION
    ):
        raise InputError(
            f"{folder} has results in format version {manifest['format_version']}, and this "
            f"wuglab reads up to version {FORMAT_VERSION}. Upgrade wuglab."
        )
    return manifest if "identity" in manifest else None


def write_manifest(folder: Path, manifest: Manifest, complete: bool) -> Manifest:
    manifest = {"format_version": FORMAT_VERSION, **manifest, "complete": complete}
    files.write(folder / NAME, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")
    return manifest


def study_record(study: Study) -> dict[str, Any]:
    papers = study.digest == authors.PAPER_DIGEST
    return {
        "name": study.name,
        "credit": study.credit or (authors.CREDIT if papers else ""),
        "stimuli_hash": study.digest,
        "papers_stimuli": papers,
    }


def identity_of(study: Study, settings: Settings) -> dict[str, Any]:
    """All but the model's files that decides the numbers. Equal identities are the same run.

    The device and the batch size are left out, so that a run can resume on other hardware.
    """
    identity = settings.model_dump(mode="json", exclude={"device", "batch_size", *PATHS})
    start = Path(settings.init_file or "")
    return identity | {
        "wuglab": __version__,
        "contrasts": [contrast.name for contrast in study.contrasts],
        "stimuli_hash": study.digest,
        "exemplars_hash": digest(study.exemplars),
        "init_file_hash": hashlib.sha256(start.read_bytes()).hexdigest()
        if start.is_file()
        else None,
    }


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """How two runs' identities differ. Keys that end in `_hash` stand for whole files."""
    return [
        f"the {key.removesuffix('_hash').replace('_', ' ')} changed"
        if key.endswith("_hash")
        else f"{key} is {stored.get(key)} there and {wanted.get(key)} here"
        for key in stored | wanted
        if stored.get(key) != wanted.get(key)
    ]
