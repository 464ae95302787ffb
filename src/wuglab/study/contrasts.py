"""Which categories are set against each other, and which novel word each one has."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from wuglab.errors import InputError, suggest
from wuglab.study.design import NAMELESS, Contrast, Item, grouped
from wuglab.study.markup import BLANK

MAX_CONTRASTS = 500
Categories = tuple[str, ...]


@dataclass(frozen=True)
class _Group:
    """A contrast before it has its rows. `tied` are those that name it in `contrast`."""

    name: str
    categories: Categories
    tied: tuple[Item, ...] = ()


class _Names:
    """From categories to a contrast's name, and back."""

    def __init__(self, categories: Iterable[str]) -> None:
        self.categories = _ordered(filter(None, categories))
        self._by_key = {self._parts(category): category for category in self.categories}
        self._longest = max(map(len, self._by_key), default=0)

    @staticmethod
    def _parts(text: str) -> tuple[str, ...]:
        return tuple(part.strip() for part in text.casefold().split("-"))

    def readings(self, label: str) -> list[Categories]:
        """The sets of categories that a label such as `verb-noun` could list. There may be
        several where categories have hyphens of their own, and none if it is another name."""
        listed = [self._by_key.get(self._parts(part)) for part in re.split(" vs ", label)]
        if all(listed):
            return [_ordered(filter(None, listed))]
        parts = self._parts(label)
        ending_at: list[list[Categories]] = [[()]]
        for end in range(1, len(parts) + 1):
            readings = [
                (*before, self._by_key[parts[start:end]])
                for start in range(max(0, end - self._longest), end)
                if parts[start:end] in self._by_key
                for before in ending_at[start]
            ]
            ending_at.append(readings[:8])
        return list(dict.fromkeys(map(_ordered, ending_at[-1])))

    def of(self, categories: Categories) -> str:
        """Joined by hyphens, or by `vs` where hyphens would also name another set as large."""
        name = "-".join(categories) or "all"
        rivals = [r for r in self.readings(name) if r != categories and len(r) == len(categories)]
        return " vs ".join(categories) if rivals else name


def make_contrasts(items: Sequence[Item], wanted: Sequence[str], together: bool) -> list[Contrast]:
    """The study's contrasts, or only those that `wanted` names."""
    names = _Names(item.category for item in items)
    untied = grouped((item for item in items if not item.contrast), "category")
    tests = any(item.split == "test" for item in items)
    together = together or not any(i.is_choice for i in items if i.split == "test" or not tests)
    groups = _labelled(items, names) or _implied(names, together, everything=not wanted)
    if wanted:
        groups = [_find(asked, groups, names, can_combine=bool(untied)) for asked in wanted]
    by_name = {group.name: group for group in groups}
    if len(by_name) > MAX_CONTRASTS:
        raise InputError(
            f"{len(by_name)} contrasts are named, and the limit is {MAX_CONTRASTS}. "
            "Check the contrast column, or choose some with --contrast."
        )
    return [_with_rows(by_name[name], untied) for name in _ordered(by_name)]


def _ordered(names: Iterable[str]) -> Categories:
    return tuple(sorted(set(names), key=str.casefold))


def _implied(names: _Names, together: bool, everything: bool) -> list[_Group]:
    """Every pair of categories, unless they all learn `together`."""
    count = len(names.categories)
    if count < 2 or together:
        return [_Group(names.of(names.categories), names.categories)]
    if everything and math.comb(count, 2) > MAX_CONTRASTS:
        raise InputError(
            f"{count} categories give more than the limit of {MAX_CONTRASTS} contrasts. "
            "Check the category column, or choose some with --contrast."
        )
    pairs = islice(combinations(names.categories, 2), MAX_CONTRASTS)
    return [_Group(names.of(pair), pair) for pair in pairs]


