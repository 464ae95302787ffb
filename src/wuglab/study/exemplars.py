"""Known words of each category: the user's table, or the English lexicon."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from wuglab.errors import InputError, Place, Problem, any_fatal, first_few, note
from wuglab.study.design import Exemplar
from wuglab.study.english import LEXICON
from wuglab.study.tables.layout import Layout
from wuglab.study.tables.reading import read_table
from wuglab.study.tables.values import MISSING, without_missing

_LAYOUT = Layout((("category",), ("word",)), ("lemma", "rank"))
_RANK = re.compile(r"\d+(\.0)?|\d(\.\d+)?[eE]\+?\d+")  # R writes 100000 as 1e+05.
_LEXICON_NAMES = {name: name for name in ("noun", "verb", "adj", "adverb")}
_LEXICON_NAMES |= {"adjective": "adj", "adv": "adverb"}


def read_exemplars(
    path: Path, categories: Iterable[str], encoding: str | None, problems: list[Problem]
) -> list[Exemplar]:
    """The words of the study's categories, by `rank` if given and else in the table's order."""
    names = {category.casefold(): category for category in categories}
    table = read_table(path, _LAYOUT, encoding, problems)
    columns = (table.known["category"], table.known["word"], table.column("lemma"))
    ranks = without_missing(table.column("rank"))
    ranked, unused = [], set()
    for place, category, word, lemma, rank in zip(table.places, *columns, ranks, strict=True):
        if word == MISSING:
            text = "NA is read as a word here. If it is an empty cell from R, delete the row."
            problems.append(note(text, place))
        elif lemma == MISSING:
            lemma = ""
        if not category or not word:
            problems.append(Problem(place, "the category or the word is empty. Fill it in."))
        elif rank and not _RANK.fullmatch(rank):
            problems.append(Problem(place, "a rank that is not digits alone.", detail=f"'{rank}'"))
        elif category.casefold() in names:
            is_lemma = lemma.casefold() == word.casefold() if lemma else None
            exemplar = Exemplar(names[category.casefold()], word, is_lemma)
            ranked.append((float(rank or "inf"), exemplar))
        else:
            unused.add(category.casefold())
    if not ranked and not any_fatal(problems):
        raise InputError(
            f"{path}: no word has a category of the study ({first_few(list(names))}). "
            "Spell the categories as in the stimuli."
        )
    if unused:
        text = f"categories not in the study: {first_few(sorted(unused))}."
        problems.append(note(text, Place(path)))
    return [exemplar for _, exemplar in sorted(ranked, key=lambda pair: pair[0])]


def in_lexicon(categories: Iterable[str]) -> dict[str, str]:
    """The study's name for each of the lexicon's categories that it uses."""
    return {_LEXICON_NAMES[c]: c for c in categories if c in _LEXICON_NAMES}


def english_exemplars(categories: Iterable[str]) -> list[Exemplar]:
    if not (names := in_lexicon(categories)):
        return []
    with LEXICON.open(encoding="utf-8", newline="") as file:
        return [
            Exemplar(names[category], word, word == lemma)
            for category, word, lemma, _ in csv.reader(file)
            if category in names
        ]
