"""A word made of the known words that could have stood in its exposures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from wuglab.conditions.base import Condition
from wuglab.scoring.substitutes import Ranking, rank_substitutes
from wuglab.study.settings import Resolved
from wuglab.words import OUTPUT, Words

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell

# The numbers of words that dev chooses among, and the one used without dev. A causal model ranks
# only a few hundred candidates, so it averages fewer.
_MASKED, _MASKED_DEFAULT = (10, 30, 100, 500), 100
_CAUSAL, _CAUSAL_DEFAULT = (10, 30, 100), 30


@dataclass(frozen=True, eq=False, repr=False)
class AnalogyWords(Words):
    """With each word's substitutes, the best first, and how many of them were averaged."""

    rankings: tuple[Ranking, ...] = field(kw_only=True)
    counts: tuple[int, ...] = field(kw_only=True)

    @classmethod
    def joined(cls, names: Sequence[str], parts: Sequence["AnalogyWords"]) -> Words:
        of_word = {
            name: (ranking, count)
            for part in parts
            for name, ranking, count in zip(part.names, part.rankings, part.counts, strict=True)
        }
        rankings, counts = zip(*(of_word[name] for name in names), strict=True)
        return cls(**vars(Words.joined(names, parts)), rankings=rankings, counts=counts)


@dataclass(frozen=True)
class Analogy(Condition):
    """The mean of the known words that best fit the exposures, with no training."""

    count: int | None = None
    intrusion_limit: float = 0.0005

    baselines = ("untrained", "trained")
    question = "Does a word made of known words generalise?"
    is_seeded = False
    by_group = True

    @classmethod
    def from_settings(cls, settings: Resolved) -> Self | None:
        return cls(settings.analogy_words, settings.intrusion_limit) if settings.analogy else None

    def applies(self, cell: "Cell") -> bool:
        return bool(cell.names and cell.model.encoder.whole_words)

    def methods(self) -> str:
        number = f"the {self.count}" if self.count else "the"
        chosen = "" if self.count else ", their number chosen on dev where there were dev rows"
        return (
            f"In the condition '{self.name}', each word was the mean of {number} single-token "
            f"known words that the model ranked highest in its place in the exposures{chosen}."
        )

    def words(self, cell: "Cell") -> Words:
        most = max(self.count or 0, *_MASKED)
        rankings = rank_substitutes(
            cell.scorer, cell.rules, cell.sheet("train"), cell.ordinary, most
        )
        count = self.count or self._choose(cell, rankings)
        words = Words.from_stack(cell.names, cell.seeds[:1], averaged(cell, rankings, [count]))
        return AnalogyWords(**vars(words), rankings=rankings, counts=(count,) * len(rankings))

    def _choose(self, cell: "Cell", rankings: tuple[Ranking, ...]) -> int:
        """Among the numbers that do not intrude: the mean of a few very common words can."""
        counts, default = (
            (_CAUSAL, _CAUSAL_DEFAULT) if cell.model.causal else (_MASKED, _MASKED_DEFAULT)
        )
        vectors = cell.scorer.tensor(averaged(cell, rankings, list(counts)))
        shares = cell.ordinary.log_shares(vectors[:, :, OUTPUT]).exp().sum(1).tolist()
        fit = [n for n, share in enumerate(shares) if share <= self.intrusion_limit]
        fit = fit or [len(counts) - 1]
        if cell.dev_score is None:
            return next((counts[n] for n in fit if counts[n] >= default), counts[fit[-1]])
        scores = cell.dev_score(vectors[fit], cell.scorer.tensor([0] * len(fit), torch.long))
        return max(zip(scores, (counts[n] for n in fit), strict=True))[1]


def averaged(cell: "Cell", rankings: tuple[Ranking, ...], counts: list[int]) -> np.ndarray:
    """[counts, words, sides, dim]: the means of each word's best substitutes."""
    ranked = [cell.model.vocabulary.vectors(own.tokens[: max(counts)]) for own in rankings]
    return np.array([[vectors[:count].mean(0) for vectors in ranked] for count in counts])
