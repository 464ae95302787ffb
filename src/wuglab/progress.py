"""Progress on standard error: bars on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import rich.progress
from rich.console import Console

Advance = Callable[[float], None]
_SECONDS_BETWEEN_LINES = 30


def unwatched(amount: float) -> None:
    """The `Advance` of work that shows no progress."""


@dataclass(frozen=True)
class Progress:
    quiet: bool = False

    def say(self, text: str) -> None:
        if not self.quiet:
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def task(self, label: str, total: int) -> Iterator[Advance]:
        if self.quiet or not total:
            yield unwatched
        elif sys.stderr.isatty():
            with rich.progress.Progress(
                rich.progress.TextColumn("{task.description}", markup=False),
                rich.progress.BarColumn(),
                rich.progress.TaskProgressColumn(),
                rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=Console(stderr=True),
                refresh_per_second=4,
            ) as bar:
                task = bar.add_task(label, total=total)
                yield lambda amount: bar.advance(task, amount)
        else:
            self.say(label)
            done, last = 0.0, time.monotonic()

            def advance(amount: float) -> None:
                nonlocal done, last
                done += amount
                if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                    self.say(f"{label}: {done / total:.0%}")
                    last = time.monotonic()

            yield advance
