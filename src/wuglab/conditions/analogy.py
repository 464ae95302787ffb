"""A word made of the known words that could have stood in its exposures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wuglab.contract import MAIN, START, Cell, Condition, Run, StoredResults, Words
from wuglab.contract.numbers import span
from wuglab.contract.piece import Work, run_setting, setting
from wuglab.contract.vectors import OUTPUT, Substitutes

# The numbers of words that dev chooses among, and the one used without dev. A causal model ranks
# only a few hundred candidates, so it averages fewer.
_MASKED, _MASKED_DEFAULT = (10, 30, 100, 500), 100
_CAUSAL, _CAUSAL_DEFAULT = (10, 30, 100), 30
_CANDIDATES = 450  # About how many words a causal model ranks.


class Analogy(Condition):
    """The mean of the known words that best fit the exposures, with no training.

    Args:
        name: With a name of its own, it runs beside `analogy` and is tested against it.
        words: How many known words are averaged. Default: chosen on dev.
    """

    count: int | None = setting(key="analogy_words", argument="words")
    intrusion_limit: float = run_setting()
    is_on: bool = run_setting("analogy")

    baselines = (START, MAIN)
    question = "Does a word made of known words generalise?"
    switched_on_by = ("analogy",)
    is_seeded = False
    by_group = True

    def default_settings(self, run: Run) -> Iterator[tuple[str, Any]]:
        is_slow = run.causal and run.settings.learners
        yield "is_on", run.has("train") and not run.settings.paper_only and not is_slow

    def left_out(self, run: Run) -> Iterator[str]:
        if not self.is_on and run.study.settings.analogy is None and not run.settings.paper_only:
            yield "analogy, to save time. Add it with --set analogy=true."

    def applies(self, cell: Cell) -> bool:
        return bool(cell.names and cell.vocabulary.whole_words)

    def model_work(self, cell: Cell) -> Iterator[Work]:
        ranking = Work("train", _CANDIDATES if cell.causal else 0)
        yield from (ranking, Work("dev", 3), Work("test", 1))

    def methods_in(self, results: StoredResults) -> str:
        table = results.analogues
        table = table[table["condition"] == self.name] if "condition" in table else table
        keys = [key for key in ("contrast", "learner", "word") if key in table]
        counts = span(table.groupby(keys)["rank"].max()) + " " if len(table) else ""
        has_dev = any(contrast["n_dev"] for contrast in results.manifest["contrasts"])
        chosen = " Their number was chosen on the dev items." if has_dev and not self.count else ""
        return (
            f"In the condition '{self.name}', each word was the mean of the {counts}single-token "
            f"known words that the model ranked highest in its place in the exposures.{chosen}"
        )

    def words(self, cell: Cell) -> Words:
        substitutes = cell.substitutes(max(self.count or 0, *_MASKED))
        count = self.count or self._best_count(cell, substitutes)
        table: dict[str, list[Any]] = {"word": [], "rank": [], "analogue": [], "logprob": []}
        for place, name in enumerate(cell.names):
            best = [cell.vocabulary.whole_words[t] for t in substitutes.tokens[place][:count]]
            table["word"] += [name] * len(best)
            table["rank"] += range(1, len(best) + 1)
            table["analogue"] += best
            table["logprob"] += substitutes.logprobs[place][:count]
        words = Words.from_stack(cell.names, cell.seeds[:1], substitutes.means([count]))
        return replace(words, records={"analogues": table})

    def _best_count(self, cell: Cell, substitutes: Substitutes) -> int:
        """Among the numbers that do not intrude: the mean of a few very common words can."""
        counts, default = (_CAUSAL, _CAUSAL_DEFAULT) if cell.causal else (_MASKED, _MASKED_DEFAULT)
        vectors = cell.tensor(substitutes.means(counts))
        shares = cell.ordinary.log_shares(vectors[:, :, OUTPUT]).exp().sum(1).tolist()
        fit = [n for n, share in enumerate(shares) if share <= self.intrusion_limit]
        fit = fit or [len(counts) - 1]
        if not cell.items("dev"):
            return next((counts[n] for n in fit if counts[n] >= default), counts[fit[-1]])
        return max(zip(cell.dev_scores(vectors[fit]), (counts[n] for n in fit), strict=True))[1]
