"""The findings and the table of `tests`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analyses.factor_contrasts import (
    CHANGE,
    CONDITION,
    CONFOUNDED,
    REST,
    THESE_EXPOSURES,
    THESE_WORDS,
)
from wuglab.contract import MAIN, StoredResults, verdicts
from wuglab.contract.claims import AT_BUDGETS
from wuglab.contract.numbers import CROSSED, interval, listed, named, p_value
from wuglab.contract.sections import Finding, Grid, Section
from wuglab.contract.statistics import NO, NOT_SHOWN, YES, judge
from wuglab.contract.study import EXPOSURE
from wuglab.contract.verdicts import BUDGETS_SAID, damage, unit_of, what_would_settle

_DAMAGED = " But the words have damaged the model, so this may mislead."
_MOST_SAID, _MOST_ROWS = 3, 24
_SAID = {"logprob": "log-probability", "probability": "share"}
_MOST_ROWS_OPEN = 10  # A longer table is folded.
_KINDS = {
    "difference": "one thing less another",
    "interaction": "a difference of differences (an interaction)",
    "trend": "a slope (a trend)",
    CHANGE: "a form's share less that before learning",
}
_CONTROLS = {
    "start": "the untrained start",
    "frequency": "an equally frequent untrained word",
    "length": "length",
}


def judged_tests(results: StoredResults, table: pd.DataFrame) -> pd.DataFrame:
    """With each test's `verdict`, and the budget that it `turns` on, if any.

    A difference counts so far as its controls do not give it. One in a share must also be there
    before they are taken off, since a control at the floor or the ceiling can make one by itself.
    So must one between variants, whose controls differ. Variants are paired so closely, and shares
    near a bound vary so little, that the least difference is reliable. So there it must also be
    one that could matter.
    """
    alpha = verdicts.alpha(results)
    needs_both = _needs_both(table)
    agrees = (table["p_holm"] < alpha) & (table["difference"] * table["beyond"] > 0)
    shown = (table["p_beyond_holm"] < alpha) & (agrees | ~needs_both)
    ends = table[["ci_low", "ci_high", "beyond_low", "beyond_high"]].abs().max(axis=1, skipna=False)
    shown &= ~(needs_both & (table["kind"] != "trend") & (ends < table["smallest"]))
    verdict, turns = judge(shown, ends, table["smallest"]), pd.Series("", table.index)

    def direction(column: str) -> pd.Series:
        shift = table[column] - table["beyond"]
        return (table["beyond_low"] + shift > 0) * 1 - (table["beyond_high"] + shift < 0)

    for column in AT_BUDGETS:
        moved = table[column].notna() & (direction(column) != direction("beyond"))
        # Where nothing is shown, what another budget shows is no finding until it is corrected.
        moved &= (verdict != NOT_SHOWN) | (table[column].abs() > 2 * table["beyond"].abs())
        undone = (direction(column) == -direction("beyond")) | (verdict == NO)
        verdict, turns = verdict.mask(moved & undone, NOT_SHOWN), turns.mask(moved, column)
    verdict = verdict.mask(table["caveat"].str.startswith(CONFOUNDED), NOT_SHOWN)
    return table.assign(verdict=verdict, turns=turns)


def _needs_both(table: pd.DataFrame) -> pd.Series:
    return table["outcome"].isin(["accuracy", "probability"]) | (table["by"] == CONDITION)


def _rule(table: pd.DataFrame) -> str:
    """What a difference must be, to count."""
    both, beyond = _needs_both(table), f"beyond {controls_of(table)}"
    if both.all():
        return f"reliable both as it is and {beyond}"
    return f"reliable {beyond}" + (", and between protocols also as it is" if both.any() else "")


def are_of_teaching(results: StoredResults) -> bool:
    """Whether the study tests a column in which its exposures differ."""
    return results.has("tests") and bool(results.tests["by"].str.startswith(EXPOSURE).any())


def main_tests(results: StoredResults) -> pd.DataFrame:
    """Those of the main condition, and those between variants, in the study's main outcome."""
    table = results.tests
    is_main = table["condition"] == verdicts.main_condition(table)
    table = table[is_main | (table["by"] == CONDITION)]
    return judged_tests(results, table[table["outcome"] == table["outcome"].iloc[0]])


def tests_section(results: StoredResults) -> Section:
    table = main_tests(results)
    kinds = [said for kind, said in _KINDS.items() if kind in set(table["kind"])]
    text = f"Each test is of {', or '.join(kinds)}. tests.csv has them all."
    if controls_of(table):
        text += f" Levels can differ for dull reasons, so a difference must be {_rule(table)}."
    grid = tests_grid(results, table)
    return Section("Tests of differences", text, list(findings(results)), tables=[grid])


def controls_of(table: pd.DataFrame) -> str:
    names = {name for control in table["control"] for name in control.split(" and ")}
    return " and ".join(said for name, said in _CONTROLS.items() if name in names)


