"""What the findings have in common: verdicts on stored claims, and the sentences about them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from wuglab.contract.claims import AT_BUDGETS, ONE_DRAW
from wuglab.contract.numbers import OUTCOMES, counted, interval, listed, percent
from wuglab.contract.run import MAIN, START
from wuglab.contract.sections import Finding
from wuglab.errors import first_few
from wuglab.inference.estimate import STARTS
from wuglab.inference.verdict import NO, judge, overall
from wuglab.results.stored import StoredResults
from wuglab.scoring.intrusion import DAMAGE, damage_said

NOT_JUDGED = "Not judged in this older run."
MOST_OF_A_GAIN = 0.8  # What a part must keep to be "enough", and lose to be "necessary".
TOO_SMALL = " That is reliable, but too small to matter."
BUDGETS_SAID = dict(zip(AT_BUDGETS, ("a quarter of", "four times"), strict=True))


def alpha(results: StoredResults) -> float:
    return float(1 - results.manifest["settings"]["confidence"])


def confidence_of(results: StoredResults) -> str:
    level = f"{results.manifest['settings']['confidence'] * 100:g}%"
    return f"the older {level}" if results.caveat else level


def intervals_over(results: StoredResults) -> str:
    """Such as `95% intervals over items and starts`."""
    units = list(results.units["unit"].unique()) if results.has("units") else []
    return f"{confidence_of(results)} intervals" + (f" over {listed(units)}" if units else "")


def with_intervals(results: StoredResults, table: pd.DataFrame) -> str:
    """The end of a caption. It is empty if no row of the `table` has an interval."""
    return f", with {intervals_over(results)}" if table["ci_low"].notna().any() else ""


def learns(results: StoredResults) -> bool:
    """Whether any word was taught. Otherwise the study is of the model as it is."""
    return MAIN in set(results.summary["condition"])


def shown_as(results: StoredResults, condition: str) -> str:
    """Its name for a reader. Where nothing is taught, nothing is untrained either."""
    return "the model" if condition == START and not learns(results) else condition


def whose(results: StoredResults, condition: str) -> str:
    """Such as ` for 'trained'`. It is empty for the model as it is."""
    return f" for '{condition}'" if shown_as(results, condition) == condition else ""


def averaged_over(results: StoredResults) -> str:
    """Such as `seeds and learners`: the runs that one test row is scored in, if it has several."""
    has_learners = any(contrast["n_learners"] > 1 for contrast in results.manifest["contrasts"])
    has_seeds = learns(results) and results.manifest["settings"]["seeds"] > 1
    return listed(
        name for name, has in {"seeds": has_seeds, "learners": has_learners}.items() if has
    )


def main_condition(table: pd.DataFrame) -> str:
    """The one that a finding is about. A study with no train rows has only `untrained`."""
    return MAIN if MAIN in set(table["condition"]) else START


def of_first_condition(table: pd.DataFrame) -> pd.DataFrame:
    """Of a table from `Cell.all_records`: the built-in condition's rows, without its variants'."""
    names = table.get("condition")
    return table if names is None else table[names == names.iloc[0]]


def asked_about(results: StoredResults) -> list[str]:
    """The conditions that have a question."""
    return [record["name"] for record in results.manifest["conditions"] if record["question"] != ""]


def with_variants(results: StoredResults, name: str) -> list[str]:
    """A condition, and the same under other names."""
    return [name, *(c["name"] for c in results.manifest["conditions"] if c["variant_of"] == name)]


def judged(results: StoredResults, claims: pd.DataFrame) -> pd.DataFrame:
    """Claims of a gain, with whether each reliably `holds` or `fails`, and its `verdict`."""
    claims = claims.reindex(columns=list(dict.fromkeys([*claims, *AT_BUDGETS])))
    reliable = claims["p_holm"] < alpha(results)
    holds, fails = (reliable & (sign * claims["difference"] > 0) for sign in (1, -1))
    verdict = judge(holds, claims["ci_high"], claims["smallest"])
    return claims.assign(holds=holds, fails=fails, verdict=verdict)


def gain_over(results: StoredResults, condition: str, baseline: str) -> pd.DataFrame:
    """Its judged rows of `comparisons`, by contrast."""
    table = results.comparisons
    rows = table[(table["condition"] == condition) & (table["baseline"] == baseline)]
    return judged(results, rows).set_index("contrast")


def verdict(results: StoredResults, verdicts: pd.Series) -> str:
    """The sentence that opens an answer."""
    return NOT_JUDGED if results.caveat else f"{overall(verdicts)}."


def effect(results: StoredResults, claims: pd.DataFrame, digits: int = 2) -> str:
    """One claim's difference, with its interval. Of several claims, the mean."""
    first = claims.iloc[0]
    low, high = (first["ci_low"], first["ci_high"]) if len(claims) == 1 else (math.nan, math.nan)
    unit = unit_of(first["outcome"], results)
    return interval(claims["difference"].mean(), low, high, True, digits) + unit


