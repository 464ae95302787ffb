"""What the findings have in common: verdicts on stored claims, and the sentences about them."""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd

from wuglab.analyses.claims import AT_BUDGETS, DOUBT, bounds
from wuglab.inference.estimate import STARTS, Estimate
from wuglab.inference.verdict import judge, overall
from wuglab.report.numbers import counted, interval, unit_of

if TYPE_CHECKING:
    from wuglab.results.stored import Results

INTERVAL = "accuracy ci_low ci_high n_seeds"
NOT_JUDGED = "Not judged in this older run."
OLDER_INTERVALS = (
    "These results were stored by an older wuglab, whose intervals and tests counted each row as "
    "an item and could be too narrow. They are shown as stored, with no verdicts. Run the study "
    "again for today's."
)
BUDGETS_SAID = dict(zip(AT_BUDGETS, ("a quarter of", "four times"), strict=True))


def accuracy_row(estimate: Estimate, seeds: int) -> dict[str, float]:
    return {"accuracy": estimate.value, **bounds(estimate), "n_seeds": seeds}


def alpha(results: "Results") -> float:
    return float(1 - results.manifest["settings"]["confidence"])


def level(results: "Results") -> str:
    older = "the older " * results.has_older_intervals
    return f"{older}{results.manifest['settings']['confidence'] * 100:g}%"


def intervals_over(results: "Results") -> str:
    """Such as `95% intervals over items and starts`."""
    units = list(results.units["unit"].unique()) if results.has("units") else []
    listed = " and ".join(filter(None, [", ".join(units[:-1]), *units[-1:]]))
    return f"{level(results)} intervals" + f" over {listed}" * bool(units)


def main_condition(table: pd.DataFrame) -> str:
    """The one that a finding is about. A study with no train rows has only `untrained`."""
    return "trained" if "trained" in set(table["condition"]) else "untrained"


def judged(results: "Results", claims: pd.DataFrame) -> pd.DataFrame:
    """Claims of a gain, with whether each reliably `holds` or `fails`, and its `verdict`."""
    wanted = [*DOUBT.split(), *AT_BUDGETS, "margin_low"]
    claims = claims.reindex(columns=list(dict.fromkeys([*claims, *wanted])))
    reliable = claims["p_holm"] < alpha(results)
    holds, fails = (reliable & (sign * claims["difference"] > 0) for sign in (1, -1))
    verdict = judge(holds, claims["ci_high"], claims["smallest"])
    return claims.assign(holds=holds, fails=fails, verdict=verdict)


def gains(results: "Results", condition: str, baseline: str) -> pd.DataFrame:
    """Its judged rows of `comparisons`, by contrast."""
    table = results.comparisons
    own = table[(table["condition"] == condition) & (table["baseline"] == baseline)]
    return judged(results, own).set_index("contrast")


def verdict(results: "Results", verdicts: pd.Series) -> str:
    """The sentence that opens an answer."""
    return NOT_JUDGED if results.has_older_intervals else f"{overall(verdicts)}."


def effect(results: "Results", claims: pd.DataFrame, digits: int = 2) -> str:
    """One claim's difference, with its interval. Of several claims, the mean."""
    first = claims.iloc[0]
    low, high = (first["ci_low"], first["ci_high"]) if len(claims) == 1 else (math.nan, math.nan)
    unit = unit_of(first.get("outcome", "accuracy"), results.manifest["settings"]["per_token"])
    return interval(claims["difference"].mean(), low, high, True, digits) + unit


def what_would_settle(claim: Any, subject: str = "It") -> str:
    """A sentence, with a space before it, on a claim that is not shown."""
    if pd.isna(claim.n_units) or claim.more_needed == 0:
        return ""
    unit, *others = (
        "starts (seeds)" if name == STARTS else name for name in claim.limited_by.split(" & ")
    )
    if claim.n_units == 1:
        return f" {subject} has only one of the {unit}, and so no interval. Add about 4 more."
    text = f" {subject} is limited by the {int(claim.n_units):,} {unit}: "
    if pd.isna(claim.more_needed):
        return f"{text}even a hundred times as many might not settle it."
    beside = f", with more {' and '.join(others)} in proportion," * bool(others)
    return f"{text}about {int(claim.more_needed):,} more{beside} would settle it."


def share_of(holds: pd.Series, thing: str = "contrast") -> str:
    return f"{holds.sum()} of {counted(len(holds), thing)}"


def mean_accuracy(results: "Results", condition: str, contrasts: pd.Index) -> float:
    summary = results.summary
    own = summary[(summary["condition"] == condition) & summary["contrast"].isin(contrasts)]
    return float(own["accuracy"].mean())
