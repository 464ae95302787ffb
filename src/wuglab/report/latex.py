"""A grid as LaTeX tables that fit the text of a page at a readable size."""

import math
import re
from collections.abc import Iterator

from wuglab.contract.numbers import with_minus_signs
from wuglab.contract.sections import Grid

_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater"}
_NAMED |= {"|": "bar", "±": "pm", "×": "times"}
_ESCAPES = {ord(character): "\\" + character for character in "&%$#_{}"}
_ESCAPES |= {ord(character): rf"\text{name}{{}}" for character, name in _NAMED.items()}
_ESCAPES |= {ord("−"): "$-$"}
# In characters of the size `small`, on the text of a plain article.
_LINE, _GAP, _SHORT, _LINES = 72, 2, 12, 42

# pdfLaTeX sets Western European letters with no more packages, and stops at most others.
_BEYOND_PDFLATEX = re.compile("[^\x00-\x7f¡¿À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿŒœ–—‘’“”…]")
_ENGINE = [
    "% !TEX program = xelatex",
    "% This table has letters that pdfLaTeX cannot set. Use XeLaTeX or LuaLaTeX, with",
    r"% \usepackage{fontspec} and \setmainfont{...} set to a font that has them.",
]


def to_latex(grid: Grid) -> str:
    """Columns that do not fit go on in a block below, and blocks in a further table."""
    tables: list[list[str]] = []
    room = 0
    for block, height in _blocks(grid):
        if height > room:
            tables.append([])
            room = _LINES
        tables[-1] += [r"\par\medskip", *block] if tables[-1] else block
        room -= height
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, body in enumerate(tables):
        caption = _escaped(grid.caption + (" Continued." if number else ""))
        lines += [r"\begin{table}", r"\centering\small\setlength{\tabcolsep}{4pt}"]
        lines += [rf"\caption{{{caption}}}", *body, r"\end{table}"]
    engine = _ENGINE if any(map(_BEYOND_PDFLATEX.search, lines)) else []
    return "\n".join([*engine, *lines]) + "\n"


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _widths(grid: Grid, lengths: list[int]) -> list[int]:
    """Long labels are wrapped, so that they leave room for the widest column of numbers."""
    labels, numbers = lengths[: grid.labels], lengths[grid.labels :]
    room = _LINE - _GAP * len(labels) - (max(numbers) + _GAP if numbers else 0)
    most = max(labels, default=0)
    while most > _SHORT and sum(min(length, most) for length in labels) > room:
        most -= 1
    return [min(length, most) for length in labels] + numbers


def _blocks(grid: Grid) -> Iterator[tuple[list[str], int]]:
    """Each `tabular`, with about how many lines it takes."""
    lengths = [max(map(len, column)) for column in zip(grid.header, *grid.rows, strict=True)]
    widths, labels = _widths(grid, lengths), list(range(grid.labels))
    kinds = [
        "r" if place >= grid.labels else "l" if width == length else rf"p{{{width / 2}em}}"
        for place, (width, length) in enumerate(zip(widths, lengths, strict=True))
    ]

    def line(cells: list[str], places: list[int]) -> str:
        texts = (cells[n] if n < grid.labels else with_minus_signs(cells[n]) for n in places)
        # The braces keep a leading [ or * from being read as an option of the last line's \\.
        return "{}" + " & ".join(map(_escaped, texts)) + r" \\"

    heights = [
        max((math.ceil(len(row[n]) / max(widths[n], 1)) for n in labels), default=1) or 1
        for row in grid.rows
    ]
    room = _LINE - sum(widths[n] + _GAP for n in labels)
    for columns in _in_runs([width + _GAP for width in widths[grid.labels :]], room):
        places = labels + [grid.labels + n for n in columns]
        for rows in _in_runs(heights, _LINES - 2):
            block = [rf"\begin{{tabular}}{{{''.join(kinds[n] for n in places)}}}", r"\toprule"]
            block += [line(grid.header, places), r"\midrule"]
            block += [*(line(grid.rows[n], places) for n in rows), r"\bottomrule", r"\end{tabular}"]
            yield block, sum(heights[n] for n in rows) + 2


def _in_runs(sizes: list[int], room: int) -> list[list[int]]:
    """The places of the `sizes`, in runs that fit the `room`. There is always one."""
    runs: list[list[int]] = [[]]
    for place, size in enumerate(sizes):
        if runs[-1] and sum(sizes[n] for n in runs[-1]) + size > room:
            runs.append([])
        runs[-1].append(place)
    return runs
