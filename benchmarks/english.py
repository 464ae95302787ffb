"""Sentences and words from the English treebank, in a fixed random order."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

FILES = ("en_ewt-ud-dev.conllu", "en_ewt-ud-test.conllu")
# Of 5 to 25 words, with nothing that wuglab would read as markup or tidy away.
_PLAIN = re.compile(r"[A-Z][\w',-]*( \w[\w',-]*){4,24}[.?!]", re.ASCII)
_AGREEMENT = (
    ("The {noun} of the {adjective} {nouns} {verb} not {other}.", "is", "are"),
    ("Our {adjective} {nouns} {verb} never been {other}.", "have", "has"),
    ("Those {nouns} near the {noun} {verb} rather {other}.", "were", "was"),
    ("Every {adjective} {noun} {verb} not seem {other}.", "does", "do"),
)


class English:
    def __init__(self, treebanks: Path) -> None:
        self.files = [treebanks / name for name in FILES]
        text = "".join(file.read_text("utf-8") for file in self.files)
        self._chance = random.Random(0)
        self._tagged: dict[str, list[tuple[str, str]]] = {}
        for block in text.split("\n\n"):
            found = re.search(r"^# text = (.*)", block, re.MULTILINE)
            if found and _PLAIN.fullmatch(found[1]) and "_" not in found[1]:
                tagged = re.findall(r"^\d+\t([a-z]{3,})\t\S+\t\S+\t(\S+)", block, re.MULTILINE)
                self._tagged[found[1]] = tagged
        self._unused = iter(self._chance.sample(list(self._tagged), len(self._tagged)))

    def sentences(self, count: int) -> list[str]:
        """No call gives a sentence that an earlier one gave."""
        return [next(self._unused) for _ in range(count)]

    def passage(self, words: int) -> str:
        sentences: list[str] = []
        while sum(len(sentence.split()) for sentence in sentences) < words:
            sentences += self.sentences(1)
        return " ".join(sentences)

    def frames(self, count: int, filler: str) -> list[str]:
        """Sentences with the `filler` in place of a singular noun."""
        frames = self._frames(filler)
        return [next(frames) for _ in range(count)]

    def _frames(self, filler: str) -> Iterator[str]:
        for sentence in self._unused:
            for noun in (word for word, tag in self._tagged[sentence] if tag == "NN"):
                frame, replaced = re.subn(rf"(?<= ){noun}(?=[ ,.?!])", filler, sentence, count=1)
                if replaced:
                    yield frame
                    break

    def words(self, tag: str) -> list[str]:
        """All those with this Penn tag."""
        return sorted({word for own in self._tagged.values() for word, its in own if its == tag})

    def agreement_pairs(self, count: int) -> list[tuple[str, str]]:
        """The halves differ in the verb. Two pairs seldom share more than their first word."""
        tags = {"noun": "NN", "nouns": "NNS", "adjective": "JJ", "other": "JJ"}
        choices, pairs = {place: self.words(tag) for place, tag in tags.items()}, []
        for _ in range(count):
            template, right, wrong = self._chance.choice(_AGREEMENT)
            drawn = {place: self._chance.choice(words) for place, words in choices.items()}
            pairs.append(tuple(template.format(verb=verb, **drawn) for verb in (right, wrong)))
        return pairs
