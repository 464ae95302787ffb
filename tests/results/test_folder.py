"""Nothing is lost, overwritten or mixed."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

import wuglab
from wuglab.results import folder
from wuglab.study.loading import load_study

STORED = Path(__file__).parents[1] / "stored"


def contents(path):
    return {p.name: p.read_bytes() for p in Path(path).iterdir() if p.is_file()}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_run_killed_at_20_moments_resumes_to_the_same_bytes(three, saved):
    script = Path(__file__).parents[1] / "killer.py"
    subprocess.run([sys.executable, script, three, saved("bert")], check=True)
    killed, unbroken = list(Path().glob("killed-*")), contents("unbroken")
    assert len(killed) == 20
    assert unbroken["items.csv"].count(b"\n") > 700
    for path in killed:
        assert contents(path) == unbroken
        assert not (path / ".wuglab-parts").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space"), 1)]
)
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_ctrl_c_and_a_full_disk(run, command, three, saved, monkeypatch, error, status, family):
    arguments = ["run", three, "--model", saved(family), "--seeds", 2, "--steps", 3, "-o"]
    assert command(*arguments, "unbroken")[0] == 0
    sync = os.fsync

    def failing(descriptor):
        if Path("broken/.wuglab-parts/1-0/intrusion.csv").exists():
            raise error
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        assert command(*arguments, "broken")[0] == status
    assert "unfinished" in command("report", "broken")[2]
    assert "Resuming: 2 of 3" in command(*arguments, "broken")[2]
    assert contents("broken") == contents("unbroken")


def test_other_results_are_kept_and_the_difference_is_named(run, study, saved):
    before = contents(run(study, model=saved("bert"), output="out").path)
    with (study / "stimuli.csv").open("a") as file:
        file.write("test,noun,here is a ___.\n")
    with pytest.raises(wuglab.InputError, match="seeds is 2 there and 3 here; the stimuli changed"):
        run(study, model=saved("bert"), output="out", seeds=3)
    assert contents("out") == before


def test_a_users_own_files_are_kept(run, study, saved):
    before = contents(study)
    with pytest.raises(wuglab.InputError, match="not wuglab results"):
        run(study, model=saved("bert"), output=study)
    assert contents(study) == before


@pytest.mark.slow
def test_each_distinct_run_has_its_own_folder(run, study, saved):
    first, again, other = (run(study, model=saved("bert"), steps=n).path for n in (2, 2, 3))
    assert first == again != other


def test_a_second_process_is_refused(run, study, saved):
    Path("out").mkdir()
    lock = filelock.FileLock(Path("out", folder.LOCK))
    with lock, pytest.raises(wuglab.InputError, match="another process"):
        run(study, model=saved("bert"), output="out")


VERSIONS = ["format-1", "format-2", "format-3"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_folder_opens_whole_and_reports(version):
    results = wuglab.load(shutil.copytree(STORED / version / "results", "old"))
    before = {path: path.read_bytes() for path in results.path.glob("*.*")}
    for path in results.path.glob("*.csv"):
        assert len(results.table(path.stem)) == path.read_text("utf-8").count("\n") - 1
    assert len(results.robustness_dimensions) and len(results.neighbours)
    trained = results.items.query("condition == 'trained'").correct.mean()
    assert results.accuracy_table().loc["trained", "noun-verb"] == pytest.approx(trained, abs=1e-6)
    assert results.vectors["noun-verb/trained/noun"].shape == (2, 32)
    page = wuglab.rebuild_report("old").read_text("utf-8")
    assert "Do the trained words generalise?" in page and "end closer to their category?" in page
    marks_of_age = [
        "stored by an older wuglab" in page,
        "stored by an older wuglab" in repr(results),
        "the older 95% intervals" in Path("old/latex/accuracy.tex").read_text().replace("\\", ""),
        "generalise?</a></dt><dd>Not judged" in page,
    ]
    assert marks_of_age == [version != "format-3"] * 4
    assert all(path.read_bytes() == content for path, content in before.items())
    study = load_study(STORED / version / "study", {})
    assert study.digest == results.manifest["study"]["stimuli_hash"]
    assert (len(study.exemplars), study.settings.steps) == (23, 3)


def test_a_folder_of_format_3_keeps_its_question_its_variant_and_the_users_section():
    page = wuglab.rebuild_report(shutil.copytree(STORED / "format-3" / "results", "old"))
    for words in (
        "Is a stored folder whole?",
        "The design follows",
        "brief",
        "vector&#39;s length",
    ):
        assert words in page.read_text("utf-8")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stored_folder_exports_and_gives_live_words(version):
    """Its model is stored too, since random weights differ between versions of torch."""
    results = wuglab.load(STORED / version / "results")
    model = STORED / "format-1" / "model"
    assert results.export(model=model)[0].config.novel_words == {"noun": "<noun>", "verb": "<verb>"}
    stored = results.items.query("condition == 'trained' and seed == 1")
    live = results.words(model=model).score(stored[["category", "sentence"]]).query("seed == 1")
    assert list(live.margin) == pytest.approx(list(stored.margin), abs=1e-4)


def test_the_manifest_describes_each_table(run, study, saved):
    results = run(study, model=saved("bert"))
    for path in results.path.glob("*.csv"):
        described, table = results.manifest["tables"][path.stem], results.table(path.stem)
        assert described["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
        assert (list(described["columns"]), described["rows"]) == (list(table), len(table))
    types = results.manifest["tables"]["items"]["columns"]
    assert [types[name] for name in ("sentence", "seed", "margin")] == ["text", "integer", "number"]


def test_a_newer_format_is_refused(command):
    path = Path(shutil.copytree(STORED / "format-1" / "results", "new"), "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 4}))
    status, _, err = command("report", "new")
    assert status == 2
    assert "format version 4" in err and "Upgrade wuglab" in err
