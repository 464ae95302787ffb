"""Processes that draw a report's sections side by side.

Only the command starts them, since a caller's script may not be safe to import twice. It does so
first of all: they then load matplotlib while it loads torch, and inherit no lock on a folder.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import pandas as pd

from wuglab.process import usable_cores

_MOST = 4  # More would only wait for the slowest section.
_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)

Part = TypeVar("Part")
Done = TypeVar("Done")


@contextmanager
def standing_by() -> Iterator[None]:
    """For one report. There are none on one core, or where the system refuses them."""
    others, ours = set(multiprocessing.active_children()), set()
    try:
        try:
            with suppress(OSError, NotImplementedError):
                _pool.set(_started())
        finally:
            ours = set(multiprocessing.active_children()) - others
        yield
    finally:
        for unused in ours:  # An error need not wait for them.
            unused.kill()
            unused.join()
        if pool := _taken():
            pool.shutdown()


def share(work: Callable[[Part], Done], parts: Sequence[Part]) -> list[Done]:
    """In order. This process does the work if there are no helpers, or one was killed."""
    if pool := _taken():
        with suppress(BrokenExecutor), pool:
            return list(pool.map(work, parts))
    return list(map(work, parts))


def _taken() -> Executor | None:
    pool = _pool.get()
    _pool.set(None)
    return pool


def _started() -> Executor | None:
    if (cores := usable_cores()) == 1:
        return None
    count, spare_cores = min(cores, _MOST), multiprocessing.Semaphore(cores - 1)
    pool = ProcessPoolExecutor(count, initializer=_get_ready, initargs=(spare_cores,))
    for _ in range(count):  # Helpers start only when there is work.
        pool.submit(int)
    return pool


def _get_ready(spare_cores: AbstractContextManager) -> None:
    _follow_parent()
    with spare_cores:
        _warm_up()


def _follow_parent() -> None:
    """The command alone answers Ctrl-C, and no helper outlives it, however it ends."""

    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _warm_up() -> None:
    """The first figure loads the fonts, and the writer of each format."""
    from wuglab import analyses  # noqa: F401
    from wuglab.report import figures

    figures.render(figures.Plot("", "", lambda ax, rows: None, pd.DataFrame()))
