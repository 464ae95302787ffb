"""What a run did, for a reader: one sentence, and the examples that were taught."""

import unicodedata
from collections import Counter
from typing import NamedTuple

import pandas as pd

from wuglab.contract.numbers import counted, listed, span
from wuglab.contract.verdicts import learns
from wuglab.results.stored import StoredResults
from wuglab.study.columns import EXPOSURE
from wuglab.study.markup import BLANK, FILLER, parse, slots_of, with_layout_shown
from wuglab.study.spacing import as_taught

_LONGEST_QUOTE = 110
_LEARNERS, _KINDS_OF_LEARNER, _OF_A_LEARNER, _WITHOUT_LEARNERS = 3, 8, 6, 12  # The most shown.


class Lesson(NamedTuple):
    """What one learner was taught. A study without learners has one lesson, with no heading."""

    heading: str
    exposures: list[tuple[str, str]]  # Each has its category and its text.
    not_shown: int


def direction(text: str) -> str:
    """That of most of its letters. A browser would go by the first, which may be in `{wug}`."""
    kinds = [unicodedata.bidirectional(letter) for letter in "".join(parse(str(text)).pieces)]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"


def quoted(text: str, most: int = 5000) -> str:
    """For a sentence of ours, in which a right-to-left text must keep its own order."""
    shown = with_layout_shown(text if len(text) <= most else f"{text[: most - 1]}…")
    return f"“\u2067{shown}\u2069”" if direction(text) == "rtl" else f"“{shown}”"


def exposures_of(results: StoredResults) -> pd.DataFrame:
    """With each one's `text`, which has its context. Empty if nothing was taught."""
    table = results.table("exposures")
    in_chat = results.manifest["settings"]["chat"] is True
    texts = (as_taught(row.context, row.sentence, in_chat) for row in table.itertuples())
    has_learners = results.manifest["settings"].get("learners")
    return table.assign(text=list(texts), learner=table["learner"] if has_learners else "")


def lessons(results: StoredResults) -> list[Lesson]:
    """A learner of each kind that the columns in `by` tell apart, or else the first few."""
    table = exposures_of(results)
    if not table["learner"].any():
        rows = table[["category", "text"]].drop_duplicates().to_numpy().tolist()
        shown = rows[:_WITHOUT_LEARNERS]
        return [Lesson("", shown, len(rows) - len(shown))] if rows else []
    by = {typed.casefold().removeprefix(EXPOSURE) for typed in results.manifest["settings"]["by"]}
    kinds = [c for c in table if c.casefold() in by - {"learner"} and table[c].nunique() > 1]
    firsts = table.drop_duplicates("learner")
    firsts = firsts.drop_duplicates(kinds)[:_KINDS_OF_LEARNER] if kinds else firsts[:_LEARNERS]
    chosen = []
    for _, first in firsts.iterrows():
        own = table.loc[table["learner"] == first["learner"], ["category", "text"]]
        rows = own.drop_duplicates().to_numpy().tolist()
        kind = ", ".join(f"{column}: {first[column]}" for column in kinds)
        heading = f"Learner {first['learner']}" + (f" ({kind})" if kind else "")
        chosen.append(Lesson(heading, rows[:_OF_A_LEARNER], len(rows[_OF_A_LEARNER:])))
    return chosen


def what_was_done(results: StoredResults) -> str:
    subject, tests = _models(results), _tests(results)
    if not learns(results):
        return f"We had the {subject} read {tests}, and taught nothing."
    if (table := exposures_of(results)).empty:  # A sweep in format 1 did not keep them.
        return f"We taught made-up words to the {subject}, and tested them on {tests}."
    counts = _exposures_by_word(results, table)
    words, learners = len({key[-1] for key in counts}), table["learner"].nunique()
    examples = "one example" if set(counts.values()) == {1} else f"{span(counts.values())} examples"
    what = "a made-up word" if words == 1 else f"{words:,} made-up words"
    each = "each " if words > 1 else ""
    if learners > 1:
        each = f"{learners:,} times over, each time "
        examples += " a word" if words > 1 else ""
    first = quoted(table["text"].iloc[0], _LONGEST_QUOTE)
    such = f" such as {first}" if table["text"].nunique() > 1 else f", {first}"
    them = "it" if words == 1 else "them"
    taught = f"We taught {what} to the {subject}, {each}from {examples}{such}"
    return f"{taught}, and tested {them} on {tests}."


def _models(results: StoredResults) -> str:
    if not results.is_sweep:
        model = results.manifest["model"]
        return f"language model {model['name']}" + (
            f" at {model['revision']}" * bool(model["revision"])
        )
    labels = [run["label"] for run in results.manifest["runs"] if not run["error"]]
    return f"language model{'s' * (len(labels) > 1)} {listed(labels, 3)}"


def _tests(results: StoredResults) -> str:
    items = results.summary.groupby("contrast")["n_items"].max()
    if len(items) > 1:
        return f"{span(items)} items in each of {len(items):,} contrasts"
    return counted(int(items.iloc[0]), "item")


def _exposures_by_word(results: StoredResults, table: pd.DataFrame) -> Counter[tuple[str, ...]]:
    """Under each one's model, contrast, learner and word. A blank is its category's word."""
    counts: Counter[tuple[str, ...]] = Counter()
    keys = [key for key in ("model", "revision", "contrast", "learner") if key in table]
    for *key, category, text in table[[*keys, "category", "text"]].to_numpy(object):
        names = {category.casefold() if slot == BLANK else slot for slot in slots_of(text)}
        counts.update((*key, name) for name in names - {FILLER})
    return counts
