"""What the findings have in common. Every yes is a test, corrected across the contrasts."""

from typing import TYPE_CHECKING

import pandas as pd

from wuglab.report.numbers import counted
from wuglab.statistics import Estimate

if TYPE_CHECKING:
    from wuglab.results.stored import Results

INTERVAL = "accuracy ci_low ci_high n_seeds"


def bounds(estimate: Estimate) -> dict[str, float]:
    return {"ci_low": estimate.low, "ci_high": estimate.high}


def accuracy_row(estimate: Estimate, seeds: int) -> dict[str, float]:
    return {"accuracy": estimate.value, **bounds(estimate), "n_seeds": seeds}


def alpha(results: "Results") -> float:
    return float(1 - results.manifest["settings"]["confidence"])


def level(results: "Results") -> str:
    return f"{results.manifest['settings']['confidence'] * 100:g}%"


def main_condition(table: pd.DataFrame) -> str:
    """The one that a finding is about. A study with no train rows has only `untrained`."""
    return "trained" if "trained" in set(table["condition"]) else "untrained"


def gains(results: "Results", condition: str, baseline: str) -> pd.DataFrame:
    """Its rows of `comparisons`, by contrast, with whether it reliably `holds` or `fails`."""
    table = results.comparisons
    own = table[(table["condition"] == condition) & (table["baseline"] == baseline)]
    reliable = own["p_holm"] < alpha(results)
    judged = own.assign(
        holds=reliable & (own["difference"] > 0), fails=reliable & (own["difference"] < 0)
    )
    return judged.set_index("contrast")


def verdict(holds: pd.Series, refuted: pd.Series) -> str:
    """A no needs evidence too: a claim that neither holds nor is refuted is not shown."""
    if holds.all():
        return "Yes."
    if holds.any():
        return "Mostly not." if refuted.mean() > 0.5 else "In part."
    return "No." if refuted.all() else "Not shown."


def share_of(holds: pd.Series, thing: str = "contrast") -> str:
    return f"{holds.sum()} of {counted(len(holds), thing)}"


def mean_accuracy(results: "Results", condition: str, contrasts: pd.Index) -> float:
    summary = results.summary
    own = summary[(summary["condition"] == condition) & summary["contrast"].isin(contrasts)]
    return float(own["accuracy"].mean())
