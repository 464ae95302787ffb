"""A study over several models."""

import shutil
from pathlib import Path

import filelock
import pandas as pd
import pytest
import tiny

import wuglab
from wuglab.sweeps.jobs import Task


def test_a_failed_model_stops_no_other_and_a_rerun_does_only_that(study, saved):
    shutil.copytree(saved("bert"), "checkpoint-10")
    Path("checkpoint-200").mkdir()
    models = ["checkpoint-200", "checkpoint-10"]
    with (study / "study.yaml").open("a") as file:
        file.write("seeds: 2\nsteps: 4\npaper_only: true\n")
    first = wuglab.sweep(study, models=models, output="out", jobs=2, quiet=True)
    assert list(first.failed) == ["checkpoint-200"]
    assert set(first.summary.model) == {"checkpoint-10"}

    tiny.save(*tiny.make("gpt2"), "checkpoint-200")
    second = wuglab.sweep(study, models=models, output="out", quiet=True)
    assert not second.failed
    assert len(list(Path("out/logs").glob("*_log.err"))) == 3
    assert Path("out/figures/checkpoints.pdf").exists()
    alone = wuglab.run(study, model="checkpoint-200", quiet=True).items
    joined = second.items.query("model == 'checkpoint-200'").reset_index(drop=True)
    pd.testing.assert_frame_equal(joined, alone, atol=1e-4)


def test_the_exit_status_shows_a_failure(command, study, saved, monkeypatch):
    def in_this_process(tasks, *_):
        return ((number, task()) for number, task in enumerate(tasks))

    monkeypatch.setattr("wuglab.sweeps.sweeper.run_tasks", in_this_process)
    arguments = [
        "sweep",
        study,
        "--seeds",
        2,
        "--paper-only",
        "--model",
        saved("bert"),
        "-o",
        "out",
    ]
    status, out, err = command(*arguments, "--model", "./no/such/folder")
    assert status == 2
    assert "trained" in out and "./no/such/folder: cannot load" in err
    assert "Did every model run?" in Path("out/report.html").read_text("utf-8")
    status, _, err = command(*arguments)
    assert (status, err[:20]) == (0, "0 of 1 models to run")
    assert "steps is 70 there and 5 here" in command(*arguments, "--steps", 5)[2]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
def test_what_slurm_is_asked_for(command, study, monkeypatch, tmp_path):
    for name in ("sbatch", "srun"):
        Path(name).write_text('#!/bin/sh\ncp "$1" asked.sh\necho "no such partition" >&2\nexit 1\n')
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    cluster = ["--slurm", "--partition", "short", "--time", 30, "--gpus", 1]
    status, _, err = command(
        "sweep", study, "--model", "a", "--revision", "x", "--revision", "y", *cluster
    )
    assert status == 2
    assert "no such partition" in err
    for option in ("array=0-1", "partition=short", "time=30", "gres=gpu:1", "requeue"):
        assert f"#SBATCH --{option}" in Path("asked.sh").read_text()


def test_a_job_waits_for_one_left_by_a_killed_sweep(run, study, saved, monkeypatch):
    Path("out").mkdir()
    lock = filelock.FileLock("out/.wuglab-lock")
    lock.acquire()
    monkeypatch.setattr("wuglab.sweeps.jobs.wait_until_free", lambda folder: lock.release())
    assert Task(str(study), {"model": saved("bert"), "output": Path("out"), "steps": 2})() == ""
    assert not lock.is_locked
    assert len(wuglab.load("out").summary)


def test_a_pre_empted_job_queues_itself_again():
    task = Task("study", {"seeds": 2})
    assert task.checkpoint().function == task
