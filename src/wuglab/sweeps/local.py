"""A sweep's jobs as processes on this machine. They need no signals, which Windows lacks."""

import os
import pickle
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from wuglab import files
from wuglab.process import usable_cores
from wuglab.sweeps.task import CRASHED, Task


def run_locally(
    tasks: Sequence[Task], logs: Path, at_once: int, device: str
) -> Iterator[tuple[int, str]]:
    """Each task's number and error message, as it ends. Leaving early stops the rest."""
    environment = dict(os.environ)
    if at_once > 1:
        environment.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // at_once)))
    waiting = list(enumerate(tasks))
    running: dict[int, tuple[subprocess.Popen, Path]] = {}
    gpus = _gpus(device) if at_once > 1 and tasks else []
    gpu_of: dict[int, str] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                number, task = waiting.pop(0)
                if gpus[1:]:  # The one with the fewest jobs.
                    gpu_of[number] = min(gpus, key=[gpu_of[n] for n in running].count)
                    environment["CUDA_VISIBLE_DEVICES"] = gpu_of[number]
                running[number] = _start(task, logs, environment)
            time.sleep(0.05)
            for number, (process, path) in list(running.items()):
                if process.poll() is not None:
                    del running[number]
                    yield number, _outcome(path)
    finally:
        for process, _ in running.values():
            process.terminate()
            process.wait()


def _gpus(device: str) -> list[str]:
    """Those to share out, as `CUDA_VISIBLE_DEVICES` names them. None if the user chose one."""
    import torch

    from wuglab.models.devices import asked_device

    if asked_device(device) not in ("auto", "cuda"):
        return []
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",")]
    return list(map(str, range(torch.cuda.device_count())))


def _start(task: Task, logs: Path, environment: dict[str, str]) -> tuple[subprocess.Popen, Path]:
    path = logs / f"{task.folder.name}-{uuid.uuid4().hex[:6]}.task"
    files.write(path, pickle.dumps(task))
    command = [sys.executable, "-m", "wuglab.sweeps.task", str(path), str(os.getpid())]
    with path.with_suffix(".log").open("wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return subprocess.Popen(command, env=environment, **streams), path  # type: ignore


def _outcome(path: Path) -> str:
    result = path.with_suffix(".result")
    if not result.exists():
        return f"{CRASHED}{path.with_suffix('.log').name}"
    error = result.read_text("utf-8")
    result.unlink()
    return error