def findings(results: StoredResults) -> Iterator[Finding]:
    if not results.has("tests"):
        return
    table = main_tests(results)
    subject = "Does learning" if table["condition"].iloc[0] == MAIN else "Do the results"
    for (by, kind, condition), tests in table.groupby(["by", "kind", "condition"], sort=False):
        columns, names = str(by).split(CROSSED), [str(condition)]
        if kind == CHANGE:
            question = f"Does '{condition}' change the forms' shares?"
        elif by == CONDITION:
            names = verdicts.with_variants(results, str(condition))
            question = f"Do {', '.join(map(repr, names[:-1]))} and '{names[-1]}' differ?"
        elif kind == "interaction":
            question = f"Do {' and '.join(columns)} interact?"
        elif kind == "trend":
            question = f"{subject} rise or fall with {by}?"
        elif columns[1:]:
            question = f"{subject} differ by {' or '.join(columns)}, within a level of the other?"
        else:
            question = f"{subject} differ by {by}?"
        warning = _DAMAGED if damage(results, names) else ""
        if kind == CHANGE and are_of_teaching(results) and _overall(tests) != YES:
            warning += " That is on average, and changes from different exposures may cancel."
        yield Finding(question, answer(results, tests) + warning)


def _overall(tests: pd.DataFrame) -> str:
    """Some levels differ if any test says so. None do only if every test says so."""
    verdict = tests["verdict"]
    return YES if (verdict == YES).any() else NO if (verdict == NO).all() else NOT_SHOWN


def _clearest(tests: pd.DataFrame) -> pd.DataFrame:
    """First. Where there are no intervals, the largest."""
    ordered = tests.assign(size=-tests["beyond"].abs())
    return ordered.sort_values(["p_beyond", "p", "size"], kind="stable")


def clearest_said(results: StoredResults, tests: pd.DataFrame) -> str:
    """The sentence on the clearest of the `tests`, to follow a colon or a bracket."""
    several = results.summary["contrast"].nunique() > 1
    return re.sub(
        "^(In|The) ",
        lambda word: word[0].lower(),
        _sentence(results, next(_clearest(tests).itertuples()), several),
    )


def statements(results: StoredResults) -> Iterator[str]:
    """The findings in one sentence that stands alone."""
    if not results.has("tests"):
        return
    effects: dict[str, list[str]] = {YES: [], NO: [], NOT_SHOWN: []}
    table = main_tests(results)
    table = table[(table["kind"] != "difference") | ~table["by"].str.contains(CROSSED)]
    table = table[table["kind"] != CHANGE] if are_of_teaching(results) else table
    for (by, kind, condition), tests in table.groupby(["by", "kind", "condition"], sort=False):
        effect, verdict = _effect(results, str(by), str(kind), str(condition)), _overall(tests)
        first: Any = next(_clearest(tests[tests["verdict"] == verdict]).itertuples())
        if verdict == YES and not effects[YES]:
            effect += f" ({clearest_said(results, tests[tests['verdict'] == YES])[:-1]})"
        effect += f", for {first.caveat}" if verdict != NOT_SHOWN and first.caveat else ""
        effects[verdict].append(effect)
    verbs = {YES: "show", NO: "rule out", NOT_SHOWN: "neither show nor rule out"}
    if said := [f"{verbs[verdict]} {listed(some, 3)}" for verdict, some in effects.items() if some]:
        yield f"The tests {', and '.join(said)}."


def _effect(results: StoredResults, by: str, kind: str, condition: str) -> str:
    learning = " in learning" if condition == MAIN else ""
    if kind == CHANGE:
        return f"a change in the forms' shares under '{condition}'"
    if by == CONDITION:
        return (
            f"a difference between {listed(map(repr, verdicts.with_variants(results, condition)))}"
        )
    if kind == "interaction":
        return f"an interaction of {listed(by.split(CROSSED))}"
    return f"a trend{learning} with {by}" if kind == "trend" else f"a difference{learning} by {by}"


def methods(results: StoredResults) -> str:
    table = main_tests(results)
    asked = table[["by", "kind", "condition"]].drop_duplicates().itertuples(index=False)
    effects = [
        f"differences by {by.replace(CROSSED, ' and by ')}, each within the other's levels"
        if kind == "difference" and CROSSED in by
        else _effect(results, by, kind, condition)
        for by, kind, condition in asked
    ]
    text = f"We tested for {'; '.join(effects)}."
    if len(table) > len(effects):
        text += (
            f" Holm's correction was applied within {'each question' if effects[1:] else 'that'}."
        )
    if controls_of(table):
        text += f" To count, a difference had to be {_rule(table)}."
    return text


