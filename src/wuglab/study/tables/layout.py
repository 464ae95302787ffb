"""What a kind of table must hold, and what the readers of each format hand over."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wuglab.errors import InputError
from wuglab.study.markup import tidy

MAX_MB = 50
MAX_ROWS = 200_000
HEADER_WITHIN = 50


class Line(NamedTuple):
    number: int
    cells: list[str]
    # The cells that end at a comma and a space, in a row whose other commas have none.
    cut: tuple[int, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The columns of a kind of table. Each group in `required` needs one of its names."""

    required: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...] = ()

    def missing(self, cells: Sequence[str]) -> list[str]:
        names = {tidy(cell).casefold() for cell in cells if cell}
        return [group[0] for group in self.required if not names.intersection(group)]

    def knows(self, name: str) -> bool:
        return name in self.optional or any(name in group for group in self.required)

    def header_among(self, top: Sequence[list[str]]) -> int | None:
        return next((n for n, cells in enumerate(top) if not self.missing(cells)), None)

    def no_header(self, path: Path, seen: Iterable[list[str]]) -> InputError:
        missing = min(map(self.missing, seen), key=len, default=self.missing([]))
        wanted = ", ".join(group[0] for group in self.required)
        return InputError(
            f"{path}: no column headed {' or '.join(map(repr, missing))}. The table needs a "
            f"header row with {wanted}, divided by commas, semicolons or tabs."
        )


def require_few_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{path}: more than the limit of {MAX_ROWS:,} rows. Split the study.")
