"""Processes that draw a report's sections side by side.

Only the command starts them, since a caller's script may not be safe to import twice. They start
before a model is loaded or a folder is locked, so that they inherit neither. Where they are forked,
they wait until torch is imported. To import it again would take a core from the first passes.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.process import BaseProcess
from typing import TypeVar

import pandas as pd

from wuglab.process import usable_cores

_MOST = 4  # More would only wait for the slowest section.
_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)
# While helpers are wanted and not yet started: the set in which they are to be noted.
_wanted: ContextVar[set[BaseProcess] | None] = ContextVar("wanted", default=None)

Part = TypeVar("Part")
Done = TypeVar("Done")


@contextmanager
def standing_by() -> Iterator[None]:
    """For one report. Whoever makes it calls `start` once their imports are done."""
    ours: set[BaseProcess] = set()
    _wanted.set(ours)
    try:
        if multiprocessing.get_start_method() != "fork":
            start()
        yield
    finally:
        _wanted.set(None)
        for unused in ours:  # An error need not wait for them.
            unused.kill()
            unused.join()
        if pool := _taken():
            pool.shutdown()


def start() -> None:
    """There are none outside `standing_by`, on one core, or where the system refuses them."""
    if (ours := _wanted.get()) is None:
        return
    _wanted.set(None)
    others = set(multiprocessing.active_children())
    try:
        with suppress(OSError, NotImplementedError):
            _pool.set(_started())
    finally:
        ours |= set(multiprocessing.active_children()) - others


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
