"""`manifest.json`: what a folder holds, and whether it is whole."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pandas as pd

from wuglab import files
from wuglab.errors import InputError
from wuglab.results import format_1, format_2
from wuglab.results.manifest import Manifest
from wuglab.seeding import digest

FORMAT_VERSION = 3
NAME = "manifest.json"


class DamagedManifest(InputError):
    """The folder is one of ours, and its manifest cannot be trusted."""


def read_manifest(folder: Path) -> Manifest | None:
    """In the present format, whichever it is stored in. None if the folder has none of ours."""
    path = folder / NAME
    damaged = DamagedManifest(f"{path} is damaged or was edited. Restore it, or use a new -o.")
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise damaged from None
    if not isinstance(manifest, dict) or not {"format_version", "identity"} & manifest.keys():
        return None
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has results in format version {version}, and this wuglab reads up to "
            f"version {FORMAT_VERSION}. Upgrade wuglab."
        )
    if version == 1:
        try:
            manifest = format_1.upgraded(manifest, folder)
        except (KeyError, TypeError):
            raise damaged from None
    elif manifest.pop("checksum", None) != digest(manifest):
        raise damaged
    return cast(Manifest, format_2.upgraded(manifest) if version in (1, 2) else manifest)


def upgraded_table(
    manifest: Manifest, name: str, read: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    """As the present format would have it. `read` gives a table as it is stored."""
    version = manifest.get("format_version", FORMAT_VERSION)
    table = format_1.upgraded_table(manifest, name, read) if version == 1 else read(name)
    return format_2.upgraded_table(name, table) if version <= 2 else table


def has_the_runs_weights(manifest: Manifest, model: Any) -> bool:
    """Whether a `LanguageModel` is the one that a run's words were learned in."""
    record = manifest["model"]
    if manifest["format_version"] == 1:
        return format_1.weights_hash(model.network.model) == record["weights_hash"]
    drift = abs(model.network.probe_score - record["probe_score"])
    if model.sample_hash != record["sample_hash"] or drift >= 5 * model.network.tolerance:
        return False
    return (
        bool(record["files"] or model.snapshot)
        or model.identity["weights_hash"] == record["weights_hash"]
    )


def write_manifest(folder: Path, manifest: Manifest, complete: bool) -> Manifest:
    whole = {"format_version": FORMAT_VERSION, **manifest, "complete": complete}
    manifest = json.loads(json.dumps(whole))
    sealed = {**manifest, "checksum": digest(manifest)}
    files.write(folder / NAME, json.dumps(sealed, indent=2, ensure_ascii=False) + "\n")
    return manifest
