"""The exemplars that a model can use: those that are one token and of one category."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wuglab.study.design import Exemplar

FEWEST = 3  # A region needs a spread in both dimensions of the plane.


@dataclass(frozen=True)
class Exemplars:
    """Exemplars, the most frequent first. `labels` index a contrast's categories."""

    words: np.ndarray
    tokens: np.ndarray
    labels: np.ndarray
    is_lemma: np.ndarray
    categories: int

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=self.categories)

    def _take(self, rows: np.ndarray) -> "Exemplars":
        columns = (self.words, self.tokens, self.labels, self.is_lemma)
        return Exemplars(*(column[rows] for column in columns), self.categories)  # type: ignore

    def with_forms(self, forms: str) -> "Exemplars":
        return self._take(self.is_lemma) if forms == "lemmas" else self

    def choose(self, count: int, rng: np.random.Generator | None = None) -> "Exemplars":
        """At most `count` of each category: the most frequent, or with `rng` any."""
        groups = [np.flatnonzero(self.labels == label) for label in range(self.categories)]
        chosen = [(rng.permutation(group) if rng else group)[:count] for group in groups]
        return self._take(np.concatenate(chosen))


def usable_exemplars(
    exemplars: Sequence[Exemplar], token_of: Mapping[str, int | None], categories: Sequence[str]
) -> tuple[Exemplars, list[str]]:
    """Also gives the words left out because their token stands in two of the categories."""
    first: dict[tuple[int, str], Exemplar] = {}
    for exemplar in exemplars:
        if exemplar.category in categories and (token := token_of[exemplar.word]) is not None:
            first.setdefault((token, exemplar.category), exemplar)
    uses = Counter(token for token, _ in first)
    kept = [(token, exemplar) for (token, _), exemplar in first.items() if uses[token] == 1]
    known = Exemplars(
        np.array([exemplar.word for _, exemplar in kept], dtype=object),
        np.array([token for token, _ in kept], dtype=int),
        np.array([categories.index(exemplar.category) for _, exemplar in kept], dtype=int),
        np.array([bool(exemplar.is_lemma) for _, exemplar in kept], dtype=bool),
        len(categories),
    )
    return known, sorted({e.word for (token, _), e in first.items() if uses[token] > 1})
