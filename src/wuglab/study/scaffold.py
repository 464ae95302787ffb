"""`wuglab new`: a small study to edit."""

import codecs
import os
from pathlib import Path

from wuglab import files

_TEMPLATE = Path(__file__).parent / "data" / "new"


def new(folder: str | os.PathLike[str]) -> Path:
    """Write a commented study that runs as it is, into a new or empty folder."""
    target = files.user_path(folder)
    files.require_empty(target)
    for source in _TEMPLATE.iterdir():
        # Without a byte-order mark, Excel on Windows garbles the letters that people add.
        mark = codecs.BOM_UTF8 if source.suffix == ".csv" else b""
        files.write(target / source.name, mark + source.read_bytes())
    return target
