"""Writing a results folder's figures, LaTeX tables and page, without losing the user's edits."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wuglab import files
from wuglab.errors import InputError
from wuglab.progress import Progress
from wuglab.report import contents
from wuglab.report.latex import to_latex
from wuglab.report.page import render_page
from wuglab.results.stored import Results, load

PAGE = "report.html"
_WRITTEN = ".wuglab-report.json"  # The hash of each file as we last wrote it.


def store_sections(results: Results) -> dict[str, str]:
    """Draw the user's sections, so that the folder reports without their code. Gives the hashes."""
    hashes = {}
    for name, section in contents.own_sections(results).items():
        path = results.path / contents.stored_name(name)
        files.write(path, contents.drawn(name, section).to_json())
        hashes[contents.stored_name(name)] = files.file_hash(path)
    return hashes


def publish(results: Results, progress: Progress) -> Path:
    """A file that the user has edited stays. If ours now differs from what they edited, it is
    written beside theirs."""
    written = _written(results.path)
    for name, content in _files(results):
        path, ours = results.path / name, hashlib.sha256(content).hexdigest()
        found = files.file_hash(path) if path.is_file() and path.stat().st_size else None
        # Format 1 kept no hashes. There, only a LaTeX table is taken for the user's.
        known = (None, ours, written.get(name, None if path.suffix == ".tex" else found))
        if found not in known and name != PAGE:
            if written.get(name) != ours:
                path = path.with_stem(f"{path.stem}.new")
                files.write(path, content)
            progress.say(
                f"Kept your edits in {name}." + f" See {path.name}." * (path.name not in name)
            )
        elif found != ours:
            files.write(path, content)
        written[name] = ours
    files.write(results.path / _WRITTEN, json.dumps(written, indent=0))
    return results.path / PAGE


def _files(results: Results) -> Iterator[tuple[str, bytes]]:
    sections = contents.all_drawn(results)
    found = [
        (f"figures/{files.slug(picture.name)}.{suffix}", data)
        for section in sections
        for picture in section.pictures
        for suffix, data in picture.formats.items()
    ]
    grids = (grid for section in sections for grid in section.grids)
    found += [(f"latex/{files.slug(grid.name)}.tex", to_latex(grid).encode()) for grid in grids]
    if len(dict(found)) < len(found):
        names = [name for name, _ in found]
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two analyses would write {twice}. Give your plot or table another name.")
    yield from found
    yield PAGE, render_page(results, sections).encode()


def _written(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _WRITTEN).read_bytes()))
    return {}


def is_incomplete(folder: Path) -> bool:
    """Whether a file of the report is missing or empty, or the page is not as it was written."""
    written = _written(folder)
    absent = any(not (folder / n).is_file() or not (folder / n).stat().st_size for n in written)
    return absent or PAGE not in written or files.file_hash(folder / PAGE) != written[PAGE]


def rebuild_report(folder: str | os.PathLike[str], *, quiet: bool = False) -> Path:
    """Write the report again from stored results, with no model. Gives the page's path."""
    results = load(folder)
    results.verify()
    return publish(results, Progress(quiet))
