"""The known words that each novel word is like."""

from wuglab.contract import Analysis, Cell, StoredResults, Tables
from wuglab.contract.numbers import in_order
from wuglab.contract.sections import MOST_ROWS, Grid, Section
from wuglab.contract.verdicts import of_first_condition

_SHOWN = 10


class Analogues(Analysis):
    uses_conditions = ("analogy",)
    columns = {"analogues": "word rank analogue logprob"}

    def tables(self, cell: Cell) -> Tables:
        table = cell.all_records("analogues").drop(columns="group")
        return in_order(table, "word", cell.names) if cell.parts[1:] else table

    def section(self, results: StoredResults) -> Section:
        table = of_first_condition(results.analogues)
        keys = [k for k in ("contrast", "learner") if k in table and table[k].nunique() > 1]
        groups = table.groupby([*keys, "word"], sort=False)["analogue"]
        lists = groups.agg(like=lambda w: ", ".join(w[:_SHOWN]), averaged="size").reset_index()
        firsts = lists.drop_duplicates("word")[:4].itertuples()
        said = [f"'{r.word}' is like {', '.join(r.like.split(', ')[:3])}" for r in firsts]
        whose = "For the first learner, " if "learner" in keys else ""
        text = (
            "These are the known words that the model finds likeliest in each made-up word's place "
            "in its exposures. The condition 'analogy' uses their mean as the word."
        )
        shown = lists[: 12 if "learner" in keys else MOST_ROWS]
        grid = Grid.of("analogues", "The best of the averaged words.", shown)
        finding = (
            "Which known words could have stood in the exposures?",
            f"{whose}{'; '.join(said)}.",
        )
        return Section("Analogous words", text, [finding], tables=[grid])
