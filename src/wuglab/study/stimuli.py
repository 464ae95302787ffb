"""Items from a table of stimuli."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wuglab.errors import InputError, Problem, any_fatal, suggest
from wuglab.study.design import Item
from wuglab.study.markup import BLANK, normalise, slots_of
from wuglab.study.tables import Layout, read_table

MAX_CHARACTERS = 5000
SPLITS = ("train", "dev", "test", "spare")
_LAYOUT = Layout((("split",), ("category",), ("sentence", "good")), ("bad", "contrast"))


def category_name(typed: str) -> str:
    """A plain word is written in lower case. A name with symbols stays as it was typed."""
    return typed.lower() if re.fullmatch(r"\w[\w -]*", typed) else typed


def read_stimuli(path: Path, problems: list[Problem]) -> list[Item]:
    rows = read_table(path, _LAYOUT, problems)
    if not rows and not any_fatal(problems):
        raise InputError(f"{path}: no rows under the header. Add your sentences.")
    spellings: dict[str, str] = {}
    items = []
    for number, row in enumerate(rows, 1):
        cells, extra = dict(row.cells), dict(row.extra)
        if not ("good" in cells and "bad" in cells):
            # Alone beside `sentence`, either is a column of the user's own, such as a rating.
            for name in ("good", "bad"):
                if name in cells and "sentence" in cells and not slots_of(normalise(cells[name])):
                    extra[name] = cells.pop(name)
        sentence, good = cells.get("sentence", ""), cells.get("good", "")
        if sentence and good and sentence != good:
            problems.append(Problem(row.where, "both sentence and good are filled. Keep one."))
        category = cells["category"]
        item = Item(
            number=number,
            split=cells["split"].casefold(),
            category=spellings.setdefault(category.casefold(), category_name(category)),
            sentence=normalise(sentence or good),
            bad=normalise(cells.get("bad", "")),
            contrast=cells.get("contrast", ""),
            extra=extra,
            where=row.where,
        )
        if good and not sentence and item.is_choice and BLANK not in item.slots:
            problems.append(Problem(row.where, "a good sentence with no bad one. Add it."))
        items.append(item)
    return usable(items, problems)


def usable(items: Sequence[Item], problems: list[Problem]) -> list[Item]:
    """Report each faulty row.

    A row with a faulty sentence stays, emptied, so that its category is not also reported
    as lacking an exposure.
    """
    kept = []
    for item in items:
        labels, sentences = list(_label_faults(item)), list(_sentence_faults(item))
        problems.extend(Problem(item.where, text) for text in labels + sentences)
        if not labels:
            kept.append(replace(item, sentence="", bad="") if sentences else item)
    return kept


def _label_faults(item: Item) -> Iterator[str]:
    if item.split not in SPLITS:
        yield f"the split is '{item.split[:60]}'. {suggest(item.split[:60], SPLITS)}"
    if not item.category:
        yield "the category is empty. Fill it in on every row."


def _sentence_faults(item: Item) -> Iterator[str]:
    if item.bad and item.split in ("train", "spare"):
        yield "an exposure has a bad sentence. Empty that cell: only dev and test rows are pairs."
    if item.bad and item.bad == item.sentence:
        yield "the good and the bad sentence are the same. Change one."
    for sentence in item.sentences:
        if len(sentence) > MAX_CHARACTERS:
            limit = f"the limit of {MAX_CHARACTERS:,} characters"
            yield f"the sentence is longer than {limit}. Shorten it."
            return
        blanks = slots_of(sentence).count(BLANK)
        if not sentence:
            yield "the sentence is empty. Fill it in, or delete the row."
        elif "\ufffd" in sentence:
            yield "a letter was lost when the file was converted (\ufffd). Type it again."
        elif blanks > 1:
            yield f"{blanks} blanks. Keep one ___, and name any other novel word, as in {{wug}}."
        elif not blanks and (item.is_choice or not item.slots):
            yield f'no blank in "{sentence[:80]}". Write ___ where the novel word goes.'
