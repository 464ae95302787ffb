"""Sentences from CoNLL-U files, with each word's place in the real text."""

import io
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import conllu
from conllu.exceptions import ParseException

from wuglab import files
from wuglab.errors import InputError
from wuglab.study.markup import tidy

MAX_MB = 500
_COLUMNS = 10
_AS_TYPED = dict.fromkeys(["feats", "head", "deps", "misc"], lambda cells, n: cells[n].strip())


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


def read_treebank(path: Path, encoding: str | None = None) -> Iterator[Sentence]:
    text = _one_block_each(files.read_text(path, MAX_MB, encoding))
    count = 0
    try:
        for tokens in conllu.parse_incr(io.StringIO(text), field_parsers=_AS_TYPED):
            count += 1
            if not tokens or any(token["id"] is None or "misc" not in token for token in tokens):
                raise ParseException(f"a word lacks some of its {_COLUMNS} columns")
            name = tokens.metadata.get("sent_id") or f"{path.stem}-{count}"
            yield _sentence(name, tidy(tokens.metadata.get("text") or ""), tokens)
    except ParseException as error:
        where = f"{path}, near sentence {count}" if count else path
        raise InputError(
            f"{where}: not CoNLL-U ({str(error)[:100]}). Use the treebank's file unedited."
        ) from None
    if not count:
        raise InputError(f"{path}: holds no sentences. Name a .conllu file of a treebank.")


def _one_block_each(text: str) -> str:
    """An empty line before each sentence and nowhere else, so that a lost or extra one is
    harmless. A sentence begins at its comments, or else at its first word."""
    text = re.sub(r"\n\s+", "\n", text)
    return re.sub(r"(?m)^((?!1-|0\.)\d.*\n)(?=#.*\n(?:#.*\n)*\d|1[-\t])", r"\1\n", text)


def _sentence(name: str, given: str, tokens: conllu.TokenList) -> Sentence:
    """The spacing is that of the `# text` line where it matches, and else `SpaceAfter`'s."""
    surface, covered = [], 0  # What stands in the text: no part of a multiword token does.
    for token in tokens:
        token["form"] = tidy(token["form"])
        match token["id"]:
            case (_, "-", last):
                covered = last
                surface.append(token)
            case int(number) if number > covered:
                surface.append(token)
    letters = "".join(token["form"] for token in surface)
    follows_given = given.replace(" ", "") == letters.replace(" ", "")
    text, starts = "", {}
    for token in surface:
        starts[token["id"]] = len(text)
        text += token["form"]
        if follows_given:
            text += " " if given.startswith(" ", len(text)) else ""
        else:
            text += " " if "SpaceAfter=No" not in token["misc"] else ""
    words = (_word(t, starts.get(t["id"], -1)) for t in tokens if isinstance(t["id"], int))
    return Sentence(name, text.rstrip(), tuple(words))


def _word(token: conllu.Token, start: int) -> Word:
    fields = (token["form"], tidy(token["lemma"]), token["upos"].strip(), token["feats"])
    form, lemma, upos, features = map(sys.intern, fields)  # A large treebank repeats itself.
    return Word(form, lemma, upos, features, start)


def credit_for(paths: Sequence[Path]) -> str:
    """The treebank's name, with its contributors and licence if its README lies beside it."""
    names = sorted({path.stem.partition("-ud-")[0] for path in paths})
    credit = (
        f"Sentences and labels from the Universal Dependencies treebank {', '.join(names)} "
        f"({', '.join(path.name for path in paths)}), annotated by its contributors."
    )
    lines = {
        line.strip().rstrip("."): None
        for folder in dict.fromkeys(path.parent for path in paths)
        for readme in sorted(folder.glob("README*"))
        for line in readme.read_text("utf-8", "replace").splitlines()
        if line.startswith(("Contributors:", "License:"))
    }
    terms = lines or ["Its licence applies to this study"]
    return " ".join([credit, *(f"{line}." for line in terms)])
