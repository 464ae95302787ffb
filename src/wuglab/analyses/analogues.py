"""The known words that each novel word is like."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from wuglab.analyses.base import Analysis, Tables
from wuglab.errors import InputError
from wuglab.report.sections import MOST_ROWS, Finding, Grid, Section

if TYPE_CHECKING:
    from wuglab.experiment.cell import Cell
    from wuglab.models.loading import LanguageModel
    from wuglab.results.stored import Results
    from wuglab.words import Words

_SHOWN = 10


@dataclass(frozen=True)
class Analogues(Analysis):
    columns = {"analogues": "word rank analogue logprob"}

    def applies(self, cell: "Cell") -> bool:
        return "analogy" in cell.conditions

    def tables(self, cell: "Cell") -> Tables:
        return analogue_table(cell.words("analogy"), cell.model)

    def section(self, results: "Results") -> Section | None:
        if not results.has("analogues"):
            return None
        table = results.analogues
        keys = [k for k in ("contrast", "learner") if k in table and table[k].nunique() > 1] + [
            "word"
        ]
        groups = table.groupby(keys, sort=False)["analogue"]
        lists = groups.agg(
            like=lambda words: ", ".join(words[:_SHOWN]), averaged="size"
        ).reset_index()
        firsts = lists.drop_duplicates("word")[:4]
        said = [
            f"'{r.word}' is like {', '.join(r.like.split(', ')[:3])}" for r in firsts.itertuples()
        ]
        whose = "For the first learner, " * ("learner" in keys)
        text = (
            "These are the known words that the model finds likeliest in each made-up word's place "
            "in its exposures. The condition 'analogy' uses their mean as the word."
        )
        grid = Grid.of(
            "analogues",
            "The best of the averaged words.",
            lists[: 12 if "learner" in keys else MOST_ROWS],
        )
        finding = Finding(
            "Which known words could have stood in the exposures?", f"{whose}{'; '.join(said)}."
        )
        return Section("Analogous words", text, [finding], tables=[grid])


def analogue_table(words: "Words", model: "LanguageModel") -> pd.DataFrame:
    from wuglab.conditions.analogy import AnalogyWords

    if not isinstance(words, AnalogyWords):
        raise InputError("only words from learn(condition='analogy') have analogues.")
    rows = [
        (name, rank, model.encoder.whole_words[token], score)
        for name, ranking, count in zip(words.names, words.rankings, words.counts, strict=True)
        for rank, token, score in zip(range(1, count + 1), *ranking, strict=False)
    ]
    return pd.DataFrame(rows, columns=Analogues.columns["analogues"].split())