def _labelled(items: Sequence[Item], names: _Names) -> list[_Group]:
    """The contrasts that the `contrast` column makes."""
    by_label: dict[str, list[Item]] = {}
    for item in items:
        if item.contrast:
            by_label.setdefault(item.contrast.lower(), []).append(item)
    merged: dict[str, _Group] = {}  # `verb-noun` and `noun-verb` are one label.
    for label, rows in by_label.items():
        listed = _listed_by(label, rows, names)
        name = names.of(listed) if listed else label
        tied = (*merged[name].tied, *rows) if name in merged else tuple(rows)
        merged[name] = _Group(
            name, _ordered(filter(None, [*listed, *(row.category for row in tied)])), tied
        )
    uses = Counter(group.categories for group in merged.values())
    # Two contrasts over the same categories keep the user's labels, to tell them apart.
    return [
        _Group(names.of(g.categories), g.categories, g.tied)
        if g.categories and uses[g.categories] == 1
        else g
        for g in merged.values()
    ]


def _listed_by(label: str, rows: Sequence[Item], names: _Names) -> Categories:
    readings, used = names.readings(label), {row.category for row in rows} - {""}
    fitting = [reading for reading in readings if used <= set(reading)]
    if readings and not fitting and len(readings[0]) > 1:
        stray = next(row for row in rows if row.category not in (*readings[0], ""))
        raise InputError(
            f"{stray.where}: the category '{stray.category}' is not part of the "
            f"contrast '{stray.contrast}'. Correct one of the two."
        )
    return min(fitting, key=len, default=())


def _find(asked: str, offered: Sequence[_Group], names: _Names, can_combine: bool) -> _Group:
    for group in offered:
        labels = {group.name, *(item.contrast for item in group.tied)}
        if asked.casefold() in map(str.casefold, labels):
            return group
    readings = [reading for reading in names.readings(asked) if len(reading) > 1]
    readings = [reading for reading in readings if len(reading) == min(map(len, readings))]
    if len(readings) > 1:
        listed = " or ".join(f"'{' vs '.join(reading)}'" for reading in readings)
        raise InputError(f"the contrast '{asked}' could be {listed}. Write one of those.")
    name = names.of(readings[0]) if readings else None
    if matches := [group for group in offered if group.name == name]:
        return matches[0]
    if name is None or not can_combine:
        known = [group.name for group in offered]
        raise InputError(f"no contrast '{asked}' in this study. {suggest(asked, known)}")
    return _Group(name, readings[0])


def _with_rows(group: _Group, untied: dict[str, list[Item]]) -> Contrast:
    shared = (item for c in (*group.categories, "") for item in untied.get(c, ()))
    return _contrast(group.name, group.categories, [*group.tied, *shared])


def for_learner(contrast: Contrast, learner: str, shared: bool = True) -> Contrast:
    rows = contrast.rows_by_learner
    items = [*rows[learner], *(rows.get("", ()) if shared else ())]
    return _contrast(contrast.name, contrast.categories, items, learner)


def _contrast(name: str, categories: Categories, rows: list[Item], learner: str = "") -> Contrast:
    rows.sort(key=lambda item: item.number)
    exposures = [item for item in rows if item.split == "train"]
    word_of = _own_words(categories, exposures)
    named = {name for item in exposures for name in item.names}
    others = sorted(named - {word.casefold() for word in word_of.values()})
    return Contrast(name, categories, word_of, (*word_of.values(), *others), tuple(rows), learner)


def _own_words(categories: Categories, exposures: Sequence[Item]) -> dict[str, str]:
    """A category's word is its exposures' blank, or else the one name that only they hold."""
    slots: dict[str, set[str]] = {category: set() for category in (*categories, "")}
    for item in exposures:
        slots[item.category].update(item.slots)
    holders = Counter(slot for held in slots.values() for slot in held)
    words = {}
    for category, held in slots.items():
        unique = [slot for slot in held if holders[slot] == 1]
        if BLANK in held or category.casefold() in held:
            words[category] = category or NAMELESS
        elif len(unique) == 1:
            words[category] = unique[0]
    return words
