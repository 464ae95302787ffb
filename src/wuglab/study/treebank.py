"""Sentences from CoNLL-U files, with each word's place in the real text."""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wuglab import files
from wuglab.errors import InputError
from wuglab.study.markup import tidy

MAX_MB = 500
_COLUMNS = 10


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    features: str
    start: int  # In the sentence's text, or -1 for a part of a multiword token.


class Sentence(NamedTuple):
    id: str
    text: str
    words: tuple[Word, ...]


def read_treebank(path: Path) -> Iterator[Sentence]:
    comments: dict[str, str] = {}
    rows: list[list[str]] = []
    count = 0
    for number, line in enumerate(io.StringIO(files.read_text(path, MAX_MB) + "\n\n"), 1):
        line = line.strip()
        fields = [field.strip() for field in line.split("\t")]
        # A sentence ends where the next begins, so that a lost or extra empty line is harmless.
        restarts = (
            re.match(r"1(-|$)", fields[0]) and rows and not rows[-1][0].startswith(("1-", "0."))
        )
        if rows and (restarts or line.startswith("#")):
            count += 1
            yield _sentence(
                comments.get("sent_id", f"{path.stem}-{count}"), comments.get("text", ""), rows
            )
            comments, rows = {}, []
        if line.startswith("#"):
            key, _, value = line[1:].partition("=")
            comments[key.strip()] = value.strip()
        elif len(fields) == _COLUMNS and re.fullmatch(r"\d+([-.]\d+)?", fields[0]):
            rows.append(fields)
        elif line:
            raise InputError(
                f"{path}, line {number}: not CoNLL-U, which has a word's number and "
                f"{_COLUMNS - 1} more columns, divided by tabs. Use the treebank's file unedited."
            )
    if not rows:
        if not count:
            raise InputError(f"{path}: holds no sentences. Name a .conllu file of a treebank.")
        return
    yield _sentence(
        comments.get("sent_id", f"{path.stem}-{count + 1}"), comments.get("text", ""), rows
    )


def _sentence(name: str, given: str, rows: Sequence[list[str]]) -> Sentence:
    """The spacing is that of the `# text` line where it matches, and else `SpaceAfter`'s."""
    given = tidy(given)
    surface: list[list[str]] = []
    inside = 0
    for row in rows:
        row[1] = tidy(row[1])
        if "-" in row[0]:
            inside = int(row[0].partition("-")[2])
            surface.append(row)
        elif "." not in row[0] and int(row[0]) > inside:  # An empty node is not in the text.
            surface.append(row)
    follows_given = given.replace(" ", "") == "".join(row[1] for row in surface).replace(" ", "")
    text, starts = "", {}
    for row in surface:
        starts[row[0]] = len(text)
        text += row[1]
        spaced = (
            given[len(text) : len(text) + 1] == " "
            if follows_given
            else "SpaceAfter=No" not in row[9]
        )
        text += " " * spaced
    words = tuple(
        Word(*map(sys.intern, (row[1], tidy(row[2]), row[3], row[5])), starts.get(row[0], -1))  # type: ignore
        for row in rows
        if row[0].isdecimal()
    )
    return Sentence(name, text.rstrip(), words)


def credit_for(paths: Sequence[Path]) -> str:
    """The treebank's name, with its contributors and licence if its README lies beside it."""
    names = sorted({path.stem.partition("-ud-")[0] for path in paths})
    credit = (
        f"Sentences and labels from the Universal Dependencies treebank {', '.join(names)} "
        f"({', '.join(path.name for path in paths)}), annotated by its contributors."
    )
    found = {
        line.strip().rstrip("."): None
        for folder in dict.fromkeys(path.parent for path in paths)
        for readme in sorted(folder.glob("README*"))
        for line in readme.read_text("utf-8", "replace").splitlines()
        if line.startswith(("Contributors:", "License:"))
    }
    return " ".join(
        [credit, *(f"{line}." for line in found or ["Its licence applies to this study"])]
    )
