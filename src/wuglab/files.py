"""Reading text, writing without loss, and where the cache lives."""

import math
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
import platformdirs

from wuglab.errors import InputError, Problem, note

PARTIAL = ".wuglab-partial-"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", PARTIAL)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def require_file(path: Path, most_mb: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and the folder.")
    if path.stat().st_size > most_mb * 2**20:
        raise InputError(f"{path}: larger than the limit of {most_mb} MB. Split it or trim it.")


def read_text(path: Path, most_mb: int, problems: list[Problem] | None = None) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with its line ends as `\\n`."""
    require_file(path, most_mb)
    # No threshold, and our order: the library's own ranking can put mojibake above valid UTF-8.
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda m: _ENCODINGS.index(m.encoding), default=None)
    western = match is not None and match.encoding == "cp1252"
    if match is None or (western and match.chaos > 1) or "\0" in (text := str(match)):
        raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.")
    if western and problems is not None:
        letters = " ".join(sorted({c for c in text if not c.isascii()})[:20])
        cure = "If those are not your letters, save it as UTF-8."
        problems.append(note(f"read as Western Windows text ({letters}). {cure}", str(path)))
    return re.sub(r"\r+\n?", "\n", text.replace("\ufeff", "").rstrip("\x1a"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` in one step, once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def contents(folder: Path) -> list[str]:
    """The names in a folder, without what file managers and broken-off writes leave."""
    if not folder.exists():
        return []
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    return sorted(p.name for p in folder.iterdir() if not p.name.startswith(_LITTER))


def require_empty(folder: Path) -> None:
    if contents(folder):
        raise InputError(f"{folder} already holds files. Name a new or empty folder.")


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. `from_cell` is the exact inverse."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and as_cell(cell[1:]) == cell else cell


def slug(text: str) -> str:
    """A name that is safe in any file system and shell."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[-60:] or "unnamed"


def cache_folder() -> Path:
    return Path(
        os.environ.get("WUGLAB_CACHE") or platformdirs.user_cache_dir("wuglab")
    ).expanduser()
