"""The parts of a study, once read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

from wuglab.errors import NOWHERE, Place, Problem
from wuglab.seeding import digest
from wuglab.study.markup import BLANK, FILLER, slots_of
from wuglab.study.settings import Settings

# A choice asks which novel word fills its blank. A pair sets a good sentence against a bad one.
# An unpaired sentence gets a log-probability alone, and a probe a known word's similarity.
# An option is one of an item's alternatives, and a preference a pair with no wrong half.
Kind = Literal["exposure", "choice", "pair", "unpaired", "probe", "option", "preference"]
NAMELESS = "word"  # The novel word of a blank whose row has no category.
HANDFUL = 4  # Up to this many words, or categories, are taken for one designed set.


class OwnValues(dict[str, str]):
    """A row's cells in the user's own columns. It is handed to their code, and cannot change."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a row's columns cannot be changed. Make a copy with dict(item.extra).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnValues, (dict(self),)


@dataclass(frozen=True)
class Item:
    """One row of stimuli. In a pair, `sentence` is the good one."""

    number: int
    split: str
    kind: Kind
    category: str
    sentence: str
    bad: str = ""
    contrast: str = ""
    extra: Mapping[str, str] = field(default_factory=OwnValues)
    where: Place = NOWHERE
    learner: str = ""
    context: str = ""
    probe: str = ""
    unacceptable: bool = False  # An unpaired dev sentence that should score low.
    option_of: str = ""  # Equal for the alternatives of one item.
    is_answer: bool = False  # Whether it is the right one of those.
    real_words: tuple[str, ...] = ()  # Of an exposure: what its novel words stand for.

    @property
    def sentences(self) -> tuple[str, ...]:
        return (self.sentence, self.bad) if self.bad else (self.sentence,)

    @property
    def with_blank(self) -> str:
        """Its sentence, with the category that fills any blank."""
        return self.sentence.replace(BLANK, f"{{{self.category}}}")

    @cached_property
    def slots(self) -> tuple[str, ...]:
        """Its novel words, as names and blanks, with those of its context."""
        texts = filter(None, (self.context, *self.sentences))
        return tuple(slot for text in texts for slot in slots_of(text) if slot != FILLER)

    @property
    def names(self) -> set[str]:
        return set(self.slots) - {BLANK}

    @property
    def has_word_in_sentence(self) -> bool:
        """And not only in its context."""
        return any(slot != FILLER for slot in slots_of(self.sentence))

    @property
    def has_a_blank(self) -> bool:
        """Whether each of its sentences has one, or else one novel word that stands for it."""
        each = ([slot for slot in slots_of(text) if slot != FILLER] for text in self.sentences)
        return all(BLANK in slots or len(slots) == 1 for slots in each)

    @property
    def is_choice(self) -> bool:
        return self.kind == "choice"

    @property
    def is_judged(self) -> bool:
        """Whether it has a right answer, and so counts toward accuracy."""
        return self.kind in ("choice", "pair") or self.is_answer


@dataclass(frozen=True, eq=False)
class Contrast:
    """Categories whose novel words are learned together and compete in one softmax.

    In a study with learners, each learner has a copy with its own rows and the shared ones.
    """

    name: str
    categories: tuple[str, ...]
    word_of: Mapping[str, str]  # The word that a blank stands for, in each category.
    words: tuple[str, ...]  # The categories' own words, in their order, and then the others.
    items: tuple[Item, ...] = ()
    learner: str = ""
    groups: tuple[tuple[str, ...], ...] = ()  # The words that are learned together, unless all are.

    def split(self, name: str) -> list[Item]:
        return list(self._splits.get(name, ()))

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        return grouped(self.items, "split")

    @property
    def one_word_each(self) -> bool:
        return len(self.categories) > 1 and all(c in self.word_of for c in self.categories)

    def index(self, slot: str, category: str) -> int:
        """Which of `words` a slot holds, in a row of this category."""
        word = self.word_of[category] if slot == BLANK else slot
        return self._places[word.casefold()]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word.casefold(): place for place, word in enumerate(self.words)}

    def words_in(self, item: Item) -> frozenset[str]:
        """The novel words that a row's score depends on."""
        if item.kind == "probe":
            return frozenset(self.words[:1] and [self.word_of.get(item.category, self.words[0])])
        named = (self.words[self._places[name]] for name in item.names if name in self._places)
        categories = self.categories if item.is_choice else [item.category] * (BLANK in item.slots)
        return frozenset([*named, *(self.word_of[c] for c in categories if c in self.word_of)])

    def words_of_good(self, item: Item) -> frozenset[str]:
        """Those of a pair's good sentence, or of any other row."""
        return self.words_in(replace(item, bad="") if item.bad else item)

    @cached_property
    def softmaxes(self) -> tuple[tuple[int, ...], ...]:
        """The places of each group's words, if unrelated words are kept out of each other's scores.
        A handful share one softmax, as they would in a stock model. Dozens would crowd it."""
        groups = self.groups if len(self.words) > HANDFUL else ()
        return tuple(tuple(self._places[word.casefold()] for word in group) for group in groups)

    @property
    def blanks(self) -> list[str]:
        """For each word, a category whose blank it fills in the contrast `with_blanks`."""
        return [f"\0{word}" for word in self.words]

    def with_blanks(self) -> "Contrast":
        """A word that is named after its category may have a name that braces cannot hold."""
        return replace(
            self, word_of={**self.word_of, **dict(zip(self.blanks, self.words, strict=True))}
        )

    def with_blank_named(self, sentence: str, category: str) -> str:
        word = self.word_of.get(category)
        return sentence.replace(BLANK, f"{{{word}}}") if word else sentence

    def category_of(self, word: str) -> str:
        return next((c for c, name in self.word_of.items() if name == word), "")

    @cached_property
    def rows_by_learner(self) -> dict[str, list[Item]]:
        """The shared rows are under the empty name."""
        return grouped(self.items, "learner")

    @cached_property
    def learners(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.learner for item in self.split("train") if item.learner))


def grouped(items: Iterable[Item], by: str) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(getattr(item, by), []).append(item)
    return groups


class Exemplar(NamedTuple):
    category: str
    word: str
    is_lemma: bool | None


class OrdinaryText(NamedTuple):
    """Sentences without the novel words, in which their intrusion is measured."""

    description: str
    sentences: tuple[str, ...]
    prompts: tuple[str, ...] = ()  # If there are no sentences, the model writes on after these.
    language: str = ""  # That of the study, if it is one that we ship text in.


@dataclass(frozen=True)
class Study:
    name: str
    about: Mapping[str, str]  # Its `question`, `citation` and `credit`. Each may be empty.
    settings: Settings
    overridden: frozenset[str]  # The settings that the call gave, over those of the study file.
    items: tuple[Item, ...]
    contrasts: tuple[Contrast, ...]
    exemplars: tuple[Exemplar, ...]  # The most frequent first.
    ordinary: OrdinaryText
    problems: tuple[Problem, ...]

    @cached_property
    def digest(self) -> str:
        rows = [(i.split, i.category, i.sentences, i.contrast, dict(i.extra)) for i in self.items]
        marked = zip(rows, self.items, strict=True)
        return digest([(*row, 0) if item.unacceptable else row for row, item in marked])

    @cached_property
    def has_exposures(self) -> bool:
        return any(item.split == "train" for item in self.items)