def answer(results: StoredResults, tests: pd.DataFrame) -> str:
    shown, several = tests[tests["verdict"] == YES], tests["contrast"].nunique() > 1
    opening = _overall(tests)
    open_ones = tests[tests["verdict"] == opening]
    most = _MOST_SAID if len(shown) else 1
    said = _clearest(open_ones)[:most]
    text = f"{opening}."
    if opening != NOT_SHOWN and (said["caveat"] == THESE_WORDS).all():
        text = f"{opening}, for these words. Each level has its own, and others might do otherwise."
    elif opening != NOT_SHOWN and (said["caveat"] == THESE_EXPOSURES).all():
        text = f"{opening}, for these exposures."
    if len(tests) > 1:
        text += f" An effect is shown in {len(shown)} of {len(tests):,} tests."
        which = "clearest" if said["p"].notna().any() else "largest"
        text += f" The {which}:" if len(said) != len(shown) else ""
    for test in said.itertuples():
        text += f" {_sentence(results, test, several)}"
    first: Any = next(said.itertuples())
    if first.caveat.startswith(CONFOUNDED):
        text += f" But that is {first.caveat}, and no larger sample would tell the two apart."
    elif opening == NO and first.p_holm < verdicts.alpha(results):
        text += verdicts.TOO_SMALL
    elif opening == NOT_SHOWN:
        if first.p_holm < verdicts.alpha(results) and first.control and not first.turns:
            text += " So the difference is reliable, but "
            if first.beyond_low * first.beyond_high <= 0:
                text += f"{controls_of(said)} could give it."
            else:
                is_reversed = first.difference * first.beyond < 0
                how = "goes the other way" if is_reversed else "is not, after Holm's correction"
                text += f"what is beyond {controls_of(said)} {how}."
        text += what_would_settle(first, "A level" if first.n_units == 1 else "It")
    for test in tests[tests["turns"] != ""][:1].itertuples():
        value = interval(getattr(test, test.turns), np.nan, np.nan, signed=True)
        text += (
            f" The verdict on {described(test)} turns on the guard's budget: with "
            f"{BUDGETS_SAID[test.turns]} it, that is {value}."
        )
    return text


def described(test: Any) -> str:
    return _compared(test) + (f", for '{test.form}'," if test.form else "")


def _compared(test: Any) -> str:
    if test.kind == "trend":
        return f"the slope on {test.by}"
    if CROSSED not in test.by:
        return f"'{test.level}' less " + (REST if test.baseline == REST else f"'{test.baseline}'")
    parts = zip(*(t.split(CROSSED) for t in (test.by, test.level, test.baseline)), strict=False)
    varied, held = [], []
    for column, level, baseline in parts:
        if level == baseline:
            held.append(f"where {column} is '{level}'")
        else:
            varied.append(f"({column}: '{level}' less '{baseline}')")
    return " ".join([CROSSED.join(varied), *held])


def _cells(test: Any) -> tuple[str, str]:
    digits = 3 if test.outcome == "similarity" or test.kind == "trend" else 2
    return (
        interval(test.difference, test.ci_low, test.ci_high, True, digits),
        interval(test.beyond, test.beyond_low, test.beyond_high, True, digits),
    )


def _sentence(results: StoredResults, test: Any, several: bool) -> str:
    plain, beyond = _cells(test)
    unit = unit_of(test.outcome, results)
    where = f"In {named(test.contrast)}, " if several else ""
    unit = unit or f" in {_SAID.get(test.outcome, test.outcome)}"
    text = f"{where}{described(test)} is {plain}{unit}"
    # What is beyond a control at the floor says nothing about accuracies that do not differ.
    is_telling = test.outcome != "accuracy" or test.ci_low * test.ci_high > 0
    if test.control and beyond != plain and is_telling:
        text += f", and {beyond} beyond {controls_of(pd.DataFrame({'control': [test.control]}))}"
        if test.verdict == YES and test.difference * test.beyond < 0:
            text += ", so the difference was there before, and learning works against it"
    return f"{text[0].upper() + text[1:] if text.startswith('the slope') else text}."


def tests_grid(results: StoredResults, table: pd.DataFrame) -> Grid:
    shown = _clearest(table)[:_MOST_ROWS].sort_index()
    several, controls = table["contrast"].nunique() > 1, controls_of(table)
    rows = [
        ["contrast", "by", "test", "difference", "p (Holm)", "beyond", "its p (Holm)", "verdict"]
    ]
    for test in shown.itertuples():
        plain, beyond = _cells(test)
        tested = [plain, p_value(test.p_holm)]
        tested += [beyond, p_value(test.p_beyond_holm)] if test.control else ["", ""]
        rows.append([test.contrast, test.by, described(test).rstrip(","), *tested, test.verdict])
    header, *rows = (row[0 if several else 1 : 7 if controls else 5] + row[7:] for row in rows)
    first = table.iloc[0]
    unit = unit_of(first["outcome"], results)
    outcome = _SAID.get(first["outcome"], first["outcome"])
    outcome += f" ({unit.strip()})" if unit else ""
    level = verdicts.confidence_of(results)
    whose = "" if (table["by"] == CONDITION).all() else verdicts.whose(results, first["condition"])
    intervals = f", with {level} intervals" if table["ci_low"].notna().any() else ""
    caption = f"Tests of {outcome}{whose}{intervals}."
    caption += f" 'Beyond' is what is left without {controls}." if controls else ""
    caption += f" Here are {len(shown)} of {len(table):,}." if len(shown) < len(table) else ""
    return Grid("tests", caption, header, rows, 3 if several else 2, len(rows) > _MOST_ROWS_OPEN)
