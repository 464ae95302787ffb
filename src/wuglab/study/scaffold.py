"""`wuglab new`: a small study to edit."""

import os
from pathlib import Path

from wuglab import files

_TEMPLATE = Path(__file__).parent / "data" / "new"


def new(folder: str | os.PathLike[str]) -> Path:
    """Write a commented study that runs as it is, into a new or empty folder."""
    target = Path(folder).expanduser()
    files.require_empty(target)
    for source in _TEMPLATE.iterdir():
        files.write(target / source.name, source.read_bytes())
    return target
