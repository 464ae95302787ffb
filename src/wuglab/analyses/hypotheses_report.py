"""The findings and the table of `tests`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wuglab.analyses import verdicts
from wuglab.analyses.claims import AT_BUDGETS
from wuglab.analyses.factor_contrasts import CONFOUNDED, CROSSED, THESE_WORDS
from wuglab.analyses.intrusion import damage
from wuglab.analyses.verdicts import BUDGETS_SAID, what_would_settle
from wuglab.inference.verdict import NO, NOT_SHOWN, YES, judge
from wuglab.report.numbers import interval, p_value, unit_of
from wuglab.report.sections import Finding, Grid, Section

if TYPE_CHECKING:
    from wuglab.results.stored import Results

_MOST_SAID, _MOST_ROWS = 3, 24
_CONTROLS = {
    "start": "the untrained start",
    "frequency": "an equally frequent untrained word",
    "length": "length",
}


def judged_tests(results: "Results", table: pd.DataFrame) -> pd.DataFrame:
    """With each test's `verdict`, and the budget that it `turns` on, if any.

    A difference counts so far as its controls do not give it. One in accuracy must also be there
    before they are taken off, since a control at the floor or the ceiling can make one by itself.
    """
    alpha, is_share = verdicts.alpha(results), table["outcome"] == "accuracy"
    agrees = (table["p_holm"] < alpha) & (table["difference"] * table["beyond"] > 0)
    shown = (table["p_beyond_holm"] < alpha) & (agrees | ~is_share)
    ends = table[["ci_low", "ci_high", "beyond_low", "beyond_high"]].abs().max(axis=1, skipna=False)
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


def main_tests(results: "Results") -> pd.DataFrame:
    """Those of the main condition, in the study's main outcome."""
    table = results.tests[results.tests["condition"] == verdicts.main_condition(results.tests)]
    return judged_tests(results, table[table["outcome"] == table["outcome"].iloc[0]])


def tests_section(results: "Results") -> Section | None:
    if not results.has("tests"):
        return None
    table = main_tests(results)
    text = (
        "Each test is a level less its baseline, a difference of such differences (an "
        "interaction), or a slope (a trend). tests.csv has every condition and outcome."
    )
    if controls := controls_of(table):
        text += " Levels can differ for dull reasons, so each verdict is on what is left beyond "
        text += f"{controls}."
    return Section(
        "Your hypotheses", text, list(findings(results)), tables=[tests_grid(results, table)]
    )


def controls_of(table: pd.DataFrame) -> str:
    names = {name for control in table["control"] for name in control.split(" and ")}
    return " and ".join(said for name, said in _CONTROLS.items() if name in names)


def findings(results: "Results") -> Iterator[Finding]:
    if not results.has("tests"):
        return
    table = main_tests(results)
    subject = "Does learning" if table["condition"].iloc[0] == "trained" else "Do the results"
    warning = " But the words have damaged the model, so this may mislead." * bool(damage(results))
    for (by, kind), own in table.groupby(["by", "kind"], sort=False):
        columns = str(by).split(CROSSED)
        if kind == "interaction":
            question = f"Do {' and '.join(columns)} interact?"
        elif kind == "trend":
            question = f"{subject} rise or fall with {by}?"
        elif columns[1:]:
            question = f"{subject} differ by {' or '.join(columns)}, within a level of the other?"
        else:
            question = f"{subject} differ by {by}?"
        yield Finding(question, answer(results, own) + warning)


