"""A grid as plain text."""

import shutil

from rich.cells import cell_len

from wuglab.report.grids import Grid


def to_text(grid: Grid) -> str:
    """Columns that do not fit the terminal go on in a further block."""
    rows = [
        ["".join(filter(str.isprintable, cell)) for cell in row]
        for row in [grid.header, *grid.rows]
    ]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*rows, strict=True)]
    labels, room = list(range(grid.labels)), shutil.get_terminal_size((160, 0)).columns
    blocks = [list(labels)]
    for column in range(grid.labels, len(widths)):
        if blocks[-1] != labels and sum(widths[n] for n in [*blocks[-1], column]) > room + 2:
            blocks.append(list(labels))
        blocks[-1].append(column)
    texts = [
        "\n".join(
            "".join(row[n] + " " * (widths[n] - cell_len(row[n])) for n in block).rstrip()
            for row in rows
        )
        for block in blocks
    ]
    return "\n\n".join([grid.caption, *texts])
