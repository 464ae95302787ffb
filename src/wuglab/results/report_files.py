"""Which files of a folder's report were written, and whether they are still there."""

import json
from contextlib import suppress
from pathlib import Path

from wuglab import files

PAGE = "report.html"
HEADLINE = ".wuglab-headline.json"  # What the terminal shows.
_WRITTEN = ".wuglab-report.json"


def written(folder: Path) -> dict[str, str]:
    """The hash of each file as we last wrote it."""
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _WRITTEN).read_bytes()))
    return {}


def note_written(folder: Path, hashes: dict[str, str]) -> None:
    files.write(folder / _WRITTEN, json.dumps(hashes, indent=0))


def is_as_written(folder: Path, name: str) -> bool:
    path = folder / name
    return path.is_file() and files.file_hash(path) == written(folder).get(name)


def is_incomplete(folder: Path) -> bool:
    """Whether a file of the report is missing or empty, or the page is not as it was written."""
    paths = (folder / name for name in written(folder))
    absent = any(not path.is_file() or not path.stat().st_size for path in paths)
    return absent or not is_as_written(folder, PAGE)
