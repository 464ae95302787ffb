"""A sweep's jobs as a SLURM array, through submitit."""

import math
import os
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from wuglab.errors import InputError
from wuglab.sweeps.task import CRASHED, Task

_SECONDS_BETWEEN_LISTINGS = 20
_LISTINGS = 3  # That must all lack a job: a shared disk can be slow to show its result.
_LEAST_GB, _WORKING_GB = 8, 6
# These say how to reach the cluster. The other SLURM variables describe the job that we are in.
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


@dataclass(frozen=True)
class Cluster:
    """What each SLURM job asks for. With no `memory_gb`, that follows from the models' size."""

    partition: str | None = None
    minutes: int = 120
    gpus: int = 0
    cpus: int = 2
    memory_gb: int | None = None
    account: str | None = None


def memory_for(weight_bytes: int) -> int:
    """In GB: the weights, half as much again for the files that they are read from, and room for
    a small model's packed copies and for the work."""
    return max(_LEAST_GB, math.ceil(1.5 * weight_bytes / 2**30 + _WORKING_GB))


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise InputError("--slurm needs submitit. Install it with: pip install submitit") from None
    return submitit


def run_on_slurm(
    tasks: Sequence[Task], logs: Path, cluster: Cluster, at_once: int | None
) -> Iterator[tuple[int, str]]:
    """Each task's number and error message, as it ends. Leaving early cancels the rest."""
    running = dict(enumerate(_submit(tasks, logs, cluster, at_once))) if tasks else {}
    queue = _Queue()
    try:
        while running:
            time.sleep(2)
            for number, job in list(running.items()):
                if job.paths.result_pickle.exists() or queue.lost(job):
                    yield number, _outcome(running.pop(number))
    finally:
        for job in running.values():
            job.cancel(check=False)


class _Queue:
    """Notices SLURM jobs that ended with no result, as when they ran out of memory.

    submitit would ask `sacct`, and wait for ever on a cluster that keeps no accounts.
    """

    def __init__(self) -> None:
        self._asked = time.monotonic()
        self._listings: deque[list[str]] = deque(maxlen=_LISTINGS)

    def lost(self, job: Any) -> bool:
        if time.monotonic() - self._asked > _SECONDS_BETWEEN_LISTINGS:
            self._asked = time.monotonic()
            command = ["squeue", "--noheader", "--all", "--array", "--name=wuglab", "--format=%i"]
            listed = subprocess.run(command, capture_output=True, text=True)
            if not listed.returncode:
                self._listings.append(listed.stdout.split())
        return sum(job.job_id not in listing for listing in self._listings) == _LISTINGS


def _submit(tasks: Sequence[Task], logs: Path, cluster: Cluster, at_once: int | None) -> list[Any]:
    submitit = _submitit()
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on this machine's PATH.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=10)
    wanted = {
        "job_name": "wuglab",
        "partition": cluster.partition,
        "account": cluster.account,
        "time": cluster.minutes,
        "gres": f"gpu:{cluster.gpus}" if cluster.gpus else None,
        "cpus_per_task": cluster.cpus,
        "mem": f"{cluster.memory_gb}G",
        "array_parallelism": at_once,
        "additional_parameters": {"requeue": True},
    }
    # Unless it is None, submitit passes a wckey of its own, which some clusters refuse.
    executor.update_parameters(wckey=None, **{key: value for key, value in wanted.items() if value})
    outside = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_VARIABLES or not name.startswith(("SLURM_", "SLURMD_", "SRUN_"))
    }
    try:
        with mock.patch.dict(os.environ, outside, clear=True):
            return list(executor.submit_array(tasks))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(
            f"SLURM refused the jobs. Check the partition and limits.\n{error}"
        ) from None


def _outcome(job: Any) -> str:
    if job.paths.result_pickle.exists():
        with suppress(_submitit().core.utils.UncompletedJobError):
            return str(job.result())
    return f"{CRASHED}{job.paths.stderr.name}"
