"""A study over several models."""

import os
import re
import shutil
import threading
from pathlib import Path

import filelock
import pandas as pd
import pytest
import tiny
from null_studies import Draw

import wuglab
from wuglab.api.given_model import GivenModel
from wuglab.api.runner import Request
from wuglab.process import usable_cores
from wuglab.report.headline import main_grids
from wuglab.sweeps import slurm
from wuglab.sweeps.task import Task

QUICK = {"seeds": 2, "steps": 3, "paper_only": True, "quiet": True}


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares each job the seconds that importing torch takes."""
    jobs = []

    def run_here(tasks, *_):
        jobs.extend(tasks)
        return ((number, task()) for number, task in enumerate(tasks))

    monkeypatch.setattr("wuglab.sweeps.sweeper.run_locally", run_here)
    return jobs


@pytest.mark.slow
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
    assert len(list(Path("out/logs").glob("*.log"))) == 3
    assert Path("out/figures/checkpoints.pdf").exists()
    alone = wuglab.run(study, model="checkpoint-200", quiet=True).items
    joined = second.items.query("model == 'checkpoint-200'").reset_index(drop=True)
    pd.testing.assert_frame_equal(joined, alone, atol=1e-4)


@pytest.mark.slow
def test_the_exit_status_shows_a_failure(command, study, saved, in_this_process):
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
    assert "trained" in out and "folder: cannot load" in err
    assert "Did every model run?" in Path("out/report.html").read_text("utf-8")
    status, _, err = command(*arguments)
    assert (status, err[:20]) == (0, "0 of 1 models to run")
    assert "steps is unset there and 5 here" in command(*arguments, "--steps", 5)[2]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
def test_what_slurm_is_asked_for(command, study, monkeypatch, tmp_path):
    for name in ("sbatch", "srun"):
        Path(name).write_text(
            '#!/bin/sh\ncp "$1" asked.sh\nenv > env.txt\necho "no such partition" >&2\nexit 1\n'
        )
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CONF", "site.conf")
    cluster = ["--slurm", "--partition", "short", "--time", 30, "--gpus", 1]
    status, _, err = command(
        "sweep", study, "--model", "a", "--revision", "x", "--revision", "y", *cluster
    )
    assert status == 2
    assert "no such partition" in err
    for option in ("array=0-1", "partition=short", "time=30", "gres=gpu:1", "requeue"):
        assert f"#SBATCH --{option}" in Path("asked.sh").read_text()
    assert "wckey" not in Path("asked.sh").read_text()
    assert "SLURM_MEM" not in Path("env.txt").read_text()
    assert "SLURM_CONF" in Path("env.txt").read_text()


def test_slurm_is_asked_for_memory_that_fits_the_model(study, saved, monkeypatch):
    asked = []
    monkeypatch.setattr(
        slurm, "_submit", lambda tasks, logs, cluster, _: asked.append(cluster) or []
    )
    folder = Path(shutil.copytree(saved("llama"), "large"))
    os.truncate(folder / "model.safetensors", 32 * 2**30)  # A sparse file, as of 8B in float32.
    for dtype in ("float32", "bfloat16"):
        with pytest.raises(wuglab.InputError, match="every model failed"):
            wuglab.sweep(study, models=["large"], cluster=wuglab.Cluster(), dtype=dtype, quiet=True)
    assert [cluster.memory_gb for cluster in asked] == [54, 30]


def test_a_job_waits_for_one_left_by_a_killed_sweep(run, study, saved):
    Path("out").mkdir()
    lock = filelock.FileLock("out/.wuglab-lock", thread_local=False)
    holder = threading.Thread(target=lock.acquire)
    holder.start()
    holder.join()
    threading.Timer(2, lock.release).start()
    request = Request(
        study, {"steps": 2, "paper_only": True}, GivenModel(saved("bert")), in_sweep=True
    )
    assert Task(request, Path("out"))() == ""
    assert not lock.is_locked
    assert len(wuglab.load("out").summary)


def test_a_pre_empted_job_queues_itself_again():
    task = Task(Request("study", {"seeds": 2}), Path("out"))
    assert task.checkpoint().function == task


def test_one_revision_and_contrast_may_be_given_as_in_run(three, in_this_process, monkeypatch):
    monkeypatch.setattr(Task, "__call__", lambda task: "not run")
    with pytest.raises(wuglab.InputError, match="lab/model@step10: not run"):
        wuglab.sweep(
            three, models="lab/model", revisions="step10", contrast="noun-verb", quiet=True
        )
    assert [job.request.read().settings.contrasts for job in in_this_process] == [("noun-verb",)]


@pytest.mark.slow
def test_changed_weights_are_noticed_in_a_copied_sweep(study, in_this_process):
    tiny.save(*tiny.make("bert"))
    wuglab.sweep(study, models=["model"], output="out", **QUICK)
    tiny.save(*tiny.make("bert", seed=1))
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    with pytest.raises(wuglab.InputError, match="the weights changed"):
        wuglab.sweep(study, models=["model"], output="copy", **QUICK)


@pytest.mark.slow
def test_equal_weights_get_a_note_and_no_folder_is_named(study, saved, in_this_process, tmp_path):
    models = [shutil.copytree(saved("bert"), tmp_path / name / "final") for name in ("anna", "ben")]
    results = wuglab.sweep(
        study, models=[*models, tmp_path / "anna" / "none"], output="out", **QUICK
    )
    assert "folder1/final and folder2/final have the same weights" in results.manifest["notes"][0]
    for path in Path("out").rglob("*.*"):
        assert path.is_dir() or not re.search(rb"anna|" + bytes(tmp_path), path.read_bytes()), path


@pytest.mark.slow
def test_a_damaged_run_or_joined_table_is_made_again(study, saved, in_this_process):
    whole = wuglab.sweep(study, models=[saved("bert")], output="out", **QUICK).items
    for path in Path("out").rglob("items.csv"):
        os.truncate(path, 500)
    again = wuglab.sweep(study, models=[saved("bert")], output="out", **QUICK).items
    pd.testing.assert_frame_equal(whole, again)


def test_learners_are_split_over_jobs_and_joined(saved, in_this_process, monkeypatch, run):
    monkeypatch.setattr("wuglab.experiment.plan.LEARNERS_AT_ONCE", 2)
    rows = [("train", f"the {noun} {{dax}} it.") for noun in tiny.NOUNS[:7]]
    rows += [("test", "we {dax} a cow."), ("test", "a {dax} sleeps.")]
    study = pd.DataFrame(rows, columns=["split", "sentence"])
    options = {"learners": "each", "steps": 3, "seeds": 1, "quiet": True}
    swept = wuglab.sweep(study, models=[saved("gpt2")], shards=3, **options)
    assert [job.request.shard for job in in_this_process] == [(0, 3), (1, 3), (2, 3), None]
    pd.testing.assert_frame_equal(swept.items, run(study, model=saved("gpt2"), **options).items)


def test_two_columns_with_the_same_levels_keep_their_own_rows(saved, in_this_process):
    rows = [("train", f"the {n} {{dax}} it.", "ab"[i % 2]) for i, n in enumerate(tiny.NOUNS[:4])]
    rows += [("test", f"we {{dax}} a {n}.", "ab"[i % 2]) for i, n in enumerate(tiny.NOUNS[4:8])]
    study = pd.DataFrame(rows, columns=["split", "sentence", "frame"])
    options = {"learners": "each", "by": "exposure_frame,frame", "steps": 2, "quiet": True}
    swept = wuglab.sweep(study, models=[saved("gpt2")], **options)
    (grid,) = main_grids(swept)
    assert len(grid.rows) == len(swept.effects) == 2 * (1 + 2 + 2 + 4)


def test_local_jobs_need_no_posix_signals(study, saved, monkeypatch):
    """The job's Python starts without the signals that Windows lacks."""
    Path("site").mkdir()
    removal = "import signal\nfor name in ('SIGUSR1', 'SIGUSR2', 'SIGCONT'): delattr(signal, name)"
    Path("site/sitecustomize.py").write_text(removal)
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    assert not wuglab.sweep(study, models=[saved("bert")], **QUICK).failed