def what_would_settle(claim: Any, subject: str = "It") -> str:
    """A sentence, with a space before it, on a claim that is not shown."""
    if pd.isna(claim.n_units) or claim.more_needed == 0:
        return ""
    unit, *others = (
        "starts (seeds)" if name == STARTS else name for name in claim.limited_by.split(" & ")
    )
    if unit == ONE_DRAW:
        return f" {subject} has one vector for every seed, and a single start can be as lucky."
    if claim.n_units == 1:
        return f" {subject} has only one of the {unit}, and so no interval. Add about 4 more."
    text = f" {subject} is limited by the {int(claim.n_units):,} {unit}: "
    if pd.isna(claim.more_needed):
        return f"{text}even a hundred times as many might not settle it."
    beside = f", with more {' and '.join(others)} in proportion," if others else ""
    return f"{text}about {int(claim.more_needed):,} more{beside} would settle it."


def share_of(holds: pd.Series, thing: str = "contrast") -> str:
    return f"{holds.sum()} of {counted(len(holds), thing)}"


def tally(holds: pd.Series, said: str, otherwise: str) -> str:
    """What is `said`, with how many contrasts it `holds` in. Of one, that or `otherwise`."""
    if len(holds) == 1:
        return said if holds.iloc[0] else otherwise
    return f"{said} in {share_of(holds)}"


def reliable_in(holds: pd.Series) -> str:
    return tally(holds, "reliable", "not reliable")


def tallies(cases: Mapping[str, pd.Series], otherwise: str) -> str:
    """The `tally` of each of the `cases` that holds anywhere. If none does, `otherwise`."""
    said = (tally(holds, text, "") for text, holds in cases.items() if holds.any())
    return ", and ".join(said) or otherwise


def mean_accuracy(results: StoredResults, condition: str, contrasts: pd.Index) -> float:
    summary = results.summary
    rows = summary[(summary["condition"] == condition) & summary["contrast"].isin(contrasts)]
    return float(rows["accuracy"].mean())


def damage(results: StoredResults, conditions: Sequence[str] = ()) -> str:
    """A sentence if the words of some `conditions` intrude. By default, of all trained ones."""
    if not results.has("intrusion"):
        return ""
    table, names = results.intrusion, conditions or with_variants(results, MAIN)
    above = table[table["condition"].isin(names) & (table["intrusion"] > DAMAGE)]
    if above.empty:
        return ""
    part = "model" if results.is_sweep else "contrast"
    where = f" ({first_few(list(above[part].unique()))})" if table[part].nunique() > 1 else ""
    start = table.loc[table["condition"] == START, "intrusion"].max()
    culprits = list(above["condition"].unique())
    cure = "Leave out rates and loss to train under the guard, or lower the rates."
    if start > DAMAGE:
        cure = f"The untrained words already take up to {percent(start)}."
    elif culprits != [MAIN]:
        cure = "Train them under the guard, with a lower intrusion_limit or lower rates."
    elif results.manifest["settings"]["guard"]:
        cure = "Lower intrusion_limit."
    words = f"The words of {first_few(list(map(repr, culprits)))}"
    words = "The trained words" if culprits == [MAIN] else words
    return f"{damage_said(words, percent(above['intrusion'].max()), where)} {cure}"


def claim_findings(results: StoredResults, table: pd.DataFrame) -> Iterator[Finding]:
    """One for each question in a table of claims."""
    table = judged(results, table)
    is_beyond = (table["p_beyond_holm"] < alpha(results)) & (table["beyond"] > 0)
    shown = table["holds"] & is_beyond & ~(table["ci_high"] < table["smallest"])
    table = table.assign(shown=shown, verdict=judge(shown, table["ci_high"], table["smallest"]))
    for question, claims in table.groupby("question", sort=False):
        outcome = OUTCOMES[claims["outcome"].iloc[0]].lower()
        signs = {"reliably above zero": claims["holds"], "reliably below zero": claims["fails"]}
        answer = (
            f"{verdict(results, claims['verdict'])} The difference in {outcome} "
            f"is {effect(results, claims)}. It is {tallies(signs, 'not reliable')}."
        )
        for claim in claims[~claims["shown"]][:1].itertuples():
            if claim.verdict == NO:
                answer += TOO_SMALL if claim.holds else ""
            else:
                beyond = interval(claim.beyond, claim.beyond_low, claim.beyond_high, signed=True)
                frequency = f" But frequency alone could give it: beyond that, it is {beyond}."
                answer += frequency if claim.holds else what_would_settle(claim)
        names = [name for name in claims[["condition", "baseline"]].iloc[0] if name]
        yield Finding(str(question), f"{answer} {damage(results, names)}".strip())


def unit_of(outcome: str, results: StoredResults) -> str:
    """With a space before it, if the outcome has one."""
    nats = " nats per token" if results.manifest["settings"]["per_token"] else " nats"
    return nats if outcome in ("margin", "logprob") else ""


def outcome_label(outcome: str, results: StoredResults) -> str:
    """For an axis or a caption, with its unit."""
    unit = unit_of(outcome, results).strip()
    return OUTCOMES[outcome] + (f" ({unit})" if unit else "")
