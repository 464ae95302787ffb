"""Numbers as the report writes them."""

from typing import Any

import pandas as pd

OUTCOMES = {
    "accuracy": "Accuracy",
    "margin": "Margin (nats)",
    "logprob": "Log-probability (nats)",
    "similarity": "Similarity",
}


def unit_of(outcome: str, per_token: bool) -> str:
    """With a space before it, if the outcome has one."""
    return f" nats{' per token' * per_token}" if outcome in ("margin", "logprob") else ""


def number(value: float, digits: int = 2, signed: bool = False) -> str:
    """Never "-0.00"."""
    if pd.isna(value):
        return ""
    rounded = round(float(value), digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''}.{digits}f}"


def interval(value: float, low: float, high: float, signed: bool = False, digits: int = 2) -> str:
    limits = "" if pd.isna(low) else f" [{number(low, digits)}, {number(high, digits)}]"
    return number(value, digits, signed) + limits


def accuracy_cell(row: Any) -> str:
    return interval(row.accuracy, row.ci_low, row.ci_high)


def percent(share: float) -> str:
    """With enough digits for a small share."""
    if pd.isna(share):
        return ""
    if 0 < share < 0.00001:
        return "under 0.001%"
    return f"{number(100 * share, 0 if abs(share) >= 0.1 else 1 if abs(share) >= 0.01 else 3)}%"


def whole_percent(share: float) -> str:
    return f"{number(100 * share, 0)}%"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
