"""Whether two sets of tables are the same but for rounding."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

TOLERANCE = 1e-3  # In nats, and in a vector's coordinates.

Tables = Mapping[str, pd.DataFrame]


class Mismatch(Exception):
    """Its message says what differs."""


def require_same(expected: Tables, found: Tables, tolerance: float = TOLERANCE) -> str:
    """Floats may differ by the `tolerance`, and nothing else may. Says how close they came."""
    faults = [f"{name}: on one side only" for name in sorted(expected.keys() ^ found.keys())]
    gaps = []
    for name in (name for name in expected if name in found):
        ours, theirs = expected[name], found[name]
        if ours.empty or ours.shape != theirs.shape or list(ours) != list(theirs):
            faults.append(f"{name}: {_outline(theirs)}, against {_outline(ours)}")
            continue
        for column, gap in _gaps(ours, theirs):
            if (wrong := gap > tolerance).any():
                row = int(gap.argmax())
                faults.append(
                    f"{name}: {column} differs in {wrong.sum():,} of {len(gap):,} rows, as at "
                    f"{_labels(ours, row)}: {theirs[column].iloc[row]}, against "
                    f"{ours[column].iloc[row]}"
                )
            if ours[column].dtype.kind == "f":
                gaps.extend(gap[ours[column].notna().to_numpy()])
    if faults or not gaps:
        raise Mismatch("\n".join(faults) or "there are no numbers to compare")
    return f"{len(gaps):,} numbers agree within {max(gaps):.0e}"


def _gaps(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Each column's, row by row. Unequal labels are infinitely far apart, and so are a number and
    a missing one."""
    for column in ours:
        first, second = (table[column].reset_index(drop=True) for table in (ours, theirs))
        if first.dtype.kind == second.dtype.kind == "f":
            gap = (first - second).abs().fillna(np.inf)
        else:
            gap = np.where(first.eq(second).fillna(False), 0.0, np.inf)
        yield column, np.where(first.isna() & second.isna(), 0.0, gap)


def _outline(table: pd.DataFrame) -> str:
    return f"{len(table):,} rows of {', '.join(table)}"


def _labels(table: pd.DataFrame, row: int) -> str:
    labels = table.select_dtypes(exclude="floating").iloc[row].dropna()
    return ", ".join(f"{name}={value}" for name, value in labels.items() if value != "")
