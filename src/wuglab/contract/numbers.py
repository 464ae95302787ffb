"""Numbers as the report writes them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

ALL, CROSSED = "all", " × "  # As the levels of a table.
OUTCOMES = {
    "accuracy": "Accuracy",
    "margin": "Margin",
    "logprob": "Log-probability",
    "similarity": "Similarity",
    "probability": "Share of the probability",
}


def number(value: float, digits: int = 2, signed: bool = False) -> str:
    """Never "-0.00"."""
    if pd.isna(value):
        return ""
    rounded = round(float(value), digits) + 0.0
    return f"{rounded:{'+' if signed and rounded else ''}.{digits}f}"


def interval(value: float, low: float, high: float, signed: bool = False, digits: int = 2) -> str:
    limits = "" if pd.isna(low) else f" [{number(low, digits)}, {number(high, digits)}]"
    return number(value, digits, signed) + limits


def percent(share: float) -> str:
    """With enough digits for a small share."""
    if pd.isna(share):
        return ""
    if 0 < share < 0.00001:
        return "under 0.001%"
    return f"{number(100 * share, 0 if abs(share) >= 0.1 else 1 if abs(share) >= 0.01 else 3)}%"


def whole_percent(share: float) -> str:
    return f"{number(100 * share, 0)}%"


def interval_in_percent(share: float, low: float, high: float) -> str:
    limits = "" if pd.isna(low) else f" [{whole_percent(low)}, {whole_percent(high)}]"
    return whole_percent(share) + limits


def with_minus_signs(text: str) -> str:
    """For a page or a paper. Tables for a spreadsheet, and the terminal, keep their hyphens."""
    return re.sub(r"(?<![^\s(\[])-(?=\d+(\.\d|%))", "−", text)


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def level_name(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def widest_range(table: pd.DataFrame, what: str, column: str = "accuracy") -> str:
    spans = table.groupby("contrast")[column].agg(["min", "max"])
    widest = (spans["max"] - spans["min"]).idxmax()
    low, high = spans.loc[widest]
    if number(low) == number(high):
        stays = "does not change" if len(spans) > 1 else f"stays at {number(low)}"
        return f"With {what} {stays}."
    where = f" in {named(widest)}, the widest range of any contrast" if len(spans) > 1 else ""
    return f"With {what} runs from {number(low)} to {number(high)}{where}."


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def span(values: Iterable[int]) -> str:
    """Such as `3`, or `3 to 12`."""
    low, *_, high = sorted(values) * 2
    return f"{low:,} to {high:,}" if low < high else f"{low:,}"


def span_of(values: Iterable[int], thing: str) -> str:
    count = span(values)
    return f"{count} {thing}{'' if count == '1' else 's'}"


def listed(things: Iterable[object], most: int = 8) -> str:
    """Such as `a, b and c`. Past the `most`, the rest are counted."""
    names = list(map(str, things))
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if names[most:] else names or [""]
    return f"{', '.join(first)} and {last}" if first else last


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def named(contrast: object) -> str:
    """A contrast in a sentence, where "in all" would be misread."""
    return f"the contrast '{ALL}'" if contrast == ALL else str(contrast)


def in_order(table: pd.DataFrame, column: str, order: Sequence[str]) -> pd.DataFrame:
    """Sorted by where a `column`'s values stand in an `order`."""
    return table.sort_values(column, key=lambda values: values.map(order.index), kind="stable")


def starred(value: float, row: Any, is_reliable: bool, digits: int = 2, signed: bool = True) -> str:
    """With the interval of a table's `row`, and a star if it `is_reliable`."""
    return interval(value, row.ci_low, row.ci_high, signed, digits) + ("*" if is_reliable else "")
