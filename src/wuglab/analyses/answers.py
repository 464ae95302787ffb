"""What the model says about the novel words when it is asked, before and after learning."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from wuglab.contract import MAIN, START, Analysis, Cell, Run, StoredResults, Tables, verdicts
from wuglab.contract.numbers import counted
from wuglab.contract.piece import Unused, run_setting, setting
from wuglab.contract.sections import Grid, Section
from wuglab.contract.study import NOWHERE, Problem, Study, names_in
from wuglab.contract.vectors import MASKED_CANNOT_WRITE, MAX_TOKENS

_SHOWN_SEEDS = 3
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f]"  # They would not survive in a table.


class Answers(Analysis):
    """The model's greedy answers to the study's `prompts`.

    Args:
        name: With a name of its own, it runs beside the usual one, and its table begins with it.
        max_tokens: The most that an answer has. Default: 40.
    """

    prompts: tuple[str, ...] = run_setting()
    chat: bool | str = run_setting()
    max_tokens: int = setting(MAX_TOKENS)

    columns = {"answers": "condition seed prompt text spellings"}
    switched_on_by = ("prompts",)

    def methods_in(self, results: StoredResults) -> str:
        words = ", with the novel words in its vocabulary" if verdicts.learns(results) else ""
        how = "as the user's turn in its chat template" if self.chat else "as text to continue"
        return (
            f"The model was given {counted(len(self.prompts), 'prompt')} {how}, and wrote at most "
            f"{self.max_tokens} tokens by greedy decoding{words}."
        )

    def unused_settings(self, run: Run) -> Iterator[Unused]:
        if not run.causal:
            yield Unused("prompts max_tokens", MASKED_CANNOT_WRITE, "model")
        if self.chat == "prompts" and not self.prompts:
            yield Unused("chat", "the study lists no prompts")

    def check(self, study: Study) -> Iterator[Problem]:
        taught = [{word.casefold() for word in c.words} for c in study.contrasts]
        for prompt in self.prompts if not study.settings.contrasts else ():
            if not any(names_in(prompt) <= words for words in taught):
                text = f'no contrast is taught every novel word of the prompt "{prompt[:80]}".'
                yield Problem(NOWHERE, f"{text} Correct it, or write ___ for each word in turn.")

    def applies(self, cell: Cell) -> bool:
        return cell.causal

    def problems_in(self, cell: Cell) -> Iterator[Problem]:
        is_prompted = cell.settings.in_context or cell.settings.spellings
        before = cell.exposures_as_prompt if is_prompted else ()
        return cell.problems_asking(self._asked(cell), before)

    def _asked(self, cell: Cell) -> list[str]:
        names = {name.casefold() for name in cell.names}
        return [prompt for prompt in self.prompts if names_in(prompt) <= names]

    def tables(self, cell: Cell) -> Tables:
        if not (prompts := self._asked(cell)):
            return {}
        tables = [
            cell.live(name).generate(prompts, max_tokens=self.max_tokens).assign(condition=name)
            for name in cell.main_conditions
        ]
        table = pd.concat(t if "spellings" in t else t.assign(spellings="") for t in tables)
        return table.assign(text=table["text"].str.replace(_CONTROLS, "\ufffd", regex=True))

    def section(self, results: StoredResults) -> Section:
        table = results.answers
        table = table[table["seed"].isin(table["seed"].unique()[:_SHOWN_SEEDS])]
        labels = [
            key for key in ("contrast", "learner") if key in table and table[key].nunique() > 1
        ]
        keys = [*labels, "prompt", "seed"]
        table = table.drop_duplicates([*keys, "condition"])
        is_main = table["condition"].isin([START, MAIN])
        texts = table[is_main].groupby([*keys, "condition"], sort=False)["text"].first()
        beside = texts.unstack(sort=False).reset_index()
        learns = MAIN in beside
        caption = "Before and after learning." if learns else "The model's answers."
        grids = [_as_text("answers", caption, beside if learns else beside.drop(columns="seed"))]
        if len(others := table[~is_main]):
            shown = [*keys, "condition", *["spellings"] * bool(others["spellings"].any()), "text"]
            grids.append(_as_text("answers_others", "The other conditions.", others[shown], True))
        text = (
            "What the model wrote after each prompt, taking the likeliest token each time, and cut "
            f"off at {self.max_tokens} tokens. These are examples, and no test."
        )
        if learns:
            text += (
                " A name in braces is the made-up word itself. The answers are from "
                f"{counted(table['seed'].nunique(), 'seed')}, and answers.csv has all."
            )
        return Section("What the model says", text, tables=grids)


def _as_text(name: str, caption: str, table: pd.DataFrame, folded: bool = False) -> Grid:
    texts = table.map(lambda cell: str(cell).strip())
    return replace(Grid.of(name, caption, texts), folded=folded)
