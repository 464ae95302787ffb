"""One job of a sweep. `python -m wuglab.sweeps.task FILE` runs a pickled one."""

import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wuglab import files
from wuglab.errors import InputError
from wuglab.process import tune_memory
from wuglab.progress import Progress
from wuglab.runner import Request, carry_out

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


if __name__ == "__main__":
    path = Path(sys.argv[1])
    task = pickle.loads(path.read_bytes())
    path.unlink()
    files.write(path.with_suffix(".result"), task())
