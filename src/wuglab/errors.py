"""Problems with a user's input."""

import inspect
import traceback
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePath


class InputError(Exception):
    """The input cannot be used. The message says where, why and what to do."""


@dataclass(frozen=True)
class Place:
    """A file, or a row of one. Rows count as a spreadsheet shows them."""

    file: PurePath | None = None
    row: int | None = None

    def __str__(self) -> str:
        return name_places([self], folders=True)


@dataclass(frozen=True)
class Problem:
    """One finding of the checks. A fatal one stops the run; the rest go into the report.

    `text` says what is wrong and what to do, and is equal for equal faults, so that they can be
    grouped. `detail` has what is particular to this one. Neither names a folder.
    """

    where: Place
    text: str
    fatal: bool = True
    detail: str = ""

    def __str__(self) -> str:
        return describe([self])[0]


NOWHERE = Place()


def note(text: str, where: Place = NOWHERE, detail: str = "") -> Problem:
    return Problem(where, text, fatal=False, detail=detail)


def name_places(places: Sequence[Place], folders: bool = False, most: int = 3) -> str:
    """Such as `s.csv, rows 2, 3, 4 and 9 more`."""
    shown: dict[str, list[str]] = {}
    for place in places[:most]:
        if place.file is not None:
            rows = shown.setdefault(str(place.file) if folders else place.file.name, [])
            rows += [] if place.row is None else [str(place.row)]
    parts = [
        f"{file}, {'rows' if rows[1:] else 'row'} {', '.join(rows)}" if rows else file
        for file, rows in shown.items()
    ]
    return "; ".join(parts) + (f" and {len(places) - most} more" if len(places) > most else "")


def describe(problems: Iterable[Problem], folders: bool = True) -> list[str]:
    """One line for each kind of problem. Without `folders`, the lines are fit to be shared."""
    kinds: dict[str, list[Problem]] = {}
    for problem in dict.fromkeys(problems):
        kinds.setdefault(problem.text, []).append(problem)
    lines = []
    for text, same in kinds.items():
        places = list(dict.fromkeys(p.where for p in same if p.where.file is not None))
        where = name_places(places, folders) + (f" ({len(places)} in all)" if places[1:] else "")
        detail = same[0].detail and f" ({'The first: ' if same[1:] else ''}{same[0].detail})"
        lines.append(f"{where}: {text}{detail}" if where else text + detail)
    return lines


def any_fatal(problems: Iterable[Problem]) -> bool:
    return any(problem.fatal for problem in problems)


def raise_fatal(problems: Iterable[Problem]) -> None:
    """Raise one error that lists every fatal problem, if there is any."""
    lines = describe(problem for problem in problems if problem.fatal)
    if len(lines) > 1:
        raise InputError("\n  ".join([f"{len(lines)} problems", *lines]))
    if lines:
        raise InputError(lines[0])


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or lists them if none is near."""
    known = list(known)
    near = get_close_matches(word, known, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {first_few(known, 60)}."


def first_few(things: Sequence[str], most: int = 5) -> str:
    """The first few of a list, and a count of the rest."""
    rest = f" and {len(things) - most} more" if len(things) > most else ""
    return ", ".join(things[:most]) + rest


def first_line(error: BaseException) -> str:
    """Of another library's error."""
    return str(error).strip().partition("\n")[0][:200]


def tell(notes: Iterable[str]) -> None:
    """As warnings about the caller's own line, since Python shows each once for a line."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    level = next((n for n, name in enumerate(modules, 1) if not name.startswith("wuglab.")), 1)
    for text in notes:
        warnings.warn(text, stacklevel=level)
