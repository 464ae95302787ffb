"""The processes that draw the command's report."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import wuglab
from wuglab.report import helpers

PREAMBLE = """if True:
    import multiprocessing, os, signal, sys, time
    from wuglab import cli
    from wuglab.report import helpers
    helpers.usable_cores = lambda: 2
"""


def python(script, *arguments, **options):
    """Ends only once every helper has let go of the output."""
    command = [sys.executable, "-c", PREAMBLE + script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def where(part):
    if part == "bad":
        raise wuglab.InputError("a bad part")
    if part == "fatal" and multiprocessing.parent_process():
        os._exit(1)
    return part, os.getpid()


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(helpers, "usable_cores", lambda: 2)


@contextmanager
def started():
    with helpers.standing_by():
        helpers.start()
        yield


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.slow
def test_helpers_draw_the_very_same_report_however_they_are_started(study, saved):
    wuglab.run(study, model=saved("bert"), output="alone", seeds=2, steps=4, quiet=True)
    unwritten = shutil.ignore_patterns("figures", "latex", "report.html", ".wuglab-report.json")
    for method in {multiprocessing.get_start_method(), "spawn"}:
        shutil.copytree("alone", method, ignore=unwritten)
        script = f"""
    multiprocessing.set_start_method({method!r})
    cli.main()
    assert "matplotlib" not in sys.modules
    """
        done = python(script, "report", method)
        assert (done.returncode, done.stderr) == (0, "")
        assert contents(method) == contents("alone")


def test_work_comes_back_in_order_and_so_does_an_error():
    with started():
        parts, places = zip(*helpers.share(where, "abcde"), strict=True)
    with started(), pytest.raises(wuglab.InputError, match="^a bad part$"):
        helpers.share(where, ["a", "bad"])
    assert parts == tuple("abcde") and os.getpid() not in places
    assert not multiprocessing.active_children()
    assert helpers.share(where, "a") == [("a", os.getpid())]


def test_the_work_is_done_though_a_helper_dies():
    with started():
        assert helpers.share(where, ["a", "fatal"]) == [("a", os.getpid()), ("fatal", os.getpid())]


def test_the_work_is_done_though_a_helper_was_killed_long_before():
    with started():
        first = multiprocessing.active_children()[0]
        first.kill()
        first.join()
        assert [part for part, _ in helpers.share(where, "ab")] == ["a", "b"]


def test_a_child_that_is_no_helper_is_left_alone():
    children = [multiprocessing.Process(target=time.sleep, args=(60,)) for _ in range(2)]
    children[0].start()
    with started():
        children[1].start()
    alive = [child.is_alive() for child in children]
    for child in children:
        child.kill()
        child.join()
    assert alive == [True, True]


def test_an_error_in_the_study_leaves_no_helper(command):
    status, _, said = command("run", "nothing.csv")
    assert (status, said.count("\n")) == (2, 1) and not multiprocessing.active_children()


def test_the_work_is_done_though_the_second_helper_is_refused(monkeypatch):
    start = multiprocessing.process.BaseProcess.start

    def only_one(process):
        if multiprocessing.active_children():
            raise BlockingIOError("Resource temporarily unavailable")
        start(process)

    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", only_one)
    with started():
        assert helpers.share(where, "a") == [("a", os.getpid())]
    assert not multiprocessing.active_children()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_no_helper_outlives_a_killed_command():
    script = """
    with helpers.standing_by():
        helpers.start()
        print(len(multiprocessing.active_children()), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    done = python(script)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, "2\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and fork")
def test_ctrl_c_gets_one_line():
    script = """
    def interrupted(**options):
        helpers.start()
        assert ready.acquire() and ready.acquire()
        os.killpg(0, signal.SIGINT)
        time.sleep(60)

    multiprocessing.set_start_method("fork")
    ready, helpers._warm_up = multiprocessing.Semaphore(0), lambda: ready.release()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cli.wuglab.run = interrupted
    cli.main()
    """
    done = python(script, "run", start_new_session=True)
    assert done.returncode == 130
    assert done.stderr.strip() == "Interrupted. A run or a sweep resumes with the same command."
