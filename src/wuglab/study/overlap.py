"""Notes on what a study's splits have in common, and on names that may mislead."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from wuglab.errors import Problem, first_few, name_places, note
from wuglab.study.design import Contrast, Item
from wuglab.study.markup import BLANK, parse, words_of

# English endings that go with some stems and not others, by the stem's own last letters.
_DERIVATION = re.compile(r"(it(y|ies)|ness|[a-z]{0,4}[st]ions?|ments?|[ae]nc[ey]|ible|ify)\b")


def likely_function_words(items: Sequence[Item]) -> frozenset[str]:
    """With no list for the language: words that are short, or in many of the sentences."""
    counts = Counter(word for item in items for word in set(words_of(item.sentence)))
    often = max(5, len(items) / 20)
    return frozenset(w for w, n in counts.items() if n > often or (len(w) < 4 and w.isascii()))


def shared_words(contrast: Contrast, ignored: frozenset[str], english: bool) -> Iterator[Problem]:
    taught: dict[str, set[str]] = {"": set()}  # By learner, and under "" by any.
    for item in contrast.split("train"):
        for learner in {"", item.learner}:
            taught.setdefault(learner, set()).update(set(words_of(item.sentence)) - ignored)
    what = "a content word" if english else "a likely content word"
    for split in ("dev", "test"):
        items = contrast.split(split)
        common = (taught.get(i.learner, set()).intersection(words_of(i.sentence)) for i in items)
        shared = {item.where: words for item, words in zip(items, common, strict=True) if words}
        if shared:
            words = first_few(sorted(set().union(*shared.values())))
            yield note(
                f"{contrast.name}: {len(shared)} of {len(items)} {split} sentences share {what} "
                f"with an exposure ({words}): {name_places(list(shared))}."
            )


def dev_like_test(contrast: Contrast, factors: Sequence[str]) -> Iterator[Problem]:
    """Selection on dev favours whatever dev rewards. Where a study asks which level of a factor
    the words prefer, dev rows at those levels put a thumb on the scale."""
    for factor in factors:
        levels = {
            split: {item.extra.get(factor, "") for item in contrast.split(split)} - {"", "NA"}
            for split in ("dev", "test")
        }
        if shared := sorted(levels["dev"] & levels["test"]):
            yield note(
                f"{contrast.name}: the dev rows test the very property under study ({factor}: "
                f"{first_few(shared)}), so selection favours the result. Use dev sentences that "
                "test something else, or set selection: last."
            )


def spelled_names(items: Sequence[Item]) -> Iterator[Problem]:
    """As in `{actignable}ity`, where the ending can only fit a word whose letters are known. An
    inflection, as in `{dax}ing`, fits any word."""
    for item in items:
        for pieces, slots in map(parse, item.sentences):
            for slot, after in zip(slots, pieces[1:], strict=True):
                if slot != BLANK and (ending := _DERIVATION.match(after)):
                    text = "an ending is joined to a novel word, but the model never sees that "
                    text += "word's letters. To test a spelling, write the word without braces."
                    yield note(text, item.where, f"{{{slot}}}{ending[0]}")
