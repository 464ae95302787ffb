"""Which categories are set against each other, and which novel word each one has."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from wuglab.errors import InputError, suggest
from wuglab.study.design import Contrast, Item
from wuglab.study.markup import BLANK

MAX_CONTRASTS = 500
Categories = tuple[str, ...]


def make_contrasts(items: Sequence[Item], wanted: Sequence[str]) -> list[Contrast]:
    """The study's contrasts, or only those that `wanted` names."""
    known = _ordered(item.category for item in items)
    groups = _labelled(items, known)
    shared = [item for item in items if not item.contrast]
    if not groups:
        tests = [item for item in items if item.split == "test"]
        only_pairs = tests and all(item.bad for item in tests)
        sets = [known] if only_pairs or len(known) < 2 else combinations(known, 2)
        groups = {"-".join(categories): (categories, []) for categories in sets}
    if wanted:
        offered, groups = groups, {}
        by_key = {name.casefold(): name for name in offered}
        by_key |= {i.contrast.casefold(): n for n, (_, tied) in offered.items() for i in tied}
        for asked in wanted:
            spelled = _spelled(asked, known)
            name = by_key.get(asked.casefold(), "-".join(spelled))
            if name not in offered and (len(spelled) < 2 or not shared):
                raise InputError(f"no contrast '{asked}' in this study. {suggest(asked, offered)}")
            groups[name] = offered.get(name, (spelled, []))
    if len(groups) > MAX_CONTRASTS:
        raise InputError(
            f"{len(known)} categories give more than the limit of {MAX_CONTRASTS} contrasts. "
            "Check the category column, or choose some with --contrast."
        )
    contrasts = []
    for name in _ordered(groups):
        categories, tied = groups[name]
        rows = tied + [item for item in shared if item.category in categories]
        rows.sort(key=lambda item: item.number)
        contrasts.append(Contrast(name, categories, _own_words(categories, rows), tuple(rows)))
    return contrasts


def _ordered(names: Iterable[str]) -> Categories:
    return tuple(sorted(set(names), key=str.casefold))


def _spelled(label: str, known: Categories) -> Categories:
    """The categories that a label such as `verb-noun` lists, or none if it is another name."""
    label = label.casefold().strip()
    for category in sorted(known, key=len, reverse=True):
        if label == category.casefold():
            return (category,)
        rest = label.removeprefix(category.casefold()).lstrip()
        if rest != label and rest.startswith("-") and (others := _spelled(rest[1:], known)):
            return _ordered([category, *others])
    return ()


def _labelled(items: Sequence[Item], known: Categories) -> dict[str, tuple[Categories, list[Item]]]:
    """The contrasts that the `contrast` column makes, with the rows tied to each."""
    spelled = {label: _spelled(label, known) for label in {i.contrast for i in items}}
    tied: dict[str, list[Item]] = {}
    for item in items:
        if item.contrast:
            tied.setdefault("-".join(spelled[item.contrast]) or item.contrast.lower(), []).append(
                item
            )
    categories = {}
    for label, rows in tied.items():
        listed = spelled[rows[0].contrast]
        if len(listed) > 1 and (stray := [row for row in rows if row.category not in listed]):
            raise InputError(
                f"{stray[0].where}: the category '{stray[0].category}' is not part of the "
                f"contrast '{stray[0].contrast}'. Correct one of the two."
            )
        categories[label] = _ordered([*listed, *(row.category for row in rows)])
    sets = list(categories.values())
    # Two contrasts over the same categories keep the user's labels, to tell them apart.
    return {
        "-".join(found) if sets.count(found) == 1 else label: (found, tied[label])
        for label, found in categories.items()
    }


def _own_words(categories: Categories, items: Sequence[Item]) -> dict[str, str]:
    """A category's word is its exposures' blank, or else the one name that only they hold."""
    slots: dict[str, set[str]] = {category: set() for category in categories}
    for item in items:
        if item.split == "train":
            slots[item.category].update(item.slots or [BLANK])
    words = {}
    for category, own in slots.items():
        unique = own.difference(*(s for c, s in slots.items() if c != category))
        if BLANK in own or category.casefold() in own:
            words[category] = category
        elif len(unique) == 1:
            words[category] = unique.pop()
    return words