def test_cores_are_those_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5, 6, 7}, raising=False)
    assert usable_cores() == 4


@pytest.mark.slow
def test_models_are_tested_against_each_other(in_this_process):
    """The second model is the first with no positions, which the planted cue needs."""
    draw, (model, tokenizer) = Draw("sweep", 0, planted=True), tiny.make("bert")
    tiny.save(model, tokenizer, "whole")
    tiny.save(model, tokenizer, "copy")
    model.bert.embeddings.position_embeddings.weight.data[:] = 0
    tiny.save(model, tokenizer, "placeless")
    tests = [
        {"split": "test", "category": c, "sentence": draw.frame("___", c), "half": "xy"[n // 15]}
        for c in "ab"
        for n in range(30)
    ]
    rows, options = pd.DataFrame(draw.exposures(True) + tests), QUICK | {"steps": 25, "seeds": 5}
    results = wuglab.sweep(rows, models=["whole", "placeless", "copy"], by="half", **options)
    found = results.tests.query("by == 'model'").set_index(["level", "baseline"])
    means = results.summary.query("condition == 'trained'").set_index("model").accuracy
    differing, same = found.loc["placeless", "whole"], found.loc["copy", "whole"]
    assert differing.difference == pytest.approx(means["placeless"] - means["whole"], abs=1e-5)
    assert differing.p_holm < 0.05 and same.p_holm > 0.5
    assert set(results.tests.by) == {"half", "model", "model × half"}
    said = " ".join(repr(results).split())
    assert "Do the models differ? Yes." in said and "effect of half? Not shown." in said


def test_a_masked_and_a_causal_models_log_probabilities_get_no_verdict(saved, in_this_process):
    draw = Draw("sweep", 0, planted=True)
    tests = [{"split": "test", "sentence": draw.frame("{wug}", "a")} for _ in range(10)]
    rows = pd.DataFrame([row for _ in range(4) for row in draw.exposures(False)] + tests)
    models = [saved("bert"), saved("gpt2")]
    results = wuglab.sweep(rows, models=models, learners="each", **QUICK | {"seeds": None})
    said = " ".join(repr(results).split())
    assert "Do the models differ? Not shown." in said and "the way of scoring" in said


def test_each_models_protocols_are_tested_and_reported(study, saved, in_this_process):
    models, other = [saved("bert"), saved("roberta")], {"brief": {"like": "trained", "steps": 1}}
    results = wuglab.sweep(study, models=models, conditions=other, **QUICK)
    assert set(results.tests.query("by == 'condition'").model) == {"bert", "roberta"}
    page = (results.path / "report.html").read_text("utf-8")
    for said in (page, repr(results)):
        assert "In roberta, do the protocols differ?" in said and "brief" in said
