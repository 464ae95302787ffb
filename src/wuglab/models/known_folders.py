"""Where a run's model lies on this machine.

Results are passed on, so they name no folder. The user's cache remembers it instead.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wuglab import files


def _note(weights_hash: str) -> Path:
    return files.cache_folder() / "model-folders" / files.slug(weights_hash)


def remember(weights_hash: str, folder: Path | None) -> None:
    if folder is None:
        return
    with suppress(OSError):  # Without the note, the user names the folder again.
        files.write(_note(weights_hash), str(folder.resolve()))


def recall(weights_hash: str, name: str, results: Path) -> Path | None:
    def candidates() -> Iterator[Path]:
        with suppress(OSError):
            yield Path(_note(weights_hash).read_text("utf-8"))
        yield from (files.user_path(name), results.parent / name)

    return next((folder for folder in candidates() if folder.is_dir()), None)
