"""Problems with a user's input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches


class InputError(Exception):
    """The input cannot be used. The message says where, why and what to do."""


@dataclass(frozen=True)
class Problem:
    """One finding of the checks. A fatal one stops the run; the rest go into the report."""

    where: str
    text: str
    fatal: bool = True

    def __str__(self) -> str:
        return f"{self.where}: {self.text}" if self.where else self.text


def note(text: str, where: str = "") -> Problem:
    return Problem(where, text, fatal=False)


def any_fatal(problems: Iterable[Problem]) -> bool:
    return any(problem.fatal for problem in problems)


def raise_fatal(problems: Iterable[Problem]) -> None:
    """Raise one error that lists every fatal problem, if there is any."""
    lines = [str(p) for p in dict.fromkeys(problems) if p.fatal]
    if len(lines) > 1:
        raise InputError("\n  ".join([f"{len(lines)} problems", *lines]))
    if lines:
        raise InputError(lines[0])


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or all of them if none is near."""
    known = list(known)
    near = get_close_matches(word, known, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(known)}."


def some(things: Sequence[str], most: int = 5) -> str:
    """The first few of a list, and a count of the rest."""
    rest = f" and {len(things) - most} more" if len(things) > most else ""
    return ", ".join(things[:most]) + rest
