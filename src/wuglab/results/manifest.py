"""`manifest.json`: what a folder holds, and whether it is whole."""

import json
from pathlib import Path
from typing import Any

from wuglab import files
from wuglab.errors import InputError
from wuglab.results import format_1
from wuglab.seeding import digest

FORMAT_VERSION = 3
NAME = "manifest.json"
Manifest = dict[str, Any]


class DamagedManifest(InputError):
    """The folder is one of ours, and its manifest cannot be trusted."""


def read_manifest(folder: Path) -> Manifest | None:
    """In the present format, whichever it is stored in. None if the folder has none of ours."""
    path = folder / NAME
    damaged = DamagedManifest(
        f"{path} is damaged or was edited. Restore it, or run again with a new -o."
    )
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
            return format_1.upgraded(manifest, folder)
        except (KeyError, TypeError):
            raise damaged from None
    if manifest.pop("checksum", None) != digest(manifest):
        raise damaged
    return manifest


def write_manifest(folder: Path, manifest: Manifest, complete: bool) -> Manifest:
    manifest = json.loads(
        json.dumps({"format_version": FORMAT_VERSION, **manifest, "complete": complete})
    )
    sealed = manifest | {"checksum": digest(manifest)}
    files.write(folder / NAME, json.dumps(sealed, indent=2, ensure_ascii=False) + "\n")
    return manifest
