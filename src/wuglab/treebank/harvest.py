"""Blanks and exemplars from a treebank's words."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wuglab.study.markup import BLANK, garbled
from wuglab.treebank.reading import Sentence, Word

WORDS_PER_SENTENCE = range(4, 31)
_WORDS_PER_EXPOSURE = range(5, 16)
_CONTENT = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
_JOINERS = set("-‐'’/_@")

Label = Callable[[Word], str | None]  # A word's category, if it has one of those wanted.


class Blank(NamedTuple):
    source: Sentence
    place: int
    category: str

    @property
    def word(self) -> Word:
        return self.source.words[self.place]

    @property
    def sentence(self) -> str:
        text, word = self.source.text, self.word
        return text[: word.start] + BLANK + text[word.start + len(word.form) :]

    @property
    def cues(self) -> tuple[tuple[int, str], ...]:
        """The word before and the word after."""
        words = self.source.words
        near = {step: self.place + step for step in (-1, 1)}
        forms = {s: words[p].form if 0 <= p < len(words) else "" for s, p in near.items()}
        return tuple((side, form.casefold()) for side, form in forms.items())


def _is_word(form: str) -> bool:
    """Letters alone, counting the vowel signs of Indic scripts."""
    return form.isalpha() or (bool(form) and all(unicodedata.category(c)[0] in "LM" for c in form))


def content_words(sentence: Sentence) -> set[str]:
    forms = {t.casefold() for w in sentence.words if w.upos in _CONTENT for t in (w.form, w.lemma)}
    return forms - {"_"}


def blanks_in(sentence: Sentence, label: Label) -> Iterator[Blank]:
    """Each word that can be blanked: a token of its own, which stands in the sentence once."""
    text = sentence.text
    if len(sentence.words) not in WORDS_PER_SENTENCE or len(text) > 300:
        return
    if re.search(r"[{}_＿\ufffd]|://|(?i:[\[<] ?mask|mask ?[\]>])", text) or garbled(text):
        return
    forms = Counter(word.form.casefold() for word in sentence.words)
    for place, word in enumerate(sentence.words):
        if word.start >= 0 and (category := label(word)) and _is_word(word.form):
            end = word.start + len(word.form)
            beside = text[max(0, word.start - 1) : word.start].strip("'’") + text[end : end + 1]
            if forms[word.form.casefold()] == 1 and _JOINERS.isdisjoint(beside):
                yield Blank(sentence, place, category)


def suits_exposure(sentence: Sentence) -> bool:
    """Short, and a whole sentence: it has a verb and closing punctuation, unlike a headline."""
    tags = [word.upos for word in sentence.words]
    has_verb = "VERB" in tags or "AUX" in tags
    return len(tags) in _WORDS_PER_EXPOSURE and has_verb and tags[-1] == "PUNCT"


def cue_strength(blanks: Sequence[Blank]) -> Callable[[Blank], float]:
    """How surely a blank's two neighbours predict its category, among these blanks.

    The sum over both of log P(category | neighbour), with the categories weighted equally,
    add-one smoothing, and the blank itself left out.
    """
    sizes = Counter(blank.category for blank in blanks)
    weight = {category: len(blanks) / len(sizes) / size for category, size in sizes.items()}
    seen: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for blank in blanks:
        for cue in blank.cues:
            seen[cue][blank.category] += 1

    def strength(blank: Blank) -> float:
        total = 0.0
        for cue in blank.cues:
            counts = {c: (seen[cue][c] - (c == blank.category)) * weight[c] + 1 for c in sizes}
            total += math.log(counts[blank.category] / sum(counts.values()))
        return total

    return strength


def exemplar_rows(sentences: Sequence[Sentence], label: Label) -> list[tuple[str, str, str, int]]:
    """Category, form, lemma and rank of the forms that only ever have one category.

    A sentence's first word is not counted, since its capital may not be its own.
    """
    readings: dict[str, set[str | None]] = defaultdict(set)
    counts: Counter[str] = Counter()
    lemmas: dict[str, str] = {}
    for sentence in sentences:
        for place, word in enumerate(sentence.words):
            readings[word.form].add(label(word))
            if place and word.start >= 0:
                counts[word.form] += 1
                lemmas.setdefault(word.form, "" if word.lemma == "_" else word.lemma)
    rows = []
    for rank, (form, _) in enumerate(counts.most_common(), 1):
        category, *others = readings[form]
        if category and not others and _is_word(form):
            rows.append((category, form, lemmas[form], rank))
    return rows
