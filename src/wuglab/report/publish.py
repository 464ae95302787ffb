"""Writing a results folder's figures, LaTeX tables and page, without losing the user's edits."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wuglab import files
from wuglab.contract.analysis import Analysis
from wuglab.errors import InputError
from wuglab.progress import Progress
from wuglab.report import contents
from wuglab.report.headline import Headline
from wuglab.report.latex import to_latex
from wuglab.report.page import render_page
from wuglab.results import report_files
from wuglab.results.manifest import Manifest
from wuglab.results.manifest_file import write_manifest
from wuglab.results.report_files import HEADLINE, PAGE
from wuglab.results.stored import StoredResults


def store_sections(results: StoredResults, analyses: Sequence[Analysis]) -> dict[str, str]:
    """Draw the user's sections, so that the folder reports without their code. Gives the hashes."""
    hashes = {}
    for name, section in contents.own_sections(results, analyses).items():
        path = results.path / contents.stored_name(name)
        files.write(path, contents.AS_JSON.dump_json(contents.drawn(name, section)))
        hashes[contents.stored_name(name)] = files.file_hash(path)
    return hashes


def publish(results: StoredResults, progress: Progress) -> Path:
    """A file that the user has edited stays. If ours now differs from what they edited, it is
    written beside theirs."""
    written = report_files.written(results.path)
    for name, content in _files(results):
        path, ours = results.path / name, hashlib.sha256(content).hexdigest()
        on_disk = files.file_hash(path) if path.is_file() and path.stat().st_size else None
        # Of the files that we have no hash for, only a LaTeX table is taken for the user's.
        known = (None, ours, written.get(name, None if path.suffix == ".tex" else on_disk))
        if on_disk not in known and name not in (PAGE, HEADLINE):
            if written.get(name) != ours:
                path = path.with_stem(f"{path.stem}.new")
                files.write(path, content)
            beside = "" if path.name in name else f" See {path.name}."
            progress.say(f"Kept your edits in {name}.{beside}")
        elif on_disk != ours:
            files.write(path, content)
        written[name] = ours
    report_files.note_written(results.path, written)
    return results.path / PAGE


def renew(results: StoredResults, study: dict[str, Any], progress: Progress) -> Manifest:
    """Write a finished run's report again, if a part is missing or the `study` now describes
    itself otherwise. Gives the manifest."""
    manifest = results.manifest
    if manifest["study"] == study and not report_files.is_incomplete(results.path):
        return manifest
    progress.say("Writing the report")
    renewed: Manifest = {**manifest, "study": study}
    publish(StoredResults(results.path, renewed), progress)
    return write_manifest(results.path, renewed, complete=True)


def _files(results: StoredResults) -> Iterator[tuple[str, bytes]]:
    sections = contents.all_drawn(results)
    pictures = (picture for section in sections for picture in section.pictures)
    images = ((p.name, *image) for p in pictures for image in p.formats.items())
    outputs = [(f"figures/{files.slug(name)}.{suffix}", data) for name, suffix, data in images]
    grids = (grid for section in sections for grid in section.grids)
    outputs += [(f"latex/{files.slug(grid.name)}.tex", to_latex(grid).encode()) for grid in grids]
    if len(dict(outputs)) < len(outputs):
        names = [name for name, _ in outputs]
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two analyses would write {twice}. Give your plot or table another name.")
    yield from outputs
    headline = Headline(results)
    yield HEADLINE, json.dumps(headline.as_plain_data()).encode()
    yield PAGE, render_page(results, headline, sections).encode()
