"""The units that a contrast's scores were sampled over, read from the stimuli themselves."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

import numpy as np

from wuglab.experiment.score_rows import ScoreRows
from wuglab.inference.estimate import ITEMS
from wuglab.inference.units import Unit, how_many, numbered
from wuglab.study.columns import exposures_by_row
from wuglab.study.design import HANDFUL, Contrast, Item, grouped
from wuglab.study.markup import BLANK, FILLER, fingerprint, parse
from wuglab.study.settings import Settings
from wuglab.study.tables.values import MISSING

LEARNERS, WORDS = "learners", "words"
_A_PAIR = 2  # Two words, contexts or exposures are a designed pair, and no sample.
_MOST_DESIGNED = 12


def content(text: str) -> str:
    """A sentence, whichever novel words stand in it."""
    pieces, slots = parse(text)
    marks = ("{_}" if slot == FILLER else BLANK for slot in slots)
    return fingerprint(pieces[0] + "".join(map(str.__add__, marks, pieces[1:])))


def sampled_units(rows: ScoreRows, settings: Settings) -> list[Unit]:
    """All but the starts, which are the rows of a table of values."""
    texts = [(content(i.sentence) + i.probe.casefold(), content(i.bad)) for i in rows.items]
    contexts = [content(item.context) for item in rows.items]
    # Which half of a pair is the good one may turn on the word, as with {wug} and {wugs}.
    pairs = [frozenset(halves) for halves in texts]
    items = numbered(pairs, contexts)[rows.item_of]
    by = [rows.columns.factor(typed, "by") for typed in settings.by]
    units = [Unit(ITEMS, items)]
    units += [Unit(LEARNERS, rows.learner_of)] * bool(rows.contrast.learners)
    units += _words(rows)
    for column in (rows.columns.factor(typed, "units") for typed in settings.units):
        cells = rows.table[column].astype(object)
        is_empty = (cells.isna() | cells.isin(["", MISSING])).to_numpy()
        labels = numbered(cells, np.where(is_empty, items, -1))
        units.append(Unit(f"values of {column}", labels, required=column not in by))

    good, bad = zip(*texts, strict=True)
    parts: dict[str, Sequence[Hashable]] = {"sentences": good, "bad sentences": bad}
    parts |= {"pairs": pairs, "contexts": contexts}
    repeated = [
        Unit(
            name,
            numbered(np.array([not v for v in values])[rows.item_of] * (items + 1), labels),
            False,
        )
        for name, values in parts.items()
        if len(set(filter(None, values))) > _A_PAIR
        for labels in [numbered(values)[rows.item_of]]
    ]
    designed = _designed(rows, by)
    for unit in (*repeated, *_exposures(rows)):
        known = [*designed, *(other.labels for other in units)]
        if how_many(unit.labels) > _A_PAIR and not any(_same(unit.labels, k) for k in known):
            units.append(unit)
    return units


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return how_many(first) == how_many(second) == how_many(numbered(first, second))


def _designed(rows: ScoreRows, by: Sequence[str]) -> list[np.ndarray]:
    """The ways in which the user's factors divide the scores. A context that is one such level's
    own is what the study varies, and not something that it samples."""
    factors = [numbered(rows.table[column]) for column in dict.fromkeys([*by, "category"])]
    crossings = (numbered(*some) for size in (1, 2, 3) for some in combinations(factors, size))
    return [labels for labels in crossings if how_many(labels) <= _MOST_DESIGNED]


def _words(rows: ScoreRows) -> Iterator[Unit]:
    """Each has exposures and starts of its own. A pair may set its word against another."""
    contrast = rows.contrast
    if len(contrast.words) <= _A_PAIR or _has_one_designed_set(contrast):
        return
    whole = [contrast.words_in(item) for item in rows.items]
    good = [
        contrast.words_of_good(item) or own for item, own in zip(rows.items, whole, strict=True)
    ]
    if len(set(good)) > _A_PAIR:
        yield Unit(WORDS, numbered(rows.learner_of, numbered(good)[rows.item_of]))
    rivals = [every - own or own for every, own in zip(whole, good, strict=True)]
    if rivals != good and len(set(rivals)) > _A_PAIR:
        yield Unit("rival words", numbered(rows.learner_of, numbered(rivals)[rows.item_of]), False)


def _has_one_designed_set(contrast: Contrast) -> bool:
    own = set(contrast.word_of.values())
    return len(contrast.categories) <= HANDFUL and set(contrast.words) == own


def _exposures(rows: ScoreRows) -> Iterator[Unit]:
    """Learners or words that were taught from the same sentences are alike for that reason."""
    contrast = rows.contrast
    if contrast.learners:
        by_learner = grouped(contrast.split("train"), "learner")
        lessons, place_of = [by_learner[name] for name in contrast.learners], rows.learner_of
    elif contrast.words and not _has_one_designed_set(contrast):
        lessons, place_of = exposures_by_row(contrast)
    else:
        return
    several = contrast.learners and 1 < len(contrast.categories) <= HANDFUL
    for category in (None, *(contrast.categories if several else ())):
        texts = [_lesson_content(lesson, category) for lesson in lessons]
        if all(texts):
            yield Unit("exposures", numbered(numbered(texts)[place_of]), required=False)


def _lesson_content(lesson: Sequence[Item], category: str | None) -> frozenset[tuple[str, ...]]:
    chosen = (item for item in lesson if category in (None, item.category))
    return frozenset((content(item.context), content(item.sentence)) for item in chosen)


def repeats(rows: ScoreRows) -> np.ndarray:
    """Equal for scores that are one and the same: a learner's, on a row written out again."""
    texts = [
        (i.category, i.probe.casefold(), *map(fingerprint, (i.context, *i.sentences)))
        for i in rows.items
    ]
    return numbered(rows.learner_of, numbered(texts)[rows.item_of])
