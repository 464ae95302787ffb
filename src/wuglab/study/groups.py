"""Which novel words are learned together. Test rows have no say in it."""

from dataclasses import replace

from wuglab.study.design import HANDFUL, Contrast, Item
from wuglab.study.markup import BLANK


def with_groups(contrast: Contrast) -> Contrast:
    """Words are related if they share a train or dev row, or are the categories' own.

    With more than a handful of categories, and no blank to choose for, the categories are only the
    labels of a list of words.
    """
    rows = [*contrast.split("train"), *contrast.split("dev")]
    links = [contrast.words_in(item) for item in rows]
    if len(contrast.categories) <= HANDFUL or any(BLANK in item.slots for item in rows):
        links.append(frozenset(contrast.word_of.values()))
    group_of = {word: frozenset([word]) for word in contrast.words}
    for link in set(links):
        joined = frozenset().union(*(group_of[word] for word in link))
        group_of |= dict.fromkeys(joined, joined)
    members: dict[frozenset[str], list[str]] = {}
    for word in contrast.words:
        members.setdefault(group_of[word], []).append(word)
    groups = tuple(map(tuple, members.values()))
    return replace(contrast, groups=groups) if groups[1:] else contrast


def parts_of(contrast: Contrast) -> list[Contrast]:
    """For each group, a contrast of its words alone, with the rows that they are learned from.
    There are none if the words are all one group."""
    if not contrast.groups:
        return []
    place_of = {word: place for place, group in enumerate(contrast.groups) for word in group}
    rows: list[list[Item]] = [[] for _ in contrast.groups]
    for item in contrast.items:
        if item.split in ("train", "dev") and (words := contrast.words_in(item)):
            rows[place_of[min(words)]].append(item)
    parts = []
    for group, items in zip(contrast.groups, rows, strict=True):
        word_of = {category: word for category, word in contrast.word_of.items() if word in group}
        categories = tuple(category for category in contrast.categories if category in word_of)
        part = Contrast(contrast.name, categories, word_of, group, tuple(items), contrast.learner)
        parts.append(part)
    return parts
