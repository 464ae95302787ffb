"""Whether a condition's words gained, in one plain sentence that stands alone."""

from collections.abc import Iterator

import pandas as pd

from wuglab.contract import gains, verdicts
from wuglab.contract.numbers import as_sentence, interval_in_percent, listed, named, whole_percent
from wuglab.contract.run import MAIN
from wuglab.inference.verdict import IN_PART, NO, YES
from wuglab.results.stored import StoredResults

_SUBJECTS = {
    MAIN: "the trained words",
    "analogy": "words that are not trained, but averaged from known ones,",
    "memory": "words that are not trained, but only remember their context,",
    "region": "words that are not trained, but drawn from among known ones,",
    "in-context": "words that are only shown in a prompt",
    "in-context-spelled": "spelled words that are only shown in a prompt",
}


def of(results: StoredResults, condition: str) -> Iterator[str]:
    """None for a condition that the run lacks, or for an outcome with no better and worse."""
    if condition not in set(results.comparisons["condition"]):
        return
    claims = gains.claims_of(results, condition)
    if claims.empty or claims["outcome"].iloc[0] == "similarity":
        return
    judged = gains.verdicts_by_contrast(results, claims)
    say = _of_accuracy if claims["outcome"].iloc[0] == "accuracy" else _of_probability
    text = say(results, condition, claims, judged)
    gained = judged.isin(gains.GAINED)
    if not (gained.all() or results.caveat) and (doubt := gains.doubt_about(results, claims)):
        text += f", but {'elsewhere ' * int(gained.any())}{doubt}"
    if condition == MAIN and results.has("other_exposures"):
        text += _on_other_exposures(results, judged)
    if condition != MAIN and verdicts.damage(results, [condition]):
        text += ", though they damage the model"
    yield as_sentence(text)


def training_gains(results: StoredResults) -> bool:
    """Whether it is shown in any contrast."""
    if MAIN not in set(results.comparisons["condition"]):
        return False
    return bool((gains.verdicts_by_contrast(results, gains.claims_of(results, MAIN)) == YES).any())


def _stated(judged: pd.Series, holds: str, fails: str) -> str:
    """The clause that the contrasts' verdicts allow, if it claims no more than a gain."""
    shown = judged.isin(gains.GAINED)
    if shown.all():
        return holds + (f" in all {len(judged)} contrasts" if len(judged) > 1 else "")
    if shown.any():
        return f"{holds} in {verdicts.share_of(shown)}"
    return fails if (judged == NO).all() else f"it is not shown that {holds}"


def _of_accuracy(
    results: StoredResults, condition: str, claims: pd.DataFrame, judged: pd.Series
) -> str:
    summary, baseline = results.summary, claims["baseline"].iloc[0]
    rows = summary[(summary["condition"] == condition) & summary["contrast"].isin(judged.index)]
    over = "" if (judged == YES).all() else f" over all {len(rows)}"
    score = f"on average{over} {whole_percent(rows['accuracy'].mean())}"
    if len(rows) == 1:
        score = interval_in_percent(*rows.iloc[0][["accuracy", "ci_low", "ci_high"]])
    rival = whole_percent(verdicts.mean_accuracy(results, baseline, judged.index))
    scores = f"get {score} of the items right"
    if condition == MAIN:
        scores += f", against {rival} before training"
    elif condition not in _SUBJECTS or (judged != YES).any():
        scores += f", against {rival} for '{baseline}'"
    subject = _SUBJECTS.get(condition, f"the words of '{condition}'")
    if results.caveat:
        return f"{subject} {scores}"
    worse = claims.loc[claims["fails"] & (claims["baseline"] == baseline), "contrast"]
    if len(worse) and judged.isin(gains.GAINED).any():
        scores += f", and do reliably worse than that in {listed(map(named, worse), 3)}"
    if len(short := judged.index[judged == IN_PART]):
        gain = _stated(judged, f"{subject} gain", "")
        where = f" in {listed(map(named, short), 3)}" if len(judged) > 1 else ""
        guess = whole_percent(rows.loc[rows["contrast"].isin(short), "chance"].mean())
        return f"{gain}, but{where} are not shown to beat the {guess} of a guess: they {scores}"
    verb = "generalise" if condition in _SUBJECTS else f"do better than '{baseline}'"
    return f"{_stated(judged, f'{subject} {verb}', f'{subject} do not {verb}')}: they {scores}"


def _of_probability(
    results: StoredResults, condition: str, claims: pd.DataFrame, judged: pd.Series
) -> str:
    change = verdicts.effect(results, claims[claims["baseline"] == claims["baseline"].iloc[0]])
    if results.caveat:
        return f"training changes the test sentences' log-probability by {change}"
    more = "the test sentences more probable"
    stated = _stated(judged, f"training makes {more}", f"training does not make {more}")
    return f"{stated}: the change is {change}"


def _on_other_exposures(results: StoredResults, here: pd.Series) -> str:
    claims = gains.claims_of_other_exposures(results)
    judged, first = gains.verdicts_by_contrast(results, claims), claims.drop_duplicates("contrast")
    is_accuracy = first["outcome"].iloc[0] == "accuracy"
    score = whole_percent(first["mean"].mean()) if is_accuracy else verdicts.effect(results, first)
    if (here == YES).all() and (judged == YES).all():
        return f", and {score} when they are taught from other such examples"
    stated = _stated(judged, "there is a gain", "there is no gain")
    short = f", which is not {'always ' * (len(judged) > 1)}shown to beat a guess"
    return f"; from other such examples {stated} ({score}){short * (IN_PART in set(judged))}"
