"""A sweep's jobs as SLURM arrays, through submitit."""

import math
import os
import re
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from wuglab.errors import InputError
from wuglab.sweeps.task import CRASHED, Task

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LISTINGS = 2, 20
_LISTINGS = 3  # That must all lack a job: a shared disk can be slow to show its result.
_LEAST_GB, _WORKING_GB = 8, 6
_MINUTES = 120
_USUAL_ARRAY_SIZE = 1001
# These say how to reach the cluster. The other SLURM variables describe the job that we are in,
# or would hide our jobs from `squeue` and `scancel`.
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_DROPPED_VARIABLES = (
    *("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_"),
    # `sbatch` puts its variables above a script's lines, and the jobs need these as we set them.
    *("SBATCH_ARRAY_INX", "SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_OPEN_MODE", "SBATCH_SIGNAL"),
    *("SBATCH_NO_REQUEUE", "SBATCH_WAIT", "SBATCH_JOB_NAME", "SBATCH_CPUS_PER_GPU"),
)
# A site's or a user's defaults, each of which holds unless its option is given.
_VARIABLES_OF = {
    "partition": ("SBATCH_PARTITION",),
    "account": ("SBATCH_ACCOUNT",),
    "minutes": ("SBATCH_TIMELIMIT",),
    "gpus": ("SBATCH_GRES", "SBATCH_GPUS"),
    "memory_gb": ("SBATCH_MEM_PER_",),
}


@dataclass(frozen=True)
class Cluster:
    """What each SLURM job asks for. What is left out follows any `SBATCH_` variable. Else a job
    gets 120 minutes, no GPU, and memory for the models' size.

    Args:
        partition: The SLURM partition.
        minutes: The time limit. A job that reaches it is queued again, and resumes.
        gpus: 0 or 1.
        cpus: How many cores.
        memory_gb: How much memory.
        account: The SLURM account.
    """

    partition: str | None = None
    minutes: int | None = None
    gpus: int | None = None
    cpus: int = 2
    memory_gb: int | None = None
    account: str | None = None

    def leaves_to_environment(self, option: str) -> bool:
        is_set = any(name.startswith(_VARIABLES_OF[option]) for name in os.environ)
        return is_set and getattr(self, option) is None

    def device_for(self, device: str) -> str:
        """A job that was given a GPU must use it, or fail."""
        if (self.gpus or 0) > 1:
            raise InputError(
                f"gpus is {self.gpus}, but a job runs on one GPU. Ask for 1. Each model, and each "
                "shard of its learners, is a job with a GPU of its own."
            )
        if self.gpus and not device.startswith(("auto", "cuda")):
            raise InputError(f"gpus would have no effect: the device is {device}.")
        return "cuda" if self.gpus and device == "auto" else device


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
    size, queue = _most_in_an_array(), _Queue()
    starts = deque(range(0, len(tasks), size))
    running: dict[int, Any] = {}
    try:
        while starts or running:
            # A limit on the jobs at once holds within an array, so those go one after another.
            while starts and not (at_once and running):
                first = starts.popleft()
                jobs = _submit(tasks[first : first + size], logs, cluster, at_once)
                running |= dict(enumerate(jobs, first))
            time.sleep(_SECONDS_BETWEEN_LOOKS if running else 0)
            lost = queue.lost([job.job_id for job in running.values()])
            for number, job in list(running.items()):
                if job.paths.result_pickle.exists() or job.job_id in lost:
                    yield number, _outcome(running.pop(number))
    finally:
        if running:
            _ask("scancel", *_arrays(job.job_id for job in running.values()))


def _environment(cluster: Cluster | None = None) -> dict[str, str]:
    given = [option for option in _VARIABLES_OF if getattr(cluster, option, None) is not None]
    dropped = (*_DROPPED_VARIABLES, *(name for option in given for name in _VARIABLES_OF[option]))
    return {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_VARIABLES or not name.startswith(dropped)
    }


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):
        return subprocess.CompletedProcess(command, 1, "", "")
    return subprocess.run(command, capture_output=True, text=True, env=_environment())


def _arrays(job_ids: Iterable[str]) -> list[str]:
    return sorted({job_id.partition("_")[0] for job_id in job_ids})


def _most_in_an_array() -> int:
    config = _ask("scontrol", "show", "config").stdout
    limits = re.findall(r"(?:MaxArraySize *= *|max_array_tasks=)(\d+)", config)
    return max(1, min(map(int, limits), default=_USUAL_ARRAY_SIZE))


class _Queue:
    """Notices SLURM jobs that ended with no result, as when they ran out of memory.

    submitit would ask `sacct`, and wait for ever on a cluster that keeps no accounts.
    """

    def __init__(self) -> None:
        self._asked = time.monotonic()
        self._absences: dict[str, int] = {}

    def lost(self, job_ids: Sequence[str]) -> set[str]:
        if job_ids and time.monotonic() - self._asked > _SECONDS_BETWEEN_LISTINGS:
            self._asked = time.monotonic()
            options = ("--noheader", "--all", "--array", "--format=%i")
            listed = _ask("squeue", *options, f"--jobs={','.join(_arrays(job_ids))}")
            # A lone job that has left the queue is an error to `squeue`.
            if not listed.returncode or "Invalid job id" in listed.stderr:
                absent = set(job_ids) - set(listed.stdout.split())
                self._absences = {job: self._absences.get(job, 0) + 1 for job in absent}
        return {job_id for job_id, count in self._absences.items() if count >= _LISTINGS}


def _submit(tasks: Sequence[Task], logs: Path, cluster: Cluster, at_once: int | None) -> list[Any]:
    submitit = _submitit()
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on this machine's PATH.")
    executor = submitit.SlurmExecutor(logs, max_num_timeout=10)
    wanted = {
        "job_name": "wuglab",
        "partition": cluster.partition,
        "account": cluster.account,
        "time": cluster.minutes or _MINUTES,
        "gres": f"gpu:{cluster.gpus}" if cluster.gpus else None,
        "cpus_per_task": cluster.cpus,
        "mem": f"{cluster.memory_gb}G" if cluster.memory_gb else None,
        "array_parallelism": at_once or len(tasks),
        "additional_parameters": {"requeue": True},
    }
    # Unless it is None, submitit passes a wckey of its own, which some clusters refuse.
    executor.update_parameters(wckey=None, **{key: value for key, value in wanted.items() if value})
    try:
        with mock.patch.dict(os.environ, _environment(cluster), clear=True):
            return list(executor.submit_array(tasks))
    except submitit.core.utils.FailedJobError as error:
        refusal = f"SLURM refused the jobs. Check the partition and limits.\n{error}"
        raise InputError(refusal) from None


def _outcome(job: Any) -> str:
    if job.paths.result_pickle.exists():
        with suppress(_submitit().core.utils.UncompletedJobError):
            return str(job.result())
    return f"{CRASHED}{job.paths.stderr.name}"
