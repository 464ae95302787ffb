"""Reading text, writing without loss, and where the cache lives."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from wuglab.errors import InputError, Place, Problem, note

PARTIAL = ".wuglab-partial-"
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", PARTIAL)


def require_file(path: Path, most_mb: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and the folder.")
    if path.stat().st_size > most_mb * 2**20:
        raise InputError(f"{path}: larger than the limit of {most_mb} MB. Split it or trim it.")


def read_text(
    path: Path, most_mb: int, encoding: str | None = None, problems: list[Problem] | None = None
) -> str:
    """A file's text, with its line ends as `\\n`. A guess at a legacy encoding gets a note."""
    import chardet

    require_file(path, most_mb)
    data = path.read_bytes()
    chosen = encoding or chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    try:
        text = data.decode(chosen or "utf-8")
    except LookupError:
        raise InputError(f"no encoding '{chosen}'. Try utf-8, cp1252, cp1251 or gbk.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        kind = f"{encoding} text" if encoding else "text in a known encoding"
        raise InputError(f"{path}: not {kind}. Save it as UTF-8.")
    guessed = not encoding and not text.isascii() and not str(chosen).lower().startswith("utf")
    if guessed and problems is not None:
        letters = " ".join(sorted(c for c in set(text) if not c.isascii())[:20])
        cure = "If those are not your letters, set `encoding`, or save the file as UTF-8."
        problems.append(note(f"read as {chosen} ({letters}). {cure}", Place(path)))
    return re.sub(r"\r+\n?", "\n", text.replace("\ufeff", "").rstrip("\x1a"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def last_byte(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1))
        return file.read()


def user_path(typed: str | os.PathLike[str]) -> Path:
    """A path as a user means it: `~` is their home folder."""
    return Path(os.path.expanduser(typed))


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


def slug(text: str) -> str:
    """A name that is safe in any file system and shell."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[-60:] or "unnamed"


def cache_folder() -> Path:
    return user_path(os.environ.get("WUGLAB_CACHE") or platformdirs.user_cache_dir("wuglab"))
