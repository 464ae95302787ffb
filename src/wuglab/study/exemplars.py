"""Known words of each category: the user's table, or the English lexicon."""

import csv
from collections.abc import Iterable
from pathlib import Path

from wuglab.errors import InputError, Problem, any_fatal, note, some
from wuglab.study.design import Exemplar
from wuglab.study.tables import Layout, read_table

LEXICON = Path(__file__).parent / "data" / "english-lexicon.csv"
_LAYOUT = Layout((("category",), ("word",)), ("lemma", "rank"))
_OTHER_NAMES = {"adjective": "adj", "adv": "adverb"}


def read_exemplars(
    path: Path, categories: Iterable[str], problems: list[Problem]
) -> list[Exemplar]:
    """The words of the study's categories, by `rank` if given and else in the table's order."""
    names = {category.casefold(): category for category in categories}
    rows = read_table(path, _LAYOUT, problems)
    ranked, unused = [], set()
    for row in rows:
        category, word = row.cells["category"].casefold(), row.cells["word"]
        rank, lemma = row.cells.get("rank", ""), row.cells.get("lemma")
        if not category or not word:
            problems.append(Problem(row.where, "the category or the word is empty. Fill it in."))
        elif rank and not rank.removesuffix(".0").isdecimal():
            problems.append(Problem(row.where, f"the rank is '{rank}'. Write digits alone."))
        elif category in names:
            is_lemma = lemma.casefold() == word.casefold() if lemma else None
            ranked.append((float(rank or "inf"), Exemplar(names[category], word, is_lemma)))
        else:
            unused.add(category)
    if not ranked and not any_fatal(problems):
        raise InputError(
            f"{path}: no word has a category of the study ({some(list(names))}). "
            "Spell the categories as in the stimuli."
        )
    if unused:
        problems.append(note(f"categories not in the study: {some(sorted(unused))}.", str(path)))
    return [exemplar for _, exemplar in sorted(ranked, key=lambda pair: pair[0])]


def english_exemplars(categories: Iterable[str]) -> list[Exemplar]:
    names = {_OTHER_NAMES.get(category, category): category for category in categories}
    with LEXICON.open(encoding="utf-8", newline="") as file:
        return [
            Exemplar(names[category], word, word == lemma)
            for category, word, lemma, _ in csv.reader(file)
            if category in names and category != "category"
        ]
