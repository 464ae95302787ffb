"""The finding, the figure and the table of `carry_over`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from wuglab.analyses.hypotheses_report import main_tests
from wuglab.contract import MAIN, StoredResults, drawing, verdicts
from wuglab.contract.claims import AT_BUDGETS
from wuglab.contract.numbers import (
    CROSSED,
    as_sentence,
    interval,
    listed,
    named,
    number,
    p_value,
    whole_percent,
)
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section
from wuglab.contract.statistics import NO, NOT_SHOWN, YES, judge
from wuglab.contract.study import EXPOSURE

SAME, OTHER = "same level", "other level"  # As `kind`.
_MOST_SAID = 2  # Pairs of levels that a sentence gives figures for.
_LIKENESS = {NO: "gains as much as", NOT_SHOWN: "is not shown to differ from"}
_MOST_AS_DOTS = 3  # Levels. More are drawn as a matrix.


def _judged(results: StoredResults) -> pd.DataFrame:
    """Yes needs a gain as it is and beyond frequency, which no other budget reverses. That
    baseline errs high, so a No is about the gain as it is."""
    table = verdicts.judged(results, results.carry_over)
    shown = table["holds"] & (table["p_beyond_holm"] < verdicts.alpha(results))
    shown &= table["beyond"] > 0
    shifts = table[list(AT_BUDGETS)].sub(table["beyond"], axis=0)
    turns = shown & (table["beyond_low"] + shifts.min(axis=1) <= 0)
    shown &= ~(table["beyond_high"] + shifts.min(axis=1) < 0)
    reach = table["ci_high"] + shifts.max(axis=1).fillna(0).clip(lower=0)
    return table.assign(verdict=judge(shown, reach, table["smallest"]), turns=turns)


def _by_column(results: StoredResults) -> Iterator[tuple[str, pd.DataFrame]]:
    table = _judged(results) if results.has("carry_over") else pd.DataFrame({"kind": [], "by": []})
    for column, rows in table[table["kind"] == OTHER].groupby("by", sort=False):
        yield str(column), rows


def section(results: StoredResults) -> Section:
    table = _judged(results)
    table = table.assign(panel=table["by"] if table["by"].nunique() > 1 else table["contrast"])
    if table["by"].nunique() > 1 and table["contrast"].nunique() > 1:
        table["panel"] = table["contrast"] + ", " + table["by"]
    outcome = verdicts.outcome_label(table["outcome"].iloc[0], results).lower()
    beyond = ", beyond frequency" if table["control"].any() else ""
    gains = table.assign(ci_low=table["beyond_low"], ci_high=table["beyond_high"])
    levels = max(table["taught"].nunique(), table["tested"].nunique())
    caption = (
        f"The gain from training in {outcome}{beyond}, by where the word was taught and tested"
    )
    draw: Callable[[Axes, pd.DataFrame], None]
    draw, height = _as_matrix, 0.25 * levels
    if levels <= _MOST_AS_DOTS:
        caption += verdicts.with_intervals(results, gains)
        draw, height = partial(_as_dots, label=f"Gain in {outcome}"), 0.35 * levels - 0.3
    plot = Plot("carry_over", f"{caption}.", draw, gains, "panel", height)
    text = (
        "A gain at a level that the word was never taught at may come from what all the levels "
        "share, such as the part of speech. So compare it with the gain of words that were taught "
        "at that level itself."
    )
    return Section("Carrying over", text, list(findings(results)), [plot], [_grid(results, table)])


def findings(results: StoredResults) -> Iterator[Finding]:
    for column, rows in _by_column(results):
        these = ", for these exposures" if rows["caveat"].any() else ""
        answer = f"{verdicts.verdict(results, rows['verdict']).rstrip('.')}{these}."
        answer += f" {as_sentence(_gains(results, rows))}"
        if (rows["verdict"] == YES).any():
            answer += " That may be only what the levels share, such as the part of speech."
        answer += "".join(f" {sentence}" for sentence in _against_taught(results, column, rows))
        if len(turning := rows[rows["turns"]]):
            pairs = listed((_pair(results, row) for row in turning.itertuples()), 3)
            answer += f" The verdict {pairs} turns on the guard's budget."
        for claim in rows[rows["verdict"] == NOT_SHOWN][:1].itertuples():
            answer += verdicts.what_would_settle(claim, f"The gain {_pair(results, claim)}")
        if verdicts.damage(results):
            answer += " But the words have damaged the model, so this may mislead."
        yield Finding(f"Does what is taught with one {column} carry over to another?", answer)


def statements(results: StoredResults) -> Iterator[str]:
    """The finding in sentences that stand alone."""
    for column, rows in _by_column(results):
        shown, what = (rows["verdict"] == YES).sum(), f"what is taught with one {column}"
        if shown:
            extent = "" if shown == len(rows) else f" in {shown} of {len(rows)} cases"
            opening = f"Some of {what} carries over to another{extent}"
        elif (rows["verdict"] == NO).all():
            opening = f"Nothing of {what} carries over to another"
        elif rows["ci_low"].isna().all():
            opening = f"Whether {what} carries over to another cannot be tested on so few examples"
        else:
            opening = f"It is not shown that {what} carries over to another"
        yield f"{opening}: {_gains(results, rows)}."
        yield from _against_taught(results, column, rows)


def _pair(results: StoredResults, row: Any) -> str:
    where = f" in {named(row.contrast)}" if results.carry_over["contrast"].nunique() > 1 else ""
    return f"from '{row.taught}' to '{row.tested}'{where}"


def _gains(results: StoredResults, rows: pd.DataFrame) -> str:
    """Of a few pairs each, and of many the ends of their range."""
    unit = verdicts.unit_of(rows["outcome"].iloc[0], results) or " in accuracy"
    subject = "the gain beyond frequency" if rows["control"].any() else "the gain"

    def said(row: Any, unit: str = "") -> str:
        gain = interval(row.beyond, row.beyond_low, row.beyond_high, signed=True)
        return f"{gain}{unit} {_pair(results, row)}"

    if len(rows) <= _MOST_SAID:
        first, *others = rows.itertuples()
        text = f"{subject} is {', and '.join([said(first, unit), *map(said, others)])}"
    else:
        least, *_, most = rows.sort_values("beyond", kind="stable").itertuples()
        text = f"{subject} is largest with {said(most, unit)}, and smallest with {said(least)}"
    if rows["control"].any() and (rows["holds"] & (rows["verdict"] == NOT_SHOWN)).any():
        text += "; there is a gain before that is taken off, but frequency alone could give it"
    return _accuracies(results, rows) + text


def _accuracies(results: StoredResults, rows: pd.DataFrame) -> str:
    """To open a clause, if the outcome is an accuracy."""
    column, table = rows["by"].iloc[0], results.effects
    table = table[(table["condition"] == MAIN) & (table["outcome"] == "accuracy")]
    table = table[[set(by.split(CROSSED)) == {column, EXPOSURE + column} for by in table["by"]]]
    if table.empty:
        return ""
    is_own = table["level"].map(lambda level: len(set(level.split(CROSSED))) == 1)
    own, other = (whole_percent(table.loc[where, "mean"].mean()) for where in (is_own, ~is_own))
    return (
        f"the words get {own} of the items right with their own {column} "
        f"and {other} with another, and "
    )


def _against_taught(results: StoredResults, column: str, rows: pd.DataFrame) -> Iterator[str]:
    """From the tests of the exposures' column within each level of the tests' own."""
    if len(rows) > _MOST_SAID or not results.has("tests"):
        return
    said = []
    for row in rows.itertuples():
        for sign, test in _tests_between(results, column, row):
            # An accuracy must differ in both ways, and is read as it is.
            figures = (test.beyond, test.beyond_low, test.beyond_high)
            if test.outcome == "accuracy":
                figures = (test.difference, test.ci_low, test.ci_high)
            value, low, high = (sign * figure for figure in figures)
            gap = interval(value, min(low, high), max(low, high), signed=True)
            gap += " in accuracy" if test.outcome == "accuracy" else _unit_beyond(results, test)
            how = _LIKENESS.get(test.verdict) or f"gains {'more' if value > 0 else 'less'} than"
            word = f"a word taught with '{row.taught}'"
            said.append(f"in '{row.tested}', {word} {how} one taught there ({gap})")
    if said:
        yield f"Tested {'; '.join(said)}."


def _unit_beyond(results: StoredResults, test: Any) -> str:
    beyond = " beyond frequency" if "frequency" in test.control else ""
    return verdicts.unit_of(test.outcome, results) + beyond


def _tests_between(results: StoredResults, column: str, row: Any) -> Iterator[tuple[int, Any]]:
    """With the sign that makes each the word taught elsewhere less the one taught there."""
    tests = main_tests(results)
    tests = tests[(tests["kind"] == "difference") & (tests["contrast"] == row.contrast)]
    elsewhere, there = (
        {EXPOSURE + column: n, column: row.tested} for n in (row.taught, row.tested)
    )
    for test in tests.itertuples():
        level, baseline = (
            dict(zip(test.by.split(CROSSED), cell.split(CROSSED), strict=False))
            for cell in (test.level, test.baseline)
        )
        if (level, baseline) in ((elsewhere, there), (there, elsewhere)):
            yield (1 if level == elsewhere else -1), test


def _as_dots(ax: Axes, rows: pd.DataFrame, label: str) -> None:
    rows = rows.assign(
        tested="tested with " + rows["tested"], taught="taught with " + rows["taught"]
    )
    drawing.dot_rows(ax, rows, "beyond", "tested", sorted(rows["tested"].unique()), by="taught")
    ax.axvline(0, color=drawing.GREY, lw=0.6, ls=":")
    ax.set_xlabel(label)


def _as_matrix(ax: Axes, rows: pd.DataFrame) -> None:
    gains = rows.pivot(index="taught", columns="tested", values="beyond")
    most = max(rows["beyond"].abs().max(), 1e-9)
    ax.imshow(gains, cmap="RdBu", vmin=-most, vmax=most, aspect="auto")
    for row in rows.itertuples():
        place = gains.columns.get_loc(row.tested), gains.index.get_loc(row.taught)
        colour = "white" if abs(row.beyond) > 0.6 * most else "black"
        text = number(row.beyond, 1 if most > 3 else 2).replace("-", "−")
        ax.text(*place, text, ha="center", va="center", color=colour, fontsize="small")
    names = [drawing.label(name, 20) for name in gains.columns]
    ax.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(gains)), [drawing.label(name, 20) for name in gains.index])
    ax.set(xlabel="Tested with", ylabel="Taught with")


def _grid(results: StoredResults, table: pd.DataFrame) -> Grid:
    keys = [key for key in ("contrast", "by") if table[key].nunique() > 1] + ["taught", "tested"]
    gains = {"gain": ("difference", "ci_low", "ci_high")}
    if table["control"].any():
        gains["beyond frequency"] = ("beyond", "beyond_low", "beyond_high")
    rows = [
        [row[key] for key in keys]
        + [interval(row[gain], row[low], row[high], True) for gain, low, high in gains.values()]
        + ([p_value(row["p_beyond_holm"]), row["verdict"]] if row["kind"] == OTHER else ["", ""])
        for row in table.to_dict("records")
    ]
    outcome = verdicts.outcome_label(table["outcome"].iloc[0], results).lower()
    caption = f"The gain from training in {outcome}{verdicts.with_intervals(results, table)}."
    header = [*keys, *gains, "its p (Holm)", "carries over"]
    return Grid("carry_over", caption, header, rows, len(keys), folded=len(rows) > 9)
