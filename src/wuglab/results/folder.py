"""Holding a results folder, so that no two runs mix and nothing in it is lost."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from wuglab import files
from wuglab.errors import InputError, first_few
from wuglab.results.identity import differences
from wuglab.results.manifest import Manifest
from wuglab.results.manifest_file import read_manifest, write_manifest

LOCK = ".wuglab-lock"
_MOST_WAIT_SECONDS = 60


def stored_manifest(folder: Path) -> Manifest | None:
    """The manifest, or None if the folder is free. A folder of other files is refused."""
    others = [name for name in files.contents(folder) if name != LOCK]
    manifest = read_manifest(folder)
    if others and manifest is None:
        raise InputError(
            f"{folder} holds files that are not wuglab results ({first_few(others, 3)}). "
            "Name a new or empty folder with -o."
        )
    return manifest


@contextmanager
def claimed(folder: Path, manifest: Manifest, wait: bool = False) -> Iterator[Manifest]:
    """Hold a folder that is free or has this same run. Gives the manifest now in it."""
    if not wait:  # Checked again below, but a folder of other files should not even get a lock.
        stored_manifest(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=_MOST_WAIT_SECONDS if wait else 0)
    except filelock.Timeout:
        raise InputError(
            f"another process is writing to {folder}. Wait, or use another -o. If none is, a "
            f"killed job has left its marker: delete {folder / LOCK}."
        ) from None
    try:
        stored = stored_manifest(folder)
        if stored and stored["kind"] != manifest["kind"]:
            raise InputError(f"{folder} holds a {stored['kind']}. Name a new folder with -o.")
        if stored and (changes := differences(stored["identity"], manifest["identity"])):
            raise InputError(
                f"{folder} holds other results: {'; '.join(changes)}. Name a new folder with -o."
            )
        for pattern in (f"{files.PARTIAL}*", f"[!.]*/{files.PARTIAL}*"):
            for scratch in folder.glob(pattern):
                scratch.unlink()
        yield stored or write_manifest(folder, manifest, complete=False)
    finally:
        lock.release()


def set_aside(paths: Iterable[Path]) -> list[Path]:
    """Move files that are about to be made again out of the way, since they may hold edits."""
    moved = []
    for path in (path for path in paths if path.is_file() and path.stat().st_size):
        names = (f"{path.stem}.changed{'' if n == 1 else f'-{n}'}" for n in itertools.count(1))
        free = (path.with_stem(name) for name in names if not path.with_stem(name).exists())
        moved.append(path.rename(next(free)))
    return moved
