"""The checks of a study that need no model."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wuglab.errors import Place, Problem, first_few, name_places, note
from wuglab.study.design import Contrast, Item
from wuglab.study.english import FUNCTION_WORDS
from wuglab.study.markup import BLANK, fingerprint, words_of
from wuglab.study.stimuli import MASK_OR_WORD


def check_contrasts(
    contrasts: Sequence[Contrast], source: Place, english: bool, whole: bool
) -> list[Problem]:
    """Unless every row was read (`whole`), what seems to be missing may only be misspelled."""
    items = list({i.number: i for contrast in contrasts for i in contrast.items}.values())
    ignored = FUNCTION_WORDS if english else _likely_function_words(items)
    what = "a content word" if english else "a likely content word"
    problems: list[Problem] = []
    for contrast in contrasts:
        if whole:
            problems += _missing_parts(contrast, source)
            problems += _imbalance(contrast)
        if whole and all(item.sentence for item in contrast.split("train")):
            problems += _unlearned_words(contrast)
        problems += _blank_or_name(contrast)
        problems += _repeats(contrast)
        problems += _shared_words(contrast, ignored, what)
    return list(dict.fromkeys(problems))


def _missing_parts(contrast: Contrast, source: Place) -> Iterator[Problem]:
    has = {(item.split, item.category) for item in contrast.items}
    first_rows = {item.category: item.where for item in reversed(contrast.items)}
    if not any(item.is_choice for item in contrast.items):
        for split in ("train", "test"):
            if not contrast.split(split):
                yield Problem(
                    source, f"the contrast '{contrast.name}' has no {split} row. Add one."
                )
        return
    if len(contrast.categories) < 2:
        yield Problem(
            contrast.items[0].where,
            f"the contrast '{contrast.name}' has one category. A blank needs two to choose from.",
        )
    for category in contrast.categories:
        if ("train", category) not in has:
            text = "has no exposure. Add a row with the split train, or correct the category."
        elif category not in contrast.word_of:
            text = "has no word of its own to put in a blank. Write it as ___ in an exposure."
        elif ("test", category) not in has:
            text = "has no test sentence. Add rows with the split test."
        elif ("dev", category) not in has and contrast.split("dev"):
            text = "has no dev sentence, so selection would favour the others. Add some."
        else:
            continue
        yield Problem(first_rows.get(category, source), f"the category '{category}' {text}")


def _unlearned_words(contrast: Contrast) -> Iterator[Problem]:
    learned = {word.casefold() for word in contrast.words}
    for item in contrast.items:
        for name in sorted(item.names - learned):
            yield Problem(
                item.where,
                f"{{{name}}} is in no exposure of {contrast.name}, so it could learn nothing. "
                "Put it in a train row, or double the braces if they are text.",
            )
        if BLANK in item.slots and not item.is_choice and item.category not in contrast.word_of:
            yield Problem(
                item.where,
                f"the category '{item.category}' has no word of its own for ___ to stand for. "
                "Name the word, as in {wug}.",
            )


def _blank_or_name(contrast: Contrast) -> Iterator[Problem]:
    """An exposure's blank is its category's word. If the category's tests also hold a name that
    is the category's alone, that name may be the word that was meant."""
    holders: dict[str, set[str]] = {}
    for item in contrast.split("train"):
        for name in item.names:
            holders.setdefault(name, set()).add(item.category)
    tested = {(i.category, n) for i in contrast.items if i.is_choice for n in i.names}
    for item in contrast.split("train"):
        own = [name for name in item.names if len(holders[name]) == 1]
        if BLANK in item.slots and any((item.category, name) in tested for name in own):
            yield Problem(item.where, MASK_OR_WORD)


def _repeats(contrast: Contrast) -> Iterator[Problem]:
    first: dict[tuple[str, ...], Item] = {}
    for item in sorted(contrast.items, key=lambda item: item.split == "test"):
        if not item.sentence:
            continue
        earlier = first.setdefault(tuple(map(fingerprint, item.sentences)), item)
        if item.bad and (seen := first.get((fingerprint(item.sentence),))):
            earlier = seen
        if item.split == "test" and earlier.split != "test":
            text = f"this test sentence also stands in {earlier.split}. Delete one of the two."
            yield Problem(item.where, text, detail=name_places([earlier.where]))
        elif earlier is not item:
            detail = f"it repeats {name_places([earlier.where])}"
            yield note("a duplicate sentence. Both count.", item.where, detail)


def _imbalance(contrast: Contrast) -> Iterator[Problem]:
    for split in ("dev", "test"):
        counts = Counter(item.category for item in contrast.split(split))
        if len(set(counts.values())) > 1:
            listed = first_few([f"{n} {category}" for category, n in sorted(counts.items())], 10)
            yield note(
                f"{contrast.name}: unbalanced {split} items ({listed}). "
                "Accuracy is the mean over categories."
            )


def _likely_function_words(items: Sequence[Item]) -> frozenset[str]:
    """With no list for the language: words that are short, or in many of the sentences."""
    counts = Counter(word for item in items for word in set(words_of(item.sentence)))
    often = max(5, len(items) / 20)
    return frozenset(w for w, n in counts.items() if n > often or (len(w) < 4 and w.isascii()))


def _shared_words(contrast: Contrast, ignored: frozenset[str], what: str) -> Iterator[Problem]:
    taught = {w for item in contrast.split("train") for w in words_of(item.sentence)} - ignored
    for split in ("dev", "test"):
        items = contrast.split(split)
        shared = {i.where: s for i in items if (s := taught.intersection(words_of(i.sentence)))}
        if shared:
            words = sorted(set().union(*shared.values()))
            yield note(
                f"{contrast.name}: {len(shared)} of {len(items)} {split} sentences share {what} "
                f"with an exposure ({first_few(words)}): {name_places(list(shared))}."
            )