def answer(results: "Results", tests: pd.DataFrame) -> str:
    """Some levels differ if any test says so. None do only if every test says so."""
    shown, several = tests[tests["verdict"] == YES], tests["contrast"].nunique() > 1
    opening = YES if len(shown) else NO if (tests["verdict"] == NO).all() else NOT_SHOWN
    open_ones = tests[tests["verdict"] == opening]
    said = open_ones.sort_values(["p_beyond", "p"], kind="stable")[
        : _MOST_SAID if len(shown) else 1
    ]
    text = f"{opening}."
    if opening != NOT_SHOWN and (said["caveat"] == THESE_WORDS).all():
        text = f"{opening}, for these words. Each level has its own, and others might do otherwise."
    if len(tests) > 1:
        text += f" An effect is shown in {len(shown)} of {len(tests):,} tests."
        text += " The clearest:" * (len(said) != len(shown))
    for test in said.itertuples():
        text += f" {_sentence(results, test, several)}"
    first: Any = next(said.itertuples())
    if first.caveat.startswith(CONFOUNDED):
        text += f" But that is {first.caveat}, and no larger sample would tell the two apart."
    elif opening == NOT_SHOWN:
        if first.p_holm < verdicts.alpha(results) and first.control and not first.turns:
            text += f" So the difference is reliable, but {controls_of(said)} could give it."
        text += what_would_settle(first, "A level" if first.n_units == 1 else "It")
    for test in tests[tests["turns"] != ""][:1].itertuples():
        value = interval(getattr(test, test.turns), np.nan, np.nan, signed=True)
        text += (
            f" The verdict on {described(test)} turns on the guard's budget: with "
            f"{BUDGETS_SAID[test.turns]} it, that is {value}."
        )
    return text


def described(test: Any) -> str:
    if test.kind == "trend":
        return f"the slope on {test.by}"
    if CROSSED not in test.by:
        return f"{test.level} less {test.baseline}"
    parts = zip(
        *(text.split(CROSSED) for text in (test.by, test.level, test.baseline)), strict=False
    )
    varied, held = [], []
    for column, level, baseline in parts:
        if level == baseline:
            held.append(f"where {column} is {level}")
        else:
            varied.append(f"({column}: {level} less {baseline})")
    return " ".join([CROSSED.join(varied), *held])


def _cells(test: Any) -> tuple[str, str]:
    digits = 3 if test.outcome == "similarity" or test.kind == "trend" else 2
    return (
        interval(test.difference, test.ci_low, test.ci_high, True, digits),
        interval(test.beyond, test.beyond_low, test.beyond_high, True, digits),
    )


def _sentence(results: "Results", test: Any, several: bool) -> str:
    plain, beyond = _cells(test)
    unit = unit_of(test.outcome, results.manifest["settings"]["per_token"])
    text = (
        f"In {test.contrast}, " * several
        + f"{described(test)} is {plain}{unit or f' in {test.outcome}'}"
    )
    # What is beyond a control at the floor says nothing about accuracies that do not differ.
    if (
        test.control
        and beyond != plain
        and (test.outcome != "accuracy" or test.ci_low * test.ci_high > 0)
    ):
        text += f", and {beyond} beyond {controls_of(pd.DataFrame({'control': [test.control]}))}"
        if test.verdict == YES and test.difference * test.beyond < 0:
            text += ", so the difference was there before, and learning works against it"
    return f"{text[0].upper() + text[1:] if text.startswith('the slope') else text}."


def tests_grid(results: "Results", table: pd.DataFrame) -> Grid:
    shown = table.loc[table["p_beyond"].fillna(2).nsmallest(_MOST_ROWS).index.sort_values()]
    several, controls = table["contrast"].nunique() > 1, controls_of(table)
    rows = []
    for test in shown.itertuples():
        plain, beyond = _cells(test)
        row = [*[test.contrast] * several, test.by, described(test), plain, p_value(test.p_holm)]
        rows.append([*row, *[beyond, p_value(test.p_beyond_holm)] * bool(controls), test.verdict])
    header = [*["contrast"] * several, "by", "test", "difference", "p (Holm)"]
    header += [*["beyond", "its p (Holm)"] * bool(controls), "verdict"]
    first = table.iloc[0]
    unit = unit_of(first["outcome"], results.manifest["settings"]["per_token"])
    outcome = first["outcome"].replace("logprob", "log-probability") + f", in{unit}," * bool(unit)
    level = verdicts.level(results)
    caption = f"Tests of {outcome} for '{first['condition']}', with {level} intervals."
    caption += f" 'Beyond' is what is left without {controls}." * bool(controls)
    caption += f" The {len(shown)} clearest of {len(table):,}." * (len(shown) < len(table))
    return Grid("tests", caption, header, rows, labels=2 + several)
