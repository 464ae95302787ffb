"""From a contrast's items to the queries that train and test its words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wuglab.models.queries import Query, predict, whole_sentence
from wuglab.models.tokens import Encoded, Tokens
from wuglab.seeding import digest
from wuglab.study import markup
from wuglab.study.design import Contrast, Item
from wuglab.study.settings import Settings


def pieces_of(sentence: str, settings: Settings) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The text around a sentence's slots as the model will read it, and the slots."""
    return markup.parse(markup.detokenize(sentence) if settings.detokenize else sentence)


def words_stay_hidden(items: Iterable[Item], settings: Settings) -> bool:
    """Whether no prediction that these items need can see a novel word."""
    return all(
        len(item.slots) == 1
        and not item.bad
        and (settings.score if item.is_choice else settings.loss) == "slot"
        for item in items
    )


@dataclass(frozen=True)
class Prompts:
    tokens: Tokens
    contrast: Contrast
    settings: Settings

    def encode(self, sentences: Sequence[tuple[str, str]]) -> Encoded:
        """Sentences joined into one text. Each comes with the category that fills its blank."""
        pieces: list[str] = []
        words: list[int] = []
        for sentence, category in sentences:
            own, slots = pieces_of(sentence, self.settings)
            pieces[-1:] = [f"{pieces[-1]} {own[0]}" if pieces else own[0], *own[1:]]
            words += [self.contrast.index(slot, category) for slot in slots]
        encoded = self.tokens.encode(tuple(pieces))
        return encoded._replace(ids=tuple(i if i >= 0 else ~words[~i] for i in encoded.ids))

    def exposure(self, item: Item) -> Encoded:
        return self.encode([(item.sentence, item.category)])

    def loss_queries(self, item: Item) -> list[Query]:
        sentence = self.exposure(item)
        if self.settings.loss == "slot":
            return [
                predict(self.tokens, sentence.ids, p) for p, i in enumerate(sentence.ids) if i < 0
            ]
        return whole_sentence(self.tokens, sentence)

    def slot_query(self, item: Item) -> Query:
        """The prediction of the novel word, in an item that has only one."""
        ids = self.exposure(item).ids
        return predict(self.tokens, ids, ids.index(min(ids)))

    def options(self, item: Item) -> list[tuple[str, str]]:
        """The sentences that an item sets against each other, the expected one first."""
        if item.bad:
            return [(item.sentence, item.category), (item.bad, item.category)]
        others = [c for c in self.contrast.categories if c != item.category]
        return [(item.sentence, category) for category in (item.category, *others)]

    def test_queries(
        self, item: Item, first_cell: int = 0, in_context: bool = False
    ) -> list[Query]:
        """Each option's targets are summed in a cell of their own, from `first_cell` on."""
        context = [(i.sentence, i.category) for i in self.contrast.split("train") if in_context]
        before = self.encode(context).words if context else ()
        start = max((p + 1 for p, word in enumerate(before) if word is not None), default=0)
        queries = []
        for cell, option in enumerate(self.options(item), first_cell):
            sentence = self.encode([*context, option])
            if item.bad or self.settings.score == "sentence":
                queries += whole_sentence(self.tokens, sentence, start, cell)
            else:
                novel = [p for p, i in enumerate(sentence.ids) if i < 0 and p >= start]
                blank = novel[item.slots.index(markup.BLANK)]
                queries.append(predict(self.tokens, sentence.ids, blank, cell))
        return queries

    def items(self, split: str) -> list[Item]:
        """A split's items. Of dev, at most `dev_items` per category, whatever the rows' order."""
        items = self.contrast.split(split)
        if split != "dev":
            return items
        if self.settings.selection == "last":
            return []
        if self.settings.dev_items is None:
            return items
        shuffled = sorted(items, key=lambda item: digest(item.sentences))
        return [
            item
            for category in self.contrast.categories
            for item in [i for i in shuffled if i.category == category][: self.settings.dev_items]
        ]

    def on_slot_path(self, split: str) -> bool:
        items = self.contrast.split(split)
        return self.settings.path == "auto" and words_stay_hidden(items, self.settings)

    def strata(self, items: Sequence[Item]) -> np.ndarray:
        return np.array([self.contrast.categories.index(item.category) for item in items])
