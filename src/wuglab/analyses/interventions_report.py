"""The interventions' two findings, figures and tables."""

from functools import partial

import numpy as np
import pandas as pd

from wuglab.analyses.state_shares import HELD_OUT, LITTLE
from wuglab.analyses.state_sites import AT_BLANK, WORD
from wuglab.analyses.state_verdicts import (
    ACCOUNTS,
    ELSEWHERE,
    KNOWN_FAIL,
    LATER,
    NO_FEATURE,
    NO_INTERVAL,
    NO_MARGIN,
)
from wuglab.contract import MAIN, START, StoredResults, drawing, verdicts
from wuglab.contract.numbers import counted, whole_percent
from wuglab.contract.sections import Axes, Finding, Grid, Plot, Section, by_contrast
from wuglab.contract.statistics import IN_PART, NO, NOT_SHOWN, YES
from wuglab.contract.study import first_few

_EXCHANGES = {
    (MAIN, "direction"): "Learned words",
    (HELD_OUT, "direction"): "Known words, held out",
    (MAIN, "whole"): "Learned words, whole state",
    (MAIN, "random"): "Learned words, random direction",
    (START, "direction"): "Untrained words",
}
_REMOVALS = {
    (MAIN, "remove-direction"): "The category's direction",
    (MAIN, "remove-exemplars"): "The nearest exemplars",
    (MAIN, "remove-direction-random"): "Random, as the direction",
    (MAIN, "remove-exemplars-random"): "Random, as the exemplars",
}
_BANDS = (-0.5, 1.5)  # One wide interval would flatten every curve.
_PLACES = {
    WORD: "at the novel word, where the model reads it",
    AT_BLANK: "at the blank, where the model predicts the word",
}
_OBSTACLES = {
    NO_INTERVAL: "There is no interval, with only one seed or one item of a category",
    NO_MARGIN: "The learned words have no reliable margin to move",
    KNOWN_FAIL: "The held-out known words do not reliably pass these items",
    NO_FEATURE: f"No one direction reliably moves {LITTLE:.0%} of the known words' margin",
    ELSEWHERE: "Where the known words use the direction, even the whole state does not reliably "
    "carry half of the margin",
}


def section(results: StoredResults) -> Section:
    table, mechanism = _bounded(results), results.mechanism.set_index("contrast")
    level = verdicts.confidence_of(results)
    text = (
        "Known words of the categories differ along a direction in the model's states. If a "
        "made-up word uses that same feature, then giving it the other category's value along the "
        "direction should turn its behaviour round. A share is how much of the margin an edit "
        "moves, of what editing the whole state would. The untrained words' is a share of the "
        "learned words' margin. Layer 0 is the input. Words with no reliable margin have no share."
    )
    bands = f"with {level} intervals as far as {_BANDS[0]} and {_BANDS[1]}"
    exchange = f"The share of the margin that an exchange moves, {bands}."
    removal = f"The share of the margin that a removal costs, {bands}."
    plots = [
        Plot("interventions", exchange, partial(_draw, _EXCHANGES, "Margin moved"), table),
        Plot("removals", removal, partial(_draw, _REMOVALS, "Margin lost"), table),
    ]
    caption, keys = f"Every share, with {level} intervals.", ["condition", "edit", "layer"]
    grids = [_summary(mechanism), by_contrast("interventions", caption, table, keys, "share", True)]
    return Section("Interventions on the model's states", text, findings(results), plots, grids)


def findings(results: StoredResults) -> list[Finding]:
    if not results.has("mechanism"):
        return []
    table, mechanism = _bounded(results), results.mechanism.set_index("contrast")
    return [_same_feature(mechanism, table), _account(mechanism, table)]


def _bounded(results: StoredResults) -> pd.DataFrame:
    """Without the shares of a margin that could be zero."""
    table = results.interventions
    is_unbounded = np.isinf(table[["ci_low", "ci_high"]].astype(float)).any(axis=1)
    return table[~is_unbounded & table["share"].notna()]


def _draw(curves: dict[tuple[str, str], str], label: str, ax: Axes, rows: pd.DataFrame) -> None:
    for series, ((condition, edit), name) in enumerate(curves.items()):
        curve = rows[(rows["condition"] == condition) & (rows["edit"] == edit)]
        curve = curve.assign(**curve[["ci_low", "ci_high"]].clip(*_BANDS))
        drawing.curve(ax, curve, "layer", "share", series, name)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Layer", ylabel=label)
    ax.update_datalim([(0, 0), (0, 1)], updatex=False)


def _summary(mechanism: pd.DataFrame) -> Grid:
    header = ["contrast", "edited at", "the same feature", "carried by", "layer", "items", "seeds"]
    rows = [
        [str(row.Index), row.place, row.same_feature, row.account]
        + ["" if pd.isna(n) else str(int(n)) for n in (row.layer, row.n_items, row.n_seeds)]
        for row in mechanism.itertuples()
    ]
    caption = "Each contrast's answers, at the first layer where known words use the direction."
    return Grid("mechanism", caption, header, rows, labels=4)


