"""What a column's cells mean, decided once for the whole column."""

import math
import re
from collections.abc import Collection, Iterable, Sequence

from wuglab.csvs import NUMBER

MISSING = "NA"  # How R writes an empty cell.
_NUMBER = re.compile(r"-?(0|[1-9]\d*)?(\.\d+)?(?<=\d)([eE][+-]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_EXACT_DIGITS = 2**53

Number = int | float


def without_missing(cells: Iterable[str]) -> list[str]:
    """For a column in which `NA` cannot be a word."""
    return ["" if cell == MISSING else cell for cell in cells]


def numbers_in(cells: Sequence[str]) -> dict[str, Number] | None:
    """Each distinct cell's number, or None unless every filled cell is one and nothing is lost.

    So `007` is text, and so are the labels `1.1` and `1.10`. A decimal comma is read unless
    every such cell could be a whole number, as `1,234` could.
    """
    filled = set(without_missing(cells)) - {""}
    if _has_unclear_commas([cell.replace("−", "-") for cell in filled]):
        return None
    numbers: dict[str, Number] = {}
    for cell in filled:
        text = cell.replace(",", ".").replace("−", "-")
        if not _NUMBER.fullmatch(text):
            return None
        whole = text.lstrip("-").isdecimal()
        if not math.isfinite(float(text)) or (whole and abs(float(text)) >= _EXACT_DIGITS):
            return None
        numbers[cell] = int(text) if whole else float(text)
    # A whole number may be spelled both as 3 and as 3.0, and is still one number.
    spellings = {re.sub(r"[.,]0+$", "", cell) for cell in numbers}
    return numbers if numbers and len(spellings) == len(set(numbers.values())) else None


def ratings_in(cells: Sequence[str]) -> dict[str, Number] | None:
    """As `numbers_in`, for a column that is known to hold numbers, however each is spelled.

    Percentages are read as they stand, unless other cells are not percentages.
    """
    filled = set(without_missing(cells)) - {""}
    if len({cell.endswith("%") for cell in filled}) > 1:
        return None
    texts = {cell: cell.removesuffix("%").strip().replace("−", "-") for cell in filled}
    if _has_unclear_commas(texts.values()):
        return None
    numbers: dict[str, Number] = {}
    for cell, text in texts.items():
        spelled = text.replace(",", ".")
        if not NUMBER.fullmatch(spelled):
            return None
        numbers[cell] = float(spelled) + 0.0
    if not numbers or not all(map(math.isfinite, numbers.values())):
        return None
    return numbers_in(cells) or numbers


def _has_unclear_commas(cells: Collection[str]) -> bool:
    """Whether a comma may not be the decimal mark: all could mark thousands, or points occur."""
    with_comma = [cell for cell in cells if "," in cell]
    if not with_comma:
        return False
    return all(map(_THOUSANDS.fullmatch, with_comma)) or any("." in cell for cell in cells)
