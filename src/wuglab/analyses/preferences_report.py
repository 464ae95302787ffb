"""The finding, the figure and the tables of `preferences` and `leads`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from wuglab.contract import KNOWN, START, StoredResults, drawing, verdicts
from wuglab.contract.numbers import (
    ALL,
    as_sentence,
    counted,
    interval,
    interval_in_percent,
    listed,
    named,
    number,
)
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section
from wuglab.contract.statistics import NO, NOT_SHOWN, YES

SPELLING = "spelling"  # As `by`, for pairs that have a form now first and now second.
_WINS = "Share of the items in which each form is the likeliest"
_MOST_ROWS = 24  # In the figure.


def preferences_section(results: StoredResults) -> Section:
    table = results.preferences
    main = verdicts.main_condition(table)
    table = table[table["condition"] == main]
    names = (table["by"] + ": " + table["level"]).where(table["by"] != ALL, "all items")
    table, shown = table.assign(name=names), list(names.unique())[:_MOST_ROWS]

    def draw(ax: Axes, rows: pd.DataFrame) -> None:
        drawing.dot_rows(ax, rows, "preferred", "name", shown, by="form")
        drawing.accuracy_axis(ax)
        ax.set_xlabel("Share of the items")

    caption = f"{_WINS}{verdicts.whose(results, main)}{verdicts.with_intervals(results, table)}."
    if names.nunique() > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS} of {names.nunique()} rows."
    table = table[names.isin(shown)]
    height = max(0.22 * len(shown), 0.07 * len(table) / table["contrast"].nunique()) - 0.2
    plot = Plot("preferences", caption, draw, table, height=max(height, 0.5))
    text = "No form is wrong here. "
    text += f"The alternatives are sorted into forms by {table['named_by'].iloc[0]}."
    return Section("Preferences", text, list(findings(results)), [plot], preference_grids(results))


def preference_grids(results: StoredResults) -> list[Grid]:
    if not results.has("preferences"):
        return []
    table = results.preferences
    intervals = verdicts.with_intervals(results, table)
    shown = [*verdicts.asked_about(results), START, KNOWN]
    table = table[table["condition"].isin(shown)]
    keys = [k for k in ("model", "revision", "contrast", "condition") if table[k].nunique() > 1]
    keys += ["by", "level"]

    is_ragged = (table.groupby(keys)["n_items"].nunique() > 1).any()
    offered = " A form's figure is over the items that offer it." if is_ragged else ""

    def grid(name: str, caption: str, columns: list[str], folded: bool) -> Grid:
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        for *labels, form, value, low, high in table[[*keys, "form", *columns]].to_numpy(object):
            rows.setdefault(tuple(labels), {})[form] = interval(value, low, high)
        forms = list(table["form"].unique())
        body = [[*labels, *(cells.get(f, "") for f in forms)] for labels, cells in rows.items()]
        caption = f"{caption}{intervals}.{offered}"
        return Grid(name, caption, [*keys, *forms], body, len(keys), folded)

    shares = ["probability", "probability_low", "probability_high"]
    return [
        grid("preferences", _WINS, ["preferred", "ci_low", "ci_high"], False),
        grid("shares", "Each form's mean share of its item's probability", shares, True),
    ]


def findings(results: StoredResults) -> Iterator[Finding]:
    if not results.has("leads"):
        return
    leads = verdicts.judged(results, results.leads)
    main, several = verdicts.main_condition(leads), leads["contrast"].nunique() > 1
    for contrast, rows in leads.groupby("contrast", sort=False):
        question = "Which form is preferred" + ("" if main == START else " after training")
        own = rows[rows["condition"] == main]
        lead: Any = next(own.itertuples())
        answer = _overall(results, lead) + _by_length(results, lead) + _by_level(results, own)
        for spelled in own[own["by"] == SPELLING].itertuples():
            answer = (
                f"{_overall(results, spelled)}{_by_length(results, spelled)} These two stand now "
                f"first and now second in your pairs. By that order instead: {answer}"
            )
        start: Any = next(rows[rows["condition"] == START].itertuples())
        if main != START and lead.verdict == start.verdict == YES and lead.form == start.form:
            answer += " The untrained words prefer it too."
        if verdicts.damage(results):
            answer += " But the words have damaged the model, so this may mislead."
        yield Finding(f"{question}{f' in {named(contrast)}' if several else ''}?", answer)


def statements(results: StoredResults) -> Iterator[str]:
    """The finding in one sentence that stands alone."""
    if not results.has("leads"):
        return
    leads = verdicts.judged(results, results.leads)
    main, contrasts = verdicts.main_condition(leads), leads["contrast"].unique()
    rows = leads[leads["contrast"] == contrasts[0]]
    own = rows[rows["condition"] == main]
    # Pairs that have a form now first and now second are read by their spelling.
    lead: Any = next(
        own.sort_values("by", key=lambda by: by != SPELLING, kind="stable").itertuples()
    )
    first, second, _ = _forms_of(results, lead)
    subject = "the model" if main == START else "the trained words"
    scope = "over all the items " if list(_levels(own)) else ""
    share = interval_in_percent(*first[["preferred", "ci_low", "ci_high"]])
    wins = f"the likeliest in {share} of the items"
    if lead.verdict == YES:
        text = f"{subject} prefer{'s' if main == START else ''} '{lead.form}', which is {wins}"
        start = rows[(rows["condition"] == START) & (rows["by"] == lead.by)].iloc[0]
        if _could_be_length(results, lead):
            text += ", but its being shorter could give that"
        elif main != START and (start["verdict"], start["form"]) == (YES, lead.form):
            text += ", but so do the untrained words"
    else:
        is_dead_heat = number(first["preferred"]) == number(second["preferred"])
        most = f"'{lead.form}' and '{lead.rival}' each win {share} of the items"
        most = most if is_dead_heat else f"'{lead.form}' is {wins}"
        shown = "" if lead.verdict == NO else "shown to be "
        text = f"{scope}no form is {shown}preferred, and {most}"
    for by, levels in _levels(own):
        is_news = (levels["form"] != lead.form) | (lead.verdict != YES)
        if (is_news & (levels["verdict"] == YES)).any():
            text += f"; by {by}, it is {_by_form(results, levels, ', and ')}"
            break
    if len(contrasts) > 1:
        text = f"in {named(contrasts[0])}, the first of {len(contrasts)}, {text}"
    yield as_sentence(text)


def _forms_of(results: StoredResults, lead: Any) -> tuple[pd.Series, pd.Series, bool]:
    """The rows of the leading form and its rival, and whether some items lack a form."""
    table, keys = results.preferences, ["contrast", "condition", "by"]
    table = table[(table[keys] == [getattr(lead, key) for key in keys]).all(axis=1)]
    first, second = (table[table["form"] == form].iloc[0] for form in (lead.form, lead.rival))
    return first, second, table["n_items"].nunique() > 1


def _could_be_length(results: StoredResults, lead: Any) -> bool:
    return bool(lead.n_shorter) and not (
        lead.p_beyond < verdicts.alpha(results) and lead.beyond > 0
    )


def _overall(results: StoredResults, lead: Any) -> str:
    first, second, is_ragged = _forms_of(results, lead)
    opening = {NO: "None, over all the items.", NOT_SHOWN: f"{NOT_SHOWN}."}.get(lead.verdict)
    but = ", but length alone could give that" if _could_be_length(results, lead) else ""
    opening = opening or f"'{lead.form}'{but}."
    subject = "It" if lead.verdict == YES else f"'{lead.form}'"
    items, others = (f" of the {counted(form['n_items'], 'item')}" for form in (first, second))
    items, others = (
        (f"{items} that offer it", f"{others} that offer it") if is_ragged else (items, "")
    )
    text = (
        f"{opening} {subject} is the likeliest in "
        f"{interval(*first[['preferred', 'ci_low', 'ci_high']])}{items}, and '{lead.rival}' in "
        f"{number(second['preferred'])}{others}. Their mean shares of the probability are "
        f"{number(first['probability'])} and {number(second['probability'])}."
    )
    if not lead.n_items:
        return f"{text} No item offers both."
    return text + (verdicts.what_would_settle(lead) if lead.verdict == NOT_SHOWN else "")


def _by_length(results: StoredResults, lead: Any) -> str:
    if lead.verdict != YES or not lead.n_shorter:
        return ""
    text = f" It has fewer tokens than one rival in {counted(lead.n_shorter, 'item')}"
    if pd.isna(lead.beyond):
        return f"{text}, which is all that have both."
    beyond = interval(lead.beyond, lead.beyond_low, lead.beyond_high, signed=True)
    return f"{text}. In the others, its lead over that rival is {beyond}."


def _levels(leads: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    return iter(leads[~leads["by"].isin([ALL, SPELLING])].groupby("by", sort=False))


def _by_level(results: StoredResults, leads: pd.DataFrame) -> str:
    return "".join(f" By {by}: {_by_form(results, rows, '; ')}." for by, rows in _levels(leads))


def _by_form(results: StoredResults, leads: pd.DataFrame, between: str) -> str:
    """Each form, with the levels that it leads in."""
    levels: dict[str, list[str]] = {}
    for lead in leads.itertuples():
        said = f"'{lead.form}'" if lead.verdict == YES else "not shown"
        is_shorter = lead.verdict == YES and _could_be_length(results, lead)
        said += ", which length could give," if is_shorter else ""
        levels.setdefault(said, []).append(str(lead.level))
    return between.join(f"{said} for {listed(names, 5)}" for said, names in levels.items())
