"""One job of a sweep. `python -m wuglab.sweeps.task FILE PID` runs a pickled one for a sweep."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from wuglab import files
from wuglab.api.runner import Request, carry_out
from wuglab.errors import InputError
from wuglab.process import tune_memory
from wuglab.progress import Progress

CRASHED = "the job crashed or was killed. Its log is in logs/"


@dataclass(frozen=True)
class Task:
    """Its result is an error message, which is empty on success."""

    request: Request
    folder: Path

    def __call__(self) -> str:
        tune_memory()
        try:
            carry_out(self.request, self.folder, Progress())
        except (InputError, OSError) as error:
            return str(error)
        return ""

    def checkpoint(self) -> Any:
        """On pre-emption or at the time limit, submitit queues the same task again: it resumes."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def _end_with(sweep: int) -> None:
    """No job outlives its sweep, however that ends."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(sweep)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(int(sys.argv[2]),), daemon=True).start()
    path = Path(sys.argv[1])
    task = pickle.loads(path.read_bytes())
    path.unlink()
    files.write(path.with_suffix(".result"), task())
