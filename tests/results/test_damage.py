"""A damaged or stale result is never served as whole, and what people pass on names no folder."""

import json
import os
import shutil
from pathlib import Path

import pytest
import tiny

import wuglab
from wuglab.experiment.execution import Execution

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1" / "results"


@pytest.fixture(scope="module")
def whole(tmp_path_factory, saved):
    """A finished folder, and the arguments that made it."""
    root = tmp_path_factory.mktemp("anna")
    options = {"model": saved("bert"), "seeds": 2, "steps": 3, "paper_only": True}
    wuglab.run(tiny.write_study(root / "study"), output=root / "out", quiet=True, **options)
    flags = ["--model", saved("bert"), "--seeds", 2, "--steps", 3, "--paper-only", "-o", "out"]
    return root / "out", ["run", root / "study", *flags]


@pytest.fixture
def out(whole):
    return Path(shutil.copytree(whole[0], "out"))


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["items.csv", "summary.csv", "vectors.safetensors"])
@pytest.mark.parametrize("damage", [halve, Path.unlink])
def test_a_damaged_file_is_named_and_a_rerun_restores_it(whole, out, command, name, damage):
    damage(out / name)
    status, _, err = command("report", out)
    assert status == 2 and name in err and "run again" in err
    with pytest.raises(wuglab.InputError, match=name):
        getattr(wuglab.load(out), name.partition(".")[0])
    assert command(*whole[1])[0] == 0
    assert (out / name).read_bytes() == (whole[0] / name).read_bytes()
    assert len(list(out.glob("*.changed.*"))) == (damage is halve)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["report.html", "figures/plane.pdf", "latex/accuracy.tex"])
def test_a_rerun_restores_the_report(whole, out, command, name):
    (out / name).unlink()
    assert command(*whole[1])[0] == 0
    assert (out / name).read_bytes() == (whole[0] / name).read_bytes()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("key", ["settings", "complete", "identity", "contrasts", "format_version"])
def test_a_manifest_that_lacks_a_key(whole, command, version, key):
    path = Path(shutil.copytree(FORMAT_1 if version == 1 else whole[0], "out"), "manifest.json")
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != key}))
    status, _, err = command("report", "out")
    assert status == 2 and "manifest.json is damaged" in err


def test_a_cut_table_of_format_1_is_noticed(command):
    path = Path(shutil.copytree(FORMAT_1, "out"), "items.csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:40]))
    status, _, err = command("report", "out")
    assert status == 2 and "items.csv was cut" in err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["0/items.csv", "0-0/scores.safetensors", "0-0/record.json"])
def test_a_damaged_checkpoint_is_made_again(whole, command, monkeypatch, name):
    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Execution, "join", interrupted)
        assert command(*whole[1])[0] == 130
    Path("out/.wuglab-parts", name).write_bytes(b"")
    assert command(*whole[1])[0] == 0
    assert Path("out/items.csv").read_bytes() == (whole[0] / "items.csv").read_bytes()


@pytest.mark.slow
def test_an_edit_survives_a_new_report(out, command):
    (out / "latex/accuracy.tex").write_text("edited")
    for _ in range(2):
        status, _, err = command("report", out)
        assert status == 0 and "Kept your edits in latex/accuracy.tex" in err
        assert (out / "latex/accuracy.tex").read_text() == "edited"


def test_nothing_in_the_folder_names_a_folder_of_the_users(whole, saved, out, command):
    assert "already holds" in command(*whole[1])[2]  # This test's cache learns the model's place.
    for path in (path for path in out.rglob("*") if path.is_file()):
        for folder in (whole[0].parent, Path(saved("bert")).parent):
            assert folder.name.encode() not in path.read_bytes(), path
    results = wuglab.load(out)
    assert (set(results.items.model), results.manifest["settings"]["exemplars"]) == (
        {"bert"},
        "exemplars.csv",
    )
    assert results.export()[0].config.novel_words  # The model is still found.
