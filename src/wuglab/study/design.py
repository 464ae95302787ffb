"""The parts of a study, once read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from wuglab.errors import NOWHERE, Place, Problem
from wuglab.seeding import digest
from wuglab.study.markup import BLANK, slots_of
from wuglab.study.settings import Settings


@dataclass(frozen=True)
class Item:
    """One row of stimuli. With `bad` it is a minimal pair, and `sentence` is the good one."""

    number: int
    split: str
    category: str
    sentence: str
    bad: str = ""
    contrast: str = ""
    extra: Mapping[str, str] = field(default_factory=dict)
    where: Place = NOWHERE

    @property
    def sentences(self) -> tuple[str, ...]:
        return (self.sentence, self.bad) if self.bad else (self.sentence,)

    @cached_property
    def slots(self) -> tuple[str, ...]:
        return tuple(slot for sentence in self.sentences for slot in slots_of(sentence))

    @property
    def names(self) -> set[str]:
        return set(self.slots) - {BLANK}

    @property
    def is_choice(self) -> bool:
        """Whether the item asks which novel word fills its blank."""
        return self.split in ("dev", "test") and not self.bad


@dataclass(frozen=True)
class Contrast:
    """Categories whose novel words are learned together and compete in one softmax."""

    name: str
    categories: tuple[str, ...]
    word_of: Mapping[str, str]
    items: tuple[Item, ...]

    def split(self, name: str) -> list[Item]:
        return self._splits.get(name, [])

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        splits: dict[str, list[Item]] = {}
        for item in self.items:
            splits.setdefault(item.split, []).append(item)
        return splits

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The categories' own words, in the categories' order, then the other named words."""
        own = list(self.word_of.values())
        named = {name for item in self.split("train") for name in item.names}
        return (*own, *sorted(named - {word.casefold() for word in own}))

    @property
    def one_word_each(self) -> bool:
        return len(self.word_of) == len(self.categories) > 1

    def index(self, slot: str, category: str) -> int:
        """Which of `words` a slot holds, in a row of this category."""
        word = self.word_of[category] if slot == BLANK else slot
        return self._places[word.casefold()]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word.casefold(): place for place, word in enumerate(self.words)}

    def category_of(self, word: str) -> str:
        return next((c for c, own in self.word_of.items() if own == word), "")


class Exemplar(NamedTuple):
    category: str
    word: str
    is_lemma: bool | None


@dataclass(frozen=True)
class Study:
    name: str
    credit: str
    settings: Settings
    items: tuple[Item, ...]
    contrasts: tuple[Contrast, ...]
    exemplars: tuple[Exemplar, ...]  # The most frequent first.
    problems: tuple[Problem, ...]

    @cached_property
    def digest(self) -> str:
        return digest(
            [(i.split, i.category, i.sentences, i.contrast, dict(i.extra)) for i in self.items]
        )
