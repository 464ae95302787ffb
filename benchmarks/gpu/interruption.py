"""A run that is stopped part of the way through, as by Ctrl-C, and then resumed."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from differences import Mismatch

import wuglab


@dataclass
class _Tally:
    cells: int = 0
    stop_at: int | None = None


# Kept outside the analysis, whose fields must be the same in both tries for the run to resume.
_tally = _Tally()


class _Interrupted(KeyboardInterrupt):
    """Told apart from a real Ctrl-C, which ends the check."""


class Tripwire(wuglab.Analysis):
    """We counted the cells."""

    version = 1

    def tables(self, cell: wuglab.Cell) -> pd.DataFrame:
        _tally.cells += 1
        if _tally.cells == _tally.stop_at:
            raise _Interrupted
        return pd.DataFrame({"words": [len(cell.names)]})


def interrupted_and_resumed(run: Callable[..., wuglab.Results], cells: int) -> wuglab.Results:
    """The first try stops at the last of the `cells`. The second must not start over."""
    _tally.cells, _tally.stop_at = 0, cells
    try:
        run(analyses=[Tripwire()])
    except _Interrupted:
        _tally.cells, _tally.stop_at = 0, None
    else:
        raise Mismatch("the run ended before it could be interrupted")
    results = run(analyses=[Tripwire()])
    if not 0 < _tally.cells < cells:
        raise Mismatch(f"the run did not resume: it computed {_tally.cells} of {cells} cells again")
    return results
