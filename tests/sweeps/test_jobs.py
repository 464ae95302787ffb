"""Starting, finding and ending a sweep's jobs. SLURM's commands are mocks."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import wuglab
from wuglab.api.given_model import GivenModel
from wuglab.api.runner import Request
from wuglab.results import folder
from wuglab.sweeps import local, slurm
from wuglab.sweeps.task import CRASHED, Task

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell and signals")

COMMANDS = {
    "sbatch": 'n=$(ls asked-* 2>/dev/null | wc -l | tr -d " "); cp "$1" asked-$n; env > env.txt\n'
    'echo "Submitted batch job 7$n"',
    "srun": "",
    "scontrol": 'echo "MaxArraySize            = 3"',
    # As the real one, it lists nothing outside the partition that the variable names.
    "squeue": '[ -n "$SQUEUE_PARTITION" ] || case "$*" in *--jobs=70*) cat queue;; esac\n'
    "echo >> listings; [ $(wc -l < listings) -lt 5 ] || : > queue",
    "scancel": '[ -n "$SCANCEL_PARTITION" ] || echo "$*" > cancelled',
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    for name, script in COMMANDS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    Path("queue").write_text("")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(slurm, "_SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(slurm, "_SECONDS_BETWEEN_LISTINGS", -1)

    def submit(count, at_once=None, **options):
        tasks = [Task(Request("study", {}), Path(f"run-{n}")) for n in range(count)]
        return slurm.run_on_slurm(tasks, tmp_path / "logs", wuglab.Cluster(**options), at_once)

    return submit


def test_waiting_jobs_are_found_and_cancelled_by_id(cluster, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setenv("SCANCEL_PARTITION", "other")
    Path("queue").write_text("70_0\n")
    outcomes = cluster(2)
    number, error = next(outcomes)
    assert number == 1 and error.startswith(CRASHED)
    outcomes.close()
    assert Path("cancelled").read_text() == "70\n"


@pytest.mark.parametrize("at_once", [None, 2])
def test_many_jobs_go_into_several_arrays(cluster, at_once):
    outcomes = cluster(8, at_once)
    first = next(outcomes)
    assert len(list(Path().glob("asked-*"))) == (1 if at_once else 3)
    assert sorted(dict([first, *outcomes])) == list(range(8))
    asked = [re.search("--array=(.*)", Path(f"asked-{n}").read_text())[1] for n in range(3)]
    assert asked == (["0-2%2", "0-2%2", "0-1%2"] if at_once else ["0-2%3", "0-2%3", "0-1%2"])


def test_a_flag_wins_over_its_variable_and_the_others_hold(cluster, monkeypatch):
    names = "PARTITION ACCOUNT TIMELIMIT GRES GPUS_PER_NODE MEM_PER_CPU QOS ARRAY_INX".split()
    for name in names:
        monkeypatch.setenv(f"SBATCH_{name}", "1")

    def passed_on(**options):
        list(cluster(1, **options))
        return set(re.findall(r"^SBATCH_(\w+)", Path("env.txt").read_text(), re.MULTILINE))

    assert passed_on() == set(names[:-1])
    assert passed_on(partition="p", account="a", minutes=5, gpus=1, memory_gb=8) == {"QOS"}


def test_a_job_with_a_gpu_must_use_it(study, saved, monkeypatch):
    def here(tasks, *_):
        return enumerate(task() for task in tasks)

    monkeypatch.setattr("wuglab.sweeps.sweeper.run_on_slurm", here)
    monkeypatch.setattr("wuglab.models.devices._tried", lambda name: __import__(f"no_{name}"))
    for options, message in [
        ({"cluster": wuglab.Cluster(gpus=1)}, "no device 'cuda' that torch can use"),
        ({"cluster": wuglab.Cluster(gpus=2)}, "a job runs on one GPU"),
        ({"cluster": wuglab.Cluster(gpus=1), "device": "cpu"}, "gpus would have no effect"),
    ]:
        with pytest.raises(wuglab.InputError, match=message):
            wuglab.sweep(study, models=[saved("bert")], quiet=True, **options)


@pytest.mark.parametrize(("device", "gpus"), [("cuda", ["4", "6", "6"]), ("cuda:1", ["4,6"] * 3)])
def test_each_local_job_gets_a_free_gpu(device, gpus, monkeypatch):
    given = []

    def start(task, logs, environment):
        """The first job lasts until the third has begun."""
        given.append(environment["CUDA_VISIBLE_DEVICES"])
        Path(f"started-{task}").touch()
        wait = "until [ -e started-2 ]; do sleep 0.05; done" if task == 0 else "true"
        return subprocess.Popen(["sh", "-c", wait]), Path("job")

    monkeypatch.setattr(local, "_start", start)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert len(list(local.run_locally([0, 1, 2], Path(), 2, device))) == 3
    assert given == gpus


@pytest.mark.slow
@pytest.mark.parametrize("way", [signal.SIGTERM, signal.SIGKILL])
def test_a_local_job_ends_with_its_sweep(way):
    script = """if True:
        import functools, pathlib, time
        from wuglab.sweeps.local import run_locally
        task = functools.partial(time.sleep, 600)
        task.folder = pathlib.Path("run")
        list(run_locally([task], pathlib.Path("logs"), 1, "cpu"))
    """
    with psutil.Popen([sys.executable, "-c", script]) as sweep:
        while not sweep.children():
            assert sweep.poll() is None
            time.sleep(0.05)
        (job,) = sweep.children()
        sweep.send_signal(way)
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(2400):
            if job.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(job.pid)
            time.sleep(0.05)
        job.kill()


def test_a_marker_left_where_there_is_no_flock(study, saved, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr(folder, "_MOST_WAIT_SECONDS", 0.2)
    Path("out").mkdir()
    Path("out", folder.LOCK).write_text("4242\nanother-node\n")
    request = Request(
        study, {"steps": 2, "paper_only": True}, GivenModel(saved("bert")), in_sweep=True
    )
    assert f"delete {Path('out', folder.LOCK)}" in Task(request, Path("out"))()
