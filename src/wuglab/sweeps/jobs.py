"""Running jobs through submitit, as local processes or as a SLURM array."""

import os
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wuglab.errors import InputError
from wuglab.process import spare_the_collector
from wuglab.results.folder import FolderBusy, wait_until_free
from wuglab.runner import run

_NO_TIME_LIMIT = 10**6  # Minutes. submitit's local jobs need some limit.
_SECONDS_BETWEEN_LISTINGS = 20
_LISTINGS = 3  # That must all lack a job: a shared disk can be slow to show its result.


@dataclass(frozen=True)
class Cluster:
    """What each SLURM job asks for."""

    partition: str | None = None
    minutes: int = 120
    gpus: int = 0
    cpus: int = 2
    memory_gb: int = 8
    account: str | None = None


@dataclass(frozen=True)
class Task:
    """One model's run. Its result is an error message, empty on success."""

    study: str
    options: dict[str, Any]
    environment: dict[str, str | None] = field(default_factory=dict)  # None unsets a variable.

    def __call__(self) -> str:
        spare_the_collector()
        for name, value in self.environment.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        while True:
            try:
                run(self.study, **self.options)
                return ""
            except FolderBusy:  # The job of a sweep that was killed is still at work.
                wait_until_free(self.options["output"])
            except (InputError, OSError) as error:
                return str(error)

    def checkpoint(self) -> Any:
        """On pre-emption or at the time limit, queue the same task again: it resumes."""
        return _submitit().helpers.DelayedSubmission(self)


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise InputError("a sweep needs submitit. Install it with: pip install submitit") from None
    return submitit


def run_tasks(
    tasks: Sequence[Task], logs: Path, cluster: Cluster | None, at_once: int | None
) -> Iterator[tuple[int, str]]:
    """Each task's number and error message, as it ends. Leaving early cancels the rest."""
    waiting = list(enumerate(tasks))
    running: dict[int, Any] = {}
    queue = _Queue()
    try:
        if cluster and tasks:
            running, waiting = dict(enumerate(_submit_array(tasks, logs, cluster, at_once))), []
        while waiting or running:
            while waiting and len(running) < (at_once or 1):
                number, task = waiting.pop(0)
                running[number] = _submit_local(task, logs, at_once)
            time.sleep(2 if cluster else 0.2)
            for number, job in list(running.items()):
                if job.paths.result_pickle.exists() or (queue.lost(job) if cluster else job.done()):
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


def _submit_local(task: Task, logs: Path, at_once: int | None) -> Any:
    executor = _submitit().LocalExecutor(logs)
    executor.update_parameters(timeout_min=_NO_TIME_LIMIT)
    # submitit's supervising process inherits standard error, and prints a traceback on Ctrl-C.
    ours = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        return executor.submit(replace(task, environment=_local_environment(at_once)))
    finally:
        os.dup2(ours, 2)
        os.close(ours)


def _local_environment(at_once: int | None) -> dict[str, str | None]:
    """Give back the GPUs, which submitit hides from local jobs, and share out the cores."""
    environment = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES")}
    if at_once and at_once > 1 and "OMP_NUM_THREADS" not in os.environ:
        environment["OMP_NUM_THREADS"] = str(max(1, (os.cpu_count() or 1) // at_once))
    return environment


def _submit_array(
    tasks: Sequence[Task], logs: Path, cluster: Cluster, at_once: int | None
) -> list[Any]:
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
    executor.update_parameters(**{key: value for key, value in wanted.items() if value})
    try:
        return list(executor.submit_array(tasks))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(
            f"SLURM refused the jobs. Check the partition and limits.\n{error}"
        ) from None


def _outcome(job: Any) -> str:
    if job.paths.result_pickle.exists():
        with suppress(_submitit().core.utils.UncompletedJobError):
            return str(job.result())
    return f"the job crashed or was killed. Its log is {job.paths.stderr}"
