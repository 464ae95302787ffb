"""The checks of a study that need no model."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wuglab.errors import Problem, note, some
from wuglab.study.design import Contrast, Item
from wuglab.study.english import FUNCTION_WORDS
from wuglab.study.markup import BLANK, fingerprint, words_of


def check_contrasts(contrasts: Sequence[Contrast], source: str, english: bool) -> list[Problem]:
    items = list({i.number: i for contrast in contrasts for i in contrast.items}.values())
    ignored = FUNCTION_WORDS if english else _likely_function_words(items)
    what = "a content word" if english else "a likely content word"
    problems: list[Problem] = []
    for contrast in contrasts:
        problems += _missing_parts(contrast, source)
        problems += _unlearned_words(contrast)
        problems += _repeats(contrast)
        problems += _imbalance(contrast)
        problems += _shared_words(contrast, ignored, what)
    return list(dict.fromkeys(problems))


def _missing_parts(contrast: Contrast, source: str) -> Iterator[Problem]:
    has = {(item.split, item.category) for item in contrast.items}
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
        where = next((i.where for i in contrast.items if i.category == category), source)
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
        yield Problem(where, f"the category '{category}' {text}")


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


def _repeats(contrast: Contrast) -> Iterator[Problem]:
    first: dict[tuple[str, ...], Item] = {}
    duplicates = []
    for item in sorted(contrast.items, key=lambda item: item.split == "test"):
        if not item.sentence:
            continue
        earlier = first.setdefault(tuple(map(fingerprint, item.sentences)), item)
        if item.bad and (seen := first.get((fingerprint(item.sentence),))):
            earlier = seen
        if item.split == "test" and earlier.split != "test":
            yield Problem(
                item.where,
                f"this test sentence also stands in {earlier.split} ({earlier.where}). "
                "Delete one of the two.",
            )
        elif earlier is not item:
            duplicates.append(f"{item.where} repeats {earlier.where.rpartition(', ')[2]}")
    for duplicate in duplicates:
        yield note(f"duplicate sentence: {duplicate}. Both count.")


def _imbalance(contrast: Contrast) -> Iterator[Problem]:
    for split in ("dev", "test"):
        counts = Counter(item.category for item in contrast.split(split))
        if len(set(counts.values())) > 1:
            listed = ", ".join(f"{n} {category}" for category, n in sorted(counts.items()))
            yield note(
                f"unbalanced {split} items ({listed}). Accuracy is the mean over categories.",
                contrast.name,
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
                f"{len(shared)} of {len(items)} {split} sentences share {what} with an "
                f"exposure ({some(words)}): {some(list(shared), 2)}.",
                contrast.name,
            )
