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
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

import pandas as pd

from wuglab.process import usable_cores
from wuglab.report.sections import Plot

_MOST = 4  # More would only wait for the slowest section.
_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)

Part, Done = TypeVar("Part"), TypeVar("Done")


@contextmanager
def standing_by() -> Iterator[None]:
    """There are none on one core, or where the system refuses them."""
    count = min(usable_cores(), _MOST)
    pool = _started(count) if count > 1 else None
    before = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(before)
        if pool:
            pool.shutdown(cancel_futures=True)


def _started(count: int) -> Executor | None:
    try:
        pool = ProcessPoolExecutor(count, initializer=_follow_parent)
        for _ in range(count):
            pool.submit(_warm_up)
    except (OSError, NotImplementedError):
        for helper in multiprocessing.active_children():  # Python would wait for them at exit.
            helper.kill()
            helper.join()
        return None
    return pool


def share(work: Callable[[Part], Done], parts: Sequence[Part]) -> list[Done]:
    """In order. This process does the work if there are no helpers, or one was killed."""
    if pool := _pool.get():
        with suppress(BrokenExecutor):
            return list(pool.map(work, parts))
    return list(map(work, parts))


def _follow_parent() -> None:
    """The command alone answers Ctrl-C, and no helper outlives it, however it ends."""

    def leave_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _warm_up() -> None:
    """The first figure loads the fonts, and the writer of each format."""
    from wuglab.report import contents, figures  # noqa: F401

    figures.render(Plot("", "", lambda ax, rows: None, pd.DataFrame()))
