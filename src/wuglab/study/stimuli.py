"""Items from a table of stimuli."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from wuglab.errors import InputError, Place, Problem, any_fatal, note, suggest
from wuglab.study import markup
from wuglab.study.design import Item
from wuglab.study.markup import BLANK, normalise, slots_of
from wuglab.study.tables.layout import Layout
from wuglab.study.tables.reading import FRAME, Table, read_table
from wuglab.study.tables.values import without_missing

if TYPE_CHECKING:
    import pandas as pd

MAX_CHARACTERS = 5000
SPLITS = ("train", "dev", "test", "spare")
_OTHER_SPLITS = {
    **dict.fromkeys(["training", "exposure", "exposures"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "development"], "dev"),
    **dict.fromkeys(["testing"], "test"),
}
LAYOUT = Layout((("split",), ("category",), ("sentence", "good")), ("bad", "contrast"))
_CLOSED = re.compile(r"[.!?。！？؟।…][\"'”’»)]*$")


def read_stimuli(
    source: "Path | pd.DataFrame", encoding: str | None, problems: list[Problem]
) -> list[Item]:
    table = read_table(source, LAYOUT, encoding, problems)
    if not table.places and not any_fatal(problems):
        path = source if isinstance(source, Path) else FRAME
        raise InputError(f"{path}: no rows under the header. Add your sentences.")
    table = _with_ratings_apart(table)
    problems += _cut_sentences(table)
    categories = _categories(table, problems)
    labels = without_missing(table.column("contrast"))
    plains, goods, bads = (without_missing(table.column(n)) for n in ("sentence", "good", "bad"))
    items = []
    for row, place in enumerate(table.places):
        split, typed = table.known["split"][row].casefold(), plains[row] or goods[row]
        item = Item(
            number=row + 1,
            split=_OTHER_SPLITS.get(split, split),
            category=categories[row],
            sentence=normalise(typed),
            bad=normalise(bads[row]),
            contrast=labels[row],
            extra={name: column[row] for name, column in table.own.items()},
            where=place,
        )
        if plains[row] and goods[row] and plains[row] != goods[row]:
            problems.append(Problem(place, "both sentence and good are filled. Keep one."))
        if goods[row] and not plains[row] and item.is_choice and BLANK not in item.slots:
            problems.append(Problem(place, "a good sentence with no bad one. Add it."))
        if item.names and not item.is_choice and re.search(r"(?i)[\[<] ?mask", typed):
            problems.append(Problem(place, MASK_OR_WORD))
        items.append(item)
    return usable(items, problems)


MASK_OR_WORD = (
    "a blank beside a named word. Is the blank one more novel word, or only a filler? "
    "Give a novel word a name, as in {wug}. Put a real word in place of a filler."
)


def _with_ratings_apart(table: Table) -> Table:
    """Beside `sentence`, a lone `good` or `bad` of numbers or single words is the user's own."""
    lone = [name for name in ("good", "bad") if name in table.known]
    if "sentence" not in table.known or len(lone) != 1:
        return table
    cells = table.known[lone[0]]
    filled = set(without_missing(cells)) - {""}
    if not filled or not all(re.fullmatch(r"[\d.,%+-]+|[A-Za-z]+|\?", cell) for cell in filled):
        return table
    known = {name: column for name, column in table.known.items() if name != lone[0]}
    return replace(table, known=known, own=table.own | {lone[0]: cells})


def _cut_sentences(table: Table) -> Iterator[Problem]:
    """An unquoted comma moves the rest of a sentence into the next column."""
    cure = "Put a sentence with a comma in double quotes."
    for (row, name), rest in table.cut.items():
        if name in ("sentence", "good", "bad") and not _CLOSED.search(table.known[name][row]):
            text = f"the sentence seems to be cut at a comma. {cure} If it is not, end it with a "
            text += "full stop, or take out the space after the comma."
            yield Problem(table.places[row], text, detail=f'before "{rest[:40]}"')
    sentences = table.column("sentence" if "sentence" in table.known else "good")
    for name, column in table.own.items():
        closed = [row for row, cell in enumerate(column) if _CLOSED.search(cell)]
        if closed and all(not _CLOSED.search(sentences[row]) for row in closed):
            text = f"the sentence has no end, and the cell under '{name}' has one. {cure}"
            unnamed = [row for row in closed if (row, "sentence") not in table.cut]
            yield from (note(text, table.places[row]) for row in unnamed)


def _categories(table: Table, problems: list[Problem]) -> list[str]:
    """Letter case makes no difference. A plain word is written in lower case, and a name with
    symbols as it was first typed."""
    spellings: dict[str, dict[str, Place]] = {}
    for typed, place in zip(table.column("category"), table.places, strict=True):
        spellings.setdefault(typed.casefold(), {}).setdefault(typed, place)
    names = {}
    for key, places in spellings.items():
        first, *others = places
        names[key] = first.lower() if re.fullmatch(r"\w[\w -]*", first) else first
        if others:
            listed = " and ".join(map(repr, places))
            text = f"{listed} are read as one category. If they are two, rename one."
            problems.append(note(text, places[others[0]]))
    return [names[typed.casefold()] for typed in table.column("category")]


def usable(items: Sequence[Item], problems: list[Problem]) -> list[Item]:
    """Report each faulty row.

    A row with a faulty sentence stays, emptied, so that its category is not also reported
    as lacking an exposure.
    """
    kept = []
    for item in items:
        labels, sentences = list(_label_faults(item)), list(_sentence_faults(item))
        problems += labels + sentences
        if not labels:
            kept.append(replace(item, sentence="", bad="") if sentences else item)
    return kept


def _label_faults(item: Item) -> Iterator[Problem]:
    if item.split not in SPLITS:
        typed = item.split[:60]
        yield Problem(item.where, f"the split is '{typed}'. {suggest(typed, SPLITS)}")
    if not item.category:
        yield Problem(item.where, "the category is empty. Fill it in on every row.")


def _sentence_faults(item: Item) -> Iterator[Problem]:
    if item.bad and item.split in ("train", "spare"):
        text = "an exposure has a bad sentence. Empty that cell: only dev and test rows are pairs."
        yield Problem(item.where, text)
    if item.bad and item.bad == item.sentence:
        yield Problem(item.where, "the good and the bad sentence are the same. Change one.")
    for sentence in item.sentences:
        lacks_blank = BLANK in item.slots and not slots_of(sentence)
        needs_blank = item.is_choice or not item.slots or lacks_blank
        if text := text_fault(sentence) or _blank_fault(sentence, needs_blank):
            yield Problem(item.where, text, detail=sentence and f'"{sentence[:80]}"')


def text_fault(sentence: str) -> str:
    """What is wrong with a normalised sentence, whatever it is used for."""
    if len(sentence) > MAX_CHARACTERS:
        return (
            f"the sentence is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it."
        )
    if not sentence:
        return "the sentence is empty. Fill it in, or delete the row."
    if "\ufffd" in sentence:
        return "a letter was lost when the file was converted (\ufffd). Type it again."
    return (fault := markup.fault_in(sentence)) and f"the sentence holds {fault}"


def _blank_fault(sentence: str, needs_blank: bool) -> str:
    blanks = slots_of(sentence).count(BLANK)
    if blanks > 1:
        return f"{blanks} blanks. Keep one ___, and name any other novel word, as in {{wug}}."
    if needs_blank and not blanks:
        return "no blank in the sentence. Write ___ where the novel word goes."
    return ""