def _share(table: pd.DataFrame, layers: pd.Series, condition: str, edit: str) -> str:
    """At each contrast's layer. Of one contrast with its interval, and of several the mean."""
    rows = table[(table["condition"] == condition) & (table["edit"] == edit)]
    rows = rows[rows["layer"] == rows["contrast"].map(layers)]
    if len(rows) != 1:
        return whole_percent(rows["share"].mean())
    share, low, high = map(whole_percent, rows.iloc[0][["share", "ci_low", "ci_high"]])
    return f"{share} [{low}, {high}]"


def _at(layers: pd.Series) -> str:
    low, high = int(layers.min()), int(layers.max())
    return f"layer {low}" if low == high else f"layers {low} to {high}"


def _tally(answers: pd.Series) -> str:
    """Of several contrasts that differ."""
    counts = answers.value_counts()
    said = {answer: ACCOUNTS.get(answer, answer).lower() for answer in counts.index}
    listed = "; ".join(f"“{said[answer]}” in {count}" for answer, count in counts.items())
    return f" Of {counted(len(answers), 'contrast')}, it is {listed}." if len(counts) > 1 else ""


def _where(rows: pd.DataFrame, mechanism: pd.DataFrame) -> str:
    return f" in {first_few(list(rows.index))}" if len(rows) < len(mechanism) else ""


def _limits(mechanism: pd.DataFrame, table: pd.DataFrame, column: str) -> str:
    """Why the answers in a `column` are not shown, and which layers they are about."""
    unshown, text = mechanism[mechanism[column] == NOT_SHOWN], ""
    for obstacle, sentence in _OBSTACLES.items():
        rows = unshown[unshown["obstacle"] == obstacle]
        text += f" {sentence}{_where(rows, mechanism)}." if len(rows) else ""
    if (~unshown["obstacle"].isin(_OBSTACLES)).any():
        text += " Where it is not shown, more seeds or items would narrow the intervals."
    if len(table) and not mechanism["every_layer"].astype(bool).all():
        layers = ", ".join(map(str, sorted(table["layer"].unique())))
        text += f" This is about the layers {layers} alone."
    return text


def _same_feature(mechanism: pd.DataFrame, table: pd.DataFrame) -> Finding:
    answers, layers = mechanism["same_feature"], mechanism["layer"].dropna()
    mixed = IN_PART if answers.isin([YES, IN_PART]).any() else NOT_SHOWN
    answer = f"{answers.iloc[0] if answers.nunique() == 1 else mixed}.{_tally(answers)}"
    if len(layers):
        learned, known, _, random, start = (_share(table, layers, *key) for key in _EXCHANGES)
        answer += (
            f" At {_at(layers)}, exchanging the words' values along the exemplars' direction moves "
            f"{'on average ' if len(layers) > 1 else ''}{learned} of the margin. For known words "
            f"that were held out it is {known}, for a random direction {random}, and for the "
            f"untrained words {start}."
        )
    if len(later := mechanism["later_layer"].dropna()):
        answer += (
            f" The learned words use it only later{_where(later, mechanism)}, at {_at(later)}, "
            "where it may stand for the answer, and no longer for the category."
        )
    for place, rows in mechanism.loc[layers.index].groupby("place"):
        answer += f" The edits{_where(rows, mechanism)} are {_PLACES[str(place)]}."
        if (reach := rows["reach"].mean()) < verdicts.MOST_OF_A_GAIN:
            answer += f" Only {whole_percent(reach)} of the whole margin passes through there."
    if answers.isin([NO, LATER]).any():
        answer += " It may still share a feature with known words that are not on this list."
    question = "Inside the model, does the learned word use the feature that the exemplars use?"
    return Finding(question, answer + _limits(mechanism, table, "same_feature"))


def _account(mechanism: pd.DataFrame, table: pd.DataFrame) -> Finding:
    accounts = mechanism["account"]
    answer = f"{_opening(accounts)}.{_tally(accounts)}"
    judged = mechanism.dropna(subset="direction_layer")
    if len(judged):
        first, worst = judged["direction_layer"], judged["exemplar_layer"]
        direction, exemplars, *random = (
            _share(table, first if "direction" in edit else worst, condition, edit)
            for condition, edit in _REMOVALS
        )
        answer += (
            f" {'On average, removing' if len(judged) > 1 else 'Removing'} the direction at "
            f"{_at(first)} costs {direction} of the margin, against {random[0]} for a random one. "
            f"Removing what the nearest exemplars have beyond it costs {exemplars} at worst "
            f"({_at(worst)}), against {random[1]} for as many random directions."
        )
    if len(later := mechanism["later_cost_layer"].dropna()):
        where = _where(later, mechanism)
        cost = _share(table, later, MAIN, "remove-direction")
        answer += f" Later, at {_at(later)}, removing the direction costs {cost}{where}."
    question = "What carries it: the category's direction, or the word's nearest exemplars?"
    return Finding(question, answer + _limits(mechanism, table, "account"))


def _opening(accounts: pd.Series) -> str:
    if accounts.nunique() == 1:
        return ACCOUNTS[accounts.iloc[0]]
    causes = {account.split()[0] for account in accounts if account != NOT_SHOWN}
    if causes in ({"direction"}, {"exemplars"}):
        shown = "" if NOT_SHOWN not in set(accounts) else ", where it is shown"
        return f"The {causes.pop()}, at least in part{shown}"
    return "It differs between the contrasts"
